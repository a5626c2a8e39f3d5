package decide

import (
	"slices"
	"strconv"

	"joiner.sh/joiner/internal/decide/pack"
)

// buy has the packer find new nodes for the placements that have a choice and no host.
func (r *round) buy() {
	var demand []*placement
	for _, p := range r.placements {
		if p.host == nil {
			demand = append(demand, p)
		}
	}
	if len(demand) == 0 {
		return
	}
	o := r.broaden(r.ration(demand))
	o.shareOut()
	for i, node := range o.result.Nodes {
		h := &host{name: strconv.Itoa(r.pass) + "-" + strconv.Itoa(i)}
		for _, share := range node.Pods {
			item := &o.items[share.Item]
			h.placements, item.placements = append(h.placements, item.placements[:share.Count]...), item.placements[share.Count:]
		}
		for _, p := range h.placements {
			p.host = h
		}
		r.charge(h, []offer{o.shapes[node.Shape]})
		h.settled = len(h.placements) > 0 && len(r.market.place(h.offers[0]).pool.minValues) == 0
		r.hosts = append(r.hosts, h)
	}
}

// ration packs the demand. If a limit leaves pods out, the packer must not pick which:
// a pod's place may depend on those before it, and they may have a higher priority.
// So the longest run from the start that the limit allows is packed, and the rest wait for the next pass.
func (r *round) ration(demand []*placement) *order {
	whole := r.order(demand)
	scarce := r.market.none()
	for i, left := range whole.result.Left {
		if left > 0 {
			// What is left out will turn to other pools next, and must not find their limits spent by lesser pods.
			scarce = scarce.or(r.sharingLimits(whole.items[i].placements[0].class.usable))
		}
	}
	var free, limited []*placement
	ordered := false
	for _, p := range demand {
		if !p.offers.meets(scarce) {
			free = append(free, p)
			continue
		}
		limited = append(limited, p)
		ordered = ordered || p.class.wide() || p.pod.GetSpec().GetPriority() != limited[0].pod.GetSpec().GetPriority()
	}
	if !ordered {
		return whole
	}
	best := whole
	for fits, fails := 0, len(limited); fails-fits > max(1, fits/32); {
		n := (fits + fails) / 2
		if o := r.order(slices.Concat(free, limited[:n])); slices.Max(o.result.Left) == 0 {
			fits, best = n, o
		} else {
			fails = n
		}
	}
	return best
}

// sharingLimits returns the offers that draw on the same limits as s.
func (r *round) sharingLimits(s set) set {
	sharing := r.market.none()
	for _, l := range r.limits {
		if l.pool == nil {
			return r.market.offers
		}
		if l.pool.offers.meets(s) {
			sharing = sharing.or(l.pool.offers)
		}
	}
	return sharing
}

// order is a packing problem, its result, and what their indexes stand for.
type order struct {
	problem pack.Problem
	result  pack.Result
	shapes  []offer
	items   []item
}

type item struct {
	placements []*placement
	offers     set
	wishes     []wish
}

type itemKey struct {
	choice *choice
	seed   *preference
}

func (r *round) order(demand []*placement) *order {
	o := &order{}
	hosts := newHostRules(r, demand)
	index := map[itemKey]int{}
	for _, p := range demand {
		key := itemKey{p.choice, hosts.seed(p.class)}
		i, known := index[key]
		if !known {
			i, index[key] = len(o.items), len(o.items)
			packed, wishes := hosts.item(p.class, key.seed)
			o.problem.Items = append(o.problem.Items, packed)
			o.items = append(o.items, item{offers: r.packable(p), wishes: wishes})
		}
		o.problem.Items[i].Count++
		o.items[i].placements = append(o.items[i].placements, p)
	}
	r.addShapes(o)
	o.result = pack.Solve(o.problem)
	return o
}

func (r *round) packable(p *placement) set {
	if !r.market.wantsVariety() {
		return p.offers
	}
	if r.fillable == nil {
		r.fillable = r.market.replaceable()
	}
	if p.offers.meets(r.fillable) {
		return p.offers.and(r.fillable)
	}
	return p.offers
}

func (r *round) addShapes(o *order) {
	m := r.market
	var sets []set
	index := map[string]int{}
	used := m.none()
	for i, it := range o.items {
		key := it.offers.key()
		if _, known := index[key]; !known {
			index[key], sets, used = len(sets), append(sets, it.offers), used.or(it.offers)
		}
		o.problem.Items[i].Shapes = index[key]
	}
	shapeOf := make([]int32, len(m.resources.rooms))
	for offer := range used.all() {
		shape := pack.Shape{Room: m.resources.rooms[offer], Price: m.price(offer) + r.settings.GetNodeCostMicros()}
		for i, l := range r.limits {
			if amount := r.draw(l, offer); amount > 0 {
				shape.Draws = append(shape.Draws, pack.Draw{Budget: i, Amount: amount})
			}
		}
		shapeOf[offer] = int32(len(o.shapes))
		o.shapes, o.problem.Shapes = append(o.shapes, offer), append(o.problem.Shapes, shape)
	}
	for _, s := range sets {
		var shapes []int32
		for offer := range s.all() {
			shapes = append(shapes, shapeOf[offer])
		}
		o.problem.Sets = append(o.problem.Sets, shapes)
	}
	for _, l := range r.limits {
		o.problem.Budgets = append(o.problem.Budgets, l.left)
	}
}
