package cli_test

import (
	"encoding/json"
	"math"
	"os"
	"strings"
	"testing"

	"joiner.sh/joiner/internal/bus/bustest"
	"joiner.sh/joiner/internal/history/simulate/day"
)

type simulated struct {
	Cost, Seconds   float64
	Launches, Pods  int
	Waits           struct{ StillPending int }
	Real, Unchanged *simulated
}

func simulateJSON(t *testing.T, flags string, says ...string) (result simulated) {
	t.Helper()
	if err := json.Unmarshal([]byte(expect(t, 0, strings.Fields("simulate -o json "+flags), says...)), &result); err != nil {
		t.Fatal(err)
	}
	return result
}

// inShop leaves the bundled day's manifests, and a short timeline for them, in an empty directory.
func inShop(t *testing.T) {
	t.Helper()
	isolate(t)
	writeFile(t, "pools.yaml", day.Pools)
	writeFile(t, "spot.yaml", strings.Replace(day.Pools, "on-demand", "spot", 1))
	writeFile(t, "shop.yaml", day.Workloads())
	writeFile(t, "hour.csv", "seconds,action,workload,value\n0,scale,shop/api,12\n60,run,jobs/tests,300\n900,scale,shop/api,4\n3600,end,,\n")
}

const shopHour = "-f pools.yaml -f shop.yaml --timeline hour.csv"

func TestSimulateTheBundledDay(t *testing.T) {
	inShop(t)
	whole := simulateJSON(t, "", "the bundled day")
	if whole.Seconds != 86400 || whole.Cost == 0 || whole.Pods < 100 || whole.Waits.StillPending > 0 {
		t.Errorf("got %+v", whole)
	}
	// Manifests with no workloads are pools to run it on.
	if spot, onDemand := simulateJSON(t, "-f spot.yaml --duration 20m", "modelled at 60% off"), simulateJSON(t, "--duration 20m"); spot.Cost > 0.6*onDemand.Cost || spot.Pods == 0 {
		t.Errorf("on spot %+v, and on demand %+v", spot, onDemand)
	}
}

func TestSimulateManifestsWithNoTimeline(t *testing.T) {
	inShop(t)
	writeFile(t, "shop.yaml", strings.Replace(day.Workloads(), "replicas: 0", "replicas: 5", 1))
	if got := simulateJSON(t, "-f pools.yaml shop.yaml", "keeps its replicas", "none of jobs/report, jobs/tests"); got.Seconds != 86400 || got.Pods < 5 || got.Cost == 0 {
		t.Errorf("got %+v", got)
	}
	expect(t, 0, strings.Fields("simulate -f shop.yaml --duration 1h"), "no NodePool", "the bill leaves out pods of shop/storefront")
}

func TestASimulationRepeatsToTheByte(t *testing.T) {
	inShop(t)
	outputs := func() string {
		all := expect(t, 0, strings.Fields("simulate --ledger a.json --html a.html --record a.jlog "+shopHour), "1h cost $", "Evictions", "No Ready pod")
		for _, path := range []string{"a.json", "a.html", "a.jlog"} {
			data, err := os.ReadFile(path)
			if err != nil || len(data) == 0 {
				t.Fatalf("%s: %d bytes, %v", path, len(data), err)
			}
			all += string(data)
		}
		return all
	}
	if first := outputs(); first != outputs() {
		t.Error("two runs differ")
	}
}

func TestASimulationsRecordingIsALog(t *testing.T) {
	inShop(t)
	first := simulateJSON(t, "--record a.jlog --min-saving-percent 7 "+shopHour)
	expect(t, 0, strings.Fields("replay a.jlog"), "no divergence")
	expect(t, 0, strings.Fields("events --from a.jlog"), "launch.requested", "node.opened")
	expect(t, 0, strings.Fields("why node node-i-1 --from a.jlog"), "shop/api-")

	again := simulateJSON(t, "--from a.jlog", "the scheduler ran with --min-saving-percent=7")
	if math.Abs(again.Real.Cost-first.Cost) > 0.0001 || again.Real.Launches != first.Launches || again.Unchanged != nil {
		t.Errorf("the run was %+v, and its log says %+v", first, again.Real)
	}
	if spot := simulateJSON(t, "--from a.jlog --with spot.yaml"); spot.Cost > 0.6*first.Cost || spot.Unchanged.Cost != again.Cost {
		t.Errorf("on spot %+v, and as it was %+v", spot, spot.Unchanged)
	}
	if capped := simulateJSON(t, "--from a.jlog --max-hourly-cost 0.01", "the bill leaves out pods of shop/api"); capped.Cost != 0 || capped.Unchanged.Cost != again.Cost {
		t.Errorf("with a cap %+v, and as it was %+v", capped, capped.Unchanged)
	}
	expect(t, 0, strings.Fields("simulate --from a.jlog --without general"), "would have cost $0.00", "REAL", "SIMULATED AS IT WAS", "WITH THE CHANGES")
	expect(t, 2, strings.Fields("simulate --from a.jlog --without gpu"), `no pool "gpu"`)
	expect(t, 2, strings.Fields("simulate --from a.jlog --since 2027-01-01"), "nothing to simulate")

	url := bustest.Start(t).URL()
	expect(t, 0, strings.Fields("replay a.jlog --into "+url))
	if live := simulateJSON(t, "--nats-url "+url); live.Real.Pods != first.Pods {
		t.Errorf("the live log has %+v", live.Real)
	}
}

func TestBadSimulations(t *testing.T) {
	inShop(t)
	writeFile(t, "cut.csv", "seconds,action,workload,value\n0,scale,shop/api,12\n")
	writeFile(t, "typo.csv", "seconds,action,workload,value\n0,scale,shop/\x1b[2J,12\n9,end\n")
	writeFile(t, "real.jlog", string(twoHours(t).Bytes()))
	for flags, want := range map[string]string{
		"hour.csv":                            "needs a flag before it",
		"--timeline hour.csv":                 "name them with -f",
		"-f shop.yaml --timeline absent.csv":  "absent.csv: no such file",
		"-f shop.yaml --timeline cut.csv":     "cut.csv has no end",
		"-f shop.yaml --timeline typo.csv":    "typo.csv: line 2: the manifests have no",
		"-f -":                                "holds no Kubernetes objects",
		"--spot hour.csv":                     "hour.csv: line 1: there is no column name",
		"--duration 0":                        "must be above zero",
		"--boot -1s":                          "from 0 to a year",
		"--move-interval 0":                   "must be above zero",
		"--from real.jlog --catalog hour.csv": "give one kind of input",
		"--record real.jlog":                  "is not a simulation's recording",
		"--ledger absent/a.json":              "absent/a.json: no such file",
		"--ledger . ":                         "not a regular file",
		"--ledger a --html ./a":               "named twice",
		"--ledger hour.csv " + shopHour:       "named twice",
	} {
		expect(t, 2, strings.Fields("simulate "+flags), want)
	}
}
