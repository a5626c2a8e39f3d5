package translate

import (
	"math/bits"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/utils/ptr"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// PodBudget translates a PodDisruptionBudget. No selector matches no pod, and an empty one every pod
// in the namespace.
func PodBudget(budget *policyv1.PodDisruptionBudget) *pb.PodBudget {
	var unused problems // a selector that cannot be read matches nothing, as for the eviction API
	translated := &pb.PodBudget{
		Uid: string(budget.UID), Namespace: budget.Namespace, Name: budget.Name,
		Selector:     selector(budget.Spec.Selector, "spec.selector", &unused),
		FreesUnready: ptr.Deref(budget.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow,
	}
	SetPodBudgetStatus(translated, budget.Status.CurrentHealthy, budget.Status.DesiredHealthy, budget.Status.DisruptionsAllowed)
	translated.Exhausted = translated.GetExhausted() || budget.Status.ObservedGeneration < budget.Generation
	return translated
}

// SetPodBudgetStatus fills in what follows from the counts in a PodDisruptionBudget's status.
func SetPodBudgetStatus(budget *pb.PodBudget, healthy, desired, allowed int32) {
	budget.Exhausted, budget.Met = allowed <= 0, desired > 0 && healthy >= desired
	budget.Allowed = int32(uint32(1) << bits.Len32(uint32(max(allowed, 0))) >> 1)
}
