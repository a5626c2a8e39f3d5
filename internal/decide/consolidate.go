package decide

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"joiner.sh/joiner/internal/decide/disruption"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

var noSaving = disruption.Stay{Rule: disruption.RuleSaving, Reason: "no move of it was found that saves enough to be worth its evictions"}

// consolidate returns the move that saves most beyond what its evictions are deemed to cost.
func (m *mover) consolidate() *trial {
	pools := map[string][]*candidate{}
	best := map[*class]set{}
	for _, c := range m.freeFor(disruption.Underused) {
		c.waste = max(c.price-m.worth(c, best), 0)
		pools[c.pool()] = append(pools[c.pool()], c)
	}
	names := slices.Sorted(maps.Keys(pools))
	rotate(names, m.now)
	var likely, others [][]*candidate
	for _, name := range names {
		a, b := m.sets(pools[name])
		likely, others = append(likely, a...), append(others, b...)
	}
	rotate(others, m.now)
	tried := map[string]bool{}
	// A third of the work is kept for the others, or a large cluster would never get to them.
	if t := m.bestOf(likely, m.work/3, tried); t != nil {
		return t
	}
	return m.bestOf(others, 0, tried)
}

// worth estimates what a node's pods would cost if nodes could be bought in fractions.
func (m *mover) worth(c *candidate, best map[*class]set) int64 {
	r := m.survey
	need, offers := make([]int64, len(r.market.resources.names)), slices.Clone(r.market.offers)
	for i, x := range c.tenants {
		if best[x.class] == nil {
			best[x.class], _ = r.best(x.class, x.class.usable)
		}
		if i == 0 || x.class != c.tenants[i-1].class {
			offers.keep(best[x.class])
		}
		for d := range need {
			need[d] += x.class.need[d]
		}
	}
	const whole = 1 << 12
	least, seen := c.price, make([]int64, len(r.market.types))
	for o := range offers.all() {
		price, t := r.market.price(o), r.market.typeIndex(o)
		if seen[t] > 0 && seen[t] <= price { // the same type in another zone
			continue
		}
		seen[t] = price
		var share int64
		for d, room := range r.market.resources.rooms[o] {
			share = max(share, min(need[d], math.MaxInt64/whole)*whole/max(room, 1))
		}
		least = min(least, price*min(share, whole<<12)/whole)
	}
	return least
}

// sets returns the sets of one pool's nodes to try: first the likeliest, and then some that cover every node.
func (m *mover) sets(nodes []*candidate) (likely, others [][]*candidate) {
	byWaste := slices.SortedStableFunc(slices.Values(nodes), func(a, b *candidate) int {
		return cmp.Compare(b.waste/int64(b.evictions+1), a.waste/int64(a.evictions+1))
	})
	// A node with little on it may fit in the others' room, however well it is filled itself.
	byLoad := slices.SortedStableFunc(slices.Values(nodes), func(a, b *candidate) int { return cmp.Compare(a.price-a.waste, b.price-b.waste) })
	// Pods that are spread or have volumes can only merge within their zone.
	zones := map[string][]*candidate{}
	for _, c := range byWaste {
		zone := c.state.GetInstance().GetOffering().GetZone()
		zones[zone] = append(zones[zone], c)
	}
	heads := func(ranking []*candidate) (sets [][]*candidate) {
		for set := m.allowed(ranking, disruption.Underused); len(set) > 0; set = set[:len(set)/2] {
			sets = append(sets, set)
		}
		return sets
	}
	likely = slices.Concat(heads(byWaste), heads(byLoad))
	for _, zone := range slices.Sorted(maps.Keys(zones)) {
		others = append(others, heads(zones[zone])...)
		for pair := range slices.Chunk(zones[zone], 2) {
			others = append(others, m.allowed(pair, disruption.Underused))
		}
	}
	for _, c := range byWaste {
		others = append(others, []*candidate{c})
	}
	return likely, others
}

