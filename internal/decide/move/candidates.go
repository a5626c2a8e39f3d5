package move

import (
	"slices"

	"joiner.sh/joiner/internal/decide/disruption"
	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/decide/provision"
	"joiner.sh/joiner/internal/decide/snapshot"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// candidate is a node that is not leaving yet.
type candidate struct {
	world.Machine
	reason  pb.RetirementReason
	message string
	stay    disruption.Stay
	// free says that nothing but the search keeps it.
	free bool

	// The survey fills in the rest, for free candidates. Pods holds those that would have successors, and scores how each is served now.
	pods      []provision.Pod
	scores    []provision.Score
	evictions int
	// guarded counts its pods in each PodDisruptionBudget.
	guarded map[*pb.PodBudget]int
	price   int64
	// waste is its price, less what its pods would cost on a node that they filled.
	waste int64
}

func gather(c *disruption.Checker) []*candidate {
	var candidates []*candidate
	wait, losing := whyWait(c.Snapshot), slices.Collect(c.World.PodsLosingTheirNodes())
	for _, m := range c.World.Machines() {
		if m.Node == nil || m.Retired() || m.InMove() {
			continue
		}
		x := &candidate{Machine: m, reason: disruption.Interrupted, message: disruption.Interruption(m, c.Now)}
		if x.message != "" { // A retirement round retires it, unless it is spared.
			x.stay = disruption.Spared(c.Snapshot, m)
			if !x.stay.None() {
				candidates = append(candidates, x)
			}
			continue
		}
		x.reason, x.message = c.Want(m)
		x.stay = c.Keeps(m, x.reason)
		// A pool's regrets hold back what is done for price, and not what is done for preferences.
		returning := x.stay.Rule == disruption.RuleRegret && m.Node.GetFallback() && c.Keeps(m, disruption.Preference).None()
		switch {
		case !x.stay.None() && !returning:
		case m.Empty() && (x.reason == disruption.Empty || x.reason == disruption.NodeDeleted || x.reason == disruption.PoolDeleted):
			x.stay = notYet("it is empty, and goes unless a pending pod could use it")
		case !disruption.Forceful(x.reason) && snapshot.Awaited(c.Snapshot, m, losing):
			x.stay = notYet("it is kept for a pod that is about to lose its node")
		case disruption.Forceful(x.reason) || wait == "":
			x.free = true
		default:
			x.stay = notYet(wait)
		}
		candidates = append(candidates, x)
	}
	return candidates
}

const (
	anotherMove = "another move is under way"
	pendingPods = "pending pods are placed first"
)

func notYet(reason string) disruption.Stay {
	return disruption.Stay{Rule: disruption.RuleTurn, Reason: reason}
}

// whyWait says why the room that open nodes have cannot be counted on now, or "".
func whyWait(s *snapshot.Snapshot) string {
	w := s.World
	if len(w.Moves) > 0 {
		return anotherMove
	}
	// A pod on a node that only awaits maintenance may run there for weeks.
	urgent := func(pod fit.Pod) bool {
		notice := w.MachineOfNode(w.NodeNamed(pod.GetNodeName())).State.GetInterruption()
		return w.Pods[pod.GetUid()].GetRefusal() == "" && notice.GetKind() != pb.InterruptionKind_INTERRUPTION_KIND_SCHEDULED_CHANGE
	}
	if slices.ContainsFunc(s.Waiting(), urgent) {
		return pendingPods
	}
	return ""
}

// refused reports whether an earlier search found that the node's pods cannot go.
func (c *candidate) refused() bool {
	rule := disruption.Rule(c.State.GetStay().GetRule())
	return rule == disruption.RuleNoPlace || rule == disruption.RulePreference
}

// stays says why each candidate that is not in a move stays. Move is nil if the search found none.
func stays(candidates []*candidate, move *pb.Move) (all []*pb.Stay) {
	moving := map[string]bool{}
	for _, retirement := range move.GetRetirements() {
		moving[retirement.GetInstanceId()] = true
	}
	type key struct {
		disruption.Stay
		wanted pb.RetirementReason
	}
	byKey := map[key]*pb.Stay{}
	for _, c := range candidates {
		if moving[c.ID()] {
			continue
		}
		k := key{Stay: c.finalStay(move != nil)}
		if c.message != "" || k.Rule == disruption.RuleBudget {
			k.wanted = c.reason
		}
		if byKey[k] == nil {
			byKey[k] = &pb.Stay{Rule: string(k.Rule), Reason: k.Reason, Wanted: k.wanted}
			all = append(all, byKey[k])
		}
		byKey[k].InstanceIds = append(byKey[k].InstanceIds, c.ID())
	}
	return all
}

// finalStay lets an earlier search's finding stand until there is a newer one.
func (c *candidate) finalStay(moved bool) disruption.Stay {
	old := disruption.Stay{Rule: disruption.Rule(c.State.GetStay().GetRule()), Reason: c.State.GetStay().GetReason()}
	searched := c.refused() || old.Rule == disruption.RuleSaving && c.reason == disruption.Underused
	switch {
	case searched && (c.stay.None() || c.stay.Rule == disruption.RuleTurn):
		return old
	case !c.stay.None():
		return c.stay
	case moved:
		return notYet(anotherMove)
	case c.reason == disruption.Underused:
		return noSaving
	}
	return notYet("other nodes were tried first")
}

func countEvictions(w *world.World, nodeName string) (n int) {
	for state := range w.PodsOn(nodeName) {
		if !model.Overhead(state.GetPod()) && !state.GetPod().GetDeleting() {
			n++
		}
	}
	return n
}
