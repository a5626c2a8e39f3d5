package simulate_test

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"joiner.sh/joiner/internal/history/simulate"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestAPodTakesTheTimesThatItIsGiven(t *testing.T) {
	in := input(t, onDemand+deployment, "0,scale,default/web,1  500,scale,default/web,0  900,end")
	in.Boot, in.PodStart, in.PodStop = 100*time.Second, 20*time.Second, 7*time.Second
	l := run(t, in)
	if len(l.Pods) != 1 || len(l.Nodes) != 1 {
		t.Fatalf("%d pods and %d nodes", len(l.Pods), len(l.Nodes))
	}
	p, n := l.Pods[0], l.Nodes[0]
	if *p.Bound > 110 || (*p.Ready-*p.Bound) < 19.99 || (*p.Ready-*p.Bound) > 20.01 || *p.Stopped != 500 || p.Ended != 507 || p.Evicted {
		t.Errorf("bound at %v, Ready at %v, stopped at %v: %+v", *p.Bound, *p.Ready, *p.Stopped, p)
	}
	if n.Reason != "empty" || n.Ended == l.Seconds {
		t.Errorf("the empty node was not given back: %+v", n)
	}
}

func TestAJobRunsFromWhenItIsBound(t *testing.T) {
	l := run(t, input(t, onDemand+job, "0,run,default/task,300  900,end"))
	if p := l.Pods[0]; len(l.Pods) != 1 || p.Ended-*p.Bound < 299.99 || p.Ended-*p.Bound > 300.01 || p.Stopped != nil || p.Workload != "default/task" {
		t.Errorf("%d pods, the first bound at %v: %+v", len(l.Pods), *p.Bound, p)
	}
}

func TestRollouts(t *testing.T) {
	for _, test := range []struct {
		name, kind, strategy  string
		fewestReady, mostLive int
	}{
		{"by default, a quarter each way", "Deployment", "", 6, 10},
		{"with only a surge", "Deployment", "strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}},", 8, 9},
		{"with no surge", "Deployment", "strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 3}},", 5, 8},
		{"Recreate", "Deployment", "strategy: {type: Recreate},", 0, 8},
		{"a StatefulSet, one at a time", "StatefulSet", "", 7, 8},
	} {
		t.Run(test.name, func(t *testing.T) {
			// A drain would take pods away too.
			pool := strings.Replace(onDemand, "WhenEmptyOrUnderutilized", "WhenEmpty", 1)
			l := run(t, input(t, pool+web(test.kind, test.strategy, ""), "0,scale,default/web,8  300,restart,default/web  1200,end"))
			fewestReady, _ := extremes(l, 300, ready)
			_, mostLive := extremes(l, 300, live)
			if fewestReady != test.fewestReady || mostLive != test.mostLive {
				t.Errorf("as few as %d pods were Ready and as many as %d live, want %d and %d", fewestReady, mostLive, test.fewestReady, test.mostLive)
			}
			if rolled := count(l.Pods, func(p *simulate.PodRecord) bool { return p.Created >= 300 && ready(p, 1199) }); rolled != 8 || len(l.Pods) != 16 {
				t.Errorf("%d new pods are Ready at the end, and there were %d in all", rolled, len(l.Pods))
			}
		})
	}
}

func TestEachRevisionSpreadsApart(t *testing.T) {
	in := input(t, onDemand+web("Deployment", "", `topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone,
	  whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}, matchLabelKeys: [pod-template-hash]}],`),
		"0,scale,default/web,3  300,restart,default/web  900,end")
	selectors := map[string]bool{}
	in.Logged = func(_ *world.World, entry pb.Entry, _ []world.Change) error {
		for _, spread := range entry.Events[0].GetPodUpdated().GetSpec().GetSpreads() {
			selectors[model.RequirementsKey(spread.GetSelector().GetRequirements()...)] = true
		}
		return nil
	}
	if run(t, in); len(selectors) != 2 {
		t.Errorf("two revisions have the selectors %v", selectors)
	}
}

