package replay

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"joiner.sh/joiner/internal/decide"
	"joiner.sh/joiner/internal/history/story"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Verdict is the result of deciding a log's rounds again.
type Verdict struct {
	Extent
	// Matched counts the rounds that came out as logged.
	Matched int `json:"matchedRounds"`
	// CutShort counts the matched rounds whose last events are missing from the log.
	CutShort int `json:"cutShortRounds"`
	// Skipped counts the rounds that read a world from before the range, or are of a kind that this release does not know.
	Skipped int `json:"skippedRounds"`
	// Divergence is the first round that differs. The replay stops there.
	Divergence *Divergence `json:"divergence,omitempty"`
}

// Divergence is where a repeated round differs from the logged one.
type Divergence struct {
	Round         string    `json:"round"`
	Sequence      uint64    `json:"sequence"`
	ReadSequence  uint64    `json:"readSequence"`
	Time          time.Time `json:"time"`
	RecordedBuild string    `json:"recordedBuild"`
	ReplayedBuild string    `json:"replayedBuild"`
	// RecordedEvents and ReplayedEvents count the round's events, and Event is the first that differs, from 1.
	RecordedEvents int `json:"recordedEvents"`
	ReplayedEvents int `json:"replayedEvents"`
	Event          int `json:"event"`
	// Recorded and Replayed describe that event.
	Recorded string       `json:"recorded"`
	Replayed string       `json:"replayed"`
	Fields   []Difference `json:"fields,omitempty"`
}

// String describes the divergence in a few lines.
func (d *Divergence) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "Round %s (#%d, %s) diverges at event %d. It read the world at #%d.\n",
		model.Printable(d.Round), d.Sequence, d.Time.Format(time.RFC3339), d.Event, d.ReadSequence)
	fmt.Fprintf(&b, "  recorded: %s\n  replayed: %s\n", d.Recorded, d.Replayed)
	for _, field := range d.Fields {
		fmt.Fprintf(&b, "    %s: recorded %s, replayed %s\n", field.Path, field.Recorded, field.Replayed)
	}
	if d.RecordedEvents != d.ReplayedEvents {
		fmt.Fprintf(&b, "The round had %s, and now has %d.\n", model.Count(d.RecordedEvents, "event"), d.ReplayedEvents)
	}
	if d.RecordedBuild != d.ReplayedBuild {
		fmt.Fprintf(&b, "It was decided by build %s, and this is build %s: only the same build must give the same answer.\n",
			model.Printable(d.RecordedBuild), d.ReplayedBuild)
	}
	return b.String()
}

var errDiverged = errors.New("diverged")

// Verify decides each round of a range again, and compares the events with the logged ones.
func (s *Source) Verify(ctx context.Context, r Range) (Verdict, error) {
	v := verifier{due: map[uint64]*repeated{}}
	skipped, err := s.eachRound(ctx, r, v.repeat, v.visit)
	v.Skipped = skipped
	if errors.Is(err, errDiverged) {
		return v.Verdict, nil
	}
	if err == nil {
		v.finish(nil)
	}
	return v.Verdict, err
}

type verifier struct {
	Verdict
	due     map[uint64]*repeated // by the sequence of the round's message
	current *repeated
}

// repeated is a round's events as they are decided now, and how many of the logged ones have agreed.
type repeated struct {
	round
	events []*pb.Event
	agreed int
}

func (v *verifier) repeat(w *world.World, r round, plan decide.Plan) {
	again := &repeated{round: r}
	for _, event := range plan.Events(w) {
		again.events = append(again.events, proto.CloneOf(event)) // the world moves on before they are compared
	}
	v.due[r.sequence] = again
}

func (v *verifier) visit(w *world.World, entry pb.Entry) error {
	v.add(entry)
	if entry.Publisher != pb.Scheduler {
		return nil
	}
	// A heartbeat or a new round ends the current round. If that still lacks events, the scheduler
	// stopped while publishing them: the replica that takes over starts with a heartbeat.
	if len(entry.Events) == 0 || entry.Events[0].GetHeartbeatSent() != nil || roundOf(entry) != nil {
		v.finish(w)
		if v.Divergence == nil {
			v.current = v.due[entry.Sequence]
			delete(v.due, entry.Sequence)
		}
	} else {
		for _, event := range entry.Events {
			v.compare(w, event)
		}
	}
	if v.Divergence != nil {
		return errDiverged
	}
	return nil
}

func (v *verifier) compare(w *world.World, logged *pb.Event) {
	r := v.current
	if r == nil {
		return
	}
	if r.agreed == len(r.events) || !proto.Equal(logged, r.events[r.agreed]) {
		v.diverge(w, logged)
		return
	}
	r.agreed++
	if r.agreed == int(r.GetEvents()) {
		v.finish(w)
	}
}

// finish counts the current round as matched or diverged. The log has no more of its events.
func (v *verifier) finish(w *world.World) {
	r := v.current
	if r == nil {
		return
	}
	if len(r.events) != int(r.GetEvents()) {
		v.diverge(w, nil)
		return
	}
	v.Matched++
	if r.agreed < len(r.events) {
		v.CutShort++
	}
	v.current = nil
}

func (v *verifier) diverge(w *world.World, logged *pb.Event) {
	r := v.current
	d := &Divergence{
		Round: r.GetId(), Sequence: r.sequence, ReadSequence: r.GetReadSequence(), Time: r.GetTime().AsTime(),
		RecordedBuild: r.GetBuild(), ReplayedBuild: model.Build(),
		RecordedEvents: int(r.GetEvents()), ReplayedEvents: len(r.events), Event: r.agreed + 1,
		Recorded: "nothing more", Replayed: "nothing more",
	}
	if logged != nil {
		d.Recorded = story.Describe(w, logged)
	}
	if r.agreed < len(r.events) {
		again := r.events[r.agreed]
		if d.Replayed = story.Describe(w, again); again.Type() == logged.Type() {
			d.Fields = differences(logged, again)
		}
	}
	v.Divergence, v.current = d, nil
}
