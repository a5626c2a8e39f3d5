package simulate

import (
	"k8s.io/apimachinery/pkg/util/intstr"

	"joiner.sh/joiner/internal/kube/manifest"
	"joiner.sh/joiner/internal/kube/translate"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// podBudget plays the controller of one PodDisruptionBudget.
type podBudget struct {
	manifest.PodBudget
	// expected is the sum of its workloads' replicas, and healthy counts their Ready pods.
	expected, healthy int
}

func (b *podBudget) desired() int {
	scaled := func(bound *intstr.IntOrString) int {
		n, _ := intstr.GetScaledValueFromIntOrPercent(bound, b.expected, true) // A bound that cannot be read is zero.
		return n
	}
	switch {
	case b.MaxUnavailable != nil:
		return max(b.expected-scaled(b.MaxUnavailable), 0)
	case b.MinAvailable != nil:
		return scaled(b.MinAvailable)
	}
	return 0
}

// publish logs the budget's status, if that has changed.
func (b *podBudget) publish(c *cluster) {
	old, status := c.world.PodBudgets[b.GetUid()], shallowCopy(b.PodBudget.PodBudget, &pb.PodBudget{})
	translate.SetPodBudgetStatus(status, int32(b.healthy), int32(b.desired()), int32(b.healthy-b.desired()))
	if old == nil || old.GetAllowed() != status.GetAllowed() || old.GetMet() != status.GetMet() || old.GetExhausted() != status.GetExhausted() {
		c.publish(pb.Watcher, &pb.Event{Body: &pb.Event_PodbudgetUpdated{PodbudgetUpdated: status}})
	}
}

// forbidsEviction gives the eviction API's reason to refuse, or "".
func forbidsEviction(p *pod) string {
	budgets := p.controller.budgets
	if len(budgets) > 1 {
		return "it is in more than one PodDisruptionBudget"
	}
	for _, b := range budgets {
		spare := b.healthy - b.desired()
		if spare <= 0 && (p.ready || !b.GetFreesUnready() && spare < 0) {
			return "PodDisruptionBudget " + b.GetName() + " allows no eviction now"
		}
	}
	return ""
}