// bestOf tries sets until only some work is left.
func (m *mover) bestOf(sets [][]*candidate, floor int, tried map[string]bool) *trial {
	var best *trial
	var most int64
	for _, set := range sets {
		if m.work <= floor {
			break
		}
		var ids []string
		var price int64
		for _, c := range set {
			ids, price = append(ids, c.id()), price+c.price
		}
		slices.Sort(ids)
		key := strings.Join(ids, " ")
		if tried[key] || price <= most {
			continue
		}
		tried[key] = true
		t := m.try(set, disruption.Underused)
		gain, stay := m.gain(t)
		if len(set) == 1 && set[0].stay.None() {
			set[0].stay = stay
		}
		if stay.None() && (gain > most || gain == most && t.evictions() < best.evictions()) && m.choosable(t) {
			best, most = t, gain
		}
	}
	return best
}

// gain is what a trial saves beyond what its evictions are deemed to cost, or else what is wrong with it.
func (m *mover) gain(t *trial) (int64, disruption.Stay) {
	if t.anyWaiting() && len(t.nodes) > 1 {
		return 0, noSaving
	}
	before, after := m.cost(t)
	if !t.anyWaiting() && before-after < m.leastSaving(t, before) {
		return 0, noSaving
	}
	culprits := t.culprits()
	for _, node := range t.nodes {
		if stay, guilty := culprits[node]; guilty {
			return 0, stay
		}
	}
	return max(before-after-m.settings.GetEvictionCostMicros()*int64(t.evictions()), 1), disruption.Stay{}
}

func (m *mover) leastSaving(t *trial, before int64) int64 {
	evictions := int64(t.evictions())
	least := max(1, m.settings.GetEvictionCostMicros()*evictions, before*int64(m.settings.GetMinSavingPercent())/100)
	name := t.nodes[0].pool()
	if m.snapshot.Pool(name).GetDisruption().GetPolicy() != pb.ConsolidationPolicy_CONSOLIDATION_POLICY_BALANCED {
		return least
	}
	if m.sizes[name] == (poolSize{}) {
		var size poolSize
		for _, c := range m.candidates {
			if c.pool() == name {
				size.price, size.pods = size.price+m.priceOf(c.state), size.pods+int64(countEvictions(m.world, c.node.GetName()))
			}
		}
		m.sizes[name] = size
	}
	return max(least, m.sizes[name].price*evictions/max(2*m.sizes[name].pods, 1))
}

type poolSize struct{ price, pods int64 }

// choosable writes a trial's launches with only the alternatives that keep the saving, and reports whether they will do.
// Spot for spot must leave Fleet a wide choice, or each move would go to a cheaper and shallower pool than the last.
func (m *mover) choosable(t *trial) bool {
	before, after := m.cost(t)
	spare := int32(min((before-after-m.leastSaving(t, before))*100/max(after, 1), math.MaxInt32))
	t.settings = proto.CloneOf(t.settings)
	t.settings.AlternativePercent = min(t.settings.GetAlternativePercent(), spare)
	t.settings.SpotAlternativePercent = min(t.settings.GetSpotAlternativePercent(), spare)
	t.writeLaunches()
	// minValues can bring in types above any ceiling.
	for _, h := range t.hosts {
		if h.isNew() {
			dearest := slices.MaxFunc(h.offers, func(a, b offer) int { return cmp.Compare(t.market.price(a), t.market.price(b)) })
			after += t.market.price(dearest) - t.market.price(h.offers[0])
		}
	}
	if before-after < m.leastSaving(t, before) {
		return false
	}
	onSpot := slices.ContainsFunc(t.nodes, func(c *candidate) bool {
		return c.state.GetInstance().GetOffering().GetCapacityType() == pb.CapacityType_CAPACITY_TYPE_SPOT
	})
	return !onSpot || spare >= m.settings.GetAlternativePercent() || !slices.ContainsFunc(t.hosts, func(h *host) bool {
		return h.isNew() && t.market.countTypes(t.market.setOf(h.offers)) < t.leastTypes(h.offers[0])
	})
}