func TestPodDisruptionBudgetsPaceADrain(t *testing.T) {
	for _, test := range []struct {
		bound       string
		fewestReady int
	}{
		{"maxUnavailable: 1", 7},
		{"maxUnavailable: 25%", 6},
		{"minAvailable: 5", 5},
		{"minAvailable: 80%", 7},
		{"maxUnavailable: 0", 8},
	} {
		t.Run(test.bound, func(t *testing.T) {
			l := run(t, input(t, onDemand+deployment+podBudget(test.bound), "0,scale,default/web,8  300,image,*  1800,end"))
			fewestReady, _ := extremes(l, 300, ready)
			if evictions := count(l.Pods, evicted); fewestReady < test.fewestReady || (evictions == 0) != (test.fewestReady == 8) {
				t.Errorf("as few as %d pods were Ready, want %d or more, with %d evictions", fewestReady, test.fewestReady, evictions)
			}
		})
	}
}

func TestFaults(t *testing.T) {
	const inZoneA = `affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [
	  {weight: 1, preference: {matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [us-east-1a]}]}}]}},`
	original := func(n *simulate.NodeRecord) bool { return n.Launched < 300 }
	for _, test := range []struct {
		name, manifests, timeline string
		// holds returns what is to be true, by name. Every timeline must also end with six Ready pods.
		holds func(*simulate.Ledger) map[string]bool
	}{
		{
			"spot is out", pool("m5", "spot, on-demand") + deployment, "0,unavailable,*:*:spot,9000  0,scale,default/web,6  900,end",
			func(l *simulate.Ledger) map[string]bool {
				return map[string]bool{"no node is spot": count(l.Nodes, func(n *simulate.NodeRecord) bool { return n.CapacityType == "spot" }) == 0}
			},
		},
		{
			"all is out for a time", onDemand + deployment, "0,unavailable,m5.*:*:*,400  0,scale,default/web,6  1500,end",
			func(l *simulate.Ledger) map[string]bool {
				return map[string]bool{"nothing is launched before it ends": l.Nodes[0].Launched >= 400}
			},
		},
		{
			"one spot node is interrupted", spot + deployment, "0,scale,default/web,6  300,interrupt,*:*:*,1  900,end",
			func(l *simulate.Ledger) map[string]bool {
				return map[string]bool{"one node goes for it": count(l.Nodes, func(n *simulate.NodeRecord) bool { return n.Reason == "interrupted" }) == 1}
			},
		},
		{
			"all are interrupted, and no pod may be evicted", spot + deployment + podBudget("maxUnavailable: 0"), "0,scale,default/web,6  300,interrupt,*:*:*  900,end",
			func(l *simulate.Ledger) map[string]bool {
				return map[string]bool{"no node outlasts its notice": nodesAt(l, 420, original) == 0, "every pod is made again": len(l.Pods) >= 12}
			},
		},
		{
			"on-demand nodes are not interrupted", onDemand + deployment, "0,scale,default/web,6  300,interrupt,*:*:*  900,end",
			func(l *simulate.Ledger) map[string]bool { return map[string]bool{"the pods stay": len(l.Pods) == 6} },
		},
		{
			"a zone is dark for a short time", onDemand + web("Deployment", "", inZoneA), "0,scale,default/web,6  300,darken,us-east-1a,120  900,end",
			func(l *simulate.Ledger) map[string]bool {
				return map[string]bool{"its pods are not Ready meanwhile": readyAt(l, 400) == 0, "they come back": readyAt(l, 421) == 6 && len(l.Pods) == 6}
			},
		},
		{
			"a zone stays dark", onDemand + web("Deployment", "", inZoneA), "0,scale,default/web,6  300,darken,us-east-1a,9000  1800,end",
			func(l *simulate.Ledger) map[string]bool {
				return map[string]bool{
					"its pods are lost":   count(l.Pods, func(p *simulate.PodRecord) bool { return p.Lost }) == 6,
					"none launches there": count(l.Nodes, func(n *simulate.NodeRecord) bool { return !original(n) && n.Zone == "us-east-1a" }) == 0,
				}
			},
		},
		{
			"an image is published", onDemand + deployment, "0,scale,default/web,6  300,image,default  1500,end",
			func(l *simulate.Ledger) map[string]bool {
				return map[string]bool{"every node is replaced": nodesAt(l, 1499, original) == 0, "for drift": l.Nodes[0].Reason == "drifted"}
			},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			l := run(t, input(t, test.manifests, test.timeline))
			for claim, holds := range test.holds(l) {
				if !holds {
					t.Errorf("it is not so that %s", claim)
				}
			}
			if n := readyAt(l, l.Seconds-1); n != 6 {
				t.Errorf("%d pods are Ready at the end", n)
			}
		})
	}
}

