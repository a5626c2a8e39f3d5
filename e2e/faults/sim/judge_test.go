package sim

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"joiner.sh/joiner/e2e/faults/promises"
	"joiner.sh/joiner/e2e/stack/ec2sim/cloud"
	"joiner.sh/joiner/e2e/stack/ec2sim/control"
	"joiner.sh/joiner/internal/service"
	"joiner.sh/joiner/internal/service/steward"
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

// dropping loses the events of some types on their way into the log.
func dropping(types ...string) tamper {
	return tamper{events: func(events []*pb.Event) []*pb.Event {
		if slices.Contains(types, events[0].Type()) {
			return []*pb.Event{service.Heartbeat()}
		}
		return events
	}}
}

func during(trouble func(*cluster) func(), t tamper) tamper {
	t.trouble = trouble
	return t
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
		{"volumes are not waited for", Attached, tamper{steward: func(s *steward.Settings) { s.DetachTimeout = 0 }}},
		{"load balancers are not waited for", Unbalanced, tamper{steward: func(s *steward.Settings) { s.LoadBalancerDrainTime = 0 }}},
		{"shutting down is taken for terminated", Orphaned, tamper{listed: func(i *cloud.Instance) {
			if i.State == control.ShuttingDown {
				i.State = control.Terminated
			}
		}}},
		{"volumes seem to reach every node", promises.Irreplaceable, each(func(e *pb.Event) {
			if volume := e.GetVolumeUpdated(); volume != nil {
				volume.NodeAffinity = nil
			}
		})},
		{"pods that tolerate the drain end with their node", promises.BelowBudget, tamper{inspection: disguiseTolerating}},
		{"evictions keep no pace", promises.Hurried, tamper{scheduler: func(s *pb.Settings) { s.MaxUnreadyPercent, s.MaxWorkloadUnreadyPercent = 0, 0 }}},
		{"a surge evicts at once", promises.Downtime, instead(func(a steward.Surge) steward.Action { return steward.Evict{PodOnNode: a.PodOnNode} })},
		{"a refusal quotes its pod for every pool", Oversized, during((*cluster).addHugePod, each(func(e *pb.Event) {
			for _, pool := range e.GetPodRefused().GetPools() {
				pool.Removed = append(pool.Removed, &pb.RuleCount{Detail: strings.Repeat("x", 150<<10)})
			}
		}))},
		{"one pod's useless nodes rule out every offering", promises.Starved, during((*cluster).breakDriver, each(func(e *pb.Event) {
			if launch := e.GetLaunchSucceeded(); strings.Contains(launch.String(), "g4dn") {
				launch.Marks = append(launch.Marks, &pb.Mark{Until: timestamppb.New(start.Add(2 * aftermath))})
			}
		}))},
		{"interrupted nodes are kept", promises.Unheeded, during((*cluster).addQueuedPods, dropping("node.retired"))},
		{"a startup taint is waited for without end", promises.KeptIdle, during((*cluster).addStuckPool, tamper{
			steward: func(s *steward.Settings) { s.StartupTimeout = time.Hour },
		})},
		{"nothing is ever paused", promises.BoughtAgain, during((*cluster).breakDriver, tamper{
			scheduler: func(s *pb.Settings) { s.PausePoolAfter = 0 },
		})},
		{"useless nodes are kept", promises.PiledUp, during((*cluster).addStuckPool, dropping("node.retired"))},
		{"no warning is written", promises.Untold, during((*cluster).breakDriver, instead(func(steward.Notice) steward.Action { return nil }))},
	} {
		t.Run(c.bug, func(t *testing.T) {
			o := options{tamper: c.tamper, goOn: func(check Check) bool { return check != c.want }}
			for seed := uint64(1); seed <= 200; seed++ {
				found := run(seed, o).Violations
				if at := slices.IndexFunc(found, func(v Violation) bool { return v.Check == c.want }); at >= 0 {
					v := found[at]
					if o.traced = true; !strings.HasSuffix(run(seed, o).Trace, v.String()+"\n") {
						t.Errorf("seed %d broke %s, but its trace does not end so", seed, v)
					}
					t.Logf("seed %d: %s", seed, v)
					return
				}
			}
			t.Errorf("no seed broke %q", c.want)
		})
	}
}

// disguiseTolerating has the pods that tolerate the drain pass for static ones. If they were only left out, the steward would still wait for those that the log shows.
func disguiseTolerating(i *steward.Inspection) {
	for n, r := range i.Pods {
		if r.Tolerates {
			i.Pods[n].Pod = proto.CloneOf(r.Pod)
			i.Pods[n].Pod.Owner = &pb.Owner{Kind: "Node"}
		}
	}
}
