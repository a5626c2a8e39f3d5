package sim

import (
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// A podBudget is a PodDisruptionBudget. The disruption controller writes its status a moment late,
// and the eviction API goes by that status and not by the pods.
type podBudget struct{ *policyv1.PodDisruptionBudget }

func (k *cluster) addBudget(set *podSet) {
	spec := policyv1.PodDisruptionBudgetSpec{Selector: set.selector()}
	switch rule := pick(k.sim, "maxUnavailable", "maxUnavailable", "maxUnavailable", "minAvailable", "no disruption"); rule {
	case "maxUnavailable":
		spec.MaxUnavailable = new(pick(k.sim, intstr.FromInt32(1), intstr.FromInt32(1), intstr.FromString("40%")))
		k.note("user", "gives %s a PodDisruptionBudget with %s: %s", set.name, rule, spec.MaxUnavailable)
	case "minAvailable":
		spec.MinAvailable = new(pick(k.sim, intstr.FromInt32(1), intstr.FromString("50%")))
		k.note("user", "gives %s a PodDisruptionBudget with %s: %s", set.name, rule, spec.MinAvailable)
	default:
		spec.MaxUnavailable = new(intstr.FromInt32(0))
		k.note("user", "gives %s a PodDisruptionBudget that allows %s", set.name, rule)
	}
	if k.chance(0.2) {
		spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow)
	}
	set.budget = &podBudget{&policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: set.name, UID: types.UID("budget-" + set.name)}, Spec: spec,
	}}
	k.apply(set.budget.PodDisruptionBudget)
}

// desired returns how many Ready pods the budget wants of so many replicas. Kubernetes rounds both kinds of percentage up.
func (b *podBudget) desired(replicas int) int {
	if b.Spec.MinAvailable != nil {
		return must(intstr.GetScaledValueFromIntOrPercent(b.Spec.MinAvailable, replicas, true))
	}
	return max(replicas-must(intstr.GetScaledValueFromIntOrPercent(b.Spec.MaxUnavailable, replicas, true)), 0)
}

// writeBudget is the disruption controller.
func (k *cluster) writeBudget(set *podSet) {
	b := set.budget
	if b == nil {
		return
	}
	expected, desired := int32(set.replicas), int32(b.desired(set.replicas))
	healthy := int32(len(where(k.members(set), (*pod).ready)))
	allowed := max(healthy-desired, 0)
	if expected == 0 {
		allowed = 0
	}
	if was := b.Status; was.ExpectedPods != expected || was.DesiredHealthy != desired || was.CurrentHealthy != healthy || was.DisruptionsAllowed != allowed {
		b.PodDisruptionBudget = new(*b.PodDisruptionBudget)
		b.Status = policyv1.PodDisruptionBudgetStatus{ExpectedPods: expected, DesiredHealthy: desired, CurrentHealthy: healthy, DisruptionsAllowed: allowed}
		k.apply(b.PodDisruptionBudget)
	}
}

// allowEviction is the eviction API's check. It takes a disruption from the budget, if the pod needs one.
func (k *cluster) allowEviction(p *pod) bool {
	b := p.set.budget
	switch {
	case b == nil || p.ending() || p.Status.Phase == corev1.PodPending:
	case !p.ready() && (b.Spec.UnhealthyPodEvictionPolicy != nil || b.Status.DesiredHealthy > 0 && b.Status.CurrentHealthy >= b.Status.DesiredHealthy):
		k.count("unready pod evicted")
	case b.Status.DisruptionsAllowed == 0:
		return false
	default:
		b.PodDisruptionBudget = new(*b.PodDisruptionBudget)
		b.Status.DisruptionsAllowed--
		k.apply(b.PodDisruptionBudget)
	}
	return true
}

// dropBudgets has a user delete the budgets that would rightly hold a drain up.
func (k *cluster) dropBudgets(blocks func(*podSet) bool) {
	for _, set := range k.sets {
		if set.budget != nil && blocks(set) {
			k.note("user", "deletes the PodDisruptionBudget of %s", set.name)
			k.erase(set.budget.PodDisruptionBudget)
			set.budget = nil
		}
	}
}
