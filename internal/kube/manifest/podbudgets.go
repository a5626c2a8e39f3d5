package manifest

import (
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/intstr"

	"joiner.sh/joiner/internal/kube/translate"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// addPodBudgets adds the PodDisruptionBudgets. One with no status gets what its controller would compute once all its pods ran.
func (c *cluster) addPodBudgets() {
	var byNamespace map[string][]*pb.Pod
	for o, written := range each[*policyv1.PodDisruptionBudget](c) {
		budget := translate.PodBudget(written)
		c.podBudgets = append(c.podBudgets, budget)
		if o.served || !equality.Semantic.DeepEqual(written.Status, policyv1.PodDisruptionBudgetStatus{}) {
			continue
		}
		if byNamespace == nil {
			byNamespace = map[string][]*pb.Pod{}
			for _, pod := range c.pods {
				byNamespace[pod.GetNamespace()] = append(byNamespace[pod.GetNamespace()], pod)
			}
		}
		pods := 0
		for _, pod := range byNamespace[o.namespace] {
			if budget.GetSelector() != nil && model.MeetsAll(budget.GetSelector().GetRequirements(), pod.GetLabels()) {
				pods++
			}
		}
		budget.Exhausted = !allowsEviction(&written.Spec, max(pods, 1))
	}
}

func allowsEviction(spec *policyv1.PodDisruptionBudgetSpec, pods int) bool {
	if spec.MaxUnavailable != nil {
		unavailable, err := intstr.GetScaledValueFromIntOrPercent(spec.MaxUnavailable, pods, true)
		return err == nil && unavailable > 0
	}
	available, err := intstr.GetScaledValueFromIntOrPercent(spec.MinAvailable, pods, true)
	return err == nil && available < pods
}
