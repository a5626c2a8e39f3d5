package sim

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// schedule is kube-scheduler. Its bind lands some time after its choice, whatever has happened to the node by then.
func (k *cluster) schedule(p *pod) {
	feasible := where(k.nodes, func(n *node) bool {
		return !p.set.hopeless && !p.set.queued && (!n.Spec.Unschedulable || p.set.tolerant) && repels(n.Node, p.set) == "" &&
			p.claim.excludes(n) == "" && crowds(n.Node, p.set, k.podsOn(n, true)) == "" && k.skews(n, p.set, k.members(p.set), true) == ""
	})
	if len(feasible) == 0 {
		if len(p.Status.Conditions) == 0 {
			k.editPod(p, func(p *corev1.Pod) {
				p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}
			})
		}
		return
	}
	preferred := where(feasible, func(n *node) bool { return p.set.tolerant || !n.steered(corev1.TaintEffectPreferNoSchedule) })
	n := cmp.Or(first(feasible, func(n *node) bool { return n.Name == p.Status.NominatedNodeName }), pick(k.sim, preferred...), pick(k.sim, feasible...))
	p.assumed = n
	k.provision(p.claim, n)
	k.after(k.between(time.Millisecond, 100*time.Millisecond), func() { k.finishBinding(p, n) })
}

// finishBinding waits for the pod's volume to be made, and gives up only if the node goes meanwhile.
func (k *cluster) finishBinding(p *pod, n *node) {
	switch {
	case p.assumed != n || p.gone:
	case p.claim != nil && (n.gone || p.claim.excludes(n) != ""):
		p.assumed = nil
	case p.claim != nil && p.claim.volume == nil:
		k.after(time.Second, func() { k.finishBinding(p, n) })
		return
	default:
		k.note("Kubernetes", "kube-scheduler binds %s to %s", p.Name, n.Name)
		k.judge.scheduled(p, n)
		k.bind(p, n.Name)
	}
	k.reconcileSoon()
}

func tolerates(set *podSet, key string) bool {
	return slices.ContainsFunc(set.template.Spec.Tolerations, func(t corev1.Toleration) bool { return t.Key == key || t.Key == "" })
}

// mismatches says which label of a set's node selector a node lacks, or "".
func mismatches(n *corev1.Node, set *podSet) string {
	for key, value := range set.template.Spec.NodeSelector {
		if n.Labels[key] != value {
			return fmt.Sprintf("the node lacks %s=%s", key, value)
		}
	}
	return ""
}

// repels says which label or taint keeps a set's pods off a node, passing over some taints, or "".
func repels(n *corev1.Node, set *podSet, ignored ...string) string {
	for _, taint := range n.Spec.Taints {
		if taint.Effect != corev1.TaintEffectPreferNoSchedule && !tolerates(set, taint.Key) && !slices.Contains(ignored, taint.Key) {
			return "the node has the taint " + taint.Key
		}
	}
	return mismatches(n, set)
}

func (p *pod) on(n *node, assumed bool) bool {
	return p.Spec.NodeName == n.Name || assumed && p.assumed == n
}

// podsOn returns the pods that take room on a node.
func (k *cluster) podsOn(n *node, assumed bool) []*pod {
	return where(k.pods, func(p *pod) bool { return p.on(n, assumed) && !p.finished() })
}

// crowds says how some pods on a node keep another of a set off it, or "".
func crowds(n *corev1.Node, set *podSet, others []*pod) string {
	if p := first(others, func(p *pod) bool { return p.set == set && set.apart }); p != nil {
		return "it must not share a host with " + p.Name
	}
	return overfills(n, set, others)
}

func overfills(n *corev1.Node, set *podSet, others []*pod) string {
	cpu, memory, gpus := set.cpu, set.memory, set.gpus
	for _, p := range others {
		cpu, memory, gpus = cpu+p.set.cpu, memory+p.set.memory, gpus+p.set.gpus
	}
	room := n.Status.Allocatable
	if cpu > room.Cpu().MilliValue() || memory > room.Memory().Value() || set.gpus > 0 && gpus > room.Name(gpu, "").Value() {
		return "the node has no room"
	}
	return ""
}

// skews says how another pod on a node would break the spread of a set's members over zones, or "".
func (k *cluster) skews(n *node, set *podSet, members []*pod, assumed bool) string {
	if !set.spread {
		return ""
	}
	if n.zone() == "" {
		return "the node has no zone"
	}
	counts := map[string]int{}
	for _, other := range k.nodes {
		counts[other.zone()] += len(where(members, func(p *pod) bool { return p.on(other, assumed) }))
	}
	for _, other := range k.nodes {
		if other.zone() != "" && counts[n.zone()] > counts[other.zone()] {
			return fmt.Sprintf("its spread has %d pods in %s and %d in %s", counts[n.zone()], n.zone(), counts[other.zone()], other.zone())
		}
	}
	return ""
}
