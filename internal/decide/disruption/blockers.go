package disruption

import (
	"fmt"
	"slices"

	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

var disrupted = []*pb.Taint{{Key: model.TaintDisrupted, Effect: pb.Effect_EFFECT_NO_SCHEDULE}}

// blocker returns why one of a node's pods may not be evicted. Of several, it picks the first by name, so that the answer is stable.
func blocker(c *Checker, node *pb.Node, reason pb.RetirementReason) Stay {
	var first Stay
	for state := range c.World.PodsOn(node.GetName()) {
		if stay := protects(c, state.GetPod(), reason); !stay.None() && (first.None() || stay.Reason < first.Reason) {
			first = stay
		}
	}
	return first
}

func protects(c *Checker, pod *pb.Pod, reason pb.RetirementReason) Stay {
	says := func(rule Rule, what string) Stay { return Stay{rule, "pod " + model.PodName(pod) + " " + what} }
	switch {
	case pod.GetDeleting():
		return Stay{}
	case c.Protected(pod):
		return says(RuleDoNotDisrupt, "has the annotation "+model.AnnotationDoNotDisrupt)
	case model.Overhead(pod):
		return Stay{}
	case reason != PoolDeleted && slices.ContainsFunc(pod.GetClaims(), func(claim string) bool { return c.Volume(pod, claim) == nil }):
		return says(RuleLocalVolume, "has a claim whose volume is not known yet, and may be on this node")
	case !Optional(reason):
	case pod.GetOwner() == nil:
		return says(RuleUnmovablePod, "has no controller to make another")
	case fit.Repels(disrupted, pod.GetSpec()) == nil:
		return says(RuleUnmovablePod, "tolerates the taint "+model.TaintDisrupted+", so it cannot be drained")
	case slices.ContainsFunc(pod.GetSpec().GetAffinity(), func(t *pb.PodTerm) bool { return t.GetTopologyKey() == model.LabelHostname }):
		return says(RuleUnmovablePod, "must share a host with other pods, which cannot all move at once")
	case pod.GetSpec().GetGrouped():
		return says(RuleUnmovablePod, "is in a pod group")
	case c.surges.forbids(pod) != "":
		return says(RuleSurge, CannotSurge(c.surges.Obstacle(pod)))
	}
	if pod.GetPhase() == pb.Phase_PHASE_PENDING { // the eviction API asks no budget
		return Stay{}
	}
	budgets := c.PodBudgets().Covering(pod)
	switch {
	case len(budgets) > 1:
		return says(RulePodBudget, fmt.Sprintf("is in PodDisruptionBudgets %s and %s, and Kubernetes evicts no such pod: narrow one of them",
			budgets[0].GetName(), budgets[1].GetName()))
	case len(budgets) == 1 && c.surges.frees(pod, budgets[0], reason):
	case len(budgets) == 1 && budgets[0].GetExhausted() && (pod.GetReady() || !budgets[0].GetFreesUnready() && !budgets[0].GetMet()):
		return says(RulePodBudget, fmt.Sprintf("is in PodDisruptionBudget %s, which allows no eviction now", budgets[0].GetName()))
	}
	return Stay{}
}
