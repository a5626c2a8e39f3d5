package sim

import (
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"joiner.sh/joiner/internal/steward"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// each changes events on their way into the log.
func each(change func(*pb.Event)) tamper {
	return tamper{events: func(events []*pb.Event) []*pb.Event {
		for _, event := range events {
			change(event)
		}
		return events
	}}
}

// instead replaces the steward's actions of one type.
func instead[A steward.Action](change func(A) steward.Action) tamper {
	return tamper{noSweep: true, action: func(action steward.Action) steward.Action {
		if a, ok := action.(A); ok {
			return change(a)
		}
		return action
	}}
}

func TestEachCheckCatchesABrokenJoiner(t *testing.T) {
	for _, c := range []struct {
		bug    string
		want   Check
		tamper tamper
	}{
		{"a repeated call gets a new token", LaunchedTwice, tamper{fleet: func(s *sim, in ec2.CreateFleetInput) *ec2.CreateFleetInput {
			in.ClientToken = new(s.newID("token"))
			return &in
		}}},
		{"a launch has a node too many", Surplus, each(func(e *pb.Event) {
			if launch := e.GetLaunchRequested(); launch.GetTemplate().GetPool() == solo {
				launch.Nodes = append(launch.Nodes, &pb.PlannedNode{Id: launch.GetId() + "-spare"})
			}
		})},
		{"empty nodes are kept", Leaked, each(func(e *pb.Event) {
			if pool := e.GetPoolUpdated(); pool != nil {
				pool.Disruption.ConsolidateAfter = nil
			}
		})},
		{"limits are ignored", OverLimit, each(func(e *pb.Event) { clear(e.GetPoolUpdated().GetLimits()) })},
		{"budgets are ignored", OverBudget, each(func(e *pb.Event) {
			if pool := e.GetPoolUpdated(); pool != nil {
				pool.Disruption.Budgets = nil
			}
		})},
		{"pods are deleted and not evicted", Unprotected, instead(func(a steward.Evict) steward.Action { return steward.Delete{PodOnNode: a.PodOnNode} })},
		{"anti-affinity is ignored", Misplaced, each(func(e *pb.Event) {
			if pod := e.GetPodUnschedulable(); pod != nil {
				pod.Spec.AntiAffinity = nil
			}
		})},
		{"the world never goes stale", StaleView, tamper{neverStale: true}},
		{"busy nodes are terminated with the drained ones", Undrained, tamper{terminate: func(s *sim, ids []string) []string {
			for _, m := range where(s.aws.live(), func(m *machine) bool { return !m.foreign() }) {
				ids = append(slices.Clip(ids), m.ID)
			}
			return slices.Compact(slices.Sorted(slices.Values(ids)))
		}}},
		{"another cluster's instance is terminated", Trespass, tamper{terminate: func(s *sim, ids []string) []string {
			return append(slices.Clip(ids), s.aws.machines[0].ID)
		}}},
		{"pending pods are not noticed", Stranded, each(func(e *pb.Event) {
			if pod := e.GetPodUnschedulable(); pod != nil {
				pod.Unschedulable = false
			}
		})},
		{"cordons are never lifted", LeftOver, instead(func(steward.Release) steward.Action { return nil })},
	} {
		t.Run(c.bug, func(t *testing.T) {
			for seed := uint64(1); seed <= 200; seed++ {
				if v := run(seed, false, c.tamper).Violation; v != nil && v.Check == c.want {
					if trace := run(seed, true, c.tamper).Trace; !strings.HasSuffix(trace, v.String()+"\n") {
						t.Errorf("seed %d broke %s, but its trace does not end so:\n%s", seed, v, trace)
					}
					t.Logf("seed %d: %s", seed, v)
					return
				}
			}
			t.Errorf("no seed broke %q", c.want)
		})
	}
}
