package disruption

import (
	"slices"
	"strings"

	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// PodBudgets files each budget under a label that all its pods have, so that a pod is tested against few.
type PodBudgets struct{ byLabel map[budgetKey][]*pb.PodBudget }

// Without a key, it is for the namespace's other budgets.
type budgetKey struct{ namespace, key, value string }

// IndexPodBudgets indexes a world's PodDisruptionBudgets.
func IndexPodBudgets(w *world.World) *PodBudgets {
	x := &PodBudgets{map[budgetKey][]*pb.PodBudget{}}
	for _, budget := range w.PodBudgets {
		key := budgetKey{namespace: budget.GetNamespace()}
		for _, r := range budget.GetSelector().GetRequirements() {
			if r.GetOperator() == pb.Operator_OPERATOR_IN && len(r.GetValues()) == 1 {
				key.key, key.value = r.GetKey(), r.GetValues()[0]
			}
		}
		x.byLabel[key] = append(x.byLabel[key], budget)
	}
	return x
}

// Covering returns the budgets that a pod is in, by name.
func (x *PodBudgets) Covering(pod *pb.Pod) []*pb.PodBudget {
	if len(x.byLabel) == 0 {
		return nil
	}
	var found []*pb.PodBudget
	test := func(key, value string) {
		for _, budget := range x.byLabel[budgetKey{pod.GetNamespace(), key, value}] {
			if model.Selects(budget.GetSelector(), pod.GetLabels()) {
				found = append(found, budget)
			}
		}
	}
	test("", "")
	for key, value := range pod.GetLabels() {
		test(key, value)
	}
	slices.SortFunc(found, func(a, b *pb.PodBudget) int { return strings.Compare(a.GetName(), b.GetName()) })
	return found
}
