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

// TestCommit has the world move on between a search and the logging of its move.
func TestCommit(t *testing.T) {
	oneAtATime := func(p *pb.Pool) { p.Disruption.Budgets = []*pb.Budget{{Nodes: 1}} }
	drift := func(s *stage) { s.runRetiring("image", []string{"ami-new"}) }
	thin := func(s *stage) { s.halve() }
	for name, test := range map[string]struct {
		before    func(*stage)
		meanwhile func(*stage, decide.Plan)
		want      string
	}{
		"nothing has happened":    {before: drift, meanwhile: func(*stage, decide.Plan) {}},
		"the watcher fell silent": {before: drift, want: "has been silent", meanwhile: func(s *stage, _ decide.Plan) { s.now = s.now.Add(time.Hour) }},
		"another move took its nodes": {before: drift, want: "is going anyway", meanwhile: func(s *stage, plan decide.Plan) {
			s.publish(pb.Scheduler, plan.Events(s.world)...)
		}},
		"the budget shrank": {before: drift, want: "budgets no longer allow it", meanwhile: func(s *stage, _ decide.Plan) {
			s.editPool(s.world.PoolNamed("general"), func(p *pb.Pool) { p.Disruption.Budgets = []*pb.Budget{{Nodes: 0}} })
		}},
		"the limit was reached": {before: drift, want: "would pass pool general's limit", meanwhile: func(s *stage, _ decide.Plan) {
			s.editPool(s.world.PoolNamed("general"), func(p *pb.Pool) { p.Limits = map[string]int64{model.LimitNodes: int64(len(s.world.Nodes))} })
		}},
		"the cluster's cap was reached": {before: drift, want: "the cluster's cap", meanwhile: func(s *stage, _ decide.Plan) {
			s.settings.MaxNodes = int32(len(s.world.Nodes))
		}},
		"there is still room": {before: thin, meanwhile: func(*stage, decide.Plan) {}},
		"the other nodes filled up": {before: thin, want: "is gone", meanwhile: func(s *stage, _ decide.Plan) {
			for _, node := range world.Sorted(s.world.Nodes) {
				s.putPod(&pb.Pod{Uid: "on-" + node.GetName(), NodeName: node.GetName(), Spec: &pb.PodSpec{Requests: node.GetAllocatable()}})
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, workload.Services(1, 150))
			s.editPool(s.world.PoolNamed("general"), oneAtATime)
			test.before(s)
			s.wait(time.Minute)
			plan := decide.Move(s.world.Fork()(), s.settings, s.now)
			if plan.Move == nil {
				t.Fatalf("no move was found: %v", plan.Stays)
			}
			test.meanwhile(s, plan)
			if got := decide.Commit(s.world, s.settings, s.now, plan); (got == "") != (test.want == "") || !strings.Contains(got, test.want) {
				t.Errorf("the objection is %q, want %q", got, test.want)
			}
		})
	}
}
