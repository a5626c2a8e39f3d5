package world_test

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"joiner.sh/joiner/internal/decide/snapshot"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func (s *saga) retire(id, moveID string) {
	s.fold(pb.Scheduler, &pb.Event{Body: &pb.Event_NodeRetired{NodeRetired: &pb.Retirement{
		InstanceId: id, MoveId: moveID, Pool: "pool", Reason: pb.RetirementReason_RETIREMENT_REASON_UNDERUSED,
	}}})
}

// planMove plans the move "move" of one node, which lapses in a minute.
func (s *saga) planMove(id string, destinations ...*pb.Destination) {
	s.fold(pb.Scheduler, &pb.Event{Body: &pb.Event_MovePlanned{MovePlanned: &pb.Move{
		Id: "move", Deadline: timestamppb.New(s.now.Add(time.Minute)), Retirements: []*pb.Retirement{{InstanceId: id}}, Destinations: destinations,
		SavingMicros: 100,
	}}})
}

func TestAMachineGoesThroughItsPhases(t *testing.T) {
	s := newSaga(t)
	step := func(kind string) func() {
		return func() {
			s.fold(pb.Steward, map[string]*pb.Event{
				"kept":    {Body: &pb.Event_NodeKept{NodeKept: &pb.Step{InstanceId: "a"}}},
				"drained": {Body: &pb.Event_NodeDrained{NodeDrained: &pb.Step{InstanceId: "a"}}},
			}[kind])
		}
	}
	s.fold(pb.Scheduler, requested("launch", nil, "p"))
	expect(t, "before EC2's answer", s.PlannedMachine("launch-p").Phase(), world.Requested)
	for _, next := range []struct {
		what                    string
		happens                 func()
		want                    world.Phase
		booting, going, retired bool
	}{
		{what: "nothing", happens: func() {}, want: world.Unknown},
		{what: "EC2's answer", happens: func() { s.fold(pb.Launcher, succeeded("launch", "a")) }, want: world.Launched, booting: true},
		{what: "its Node", happens: func() { s.register("a") }, want: world.Registered, booting: true},
		{what: "the opening", happens: func() { s.open("a") }, want: world.Open},
		{what: "rebalance advice", happens: func() { s.interrupt("a", pb.InterruptionKind_INTERRUPTION_KIND_REBALANCE) }, want: world.Open},
		{what: "a move", happens: func() { s.planMove("a") }, want: world.Leaving, going: true},
		{what: "the move's start", happens: func() { s.retire("a", "move") }, want: world.Draining, going: true, retired: true},
		{what: "a drain that is called off", happens: step("kept"), want: world.Open},
		{what: "a spot warning", happens: func() { s.interrupt("a", pb.InterruptionKind_INTERRUPTION_KIND_SPOT_WARNING) }, want: world.Interrupted, going: true},
		{what: "its retirement", happens: func() { s.retire("a", "") }, want: world.Draining, going: true, retired: true},
		{what: "the drain's end", happens: step("drained"), want: world.Drained, going: true, retired: true},
		{what: "its termination", happens: func() { s.fold(pb.Launcher, terminated("a")) }, want: world.Terminated, going: true},
	} {
		next.happens()
		m := s.Machine("a")
		if m.Phase() != next.want || m.Booting() != next.booting || m.Going() != next.going || m.Retired() != next.retired ||
			m.Terminable() != (next.want == world.Drained) {
			t.Errorf("after %s: phase %d, booting %t, going %t, retired %t, terminable %t; want %+v",
				next.what, m.Phase(), m.Booting(), m.Going(), m.Retired(), m.Terminable(), next)
		}
	}
}

func TestMachinesWhoseLaunchIsNotInTheLog(t *testing.T) {
	for name, test := range map[string]struct {
		joiners bool
		node    *pb.Node
		want    world.Phase
	}{
		"somebody else's":          {false, &pb.Node{}, world.Open},
		"somebody else's, deleted": {false, &pb.Node{Deleting: true}, world.Leaving},
		"opened before a lost log": {true, &pb.Node{Labels: map[string]string{model.LabelInitialized: "true"}}, world.Open},
		"booting as it was lost":   {true, &pb.Node{}, world.Registered},
	} {
		l := newLog()
		if test.joiners {
			l.say(pb.Launcher, listed("i"))
		}
		test.node.Uid, test.node.Name, test.node.InstanceId = "n", "n", "i"
		l.say(pb.Watcher, &pb.Event{Body: &pb.Event_NodeUpdated{NodeUpdated: test.node}})
		expect(t, name, l.MachineOfNode(test.node).Phase(), test.want)
	}
}

func TestTwoNodesOfOneInstance(t *testing.T) {
	s := newSaga(t)
	s.buy("r1", "a")
	s.fold(pb.Watcher, node("n1", "before", "a"))
	s.fold(pb.Watcher, node("n2", "since", "a"))
	s.retire("a", "")
	for origin, w := range map[string]*world.World{"folded": s.World, "forked": s.Fork()()} {
		expect(t, origin+": the earlier Node's phase", w.NodeInfo("before").Phase, world.Draining)
		expect(t, origin+": the pool's nodes", snapshot.PoolUsage(snapshot.New(w))["pool"].Nodes, 1)
	}
}
