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
	return &pb.PodBudget{
		Uid: string(budget.UID), Namespace: budget.Namespace, Name: budget.Name,
		Selector:     selector(budget.Spec.Selector, "spec.selector", &unused),
		Exhausted:    budget.Status.DisruptionsAllowed <= 0 || budget.Status.ObservedGeneration < budget.Generation,
		FreesUnready: ptr.Deref(budget.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow,
		Met:          budget.Status.DesiredHealthy > 0 && budget.Status.CurrentHealthy >= budget.Status.DesiredHealthy,
		Allowed:      int32(uint32(1) << bits.Len32(uint32(max(budget.Status.DisruptionsAllowed, 0))) >> 1),
	}
}
