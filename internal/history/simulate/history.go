package simulate

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"joiner.sh/joiner/internal/decide"
	"joiner.sh/joiner/internal/history/replay"
	"joiner.sh/joiner/internal/kube/manifest"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// ErrNoHistory means that a range of a log has no time in which the whole cluster is known.
var ErrNoHistory = errors.New("the log holds nothing to simulate in that range")

// History is a stretch of a log, split into what Joiner did and what it was faced with.
type History struct {
	// Real is what happened.
	Real *Ledger
	// Settings are those of the scheduler's latest round, or else the defaults.
	Settings *pb.Settings
	// Pools has the name of every pool that there was.
	Pools map[string]bool
	// Notes say what a simulation of it gets wrong.
	Notes []string

	start   *world.World
	budgets []manifest.PodBudget
	// steps are for every simulation. The pools and node classes are apart, as they were and as amended.
	steps, logged, amended []Step
}

// ReadHistory reads the rest of a cursor's range, from when the watcher and the launcher have synced.
func ReadHistory(ctx context.Context, c *replay.Cursor, a replay.Amendment) (*History, error) {
	w := c.World
	for w.Stale(time.Time{}, 0) != "" { // No heartbeat is too old at the zero time, so this asks only for the syncs.
		if _, err := c.Next(ctx); errors.Is(err, io.EOF) {
			return nil, ErrNoHistory
		} else if err != nil {
			return nil, err
		}
	}
	h := &History{Real: newLedger(w), Pools: map[string]bool{}, start: w.Fork()()}
	pods, nodes, outside := newPodReader(w, h.Real), newNodeReader(w, h.Real), newOutsideReader(w)
	logged, amended := newPoolReader(w, replay.Amendment{}), newPoolReader(w, a)
	var latest *pb.Round
	err := c.Each(ctx, func(entry pb.Entry) error {
		at := w.Time.Sub(h.Real.Start)
		h.Real.meter.observe(w, c.Changes)
		nodes.observe(w, c.Changes, at)
		outside.observe(w, entry, c.Changes, at)
		pods.observe(w, c.Changes, at)
		logged.observe(w, c.Changes, at)
		amended.observe(w, c.Changes, at)
		for _, event := range entry.Events {
			latest = cmp.Or(event.GetRoundDecided(), latest)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	end := w.Time.Sub(h.Real.Start)
	if end <= 0 {
		return nil, ErrNoHistory
	}
	h.Real.close(inSeconds(end))
	h.steps = append(slices.Concat(outside.steps, pods.close(end)), Step{At: end, Action: End})
	h.logged, h.amended, h.Pools = logged.steps, amended.steps, logged.names
	h.budgets, h.Settings, h.Notes = outside.podBudgets(), settingsOf(latest), pods.notes()
	if len(h.budgets) > 0 {
		h.Notes = append(h.Notes, "the log lacks the bounds of PodDisruptionBudgets, so each lets as many pods be unavailable as it ever allowed evictions")
	}
	return h, nil
}

// Input returns the history as the input of one run, under the logged settings, with its amendment or without.
func (h *History) Input(amended bool) Input {
	pools := h.logged
	if amended {
		pools = h.amended
	}
	in := Input{World: h.start.Fork()(), PodBudgets: h.budgets, Timeline: slices.Concat(pools, h.steps), Options: DefaultOptions()}
	slices.SortStableFunc(in.Timeline, func(a, b Step) int { return cmp.Compare(a.At, b.At) })
	in.Scheduler.Decide = proto.CloneOf(h.Settings)
	return in
}

// settingsOf returns a round's settings. Another build may lack some of today's, so what it leaves unset has its default.
func settingsOf(round *pb.Round) *pb.Settings {
	defaults := decide.DefaultSettings()
	if round.GetSettings() == nil {
		return defaults
	}
	s := proto.CloneOf(round.GetSettings())
	defaults.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		if !s.ProtoReflect().Has(field) && (field.HasPresence() || round.GetBuild() != model.Build()) {
			s.ProtoReflect().Set(field, value)
		}
		return true
	})
	s.ShadowInterval, s.StaleAfter = nil, defaults.GetStaleAfter()
	return s
}

// nodeReader writes a log's instances into a ledger.
type nodeReader struct {
	ledger *Ledger
	open   map[string]*NodeRecord // by instance ID
}

func newNodeReader(w *world.World, l *Ledger) *nodeReader {
	r := &nodeReader{l, map[string]*NodeRecord{}}
	for _, m := range w.Machines() {
		r.note(w, m.ID(), 0)
	}
	for _, record := range l.Nodes {
		record.Inherited = true
	}
	return r
}

func (r *nodeReader) observe(w *world.World, changes []world.Change, at time.Duration) {
	for _, change := range changes {
		switch change.Kind {
		case world.KindInstance:
			r.note(w, change.Key, inSeconds(at))
		case world.KindNode:
			r.note(w, w.Nodes[change.Key].GetInstanceId(), inSeconds(at))
		}
	}
}

func (r *nodeReader) note(w *world.World, id string, at float64) {
	record, m := r.open[id], w.Machine(id)
	billed := m.State != nil && !m.Stopping()
	switch {
	case billed && record == nil:
		r.open[id] = newNodeRecord(w, m, at)
		r.ledger.Nodes = append(r.ledger.Nodes, r.open[id])
	case billed:
		record.Name = cmp.Or(m.Node.GetName(), record.Name)
		record.noteRetirement(m)
	case record != nil:
		record.Ended, record.gone = at, true
		delete(r.open, id)
	}
}
