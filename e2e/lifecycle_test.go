package e2e_test

import (
	"testing"

	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/e2e/stack"
)

func TestPackingAndGivingBack(t *testing.T) {
	// A slow boot leaves time for rounds that could launch again.
	ctx, s := running(t, flags{stack.EC2Sim: {"--boot-time=8s"}})
	packing, err := s.Pack(ctx)
	must(t, err)
	t.Logf("%d pods on %d nodes for $%.3f an hour", len(packing.Pods), len(packing.Instances), packing.PricePerHour)

	due, err := s.Vacate(ctx, scenario.General, scenario.PackingApps()...)
	must(t, err)
	must(t, s.AwaitGivenBack(ctx, due))
	must(t, s.CheckLaunched(ctx, len(packing.Instances)))
	must(t, s.AwaitNoSeries(ctx, scenario.PodsState))
	must(t, s.AwaitNoSeries(ctx, scenario.NodesAllocatable))
}

// The Provisioner keeps its empty node for 30 s, so pod, node and pool go one after another.
func TestSeriesVanishWithTheirObjects(t *testing.T) {
	ctx, s := running(t, nil)
	pool := scenario.Provisioner
	must(t, s.StartFallback(ctx, pool))
	pod, err := s.AwaitFallback(ctx)
	must(t, err)
	has := func(family scenario.Family, object string) {
		t.Helper()
		_, err := s.AwaitSeries(ctx, family, object)
		must(t, err)
	}
	has(scenario.PodsState, pod.Name)
	has(scenario.NodesAllocatable, pod.Spec.NodeName)
	has(scenario.PoolsUsage, pool.Name)

	due, err := s.Vacate(ctx, pool, scenario.FallbackApp)
	must(t, err)
	must(t, s.AwaitNoSeries(ctx, scenario.PodsState))
	has(scenario.NodesAllocatable, pod.Spec.NodeName)

	must(t, s.AwaitGivenBack(ctx, due))
	must(t, s.AwaitNoSeries(ctx, scenario.NodesAllocatable))

	must(t, s.Delete(ctx, scenario.Manifest(pool.Manifest)))
	must(t, s.AwaitNoSeries(ctx, scenario.PoolsUsage))
}