func TestTheSeedDrivesInterruptions(t *testing.T) {
	ends := func(seed uint64) (times []float64) {
		in := input(t, spot+deployment, "0,scale,default/web,3  36000,end")
		in.Seed, in.Interruptions = seed, map[string]float64{"m5.large": 720, "m5.xlarge": 720} // once an hour
		for _, n := range run(t, in).Nodes {
			if n.Reason == "interrupted" {
				times = append(times, n.Ended)
			}
		}
		return times
	}
	if first := ends(1); len(first) < 3 || len(first) > 60 || !slices.Equal(first, ends(1)) || slices.Equal(first, ends(2)) {
		t.Errorf("seed 1 interrupts at %v, then at %v, and seed 2 at %v", first, ends(1), ends(2))
	}
}

// busy has most of what can happen.
const busy = `0,scale,default/web,40  100,run,default/task,400  600,scale,default/web,15  900,run,default/task,90  1500,restart,default/web
	2000,scale,default/web,30  2400,image,*  3600,scale,default/web,20  7200,end`

func TestARunRepeatsExactly(t *testing.T) {
	again := func() *simulate.Ledger {
		return run(t, input(t, onDemand+deployment+job+podBudget("maxUnavailable: 25%"), busy))
	}
	if first := again(); count(first.Pods, evicted) == 0 || !reflect.DeepEqual(first, again()) {
		t.Errorf("two runs differ, or the first has too little in it, with %d evictions", count(first.Pods, evicted))
	}
}

func TestTheAuditFindsFaults(t *testing.T) {
	for want, spoil := range map[string]func(*simulate.Ledger){
		"before it has booted": func(l *simulate.Ledger) { l.Pods[0].Bound = new(30.0) },
		"is overfull":          func(l *simulate.Ledger) { l.Pods = slices.Repeat(l.Pods, 4) },
		"on no node":           func(l *simulate.Ledger) { l.Pods[0].Node = "another" },
		"the nodes cost":       func(l *simulate.Ledger) { l.Periods = l.Periods[1:] },
	} {
		l := run(t, input(t, onDemand+deployment, "0,scale,default/web,1  300,end"))
		if spoil(l); !strings.Contains(strings.Join(audit(l, 60), "\n"), want) {
			t.Errorf("the audit does not say %q: %q", want, audit(l, 60))
		}
	}
}

func TestStepsThatCannotBeTaken(t *testing.T) {
	for step, want := range map[string]string{
		"0,scale,web,1":                `line 2: the manifests have no Deployment, StatefulSet or Job "web"`,
		"0,run,default/web,1":          "is a Deployment: use run for a Job",
		"0,restart,default/task":       "is a Job",
		"0,scale,default/web,1000001":  "past the limit of 1000000 pods",
		"0,unavailable,spot,60":        "must be TYPE:ZONE:CAPACITY_TYPE",
		"0,darken,us-west-2a,60":       `no node class has a subnet in zone "us-west-2a"`,
		"0,unavailable,*:*:ondemand,9": "matches no offering",
		"0,interrupt,m5.lrage:*:*":     "matches no offering",
		"0,image,gpu":                  `"gpu" names no node class`,
	} {
		if _, err := simulate.Run(t.Context(), input(t, onDemand+deployment+job, step+" 60,end")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", step, err, want)
		}
	}
}

func TestARunCanBeInterrupted(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	in := input(t, onDemand+deployment, "0,scale,default/web,1  86400,end")
	in.Progress = func(time.Duration) { cancel() }
	if _, err := simulate.Run(ctx, in); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestNotesSayWhatIsNotSimulated(t *testing.T) {
	plain := input(t, onDemand+deployment+job, "0,run,default/task,1")
	if notes := plain.Notes(); len(notes) > 0 {
		t.Errorf("got %q", notes)
	}
	tainted := strings.Replace(onDemand, "requirements:", "startupTaints: [{key: cni, effect: NoSchedule}], requirements:", 1)
	in := input(t, tainted+job+web("Deployment", "", "priority: 5, volumes: [{name: data, persistentVolumeClaim: {claimName: data}}],"), "60,end")
	for _, want := range []string{"volumes are not simulated, so the pods of default/web", "none of default/task", "startup taints", "preemption"} {
		if notes := strings.Join(in.Notes(), "\n"); !strings.Contains(notes, want) {
			t.Errorf("the notes lack %q:\n%s", want, notes)
		}
	}
}
