package service_test

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"

	"joiner.sh/joiner/internal/service"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

var huge = strings.Repeat("é", 1<<20)

func requested(launch *pb.Launch) *pb.Event {
	return &pb.Event{Body: &pb.Event_LaunchRequested{LaunchRequested: launch}}
}

func TestAnEventThatNATSCannotTakeHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	for name, test := range map[string][]*pb.Event{
		"too large": {{Body: &pb.Event_ClassBanned{ClassBanned: &pb.Ban{Offerings: []*pb.OfferingSet{{InstanceTypes: []string{huge}}}}}}},
		"not UTF-8": {requested(&pb.Launch{Id: "bad", Classes: []string{"\xff"}})},
		"a move, whose replacement would stand empty": {
			requested(&pb.Launch{Id: "replacement", MoveId: "m"}),
			{Body: &pb.Event_MovePlanned{MovePlanned: &pb.Move{Id: "m", Destinations: []*pb.Destination{{PodUids: []string{huge}}}}}},
		},
		"a replacement, whose move would wait in vain": {
			requested(&pb.Launch{Id: "replacement", MoveId: "m", Classes: []string{huge}}),
			{Body: &pb.Event_MovePlanned{MovePlanned: &pb.Move{Id: "m"}}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			p, terms := r.scheduler()
			term := r.nextTerm(terms)
			before, after := []*pb.Event{requested(&pb.Launch{Id: "before"})}, []*pb.Event{requested(&pb.Launch{Id: "after"})}
			r.must(term.Publish(t.Context(), slices.Concat(before, test, after)...))
			r.must(term.Publish(t.Context(), test...))
			r.must(term.Publish(t.Context(), service.Heartbeat()))
			p.follower.View(func(w *world.World) {
				if got := slices.Sorted(maps.Keys(w.Launches)); !slices.Equal(got, []string{"after", "before"}) || len(w.Moves) > 0 {
					t.Errorf("the world has launches %q and %d moves", got, len(w.Moves))
				}
			})
			if count := p.metric("joiner_events_oversize_total"); count != 2 {
				t.Errorf("%v events are counted, want 2", count)
			}
			if logs := p.logs.String(); !strings.Contains(logs, "dropped an event") {
				t.Errorf("the logs do not tell:\n%s", logs)
			}
		})
	}
}

func TestALongExplanationIsShortened(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.sync(&pb.Event{Body: &pb.Event_PodUnschedulable{PodUnschedulable: &pb.Pod{Uid: "a", Unschedulable: true}}})
	p, terms := r.scheduler()
	refusal := &pb.Refusal{PodUids: []string{"a"}, Reason: "needs \xff" + huge}
	for range 23 {
		refusal.Pools = append(refusal.Pools, &pb.PoolRefusal{Removed: []*pb.RuleCount{{Rule: huge[:146<<10], Detail: huge[:146<<10]}}})
	}
	r.must(r.nextTerm(terms).Publish(t.Context(), &pb.Event{Body: &pb.Event_PodRefused{PodRefused: refusal}}))
	p.follower.View(func(w *world.World) {
		if got := w.Pods["a"].GetRefusal(); !strings.HasPrefix(got, "needs \uFFFDéé") {
			t.Errorf("the pod's refusal is %.40q", got)
		}
	})
	if !strings.HasSuffix(refusal.GetReason(), huge) {
		t.Error("the caller's event was changed")
	}
}

// syncOnce has a source publish a listing, and returns a reader that has read it.
func (r *rig) syncOnce(publisher pb.Publisher, listing ...*pb.Event) *replica {
	r.Helper()
	p, done := r.replica(), make(chan error, 1)
	p.follower = p.Follow(nil)
	p.start(func(ctx context.Context) {
		p.Lead(ctx, publisher, p.follower, func(ctx context.Context, term *service.Term) error {
			done <- term.Sync(ctx, listing)
			<-ctx.Done()
			return nil
		})
	})
	r.must(<-done)
	return p
}

func TestTheLaunchersSyncIsWholeWithoutADroppedEvent(t *testing.T) {
	t.Parallel()
	updated := func(name string) *pb.Event {
		return &pb.Event{Body: &pb.Event_TypeUpdated{TypeUpdated: &pb.InstanceType{Name: name}}}
	}
	newRig(t).syncOnce(pb.Launcher, updated(huge), updated("m5.large")).follower.View(func(w *world.World) {
		if !w.Sources[pb.Launcher].Synced || w.Types["m5.large"] == nil {
			t.Errorf("the launcher is %+v, with %d types", w.Sources[pb.Launcher], len(w.Types))
		}
	})
}

func TestWhatIsDroppedFromTheWatchersSyncIsNotDeleted(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.sync(pod("a"))
	grown := pod("a")
	grown.GetPodUpdated().Claims = []string{huge}
	r.syncOnce(pb.Watcher, grown).follower.View(func(w *world.World) {
		if w.Pods["a"] == nil {
			t.Error("the pod was deleted")
		}
	})
}
