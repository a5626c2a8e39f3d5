package simulate_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"joiner.sh/joiner/internal/aws/catalog"
	"joiner.sh/joiner/internal/history/simulate"
	"joiner.sh/joiner/internal/kube/manifest"
)

// Every pod of these tests asks for one CPU, and each node's DaemonSet for half of one.
const (
	podMilliCPU    = 1000
	daemonMilliCPU = 500
	container      = `containers: [{name: main, image: main, resources: {requests: {cpu: "1", memory: 1Gi}}}]`
)

func pool(family, capacityType string) string {
	return fmt.Sprintf(`---
{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: default}, spec: {
  disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 1m, budgets: [{nodes: 100%%}]},
  template: {spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, requirements: [
    {key: node.kubernetes.io/instance-type, operator: In, values: [%[1]s.large, %[1]s.xlarge]},
    {key: karpenter.sh/capacity-type, operator: In, values: [%[2]s]}]}}}}
---
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent}, spec: {selector: {matchLabels: {app: agent}}, template: {metadata: {labels: {app: agent}},
  spec: {containers: [{name: main, image: main, resources: {requests: {cpu: %[3]dm}}}]}}}}
`, family, capacityType, daemonMilliCPU)
}

var (
	onDemand = pool("m5", "on-demand")
	spot     = pool("m5", "spot")
)

// web returns a Deployment or StatefulSet with no replicas. Spec and podSpec are more fields, each followed by a comma.
func web(kind, spec, podSpec string) string {
	return fmt.Sprintf(`---
{apiVersion: apps/v1, kind: %s, metadata: {name: web}, spec: {%s replicas: 0, selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {%s %s}}}}
`, kind, spec, podSpec, container)
}

var deployment = web("Deployment", "", "")

func podBudget(bound string) string {
	return "---\n{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {" + bound + ", selector: {matchLabels: {app: web}}}}\n"
}

const job = "---\n{apiVersion: batch/v1, kind: Job, metadata: {name: task}, spec: {template: {spec: {restartPolicy: Never, " + container + "}}}}\n"

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func readSet(t *testing.T, manifests string) *manifest.Set {
	t.Helper()
	var set manifest.Set
	if err := set.Read("the manifests", strings.NewReader(manifests)); err != nil {
		t.Fatal(err)
	}
	return &set
}

// input takes a timeline's lines with spaces between them.
func input(t *testing.T, manifests, timeline string) simulate.Input {
	t.Helper()
	in := must(simulate.FromManifests(readSet(t, manifests), manifest.Offline{}))(t)
	text := "seconds,action,workload,value\n" + strings.Join(strings.Fields(timeline), "\n")
	in.Timeline = must(simulate.ReadTimeline("the timeline", strings.NewReader(text)))(t)
	return in
}

// run simulates, and audits the ledger.
func run(t *testing.T, in simulate.Input) *simulate.Ledger {
	t.Helper()
	l := must(simulate.Run(t.Context(), in))(t)
	for _, fault := range audit(l, in.Boot.Seconds()) {
		t.Error(fault)
	}
	return l
}

// audit checks a ledger's boots, room and money against the catalog alone.
func audit(l *simulate.Ledger, boot float64) (faults []string) {
	types, placed := map[string]catalog.InstanceType{}, 0
	for _, t := range catalog.Bundled() {
		types[t.Name] = t
	}
	var cost float64
	for _, n := range l.Nodes {
		price, seconds := float64(types[n.InstanceType].OnDemandPrice)/1e6, n.Ended-n.Launched
		if n.CapacityType == "spot" {
			price *= 1 - catalog.SpotDiscountPercent/100.0
		}
		if !n.Inherited {
			seconds = max(seconds, 60)
		}
		cost += price * seconds / 3600
		residents := pods(l, func(p *simulate.PodRecord) bool { return p.Node == n.Name })
		placed += len(residents)
		for _, p := range residents {
			if !n.Inherited && *p.Bound < n.Launched+boot || p.Ended > n.Ended {
				faults = append(faults, n.Name+" has a pod before it has booted or after it has ended")
			}
			beside := count(residents, func(other *simulate.PodRecord) bool { return *other.Bound <= *p.Bound && *p.Bound < other.Ended })
			if int64(daemonMilliCPU+beside*podMilliCPU) > 1000*types[n.InstanceType].VCPU {
				faults = append(faults, n.Name+" is overfull")
			}
		}
	}
	if placed != count(l.Pods, func(p *simulate.PodRecord) bool { return p.Bound != nil }) {
		faults = append(faults, "some pods are on no node of the ledger, or on two")
	}
	var periods float64
	for _, period := range l.Periods {
		periods += period.Total()
	}
	// Each period is rounded to a millionth of a dollar.
	if math.Abs(periods-cost) > float64(len(l.Periods))*1e-6+0.0001*cost || math.Abs(total(l)-periods) > 1e-9 {
		faults = append(faults, fmt.Sprintf("the nodes cost $%f, the periods $%f and the pools $%f", cost, periods, total(l)))
	}
	return faults
}

func total(l *simulate.Ledger) (dollars float64) {
	for _, spent := range l.Pools {
		dollars += spent.Total()
	}
	return dollars
}

func pods(l *simulate.Ledger, keep func(*simulate.PodRecord) bool) (kept []*simulate.PodRecord) {
	for _, p := range l.Pods {
		if keep(p) {
			kept = append(kept, p)
		}
	}
	return kept
}

func count[T any](all []T, is func(T) bool) (n int) {
	for _, x := range all {
		if is(x) {
			n++
		}
	}
	return n
}

func evicted(p *simulate.PodRecord) bool { return p.Evicted }

// live says that a pod has been made and not told to stop.
func live(p *simulate.PodRecord, at float64) bool {
	return p.Created <= at && at < p.Ended && (p.Stopped == nil || at < *p.Stopped)
}

func ready(p *simulate.PodRecord, at float64) bool {
	return live(p, at) && p.Ready != nil && *p.Ready <= at && count(p.ReadyChanges, func(change float64) bool { return change <= at })%2 == 0
}

// extremes returns the fewest and the most pods that something was true of, in each second from a time on.
func extremes(l *simulate.Ledger, from float64, is func(*simulate.PodRecord, float64) bool) (fewest, most int) {
	fewest = math.MaxInt
	for at := from; at < l.Seconds; at++ {
		n := count(l.Pods, func(p *simulate.PodRecord) bool { return is(p, at) })
		fewest, most = min(fewest, n), max(most, n)
	}
	return fewest, most
}

func readyAt(l *simulate.Ledger, at float64) int {
	return count(l.Pods, func(p *simulate.PodRecord) bool { return ready(p, at) })
}

func nodesAt(l *simulate.Ledger, at float64, is func(*simulate.NodeRecord) bool) int {
	return count(l.Nodes, func(n *simulate.NodeRecord) bool { return n.Launched <= at && at < n.Ended && is(n) })
}
