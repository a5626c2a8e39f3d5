package decide

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// trait is something that nodes which never became Ready may have failed for. The likelier come first.
type trait int

const (
	traitZone trait = iota
	traitFamily
	traitArch
)

// suspect is one value of a trait, in one pool.
type suspect struct {
	trait          trait
	poolUID, value string
}

// avoidance holds the offers that do not have a suspect's trait, and words why the others are avoided.
type avoidance struct {
	kept   set
	detail string
}

// gatherAvoidances works out what the pools avoid. Each round that failed doubles the time, as for a ban.
func (r *round) gatherAvoidances() {
	rounds, latest := map[suspect]map[string]bool{}, map[suspect]*pb.FailedBoot{}
	for _, failed := range world.Sorted(r.world.FailedBoots) {
		for t, value := range []string{traitZone: failed.GetZone(), traitFamily: failed.GetFamily(), traitArch: failed.GetArch()} {
			s := suspect{trait(t), failed.GetPoolUid(), value}
			if value == "" {
				continue
			}
			if rounds[s] == nil {
				rounds[s] = map[string]bool{}
			}
			if rounds[s][failed.GetRoundId()] = true; !failed.GetFailedAt().AsTime().Before(latest[s].GetFailedAt().AsTime()) {
				latest[s] = failed
			}
		}
	}
	for _, s := range slices.SortedFunc(maps.Keys(rounds), func(a, b suspect) int {
		return cmp.Or(cmp.Compare(a.trait, b.trait), cmp.Compare(a.poolUID, b.poolUID), cmp.Compare(a.value, b.value))
	}) {
		// A whole architecture is suspected only once leaving a family has not helped.
		doublings := len(rounds[s]) - 1 - one(s.trait == traitArch)
		if doublings < 0 {
			continue
		}
		until := latest[s].GetFailedAt().AsTime().Add(r.settings.GetBanFor().AsDuration() << min(doublings, maxBanDoublings))
		if r.until(until) {
			r.avoidances = append(r.avoidances, r.market.avoid(s, latest[s], until))
		}
	}
}

func (m *market) avoid(s suspect, latest *pb.FailedBoot, until time.Time) avoidance {
	var offers set
	what := "of family " + s.value
	switch s.trait {
	case traitZone:
		offers, what = m.wherePlace(func(p *place) bool { return p.zone == s.value }), "in "+s.value
	case traitFamily:
		offers = m.whereType(func(t *pb.InstanceType) bool { return world.Family(t.GetName()) == s.value })
	case traitArch:
		offers, what = m.whereType(func(t *pb.InstanceType) bool { return t.GetLabels()[model.LabelArch] == s.value }), "on "+s.value
	}
	return avoidance{
		kept:   m.offers.without(offers.and(m.wherePlace(func(p *place) bool { return p.pool.GetUid() == s.poolUID }))),
		detail: "are avoided until " + until.Format("15:04") + " UTC, as " + latest.GetInstanceId() + " " + what + " never became Ready",
	}
}

// applyAvoidances keeps a class from each suspect in turn, but never from the last offers that it could use.
func (r *round) applyAvoidances(c *class) {
	if len(r.avoidances) == 0 {
		return
	}
	// A hard rule over zones may need a node in any one of its cells.
	parts := []set{r.market.offers}
	if slices.ContainsFunc(c.groups, func(g *fit.Group) bool { return g.Hard && !g.PerHost() }) {
		parts = nil
		for _, cell := range c.cells {
			parts = append(parts, cell.offers)
		}
	}
	for _, a := range r.avoidances {
		kept := a.kept
		for _, part := range parts {
			if r.market.diverse(c.usable.and(r.affordable).and(part).and(a.kept)).empty() {
				kept = kept.or(part)
			}
		}
		c.holdBack(ruleAvoided, kept, a.detail)
	}
}

// Pods are not sent to a node that has been booting for this long since it registered, as it may never finish.
const overdueBoot = 5 * time.Minute

// overdue reports whether an instance is still waiting for a startup taint or a device, well after others would be open.
func (r *round) overdue(instanceID string) bool {
	state, node := r.world.Instances[instanceID], r.world.NodeOf(instanceID)
	return state.GetPlannedId() != "" && !state.GetOpened() && r.world.Moves[state.GetBoughtFor()] == nil &&
		node.GetCreatedAt() != nil && r.now.Sub(node.GetCreatedAt().AsTime()) >= overdueBoot
}
