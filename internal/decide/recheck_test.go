package decide_test

import (
	"strings"
	"testing"
	"time"

	"joiner.sh/joiner/internal/decide"
	"joiner.sh/joiner/internal/decide/workload"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// TestRecheckMove has the world move on between a search and the logging of its move.
func TestRecheckMove(t *testing.T) {
	oneAtATime := func(p *pb.Pool) { p.Disruption.Budgets = []*pb.Budget{{Nodes: 1}} }
	drift := func(s *stage) { s.runRetiring("image", []string{"ami-new"}) }
	thin := func(s *stage) { s.halve() }
	for name, test := range map[string]struct {
		before    func(*stage)
		meanwhile func(*stage, decide.Plan)
		want      string
	}{
		"nothing has happened":    {before: drift, meanwhile: func(*stage, decide.Plan) {}},
		"the watcher fell silent": {before: drift, want: "has been silent", meanwhile: func(s *stage, _ decide.Plan) { s.Now = s.Now.Add(time.Hour) }},
		"another move took its nodes": {before: drift, want: "is going anyway", meanwhile: func(s *stage, plan decide.Plan) {
			s.Publish(pb.Scheduler, plan.Events(s.World)...)
		}},
		"the budget shrank": {before: drift, want: "budgets no longer allow it", meanwhile: func(s *stage, _ decide.Plan) {
			s.editPool(s.World.PoolNamed("general"), func(p *pb.Pool) { p.Disruption.Budgets = []*pb.Budget{{Nodes: 0}} })
		}},
		"the limit was reached": {before: drift, want: "would pass pool general's limit", meanwhile: func(s *stage, _ decide.Plan) {
			s.editPool(s.World.PoolNamed("general"), func(p *pb.Pool) { p.Limits = map[string]int64{model.LimitNodes: int64(len(s.World.Nodes))} })
		}},
		"the cluster's cap was reached": {before: drift, want: "the cluster's cap", meanwhile: func(s *stage, _ decide.Plan) {
			s.Settings.MaxNodes = int32(len(s.World.Nodes))
		}},
		"there is still room": {before: thin, meanwhile: func(*stage, decide.Plan) {}},
		"the other nodes filled up": {before: thin, want: "is gone", meanwhile: func(s *stage, _ decide.Plan) {
			for _, node := range world.Sorted(s.World.Nodes) {
				s.PutPod(&pb.Pod{Uid: "on-" + node.GetName(), NodeName: node.GetName(), Spec: &pb.PodSpec{Requests: node.GetAllocatable()}})
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, workload.Services(1, 150))
			s.editPool(s.World.PoolNamed("general"), oneAtATime)
			test.before(s)
			s.Wait(time.Minute)
			plan := decide.Move(s.World.Fork()(), s.Settings, s.Now)
			if plan.Move == nil {
				t.Fatalf("no move was found: %v", plan.Stays)
			}
			test.meanwhile(s, plan)
			if got := decide.RecheckMove(s.World, s.Settings, s.Now, plan); (got == "") != (test.want == "") || !strings.Contains(got, test.want) {
				t.Errorf("the objection is %q, want %q", got, test.want)
			}
		})
	}
}

func TestAMoveDoesNotCountOnANodeThatIsNotReady(t *testing.T) {
	s := running(t, workload.Services(1, 150))
	s.Publish(pb.Watcher, &pb.Event{Body: &pb.Event_NodeUpdated{NodeUpdated: &pb.Node{
		Uid: "down", Name: "down", Allocatable: &pb.Resources{CpuMilli: 1 << 20, MemoryBytes: 1 << 50, Pods: 1000},
	}}})
	s.Wait(time.Minute)
	for _, destination := range decide.Move(s.World, s.Settings, s.Now).Move.GetDestinations() {
		if destination.GetNodeName() == "down" {
			t.Errorf("%d pods would go to it", len(destination.GetPodUids()))
		}
	}
}
