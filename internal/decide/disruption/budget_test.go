package disruption_test

import (
	"strconv"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"joiner.sh/joiner/internal/decide/disruption"
	"joiner.sh/joiner/internal/decide/snapshot"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// nodes returns a world with eleven nodes of the pool, of which some are not Ready.
func nodes(unready int) *world.World {
	w := world.New()
	for i := range 11 {
		id := strconv.Itoa(i)
		node := &pb.Node{Uid: id, Name: id, InstanceId: id, Ready: i >= unready, Labels: map[string]string{model.LabelInitialized: "true"}}
		w.Apply(pb.Entry{Sequence: w.Sequence + 1, Publisher: pb.Watcher, Events: []*pb.Event{{Body: &pb.Event_NodeUpdated{NodeUpdated: node}}}})
		w.Apply(pb.Entry{Sequence: w.Sequence + 1, Publisher: pb.Launcher, Events: []*pb.Event{
			{Body: &pb.Event_InstanceUpdated{InstanceUpdated: &pb.Instance{Id: id, Pool: "default"}}},
		}})
	}
	return w
}

func checker(w *world.World, now time.Time) *disruption.Checker {
	return disruption.NewChecker(snapshot.New(w), &pb.Settings{}, now)
}

func TestAllowed(t *testing.T) {
	monday := time.Date(2026, 1, 5, 14, 0, 0, 0, time.UTC)
	freeze := func(schedule string) []*pb.Budget {
		return []*pb.Budget{{Schedule: schedule, Duration: durationpb.New(8 * time.Hour)}}
	}
	for _, test := range []struct {
		name          string
		budgets       []*pb.Budget
		unready, want int
	}{
		{name: "no budget", want: 11},
		{name: "a percentage rounds up", budgets: []*pb.Budget{{Nodes: 10, Percent: true}}, want: 2},
		{name: "the strictest wins", budgets: []*pb.Budget{{Nodes: 5}, {Nodes: 3}}, want: 3},
		{name: "unready nodes use it up", budgets: []*pb.Budget{{Nodes: 3}}, unready: 4, want: 0},
		{name: "another reason's", budgets: []*pb.Budget{{Reasons: []string{"Drifted"}}}, want: 11},
		{name: "inside its schedule", budgets: freeze("0 9 * * mon-fri"), want: 0},
		{name: "outside its schedule", budgets: freeze("0 5 * * *"), want: 11},
		{name: "an unreadable schedule", budgets: freeze("soon"), want: 0},
	} {
		pool := &pb.Pool{Name: "default", Disruption: &pb.Disruption{Budgets: test.budgets}}
		if got := disruption.Allowed(checker(nodes(test.unready), monday), pool, disruption.ReasonEmpty); got != test.want {
			t.Errorf("%s: got %d, want %d", test.name, got, test.want)
		}
	}
}

func TestUnreadyNodeDoesNotHoldItselfBack(t *testing.T) {
	w := nodes(2)
	pool := &pb.Pool{Name: "default", Disruption: &pb.Disruption{Budgets: []*pb.Budget{{Nodes: 1}}}}
	w.Apply(pb.Entry{Sequence: w.Sequence + 1, Publisher: pb.Watcher, Events: []*pb.Event{{Body: &pb.Event_PoolUpdated{PoolUpdated: pool}}}})
	room := checker(w, time.Time{}).Allowance("default", disruption.Empty)
	if ready, first, second := room.Take(w.NodeOf("5")), room.Take(w.NodeOf("0")), room.Take(w.NodeOf("1")); ready || !first || second {
		t.Errorf("a Ready node may go: %t; the first unready one: %t; the second: %t; want only the first", ready, first, second)
	}
}

func TestADrainedNodeUsesABudgetOnlyUntilEC2IsEndingIt(t *testing.T) {
	w, pool := nodes(0), &pb.Pool{Name: "default", Disruption: &pb.Disruption{Budgets: []*pb.Budget{{Nodes: 1}}}}
	for _, step := range []struct {
		by    pb.Publisher
		event *pb.Event
		want  int
	}{
		{pb.Scheduler, &pb.Event{Body: &pb.Event_NodeRetired{NodeRetired: &pb.Retirement{InstanceId: "0"}}}, 0},
		{pb.Steward, &pb.Event{Body: &pb.Event_NodeDrained{NodeDrained: &pb.Step{InstanceId: "0"}}}, 0},
		{pb.Launcher, &pb.Event{Body: &pb.Event_InstanceUpdated{InstanceUpdated: &pb.Instance{Id: "0", Pool: "default", Stopping: true}}}, 1},
	} {
		w.Apply(pb.Entry{Sequence: w.Sequence + 1, Publisher: step.by, Events: []*pb.Event{step.event}})
		if got := disruption.Allowed(checker(w, time.Time{}), pool, disruption.ReasonEmpty); got != step.want {
			t.Errorf("after %s, %d nodes may go, want %d", step.event.Type(), got, step.want)
		}
	}
}
