package decide

import (
	"cmp"
	"slices"
	"strings"

	"joiner.sh/joiner/internal/fit"
	"joiner.sh/joiner/internal/model"
)

// Each different wish for custom labels adds places to the market, so a round takes on only this many.
const maxCustomWishes = 200

// postpone returns the classes that this round can decide. The others wait for a later one, with no refusal.
func (r *round) postpone(classes []*class, nodes []*fit.Node) []*class {
	// Until Fleet has chosen a zone for the pods that a rule counts, any node could be the wrong one.
	unsettled := r.topology.Unsettled(nodes)
	classes = slices.DeleteFunc(classes, func(c *class) bool {
		own := slices.Concat(c.subject.Affinity, c.subject.AntiAffinity)
		for _, spread := range c.subject.Spreads {
			own = append(own, spread.Group)
		}
		return slices.ContainsFunc(own, func(g *fit.Group) bool { return unsettled[g] })
	})

	offered := map[string]bool{}
	for _, p := range r.world.Pools {
		for _, requirement := range p.GetRequirements() {
			offered[requirement.GetKey()] = custom(requirement.GetKey())
		}
	}
	// Those that have been refused go last, or they could keep the others out for ever.
	refused := func(c *class) int { return one(r.world.Pods[c.pod.GetUid()].GetRefusal() != "") }
	wishes, later := map[string]bool{}, map[*class]bool{}
	for _, c := range slices.SortedStableFunc(slices.Values(classes), func(a, b *class) int { return cmp.Compare(refused(a), refused(b)) }) {
		switch wish := c.customWish(offered); {
		case wish == "" || wishes[wish]:
		case len(wishes) < maxCustomWishes:
			wishes[wish] = true
		default:
			if later[c] = true; refused(c) == 0 {
				r.plan.Wake = r.now
			}
		}
	}
	return slices.DeleteFunc(classes, func(c *class) bool { return later[c] })
}

func (c *class) customWish(offered map[string]bool) string {
	var parts []string
	for _, way := range c.ways() {
		for _, requirement := range way {
			if offered[requirement.GetKey()] {
				parts = append(parts, model.DescribeRequirement(requirement))
			}
		}
	}
	return strings.Join(parts, " ")
}
