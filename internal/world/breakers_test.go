package world_test

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func (s *saga) giveUpOn(ids ...string) {
	for _, id := range ids {
		s.fold(pb.Scheduler, &pb.Event{Body: &pb.Event_NodeRetired{NodeRetired: &pb.Retirement{
			InstanceId: id, Reason: pb.RetirementReason_RETIREMENT_REASON_NEVER_REGISTERED,
		}}})
	}
}

func (s *saga) expectRounds(when string, want int32) {
	s.t.Helper()
	if got := s.Breakers["pool"].GetRounds(); got != want {
		s.t.Fatalf("%s: %d rounds count against the pool, want %d", when, got, want)
	}
}

func TestWhatCountsAgainstAPool(t *testing.T) {
	s := newSaga(t)
	s.pod("p", "")
	s.buy("r1", "a", "p")
	s.buy("r1", "b")
	s.giveUpOn("a", "b")
	s.expectRounds("two nodes of one round never registered", 1)

	s.buy("r2", "c", "p")
	s.interrupt("c", pb.InterruptionKind_INTERRUPTION_KIND_SPOT_WARNING)
	s.expectRounds("spot was reclaimed during the boot", 1)

	s.buy("r3", "d", "p")
	s.register("d")
	s.pod("stranger", "d")
	s.fold(pb.Steward, &pb.Event{Body: &pb.Event_NodeOpened{NodeOpened: &pb.Opening{InstanceId: "d", Message: "no GPU"}}})
	s.expectRounds("a node that lacked what its pod needs took only a stranger", 2)

	s.buy("r3b", "full", "p")
	s.register("full")
	s.pod("rival", "full")
	s.open("full")
	s.expectRounds("a sound node's room went to another pod", 2)

	s.buy("r4", "e", "p")
	s.register("e")
	s.pod("p", "elsewhere")
	s.open("e")
	s.expectRounds("a node's pod found room elsewhere", 2)

	s.pod("q", "")
	s.buy("r5", "f", "q")
	s.buy("r5", "g")
	s.register("f")
	s.pod("q", "f")
	s.giveUpOn("g")
	s.expectRounds("one node of a round was used", 0)
}

func TestABreakerEnds(t *testing.T) {
	paused := func() *saga {
		s := newSaga(t)
		s.buy("r1", "a")
		s.buy("r2", "b")
		s.pod("p", "")
		s.buy("r3", "c", "p")
		s.giveUpOn("a")
		s.fold(pb.Scheduler, &pb.Event{Body: &pb.Event_PoolPaused{PoolPaused: &pb.PoolPause{
			PoolUid: "pool", Until: timestamppb.New(s.now.Add(time.Minute)), Length: durationpb.New(time.Minute),
		}}})
		s.giveUpOn("b")
		s.expectRounds("a node from before the pause never registered", 0)
		return s
	}
	s := paused()
	if s.pass(time.Minute); s.Breakers["pool"].GetPause() != nil || s.Breakers["pool"].GetPausedFor() == nil {
		t.Errorf("after the pause: %v, want only its length", s.Breakers)
	}
	for name, end := range map[string]func(*saga){
		"time":    func(s *saga) { s.pass(time.Minute); s.pass(24 * time.Hour) },
		"an edit": func(s *saga) { s.editPool(2) },
		"use":     func(s *saga) { s.register("c"); s.pod("p", "c") },
		"a delete": func(s *saga) {
			s.fold(pb.Watcher, &pb.Event{Body: &pb.Event_PoolDeleted{PoolDeleted: &pb.Deletion{Uid: "pool"}}})
		},
	} {
		s := paused()
		if end(s); len(s.Breakers) > 0 {
			t.Errorf("after %s: %v", name, s.Breakers)
		}
	}
}

func gpu(pod *pb.Pod) {
	pod.Spec = &pb.PodSpec{Hash: "gpu", Requests: &pb.Resources{Extended: map[string]int64{"nvidia.com/gpu": 1}}}
}

func TestAClassBreakerEnds(t *testing.T) {
	key := world.ClassKey{PoolUID: "pool", Class: "/gpu"}
	paused := func() *saga {
		s := newSaga(t)
		s.pod("p", "", gpu)
		s.buy("r1", "a", "p")
		s.giveUpOn("a")
		s.expectRounds("a node for a pod that chooses its hardware never registered", 0)
		s.pod("web", "")
		s.buy("r2", "b", "web")
		s.register("b")
		s.pod("web", "b")
		if s.ClassBreakers[key].GetRounds() != 1 {
			t.Fatalf("after another class was served: %v, want one round", s.ClassBreakers)
		}
		s.fold(pb.Scheduler, &pb.Event{Body: &pb.Event_ClassPaused{ClassPaused: &pb.PoolPause{
			PoolUid: key.PoolUID, Class: key.Class, Until: timestamppb.New(s.now.Add(time.Minute)), Length: durationpb.New(time.Minute),
		}}})
		if s.ClassBreakers[key].GetPause() == nil {
			t.Fatalf("the class is not paused: %v", s.ClassBreakers)
		}
		return s
	}
	for name, end := range map[string]func(*saga){
		"time":    func(s *saga) { s.pass(time.Minute); s.pass(24 * time.Hour) },
		"an edit": func(s *saga) { s.editPool(2) },
		"use":     func(s *saga) { s.buy("r3", "c", "p"); s.register("c"); s.pod("p", "c", gpu) },
		"a late bind by another scheduler": func(s *saga) {
			s.buy("r3", "c")
			s.register("c")
			s.open("c")
			s.pod("p", "c", gpu)
		},
		"a delete": func(s *saga) {
			s.fold(pb.Watcher, &pb.Event{Body: &pb.Event_PoolDeleted{PoolDeleted: &pb.Deletion{Uid: "pool"}}})
		},
	} {
		s := paused()
		if end(s); len(s.ClassBreakers) > 0 {
			t.Errorf("after %s: %v", name, s.ClassBreakers)
		}
		if s.pass(24 * time.Hour); len(s.FailedBoots) > 0 {
			t.Errorf("a day after %s: %v", name, s.FailedBoots)
		}
	}
}
