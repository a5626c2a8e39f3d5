package disruption

import (
	"cmp"
	"fmt"
	"time"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Rule names what keeps a node. Stays in the log hold these names.
type Rule string

// The rules. The last four are the search's.
const (
	RulePaused           Rule = "paused"
	RuleRecovering       Rule = "recovering"
	RuleBooting          Rule = "booting"
	RuleInvalidPool      Rule = "invalid-pool"
	RulePolicy           Rule = "policy"
	RuleConsolidateAfter Rule = "consolidate-after"
	RuleRegret           Rule = "regret"
	RuleDoNotDisrupt     Rule = "do-not-disrupt"
	RulePodBudget        Rule = "pod-budget"
	RuleUnmovablePod     Rule = "unmovable-pod"
	RuleLocalVolume      Rule = "local-volume"
	RuleTooLarge         Rule = "too-large"
	RuleReturningPod     Rule = "returning-pod"
	RuleManyUnhealthy    Rule = "many-unhealthy"
	RuleBackoff          Rule = "backoff"
	RuleBudget           Rule = "budget"
	RuleTurn             Rule = "turn"
	RuleNoPlace          Rule = "no-place"
	RulePreference       Rule = "preference"
	RuleSaving           Rule = "saving"
)

// Stay is what keeps a node. Its wording does not change with the time, as each change is logged.
type Stay struct {
	Rule   Rule
	Reason string
}

// None reports whether nothing keeps the node.
func (s Stay) None() bool { return s.Rule == "" }

// Keeps returns the first thing that keeps a node from being retired now for a reason.
func (j *Judge) Keeps(state *pb.InstanceState, reason pb.RetirementReason) Stay {
	for _, check := range []func(*pb.InstanceState, pb.RetirementReason) Stay{j.unsettled, j.consolidating, j.Forbids, j.pace} {
		if stay := check(state, reason); !stay.None() {
			return stay
		}
	}
	return Stay{}
}

func (j *Judge) unsettled(state *pb.InstanceState, reason pb.RetirementReason) Stay {
	switch {
	case j.world.Paused() != "":
		return Stay{RulePaused, "Joiner is paused: run 'joiner resume' to retire nodes again"}
	case reason == NodeDeleted:
	case j.recovering:
		return Stay{RuleRecovering, "the log does not reach back to every launch, so nothing is retired for one registration timeout"}
	case j.Replacing(state):
		return Stay{RuleBooting, "it is a replacement, and the pods that it is for have yet to move"}
	case !Settled(state, j.node(state)) || state.GetPlannedId() != "":
		return Stay{RuleBooting, "it is still booting"}
	}
	return Stay{}
}

// consolidating applies the waits that are for empty and underused nodes alone.
func (j *Judge) consolidating(state *pb.InstanceState, reason pb.RetirementReason) Stay {
	if reason != Empty && !Optional(reason) {
		return Stay{}
	}
	if stay := j.policy(state, reason); !stay.None() {
		return stay
	}
	after := j.pool(state).GetDisruption().GetConsolidateAfter().AsDuration()
	switch {
	case reason == Empty && j.now.Sub(state.GetEmptySince().AsTime()) < after:
		return Stay{RuleConsolidateAfter, fmt.Sprintf("it is empty, and its pool keeps empty nodes for %s", after)}
	case reason != Empty && j.now.Sub(state.GetPodsChangedAt().AsTime()) < after:
		return Stay{RuleConsolidateAfter, fmt.Sprintf("its pods have changed within its pool's consolidateAfter (%s)", after)}
	case reason == Underused && j.Restless(state):
		return Stay{RuleRegret, fmt.Sprintf(
			"its pool had to buy back what a consolidation gave up, so room counts as spare only after %s", j.regretWait(state))}
	}
	return Stay{}
}

func (j *Judge) policy(state *pb.InstanceState, reason pb.RetirementReason) Stay {
	switch d := j.pool(state).GetDisruption(); {
	case d.GetConsolidateAfter() == nil:
		return Stay{RulePolicy, "its pool never consolidates"}
	case reason != Empty && (d.GetPolicy() == pb.ConsolidationPolicy_CONSOLIDATION_POLICY_UNSPECIFIED || !pb.Known(d.GetPolicy())):
		return Stay{RulePolicy, "it has pods, and its pool consolidates only empty nodes"}
	}
	return Stay{}
}

// A regret's wait doubles at most this many times.
const maxRegretDoublings = 2

func (j *Judge) regretWait(state *pb.InstanceState) time.Duration {
	regrets := j.world.Regrets[j.pool(state).GetUid()].GetRegrets()
	if regrets == 0 {
		return 0
	}
	return j.settings.GetRegretWait().AsDuration() << min(regrets-1, maxRegretDoublings)
}

// Restless reports whether a node's free room may be about to be needed again, as by a periodic job.
func (j *Judge) Restless(state *pb.InstanceState) bool {
	return j.now.Sub(state.GetRoomFreedAt().AsTime()) < j.regretWait(state)
}

// Forbids returns what users have set against a retirement, or what a pod would lose by it. It is asked again just before a move starts.
func (j *Judge) Forbids(state *pb.InstanceState, reason pb.RetirementReason) Stay {
	pool, node := j.pool(state), j.node(state)
	// terminationGracePeriod is the pool's leave to override what protects a pod.
	overrides := pool.GetDisruption().GetGracePeriod() != nil && (reason == Drifted || reason == Expired)
	switch {
	case reason == NodeDeleted:
		return Stay{}
	case reason != PoolDeleted && len(pool.GetProblems()) > 0:
		return Stay{RuleInvalidPool, "its pool is invalid, so its settings cannot be trusted"}
	case !j.unread(node).None():
		return j.unread(node)
	case node.GetDoNotDisrupt() && (!overrides || reason != Expired):
		return Stay{RuleDoNotDisrupt, "it has the annotation " + model.AnnotationDoNotDisrupt}
	case Chosen(reason) && !LocalVolume(j.snapshot, node).None():
		return LocalVolume(j.snapshot, node)
	case reason == Unhealthy:
		return j.manyUnhealthy(pool.GetName())
	case Optional(reason) && !j.policy(state, reason).None():
		return j.policy(state, reason)
	case overrides:
		return j.returning(state, node)
	case Chosen(reason) && !j.awaitedByPinned(node).None():
		return j.awaitedByPinned(node)
	}
	return cmp.Or(j.blocker(node, reason), j.returning(state, node))
}

// maxCertainTries is how often replacements are sought for a node that must go.
const maxCertainTries = 3

// Abandoned reports whether a node goes without replacements, as they have failed too often.
func Abandoned(state *pb.InstanceState, reason pb.RetirementReason) bool {
	return Certain(reason) && state.GetSetbackReason() == reason && state.GetSetbacks() >= maxCertainTries
}

// backingOff reports whether a move of the node failed too lately for another. One that was only an improvement holds up nothing that is needed.
func (j *Judge) backingOff(state *pb.InstanceState, reason pb.RetirementReason) bool {
	failed := state.GetSetbackReason()
	if Optional(failed) && !Optional(reason) || Certain(failed) {
		return false
	}
	return j.now.Sub(state.GetSetbackAt().AsTime()) < j.backoff(state)
}

func (j *Judge) backoff(state *pb.InstanceState) time.Duration {
	if state.GetSetbacks() == 0 {
		return 0
	}
	wait, longest := j.settings.GetMoveBackoff().AsDuration(), j.settings.GetLongestMoveBackoff().AsDuration()
	for n := state.GetSetbacks(); n > 1 && wait < longest; n-- {
		wait *= 2
	}
	return min(wait, longest)
}

func (j *Judge) pace(state *pb.InstanceState, reason pb.RetirementReason) Stay {
	switch busy := state.GetEmptySince() == nil; {
	case reason == NodeDeleted:
	case reason == PoolDeleted && busy && j.now.Sub(state.GetOrphanedAt().AsTime()) < j.settings.GetDeletedPoolWait().AsDuration():
		return Stay{RuleBackoff, fmt.Sprintf("its pool was deleted, and has %s to be created again", j.settings.GetDeletedPoolWait().AsDuration())}
	case busy && j.backingOff(state, reason):
		return Stay{RuleBackoff, fmt.Sprintf("a move of it failed (%s), so the next waits for %s", state.GetSetback(), j.backoff(state))}
	case !j.Room(state, reason).Has(j.node(state)):
		return Stay{RuleBudget, "its pool's disruption budgets let no more nodes go for now"}
	}
	return Stay{}
}
