package replay_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"joiner.sh/joiner/internal/history/recording"
	"joiner.sh/joiner/internal/history/replay"
	"joiner.sh/joiner/internal/history/replay/replaytest"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

const (
	launchRound     = pb.RoundKind_ROUND_KIND_LAUNCH
	retirementRound = pb.RoundKind_ROUND_KIND_RETIREMENT
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, path string) *replay.Source {
	t.Helper()
	s, err := replay.File(path, recording.DefaultLimit)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func incident(t testing.TB) *replaytest.Log {
	t.Helper()
	return replaytest.New(t).FallBack().Vacate().GiveBack()
}

func verify(t *testing.T, s *replay.Source) replay.Verdict {
	t.Helper()
	verdict, err := s.Verify(t.Context(), replay.Range{})
	must(t, err)
	return verdict
}

func cut(t *testing.T, s *replay.Source, r replay.Range) *replay.Source {
	t.Helper()
	var file bytes.Buffer
	_, err := s.Record(t.Context(), r, &file)
	must(t, err)
	return open(t, replaytest.WriteFile(t, file.Bytes()))
}

func end(t *testing.T, s *replay.Source) *pb.Checkpoint {
	t.Helper()
	w, err := s.At(t.Context(), replay.Point{})
	must(t, err)
	return w.Checkpoint()
}

func stripped(w *world.World) *pb.Checkpoint {
	c := w.Checkpoint()
	recording.StripCheckpoint(c)
	return c
}

func TestARecordingMayStartAndEndAnywhere(t *testing.T) {
	l := incident(t)
	whole := open(t, l.File())
	for _, entry := range l.Entries {
		var later, torn, earlier int
		for _, logged := range l.Find("round.decided") {
			switch read := logged.Events[0].GetRoundDecided().GetReadSequence(); {
			case read+1 >= entry.Sequence:
				later++
			case logged.Sequence >= entry.Sequence:
				torn++
			}
			if logged.Sequence <= entry.Sequence {
				earlier++
			}
		}
		tail := cut(t, whole, replay.Range{Since: replay.Point{Time: entry.Time}})
		if v := verify(t, tail); v.Divergence != nil || v.Matched != later || v.Skipped != torn || v.FirstSequence != entry.Sequence {
			t.Errorf("from #%d: %+v, want %d matched and %d skipped", entry.Sequence, v, later, torn)
		}
		if !proto.Equal(end(t, tail), stripped(l.World)) {
			t.Errorf("from #%d it ends in another world", entry.Sequence)
		}
		head := cut(t, whole, replay.Range{Until: replay.Point{Sequence: entry.Sequence}})
		if v := verify(t, head); v.Divergence != nil || v.Matched != earlier || v.LastSequence != entry.Sequence {
			t.Errorf("until #%d: %+v, want %d matched", entry.Sequence, v, earlier)
		}
	}
}

func TestRoundsOfTwoKindsOverlap(t *testing.T) {
	l := replaytest.New(t).FallBack().Vacate()
	retirement := l.Decide(retirementRound)
	pod := proto.CloneOf(l.World.Pods["uid-huge"].GetPod())
	pod.Uid, pod.Name = "uid-late", "late"
	l.Publish(pb.Watcher, &pb.Event{Body: &pb.Event_PodUnschedulable{PodUnschedulable: pod}})
	l.Publish(pb.Scheduler, l.Decide(launchRound)...)
	l.Publish(pb.Scheduler, retirement...)
	if v := verify(t, open(t, l.File())); v.Divergence != nil || v.Matched != 4 || v.CutShort != 0 {
		t.Errorf("got %+v", v)
	}
}

func TestARoundCutShortByACrashMatches(t *testing.T) {
	l := replaytest.New(t)
	l.Publish(pb.Scheduler, l.Decide(launchRound)[:2]...)
	l.Beat()
	l.Publish(pb.Scheduler, l.Decide(launchRound)...)
	if v := verify(t, open(t, l.File())); v.Divergence != nil || v.Matched != 2 || v.CutShort != 1 {
		t.Errorf("got %+v", v)
	}
}

func TestDivergence(t *testing.T) {
	for name, test := range map[string]struct {
		tamper func(round *pb.Round, events []*pb.Event) []*pb.Event
		want   string
	}{
		"another type": {func(_ *pb.Round, events []*pb.Event) []*pb.Event {
			events[0].GetLaunchRequested().Offerings[0].InstanceType = "m4.xlarge"
			return events
		}, `launchRequested.offerings[0].instanceType: recorded "m4.xlarge", replayed "m5.xlarge"`},
		"an event fewer": {func(round *pb.Round, events []*pb.Event) []*pb.Event {
			round.Events--
			return events[:1]
		}, "recorded: nothing more\n  replayed: nothing fits shop/huge"},
		"an event more": {func(round *pb.Round, events []*pb.Event) []*pb.Event {
			round.Events++
			return append(events, events[1])
		}, "replayed: nothing more"},
		"another build": {func(round *pb.Round, events []*pb.Event) []*pb.Event {
			round.Build, events[1].GetPodRefused().Reason = "v0.0.1\x1b", "older words"
			return events
		}, `decided by build v0.0.1\x1b, and this is build devel`},
	} {
		t.Run(name, func(t *testing.T) {
			l := replaytest.New(t)
			events := l.Decide(launchRound)
			rest := test.tamper(events[0].GetRoundDecided(), events[1:])
			l.Publish(pb.Scheduler, events[0])
			l.Publish(pb.Scheduler, rest...)
			v := verify(t, open(t, l.File()))
			if v.Divergence == nil || v.Matched != 0 || !strings.Contains(v.Divergence.String(), test.want) {
				t.Errorf("got %+v, want a divergence with %q", v, test.want)
			}
		})
	}
}

func TestATruncatedRecordingYieldsItsStart(t *testing.T) {
	l := incident(t)
	file := l.Bytes()
	s := open(t, replaytest.WriteFile(t, file[:len(file)-150]))
	v := verify(t, s)
	damage, ok := errors.AsType[*recording.DamageError](s.Damage())
	if !ok || v.Matched < 2 || v.Divergence != nil || damage.After != v.LastSequence || v.LastSequence >= l.World.Sequence {
		t.Errorf("got %+v and %v", v, s.Damage())
	}
}

func TestAt(t *testing.T) {
	l := incident(t)
	s := cut(t, open(t, l.File()), replay.Range{Since: replay.Point{Sequence: 10}})
	for at, want := range map[replay.Point]uint64{
		{Sequence: 9}: 9, {Sequence: 20}: 20, {Time: l.Entries[19].Time}: 20, {Time: l.Entries[19].Time.Add(-1)}: 19, {Sequence: 1e6}: l.World.Sequence,
	} {
		if w, err := s.At(t.Context(), at); err != nil || w.Sequence != want {
			t.Errorf("at %s: %v, want #%d", at, err, want)
		}
	}
	for _, at := range []replay.Point{{Sequence: 8}, {Time: replaytest.Start}} {
		if _, err := s.At(t.Context(), at); !errors.Is(err, replay.ErrTooEarly) {
			t.Errorf("at %s: %v, want it too early", at, err)
		}
	}
}

func TestCompare(t *testing.T) {
	l := incident(t)
	s := open(t, l.File())
	pool := proto.CloneOf(l.World.PoolNamed("default"))
	pool.Uid = "from-a-file"
	same, err := s.Compare(t.Context(), replay.Range{}, replay.Amendment{Pools: []*pb.Pool{pool}})
	if err != nil || same.Rounds != 3 || len(same.Changed) != 0 {
		t.Errorf("with the same pool: %+v, %v", same, err)
	}
	for _, r := range pool.GetRequirements() {
		if r.GetKey() == "node.kubernetes.io/instance-type" {
			r.Values = append(r.Values, "m5.4xlarge")
		}
	}
	wider, err := s.Compare(t.Context(), replay.Range{}, replay.Amendment{Pools: []*pb.Pool{pool}})
	if err != nil || len(wider.Changed) != 2 {
		t.Fatalf("with a larger type: %+v, %v", wider, err)
	}
	if c := wider.Changed[0]; c.Before.RefusedPods != 1 || c.After.RefusedPods != 0 || c.After.CostPerHour <= c.Before.CostPerHour {
		t.Errorf("a larger type should hold the huge pod, at a price: %+v", c)
	}
	if _, err := s.Compare(t.Context(), replay.Range{}, replay.Amendment{Without: []string{"dfault"}}); err == nil {
		t.Error("a misspelt pool was accepted")
	}
}
