package steward

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestAMoveAndItsEndAreToldOnceOnEachNode(t *testing.T) {
	r := newRig(t)
	r.opened("a")
	r.opened("b")
	move := &pb.Move{
		Id: "m", Reason: pb.RetirementReason_RETIREMENT_REASON_DRIFTED, Evictions: 2, Deadline: timestamppb.New(r.now.Add(time.Hour)),
		Retirements: []*pb.Retirement{
			{InstanceId: "i-a", NodeName: "a", MoveId: "m", Message: "its image"}, {InstanceId: "i-b", NodeName: "b", MoveId: "m", Message: "its labels"},
		},
	}
	r.apply(pb.Scheduler, &pb.Event{Body: &pb.Event_MovePlanned{MovePlanned: move}})
	r.wait(time.Second)
	r.apply(pb.Scheduler, &pb.Event{Body: &pb.Event_NodeRetired{NodeRetired: move.GetRetirements()[1]}})
	r.apply(pb.Steward, &pb.Event{Body: &pb.Event_NodeKept{NodeKept: &pb.Step{InstanceId: "i-b", Message: "a pod would not go"}}})
	r.wait(time.Second)
	r.apply(pb.Scheduler, &pb.Event{Body: &pb.Event_MoveEnded{MoveEnded: &pb.MoveEnd{MoveId: "m", Message: "no\x1b room"}}})
	for range 2 {
		r.pass()
		r.expectTold(reasonMovePlanned, "move m (drifted) retires a, b, evicts 2 pods: its image", "move m (drifted) retires a, b, evicts 2 pods: its labels")
		r.expectTold(reasonMoveCalledOff, `the move was called off, and the node is untouched: no\x1b room`)
		r.expectTold(reasonKept, "a pod would not go")
		r.crash()
	}
}

func TestOnlyAStayThatHoldsANodeBackIsTold(t *testing.T) {
	r := newRig(t)
	r.opened("n")
	stay := func(rule string, wanted pb.RetirementReason) {
		r.wait(time.Second)
		r.apply(pb.Scheduler, &pb.Event{Body: &pb.Event_NodeStayed{NodeStayed: &pb.Stay{
			InstanceIds: []string{"i-n", "i-unknown"}, Rule: rule, Reason: "why", Wanted: wanted,
		}}})
		r.pass()
	}
	for range 2 {
		stay("policy", pb.RetirementReason_RETIREMENT_REASON_UNSPECIFIED)
		stay("budget", pb.RetirementReason_RETIREMENT_REASON_EXPIRED)
	}
	told := r.now
	r.wait(time.Minute)
	r.pass()
	r.expectTold(reasonStaying, "the node stays (budget), though expired: why")
	for _, notice := range r.notices {
		if notice.Reason == reasonStaying && !notice.At.Equal(told) {
			t.Errorf("it is dated %s, want %s, when it last became true", notice.At, told)
		}
	}
}
