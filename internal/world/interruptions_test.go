package world_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"joiner.sh/joiner/internal/decide"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// A saga folds events into a world with the pool "pool". Another world follows it through a checkpoint at each step.
type saga struct {
	*world.World
	t        *testing.T
	restored *world.World
	now      time.Time
	// unreviewed keeps the scheduler from publishing reviews.
	unreviewed bool
}

func newSaga(t *testing.T) *saga {
	s := &saga{World: world.New(), t: t, restored: world.New(), now: time.Unix(1_800_000_000, 0)}
	s.editPool(1)
	return s
}

func (s *saga) fold(publisher pb.Publisher, event *pb.Event) {
	s.t.Helper()
	for _, w := range []*world.World{s.World, s.restored} {
		w.Apply(pb.Entry{Sequence: w.Sequence + 1, Time: s.now, Publisher: publisher, Events: []*pb.Event{proto.CloneOf(event)}})
	}
	saved := proto.CloneOf(s.restored.Checkpoint())
	if !proto.Equal(saved, s.Checkpoint()) {
		s.t.Fatalf("after %v a restored world is\n%v\nwant\n%v", event, saved, s.Checkpoint())
	}
	var err error
	if s.restored, err = world.Restore(saved); err != nil {
		s.t.Fatal(err)
	}
	if publisher != pb.Scheduler || event.GetNodeRetired() != nil || event.GetPodAssigned() != nil {
		s.review()
	}
}

// review does what the scheduler does whenever the world needs it.
func (s *saga) review() {
	for s.NeedsReview() && !s.unreviewed {
		for _, event := range decide.Review(s.World, decide.DefaultSettings(), s.now).Events(s.World) {
			s.fold(pb.Scheduler, event)
		}
	}
}

func (s *saga) pass(d time.Duration) {
	s.now = s.now.Add(d)
	s.fold(pb.Watcher, &pb.Event{Body: &pb.Event_HeartbeatSent{HeartbeatSent: &pb.Heartbeat{}}})
}

func (s *saga) editPool(generation int64) {
	s.fold(pb.Watcher, &pb.Event{Body: &pb.Event_PoolUpdated{PoolUpdated: &pb.Pool{Uid: "pool", Name: "pool", Generation: generation}}})
}

// pod puts a replica on a node, or leaves it pending.
func (s *saga) pod(uid, node string, edits ...func(*pb.Pod)) {
	pod := &pb.Pod{Uid: uid, NodeName: node, Unschedulable: node == "", Owner: &pb.Owner{Kind: "ReplicaSet", Uid: "set"}, Spec: &pb.PodSpec{Hash: "h"}}
	for _, edit := range edits {
		edit(pod)
	}
	s.fold(pb.Watcher, &pb.Event{Body: &pb.Event_PodUpdated{PodUpdated: pod}})
}

// buy launches one instance. It, its planned node and its node all have the same name.
func (s *saga) buy(round, id string, pods ...string) {
	s.fold(pb.Scheduler, &pb.Event{Body: &pb.Event_LaunchRequested{LaunchRequested: &pb.Launch{
		Id: id, RoundId: round, Template: &pb.Template{PoolUid: "pool"}, Nodes: []*pb.PlannedNode{{Id: id, PodUids: pods}},
	}}})
	s.fold(pb.Launcher, &pb.Event{Body: &pb.Event_LaunchSucceeded{LaunchSucceeded: &pb.LaunchSuccess{
		LaunchId: id, Instances: []*pb.Instance{{Id: id, LaunchId: id, Pool: "pool"}},
	}}})
}

func (s *saga) register(id string) {
	s.fold(pb.Watcher, &pb.Event{Body: &pb.Event_NodeUpdated{NodeUpdated: &pb.Node{Uid: id, Name: id, InstanceId: id}}})
}

func (s *saga) open(id string) {
	s.fold(pb.Steward, &pb.Event{Body: &pb.Event_NodeOpened{NodeOpened: &pb.Opening{InstanceId: id}}})
}

func (s *saga) interrupt(id string, kind pb.InterruptionKind) {
	s.fold(pb.Launcher, &pb.Event{Body: &pb.Event_InstanceInterrupted{InstanceInterrupted: &pb.Interruption{InstanceId: id, Kind: kind}}})
}

