package sim

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The controllers and kube-scheduler. They share no code with Joiner, and know only the rules that the workloads use.

func (k *cluster) reconcileSoon() {
	if k.reconciling {
		return
	}
	k.reconciling = true
	k.after(k.between(10*time.Millisecond, 400*time.Millisecond), func() {
		k.reconciling = false
		for _, p := range slices.Clone(k.pods) {
			if p.Spec.NodeName != "" && k.nodeNamed(p.Spec.NodeName) == nil {
				k.removePod(p)
			}
		}
		for _, set := range k.sets {
			if set.daemon {
				k.runDaemons(set)
			} else {
				k.scale(set)
				k.writeBudget(set)
			}
		}
		for _, p := range k.pods {
			if p.Spec.NodeName == "" && p.assumed == nil {
				k.schedule(p)
			}
		}
	})
}

func (k *cluster) members(set *replicaSet) []*pod {
	return where(k.pods, func(p *pod) bool { return p.set == set && p.DeletionTimestamp == nil })
}

func (k *cluster) scale(set *replicaSet) {
	members := k.members(set)
	for range set.replicas - len(members) {
		k.addPod(set)
	}
	for range len(members) - set.replicas {
		members = k.members(set)
		k.deletePod(cmp.Or(first(members, func(p *pod) bool { return !p.running() }), pick(k.sim, members...)), gracePeriod)
	}
}

func (k *cluster) runDaemons(set *replicaSet) {
	for _, n := range k.nodes {
		present := slices.ContainsFunc(k.pods, func(p *pod) bool { return p.set == set && p.Spec.NodeName == n.Name })
		if !present && repels(n, set) == "" && k.crowds(n, set, false) == "" {
			k.bind(k.addPod(set), n.Name)
		}
	}
}

// evictable reports whether a set's PodDisruptionBudget, of one unavailable pod, has room.
func (k *cluster) evictable(set *replicaSet) bool {
	return !set.budgeted || len(where(k.members(set), (*pod).running)) >= set.replicas
}

func (k *cluster) writeBudget(set *replicaSet) {
	var allowed int32
	if k.evictable(set) {
		allowed = 1
	}
	if set.budget == nil && !set.budgeted || set.budget != nil && set.budget.Status.DisruptionsAllowed == allowed {
		return
	}
	set.budget = &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: set.name, UID: types.UID("budget-" + set.name)},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: set.selector()},
		Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed},
	}
	k.apply(set.budget)
}

// schedule is kube-scheduler. Its bind lands a moment after its choice, whatever has happened to the node by then.
func (k *cluster) schedule(p *pod) {
	feasible := where(k.nodes, func(n *node) bool {
		return !n.Spec.Unschedulable && repels(n, p.set) == "" && k.crowds(n, p.set, true) == "" && k.skews(n, p.set, true) == ""
	})
	if len(feasible) == 0 {
		if len(p.Status.Conditions) == 0 {
			k.editPod(p, func(p *corev1.Pod) {
				p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}
			})
		}
		return
	}
	n := cmp.Or(first(feasible, func(n *node) bool { return n.Name == p.Status.NominatedNodeName }), pick(k.sim, feasible...))
	p.assumed = n
	k.after(k.between(time.Millisecond, 100*time.Millisecond), func() {
		if p.assumed == n && !p.gone {
			k.note("Kubernetes", "kube-scheduler binds %s to %s", p.Name, n.Name)
			k.judge.scheduled(p, n)
			k.bind(p, n.Name)
		}
		k.reconcileSoon()
	})
}

// repels says which label or taint keeps a set's pods off a node, passing over some taints, or "".
func repels(n *node, set *replicaSet, ignored ...string) string {
	for key, value := range set.template.Spec.NodeSelector {
		if n.Labels[key] != value {
			return fmt.Sprintf("the node lacks %s=%s", key, value)
		}
	}
	for _, taint := range n.Spec.Taints {
		tolerated := slices.ContainsFunc(set.template.Spec.Tolerations, func(t corev1.Toleration) bool { return t.Key == taint.Key })
		if !tolerated && !slices.Contains(ignored, taint.Key) {
			return "the node has the taint " + taint.Key
		}
	}
	return ""
}

func (p *pod) on(n *node, assumed bool) bool {
	return p.Spec.NodeName == n.Name || assumed && p.assumed == n
}

// crowds says how the pods on a node keep another of a set off it, or "".
func (k *cluster) crowds(n *node, set *replicaSet, assumed bool) string {
	cpu, memory := set.cpu, set.memory
	for _, p := range k.pods {
		if !p.on(n, assumed) {
			continue
		}
		if cpu, memory = cpu+p.set.cpu, memory+p.set.memory; p.set == set && set.apart {
			return "it must not share a host with " + p.Name
		}
	}
	if cpu > n.Status.Allocatable.Cpu().MilliValue() || memory > n.Status.Allocatable.Memory().Value() {
		return "the node has no room"
	}
	return ""
}

// skews says how another pod on a node would break its set's spread over zones, or "".
func (k *cluster) skews(n *node, set *replicaSet, assumed bool) string {
	if !set.spread {
		return ""
	}
	members, counts := k.members(set), map[string]int{}
	for _, other := range k.nodes {
		counts[other.zone()] += len(where(members, func(p *pod) bool { return p.on(other, assumed) }))
	}
	for _, other := range k.nodes {
		if counts[n.zone()] > counts[other.zone()] {
			return fmt.Sprintf("its spread has %d pods in %s and %d in %s", counts[n.zone()], n.zone(), counts[other.zone()], other.zone())
		}
	}
	return ""
}
