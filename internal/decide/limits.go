package decide

import (
	"fmt"
	"maps"
	"slices"

	"joiner.sh/joiner/internal/decide/snapshot"
	"joiner.sh/joiner/internal/model"
)

// cost names the cluster's cap on hourly cost among the limits.
const cost = "hourly cost"

// limit is one of a pool's limits, or a cap on the whole cluster.
type limit struct {
	pool *pool // nil for a cap
	name string
	most int64
	// left is what remains after all that exists, was requested, or is in this plan.
	left int64
	// offers holds those of which it allows one more, as of this pass.
	offers set
}

func (r *round) gatherLimits() {
	usage := snapshot.PoolUsage(r.world)
	for _, p := range r.market.pools {
		for _, name := range slices.Sorted(maps.Keys(p.GetLimits())) {
			used := model.Amount(usage[p.GetName()].Capacity, name)
			if name == model.LimitNodes {
				used = usage[p.GetName()].Nodes
			}
			r.limits = append(r.limits, &limit{pool: p, name: name, most: p.GetLimits()[name], left: p.GetLimits()[name] - used})
		}
	}
	var nodes, spent int64
	for _, u := range usage {
		nodes, spent = nodes+u.Nodes, spent+u.CostMicros
	}
	if most := int64(r.settings.GetMaxNodes()); most > 0 {
		r.limits = append(r.limits, &limit{name: model.LimitNodes, most: most, left: most - nodes})
	}
	if most := r.settings.GetMaxCostMicros(); most > 0 {
		r.limits = append(r.limits, &limit{name: cost, most: most, left: most - spent - nodes*r.settings.GetNodeCostMicros()})
	}
}

// checkLimits works out what can still be bought.
func (r *round) checkLimits() {
	r.affordable = r.market.offers
	for _, l := range r.limits {
		l.offers = r.market.where(r.market.offers, func(o offer) bool { return r.within(l, o, nil) })
		r.affordable = r.affordable.and(l.offers)
	}
}

// draw is what a node counts against a limit: the most among the offers that it may become.
func (r *round) draw(l *limit, offers ...offer) int64 {
	var most int64
	for _, o := range offers {
		switch {
		case l.pool != nil && l.pool != r.market.place(o).pool:
		case l.name == model.LimitNodes:
			most = 1
		case l.name == cost:
			most = max(most, r.market.price(o)+r.settings.GetNodeCostMicros())
		default:
			most = max(most, model.Amount(r.market.largest(o), l.name))
		}
	}
	return most
}

// within reports whether a limit has room for a node on offer o, in place of one on the offers it holds now.
func (r *round) within(l *limit, o offer, holds []offer) bool {
	more := r.draw(l, o) - r.draw(l, holds...)
	return more <= 0 || more <= l.left
}

func (r *round) affords(o offer, holds []offer) bool {
	return !slices.ContainsFunc(r.limits, func(l *limit) bool { return !r.within(l, o, holds) })
}

// charge gives a new node its offers, and counts the difference against the limits.
func (r *round) charge(h *host, offers []offer) {
	for _, l := range r.limits {
		l.left -= r.draw(l, offers...) - r.draw(l, h.offers...)
	}
	h.offers = offers
}

func (l *limit) String() string {
	switch {
	case l.name == cost:
		return fmt.Sprintf("the cluster's cap of %s an hour", model.Dollars(l.most))
	case l.pool == nil:
		return "the cluster's cap of " + model.DescribeAmount(l.name, l.most)
	default:
		return "the pool's limit of " + model.DescribeAmount(l.name, l.most)
	}
}
