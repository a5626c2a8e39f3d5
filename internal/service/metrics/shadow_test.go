package metrics

import (
	"testing"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

func (f *fixture) shadow() {
	f.from(pb.Scheduler, &pb.Event{Body: &pb.Event_ShadowReported{ShadowReported: &pb.Shadow{
		Pending: &pb.ShadowPending{Pods: 5, RefusedPods: 1, Launched: &pb.ShadowBill{Nodes: 2, CostMicros: 250_000}},
		Packing: &pb.ShadowPacking{Pools: []*pb.ShadowPool{{
			Name: "default", Current: &pb.ShadowBill{Nodes: 4, CostMicros: 2_000_000}, Packed: &pb.ShadowBill{Nodes: 3, CostMicros: 1_500_000}, UnplacedPods: 7,
		}}},
	}}})
}

func TestShadowSeriesEndWithShadowMode(t *testing.T) {
	f := newFixture(t)
	f.shadow()
	f.store.Summarize(f.world)
	f.want("joiner_shadow_",
		`joiner_shadow_hourly_cost_dollars{nodepool="default",packing="current"} 2`,
		`joiner_shadow_hourly_cost_dollars{nodepool="default",packing="packed"} 1.5`,
		`joiner_shadow_launch_hourly_cost_dollars 0.25`,
		`joiner_shadow_launch_nodes 2`,
		`joiner_shadow_mode 1`,
		`joiner_shadow_nodes{nodepool="default",packing="current"} 4`,
		`joiner_shadow_nodes{nodepool="default",packing="packed"} 3`,
		`joiner_shadow_refused_pods 1`,
		`joiner_shadow_unplaced_pods{nodepool="default"} 7`,
	)
	f.from(pb.Scheduler, &pb.Event{Body: &pb.Event_ShadowReported{ShadowReported: &pb.Shadow{Ended: true}}})
	f.store.Summarize(f.world)
	f.want("joiner_shadow_")
}
