package decide_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"joiner.sh/joiner/internal/decide"
	"joiner.sh/joiner/internal/decide/workload"
	"joiner.sh/joiner/internal/kube/manifest"
	"joiner.sh/joiner/internal/world"
)

func worldOf(t testing.TB, manifests ...[]byte) *world.World {
	t.Helper()
	var set manifest.Set
	if err := set.Read("generated", bytes.NewReader(slices.Concat(manifests...))); err != nil {
		t.Fatal(err)
	}
	w, err := set.World(manifest.Offline{})
	if err != nil {
		t.Fatal(err)
	}
	return w
}

var manyTeams = map[string]func(int) []byte{"pools": workload.Teams, "tenants": workload.Tenants}

func TestEachTeamGetsThePlanThatItWouldGetAlone(t *testing.T) {
	for name, generate := range manyTeams {
		alone := planForAll(t, worldOf(t, generate(1)), decide.DefaultSettings())
		many := planForAll(t, worldOf(t, generate(12)), decide.DefaultSettings())
		if plannedMicros(many) != 12*plannedMicros(alone) {
			t.Errorf("12 %s cost %d, and one costs %d", name, plannedMicros(many), plannedMicros(alone))
		}
	}
}

func TestTeamsTogetherKeepToTheClustersCap(t *testing.T) {
	for name, generate := range manyTeams {
		w, settings := worldOf(t, generate(4)), decide.DefaultSettings()
		// Any one team is well within it.
		settings.MaxNodes = int32(len(planForAll(t, w, settings).Nodes)) / 2
		if plan := decide.Decide(w, settings, w.Time); len(plan.Nodes) != int(settings.GetMaxNodes()) || len(plan.Refusals) == 0 {
			t.Errorf("%s: %d nodes and %d refusals under a cap of %d", name, len(plan.Nodes), len(plan.Refusals), settings.GetMaxNodes())
		}
	}
}

func BenchmarkTeams(b *testing.B) {
	for name, generate := range manyTeams {
		for _, teams := range []int{20, 200} {
			b.Run(fmt.Sprintf("%s=%d", name, teams), func(b *testing.B) {
				w := worldOf(b, generate(teams))
				b.ReportAllocs()
				for b.Loop() {
					planForAll(b, w, decide.DefaultSettings())
				}
			})
		}
	}
}

// BenchmarkLonePodAmongPools has 500 pools. The pod may use either one of them, or all.
func BenchmarkLonePodAmongPools(b *testing.B) {
	for name, taint := range map[string]string{"tainted": "NoSchedule", "open": "PreferNoSchedule"} {
		b.Run(name, func(b *testing.B) {
			manifests := [][]byte{workload.Uniform(1, 1)}
			for team := range 499 {
				manifests = append(manifests, bytes.Replace(workload.TeamPool(team), []byte("NoSchedule"), []byte(taint), 1))
			}
			if name == "tainted" {
				manifests = append(manifests, workload.Pool(workload.OnDemand))
			}
			w := worldOf(b, manifests...)
			b.ReportAllocs()
			for b.Loop() {
				planForAll(b, w, decide.DefaultSettings())
			}
		})
	}
}
