// Package decide chooses what to launch and what to retire.
//
// Its answers are a pure function of the world, the settings and a time. It has
// no client, clock or randomness, never depends on map order, counts in integers
// and bounds its search by steps, so a round replays to the same answer anywhere.
// docs/scheduling.md describes the method.
package decide

import (
	"fmt"
	"slices"
	"time"

	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/decide/snapshot"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// round is the working state of one call of Decide.
type round struct {
	world    *world.World
	settings *pb.Settings
	now      time.Time
	plan     Plan

	classes    []*class
	market     *market
	divisions  map[string]division
	marks      []mark
	marked     set
	avoidances []avoidance
	limits     []*limit
	// affordable holds the offers of which the limits allow one more, as of this pass.
	affordable set
	// fillable holds the offers that the packer may fill. It is worked out when first needed.
	fillable set

	topology *fit.Topology
	before   *fit.Tally // without this plan
	tally    *fit.Tally // with it

	// seats holds the room that started moves have for successors, by their controller's UID.
	seats map[string][]*seat
	// trial says that the pods are running, and that this is only what would happen if they were evicted.
	trial bool

	hosts      []*host // those that can take pods, the new ones last
	placements []*placement
	pass       int
	// buying says that this pass has pods for the packer.
	buying bool
}

// Decide plans nodes for the pods that are waiting. On a stale world it plans nothing.
func Decide(w *world.World, settings *pb.Settings, now time.Time) Plan {
	return decideWithout(w, settings, now, nil)
}

// decideWithout passes over the pods of some classes, named by model.Class.
func decideWithout(w *world.World, settings *pb.Settings, now time.Time, aside map[string]bool) Plan {
	plan := Plan{RoundID: fmt.Sprintf("%s-%d", w.Epoch, w.Sequence)}
	if w.Stale(now, settings.GetStaleAfter().AsDuration()) != "" {
		return plan
	}
	// Pods are planned in the next round, once the world holds the pauses.
	if plan.PoolPauses = pauses(w, settings, now); len(plan.PoolPauses) > 0 {
		plan.Wake = now
		return plan
	}
	s := snapshot.New(w)
	waiting := s.Waiting()
	if len(aside) > 0 {
		waiting = slices.DeleteFunc(waiting, func(pod fit.Pod) bool { return aside[model.Class(pod.Pod)] })
	}
	if reason := w.Paused(); reason != "" {
		plan.Refusals = refuseAll(waiting, fmt.Sprintf("Joiner is paused (%s): run 'joiner resume' to launch nodes again", reason))
		return plan
	}
	if len(waiting) == 0 {
		return plan
	}
	r := newRound(s, settings, now, s.Hosts(), waiting)
	r.plan.RoundID = plan.RoundID
	r.splitProbes()
	r.gatherSeats()
	r.solve()
	r.writeRefusals() // before alternatives take up what the limits have left
	r.writeLaunches()
	r.writePlacements()
	return r.plan
}

// Again repeats a round of any kind, and reports whether this release knows the kind.
func Again(kind pb.RoundKind, w *world.World, settings *pb.Settings, now time.Time) (Plan, bool) {
	switch kind {
	case pb.RoundKind_ROUND_KIND_LAUNCH:
		return Decide(w, settings, now), true
	case pb.RoundKind_ROUND_KIND_RETIREMENT:
		return Retire(w, settings, now), true
	case pb.RoundKind_ROUND_KIND_MOVE:
		return Move(w, settings, now), true
	case pb.RoundKind_ROUND_KIND_SHADOW:
		return Shadow(w, settings, now), true
	default:
		return Plan{}, false
	}
}

func newRound(s *snapshot.Snapshot, settings *pb.Settings, now time.Time, hosts []snapshot.Host, waiting []fit.Pod) *round {
	r := &round{world: s.World, settings: settings, now: now, divisions: map[string]division{}}
	var nodes []*fit.Node
	for _, existing := range hosts {
		nodes = append(nodes, existing.Node)
		if !existing.Leaving && !r.overdue(existing.InstanceID) {
			r.hosts = append(r.hosts, &host{empty: existing.Node, node: existing.Node, plannedID: existing.PlannedID, instanceID: existing.InstanceID})
		}
	}
	waiting = r.screen(waiting)
	r.topology = fit.NewTopology(s.Namespaces(), slices.Concat(waiting, s.Daemons()), nodes)
	r.before = r.topology.Tally(nodes)
	r.tally = r.before.Clone()
	r.classes = r.postpone(classify(waiting, r.topology), nodes)
	offered := menus(s.World)
	labels := customLabels(offered, r.grantWishes(offered), s.Daemons())
	r.market = newMarket(s, r.classes, labels)
	r.divide()
	r.gatherMarks()
	r.gatherAvoidances()
	r.gatherLimits()
	r.checkLimits()
	for _, c := range r.classes {
		r.prepare(c)
	}
	return r
}

// solve works in passes. Each gives pods a place, buys nodes for those that need one,
// and has fit judge the whole plan. One is nearly always enough; more are for pods
// that wait on other pods' nodes, or that a limit sends to another pool.
func (r *round) solve() {
	const patience = 3
	// kube-scheduler will use the open nodes, whatever Joiner would prefer.
	r.assign(useOpenNodes)
	most, stalled := len(r.placements), 0
	for r.pass = 1; r.pass <= 12+3*len(r.market.pools) && stalled < patience && r.anyWaiting(); r.pass++ {
		mode := spreadOverMarket
		if stalled > 0 {
			mode = spreadOverNodes
		}
		known := len(r.placements)
		r.assign(mode)
		if len(r.placements) == known && mode == spreadOverNodes {
			return
		}
		if len(r.placements) > known {
			r.buy()
			r.verify()
			r.checkLimits()
		}
		if stalled++; len(r.placements) > most {
			most, stalled = len(r.placements), 0
		}
	}
}

func (r *round) anyWaiting() bool {
	return slices.ContainsFunc(r.classes, func(c *class) bool { return len(c.pods) > 0 })
}
