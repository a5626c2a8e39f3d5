package decide_test

import (
	"testing"

	"joiner.sh/joiner/internal/decide"
	"joiner.sh/joiner/internal/decide/workload"
	"joiner.sh/joiner/internal/world"
)

// together counts the controllers with several pods that have all of them on one node, and in one zone.
func together(w *world.World, plan decide.Plan) (onANode, inAZone int) {
	pods, nodes, zones := map[string]int{}, map[string]map[string]bool{}, map[string]map[string]bool{}
	for _, node := range plan.Nodes {
		for _, uid := range node.Planned.GetPodUids() {
			owner := w.Pods[uid].GetPod().GetOwner().GetUid()
			if pods[owner] == 0 {
				nodes[owner], zones[owner] = map[string]bool{}, map[string]bool{}
			}
			pods[owner]++
			nodes[owner][node.Planned.GetId()], zones[owner][node.Launch.GetOfferings()[0].GetZone()] = true, true
		}
	}
	for owner, n := range pods {
		if n > 1 && len(nodes[owner]) == 1 {
			onANode++
		}
		if n > 1 && len(zones[owner]) == 1 {
			inAZone++
		}
	}
	return onANode, inAZone
}

func TestReplicasAreSpreadWithinTheBudget(t *testing.T) {
	for _, capacityType := range []string{workload.OnDemand, workload.Spot} {
		for seed := range uint64(2) {
			w := generatedWorld(t, capacityType, workload.Services(seed, 1000))
			settings := decide.DefaultSettings()
			spread := planForAll(t, w, settings)
			settings.SpreadPercent = 0 // as in the rounds of a release that lacks the setting
			packed := planForAll(t, w, settings)
			if onANode, inAZone := together(w, packed); onANode == 0 || inAZone == 0 {
				t.Fatalf("%s, seed %d: the replicas are apart without spreading, so this proves nothing", capacityType, seed)
			}
			if onANode, inAZone := together(w, spread); onANode+inAZone > 0 {
				t.Errorf("%s, seed %d: %d controllers have all their pods on one node, and %d in one zone", capacityType, seed, onANode, inAZone)
			}
			if 100*plannedMicros(spread) > 102*plannedMicros(packed) {
				t.Errorf("%s, seed %d: spreading takes the price from %d to %d", capacityType, seed, plannedMicros(packed), plannedMicros(spread))
			}
		}
	}
}
