package differential

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"joiner.sh/joiner/internal/kube/apis"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// circumstantial are the rules that refuse a pod for something other than its own spec.
var circumstantial = []string{"limit", "min-values", "other-pods"}

// plugins are the filters that can keep a pending pod off a new node.
var plugins = []string{
	"TaintToleration", "NodeAffinity", "NodePorts", "NodeResourcesFit", "VolumeRestrictions",
	"NodeVolumeLimits", "VolumeBinding", "VolumeZone", "PodTopologySpread", "InterPodAffinity",
}

func TestKubeSchedulerAgrees(t *testing.T) {
	j := startJudge(t)
	seen := run(t, func(r *round, seen coverage) error {
		r.count(seen)
		first := r.judgeCase(func(int) int { return 0 })
		first.Probes = r.refusalProbes(seen)
		if err := j.accepts(r, first, "first offerings", seen); err != nil {
			return err
		}
		// EC2 chooses for each node by itself.
		return j.accepts(r, r.judgeCase(rand.New(rand.NewPCG(r.seed, 1)).IntN), "random offerings", seen)
	})
	seen.require(t, 1, "pods planned", "pods refused", "refusals probed")
	seen.require(t, 4, "pods expected", "launches with a choice of offerings", "relaxations")
	for _, rule := range podRules {
		seen.require(t, 25, "placed with "+rule.name)
	}
	seen.require(t, 100, "refused before any pool")
	for _, rule := range []string{
		"taint", "node-selector", "node-affinity", "volume", "attach-limit", "host-port", "resources",
		"spread", "pod-affinity", "pod-anti-affinity", "unavailable", "limit", "min-values",
	} {
		seen.require(t, 100, "refused by "+rule)
	}
	for _, plugin := range plugins {
		seen.require(t, 100, "probes failed by "+plugin)
	}
}

func (j *judge) accepts(r *round, c *judgeCase, which string, seen coverage) error {
	v, err := j.ask(c)
	if err != nil {
		return err
	}
	if len(v.Rejected) > 0 {
		x := v.Rejected[0]
		return fmt.Errorf("%s rejects the plan on its %s: pod %s on %s: %s\n%s", x.Plugin, which, x.Pod, x.Node, x.Reason, describe(r, c))
	}
	if len(v.Fits) > 0 {
		x := v.Fits[0]
		return fmt.Errorf("a refused pod fits: %s on %s with %v\n%s", x.Pod, x.Node, x.Variant, describe(r, c))
	}
	seen["placements accepted"] += len(c.Placements)
	if v.Reordered {
		seen["plans accepted in another order than their own"]++
	}
	for plugin, n := range v.Misfits {
		seen["probes failed by "+plugin] += n
	}
	return nil
}

// judgeCase has all the planned nodes present. Choose picks each one's offering, by index.
func (r *round) judgeCase(choose func(offerings int) int) *judgeCase {
	s := r.scenario
	c := &judgeCase{
		Namespaces: all[*corev1.Namespace](s), LimitRanges: all[*corev1.LimitRange](s), DaemonSets: all[*appsv1.DaemonSet](s),
		StorageClasses: all[*storagev1.StorageClass](s), Volumes: all[*corev1.PersistentVolume](s), Claims: all[*corev1.PersistentVolumeClaim](s),
		Nodes: all[*corev1.Node](s), CSINodes: all[*storagev1.CSINode](s), Pods: all[*corev1.Pod](s),
	}
	for _, expected := range r.plan.Expected {
		c.Placements = append(c.Placements, placement{expected.PodUID, expected.NodeName})
	}
	for i, launch := range r.plan.Launches {
		for k, planned := range launch.GetNodes() {
			offering := launch.GetOfferings()[choose(len(launch.GetOfferings()))]
			node, csi := r.launched(fmt.Sprintf("planned-%d-%d", i, k), launch.GetTemplate(), offering)
			c.Nodes, c.CSINodes = append(c.Nodes, node), append(c.CSINodes, csi)
			for _, pod := range planned.GetPodUids() {
				c.Placements = append(c.Placements, placement{pod, node.Name})
			}
		}
	}
	// A pod that the plan's order leaves out has no rule that cares, and goes first.
	slices.SortStableFunc(c.Placements, func(a, b placement) int {
		return cmp.Compare(slices.Index(r.plan.Order, a.Pod), slices.Index(r.plan.Order, b.Pod))
	})
	return c
}

