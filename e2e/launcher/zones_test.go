package launcher_test

import (
	"slices"
	"testing"

	"joiner.sh/joiner/e2e/stack/ec2sim/control"
)

func TestFleetPutsReplicasInTheirZonesAndFallsBack(t *testing.T) {
	for name, test := range map[string]struct {
		out   bool
		zones int
	}{
		"every zone has capacity": {false, 3},
		"one has none":            {true, 2},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(newAccount(t))
			if test.out {
				r.check(r.sim.TakeCapacity(t.Context(), control.Outage{Zone: zoneB}))
			}
			r.schedule()
			r.apply(nodePool("default", "on-demand", "m5.large, m5a.large", ""), deployment(3, "1500m", ""))
			r.awaitPods(3, 0, "")
			var zones []string
			for _, instance := range r.live() {
				zones = append(zones, instance.Zone)
			}
			slices.Sort(zones)
			if calls := len(r.calls("CreateFleet")); len(slices.Compact(zones)) != test.zones || calls != 3 {
				t.Errorf("%d calls gave instances in %q, want 3 calls and %d zones", calls, zones, test.zones)
			}
		})
	}
}
