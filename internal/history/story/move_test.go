package story_test

import (
	"testing"

	"joiner.sh/joiner/internal/history/story"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestTheLinesOfGivingBack(t *testing.T) {
	const drifted = pb.RetirementReason_RETIREMENT_REASON_DRIFTED
	two := []*pb.Retirement{{NodeName: "a", Message: "the image changed"}, {InstanceId: "i-b"}}
	for _, test := range []struct {
		event            *pb.Event
		text             string
		routine, warning bool
	}{
		{
			event: &pb.Event{Body: &pb.Event_MovePlanned{MovePlanned: &pb.Move{
				Id: "m", Reason: drifted, Retirements: two, Evictions: 7, SavingMicros: -250_000,
				Destinations: []*pb.Destination{{PlannedId: "1"}, {PlannedId: "2"}, {NodeName: "c"}},
			}}},
			text: "move m (drifted) replaces a, i-b with 2 new nodes, evicts 7 pods and costs $0.25 an hour more: the image changed",
		},
		{
			event: &pb.Event{Body: &pb.Event_MovePlanned{MovePlanned: &pb.Move{
				Id: "m", Reason: pb.RetirementReason_RETIREMENT_REASON_UNDERUSED, Retirements: two[1:], Evictions: 1, SavingMicros: 250_000,
			}}},
			text: "move m (underused) retires i-b, evicts 1 pod and saves $0.25 an hour",
		},
		{
			event: &pb.Event{Body: &pb.Event_MoveEnded{MoveEnded: &pb.MoveEnd{MoveId: "m", CalledOff: true, Message: "no"}}},
			text:  "move m was called off, with its nodes untouched: no", warning: true,
		},
		{
			event: &pb.Event{Body: &pb.Event_NodeStayed{NodeStayed: &pb.Stay{InstanceIds: []string{"a", "b", "c", "d"}, Rule: "policy", Reason: "why"}}},
			text:  "a, b and 2 more stay (policy): why", routine: true,
		},
		{
			event: &pb.Event{Body: &pb.Event_NodeStayed{NodeStayed: &pb.Stay{InstanceIds: []string{"a"}, Rule: "budget", Reason: "why", Wanted: drifted}}},
			text:  "a stays (budget), though drifted: why",
		},
		{
			event: &pb.Event{Body: &pb.Event_PodbudgetUpdated{PodbudgetUpdated: &pb.PodBudget{Namespace: "shop", Name: "web", Exhausted: true}}},
			text:  "PodDisruptionBudget shop/web allows no eviction now", routine: true,
		},
		{
			event: &pb.Event{Body: &pb.Event_NodeclaimUpdated{NodeclaimUpdated: &pb.NodeClaim{Name: "c", InstanceId: "i-a"}}},
			text:  "NodeClaim c shows instance i-a", routine: true,
		},
		{
			event: &pb.Event{Body: &pb.Event_NodeclaimUpdated{NodeclaimUpdated: &pb.NodeClaim{Name: "c", InstanceId: "i-a", Deleting: true}}},
			text:  "NodeClaim c of instance i-a is being deleted",
		},
	} {
		if got := story.Word(nil, pb.Entry{}, test.event); got.Text != test.text || got.Routine != test.routine || got.Warning != test.warning {
			t.Errorf("got %+v\nwant %q, routine %t, warning %t", got, test.text, test.routine, test.warning)
		}
	}
}