// refusalProbes tries each refused pod in every pool that gave a reason of the pod's own spec, or gave none.
func (r *round) refusalProbes(seen coverage) []probe {
	var probes []probe
	for _, pool := range all[*apis.NodePool](r.scenario) {
		var pods []string
		for _, refusal := range r.plan.Refusals {
			var why *pb.PoolRefusal
			if i := slices.IndexFunc(refusal.GetPools(), func(p *pb.PoolRefusal) bool { return p.GetPool() == pool.Name }); i >= 0 {
				why = refusal.GetPools()[i]
			}
			for _, pod := range refusal.GetPodUids() {
				if excused(why) || len(r.world.Pods[pod].GetPod().GetSpec().GetUnmodelled()) > 0 {
					continue
				}
				seen["refusals probed"]++
				if only := r.notMadeUp(pool, r.pod(pod), why); len(only) > 0 {
					seen["refusals probed without made-up label values"]++
					probes = append(probes, r.probes(pool, []string{pod}, only)...)
				} else {
					pods = append(pods, pod)
				}
			}
		}
		if len(pods) > 0 {
			probes = append(probes, r.probes(pool, pods, nil)...)
		}
	}
	return probes
}

func excused(p *pb.PoolRefusal) bool {
	return slices.ContainsFunc(p.GetRemoved(), func(c *pb.RuleCount) bool { return slices.Contains(circumstantial, c.GetRule()) })
}

// TestTheJudgeCanFail corrupts good plans, and wants every plugin to catch some of them.
func TestTheJudgeCanFail(t *testing.T) {
	j := startJudge(t)
	seen := coverage{}
	for seed := range defaultCases {
		r, err := scenarios.Example(seed).decide()
		must(t, err)
		for _, corrupt := range []func(*judgeCase){r.forceRefused, moveAll} {
			c := r.judgeCase(func(int) int { return 0 })
			if len(c.Nodes) == 0 {
				continue
			}
			corrupt(c)
			v, err := j.ask(c)
			must(t, err)
			for _, rejection := range v.Rejected {
				seen[rejection.Plugin]++
			}
		}
	}
	for _, plugin := range append([]string{"NodeUnschedulable"}, plugins...) {
		if seen[plugin] == 0 {
			t.Errorf("%s rejected no corrupted plan", plugin)
		}
	}
	t.Log(seen)
}

func (r *round) forceRefused(c *judgeCase) {
	for _, refusal := range r.plan.Refusals {
		for _, pod := range refusal.GetPodUids() {
			c.Placements = append(c.Placements, placement{pod, c.Nodes[len(c.Placements)%len(c.Nodes)].Name})
		}
	}
}

func moveAll(c *judgeCase) {
	for i := range c.Placements {
		c.Placements[i].Node = c.Nodes[0].Name
	}
}

// TestTheJudgeFindsAFalseRefusal probes for a pod that did get a new node.
func TestTheJudgeFindsAFalseRefusal(t *testing.T) {
	j := startJudge(t)
	tried := 0
	for seed := range 100 {
		r, err := scenarios.Example(seed).decide()
		must(t, err)
		if len(r.plan.Launches) == 0 {
			continue
		}
		pod := r.plan.Launches[0].GetNodes()[0].GetPodUids()[0]
		if spec := r.world.Pods[pod].GetPod().GetSpec(); len(spec.GetAffinity())+len(spec.GetSpreads()) > 0 {
			continue // it may need the pods and nodes that are taken away below
		}
		r.plan.Launches, r.plan.Expected = nil, nil
		c := r.judgeCase(nil)
		for _, pool := range all[*apis.NodePool](r.scenario) {
			c.Probes = append(c.Probes, r.probes(pool, []string{pod}, nil)...)
		}
		v, err := j.ask(c)
		must(t, err)
		if tried++; len(v.Fits) != 1 {
			t.Errorf("seed %d: pod %s was planned, but the judge finds no offering for it: %v", seed, pod, v.Misfits)
		}
	}
	if tried < 20 {
		t.Errorf("only %d cases had such a pod", tried)
	}
}