// expectWaiting checks the pending and displaced pods, as UID>PLANNED_NODE.
func (s *saga) expectWaiting(when string, want ...string) {
	s.t.Helper()
	var got []string
	for _, state := range slices.AppendSeq(slices.Collect(s.Pending()), s.Displaced()) {
		got = append(got, fmt.Sprint(state.GetPod().GetUid(), ">", state.GetPlannedId()))
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		s.t.Fatalf("%s: %q wait, want %q", when, got, want)
	}
}

func evicted(pod *pb.Pod) { pod.Deleting = true }

// warned returns a world whose node "old" has a spot warning and the replicas a, b and c.
func warned(t *testing.T) *saga {
	s := newSaga(t)
	s.buy("r1", "old")
	s.register("old")
	s.open("old")
	for _, uid := range []string{"a", "b", "c"} {
		s.pod(uid, "old")
	}
	s.pod("bare", "old", func(p *pb.Pod) { p.Owner = nil })
	s.pod("daemon", "old", func(p *pb.Pod) { p.Owner.Kind = "DaemonSet" })
	s.pod("going", "old", evicted)
	s.interrupt("old", pb.InterruptionKind_INTERRUPTION_KIND_REBALANCE)
	s.expectWaiting("after advice")
	s.interrupt("old", pb.InterruptionKind_INTERRUPTION_KIND_SPOT_WARNING)
	s.expectWaiting("after the warning", "a>", "b>", "c>")
	return s
}

func TestSuccessorsTakeOverTheirPredecessorsRoom(t *testing.T) {
	s := warned(t)
	s.buy("r2", "new", "a", "b", "c")
	if bindable := s.Bindable("new"); len(bindable) > 0 || len(s.Assigned("new")) != 3 {
		t.Fatalf("%v may be bound, and %v have room", bindable, s.Assigned("new"))
	}
	s.pod("b", "old", evicted)
	s.pod("b2", "", func(p *pb.Pod) { p.Unschedulable = false })
	s.expectWaiting("before kube-scheduler's verdict", "a>new", "b>new", "c>new")
	s.pod("b2", "")
	s.pod("b2", "")
	s.expectWaiting("with a successor", "a>new", "b2>new", "c>new")
	s.pod("a2", "")
	s.pod("a", "old", evicted)
	s.expectWaiting("with a successor logged before its eviction", "a2>new", "b2>new", "c>new")
	s.pod("c2", "elsewhere")
	s.interrupt("old", pb.InterruptionKind_INTERRUPTION_KIND_TERMINATED)
	s.expectWaiting("with a successor that found room by itself", "a2>new", "b2>new")
}

func TestAPodThatStaysIsReplacedOnce(t *testing.T) {
	s := warned(t)
	s.buy("r2", "lost", "a", "b", "c")
	s.fold(pb.Launcher, &pb.Event{Body: &pb.Event_InstanceTerminated{InstanceTerminated: &pb.InstanceEnd{InstanceId: "lost"}}})
	s.expectWaiting("after losing the replacement", "a>", "b>", "c>")
	s.buy("r3", "new", "a", "b", "c")
	s.register("new")
	s.open("new")
	s.pod("a", "old")
	s.expectWaiting("once the replacement is open")
	if got := s.Breakers["pool"].GetRounds(); got != 1 {
		t.Errorf("%d rounds count against the pool, want only the one that never registered", got)
	}
}

func TestAnUnknownKindOfInterruptionDoesNothing(t *testing.T) {
	const newer = pb.InterruptionKind(99)
	for name, learn := range map[string]func(*saga){
		"from the log": func(s *saga) { s.interrupt("old", newer) },
		"from a newer scheduler's checkpoint": func(s *saga) {
			for _, w := range []**world.World{&s.World, &s.restored} {
				saved := proto.CloneOf((*w).Checkpoint())
				saved.Instances[0].Interruption = &pb.Interruption{InstanceId: "old", Kind: newer}
				var err error
				if *w, err = world.Restore(saved); err != nil {
					s.t.Fatal(err)
				}
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSaga(t)
			s.buy("r1", "old")
			s.register("old")
			s.open("old")
			s.pod("a", "old")
			learn(s)
			if losing := slices.Collect(s.PodsLosingTheirNodes()); s.Machine("old").Interrupted() || len(losing) > 0 {
				t.Errorf("the instance has the notice %v, and %v are losing their nodes", s.Instances["old"].GetInterruption(), losing)
			}
			s.expectWaiting("after it")
			s.interrupt("old", pb.InterruptionKind_INTERRUPTION_KIND_SPOT_WARNING)
			s.expectWaiting("after a known kind with a lower number", "a>")
		})
	}
}
