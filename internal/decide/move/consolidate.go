package move

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"joiner.sh/joiner/internal/decide/disruption"
	"joiner.sh/joiner/internal/decide/provision"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

var noSaving = disruption.Stay{Rule: disruption.RuleSaving, Reason: "no move of it was found that saves enough to be worth its evictions"}

// consolidation is the search for underused nodes.
type consolidation struct {
	*search
	tried map[string]bool     // sets of nodes
	sizes map[string]poolSize // filled as needed
}

type poolSize struct{ price, pods int64 }

// consolidate returns the trial that saves most beyond what its evictions are deemed to cost, or nil.
func consolidate(search *search) *trial {
	s := &consolidation{search, map[string]bool{}, map[string]poolSize{}}
	pools, appraiser := map[string][]*candidate{}, provision.NewAppraiser(s.planner)
	for _, c := range s.freeFor(disruption.Underused) {
		c.waste = c.price - appraiser.Worth(c.pods, c.price)
		pools[c.Pool()] = append(pools[c.Pool()], c)
	}
	names := slices.Sorted(maps.Keys(pools))
	model.Rotate(names, s.Now)
	var likely, others [][]*candidate
	for _, name := range names {
		a, b := s.sets(pools[name])
		likely, others = append(likely, a...), append(others, b...)
	}
	model.Rotate(others, s.Now)
	// A third of the work is kept for the others, or a large cluster would never get to them.
	if t := s.bestOf(likely, s.work/3); t != nil {
		return t
	}
	return s.bestOf(others, 0)
}

// sets returns the sets of one pool's nodes to try: first the likeliest, and then some that cover every node.
func (s *consolidation) sets(nodes []*candidate) (likely, others [][]*candidate) {
	byWaste := slices.SortedStableFunc(slices.Values(nodes), func(a, b *candidate) int {
		return cmp.Compare(b.waste/int64(b.evictions+1), a.waste/int64(a.evictions+1))
	})
	// A node with little on it may fit in the others' room, however well it is filled itself.
	byLoad := slices.SortedStableFunc(slices.Values(nodes), func(a, b *candidate) int { return cmp.Compare(a.price-a.waste, b.price-b.waste) })
	// Pods that are spread or have volumes can only merge within their zone.
	zones := map[string][]*candidate{}
	for _, c := range byWaste {
		zone := c.State.GetInstance().GetOffering().GetZone()
		zones[zone] = append(zones[zone], c)
	}
	heads := func(ranking []*candidate) (sets [][]*candidate) {
		for set := s.allowed(ranking, disruption.Underused); len(set) > 0; set = set[:len(set)/2] {
			sets = append(sets, set)
		}
		return sets
	}
	likely = slices.Concat(heads(byWaste), heads(byLoad))
	for _, zone := range slices.Sorted(maps.Keys(zones)) {
		others = append(others, heads(zones[zone])...)
		for pair := range slices.Chunk(zones[zone], 2) {
			others = append(others, s.allowed(pair, disruption.Underused))
		}
	}
	for _, c := range byWaste {
		others = append(others, []*candidate{c})
	}
	return likely, others
}

// bestOf tries sets until only some work is left.
func (s *consolidation) bestOf(sets [][]*candidate, floor int) *trial {
	var best *trial
	var most int64
	for _, set := range sets {
		if s.work <= floor {
			break
		}
		var ids []string
		var price int64
		for _, c := range set {
			ids, price = append(ids, c.ID()), price+c.price
		}
		slices.Sort(ids)
		key := strings.Join(ids, " ")
		if s.tried[key] || price <= most {
			continue
		}
		s.tried[key] = true
		t := s.try(set, disruption.Underused, s.planner.Limits)
		gain, stay := s.gain(t)
		if len(set) == 1 && set[0].stay.None() {
			set[0].stay = stay
		}
		if stay.None() && (gain > most || gain == most && t.evictions() < best.evictions()) && s.launchable(t) {
			best, most = t, gain
		}
	}
	return best
}

// gain is what a trial saves beyond what its evictions are deemed to cost, or else what is wrong with it.
func (s *consolidation) gain(t *trial) (int64, disruption.Stay) {
	if t.AnyWaiting() && len(t.nodes) > 1 {
		return 0, noSaving
	}
	before, after := t.cost()
	if !t.AnyWaiting() && before-after < s.leastSaving(t, before) {
		return 0, noSaving
	}
	stuck := t.stuck()
	for _, node := range t.nodes {
		if stay, isStuck := stuck[node]; isStuck {
			return 0, stay
		}
	}
	return max(before-after-s.Settings.GetEvictionCostMicros()*int64(t.evictions()), 1), disruption.Stay{}
}

func (s *consolidation) leastSaving(t *trial, before int64) int64 {
	evictions := int64(t.evictions())
	least := max(1, s.Settings.GetEvictionCostMicros()*evictions, before*int64(s.Settings.GetMinSavingPercent())/100)
	name := t.nodes[0].Pool()
	if s.Pool(name).GetDisruption().GetPolicy() != pb.ConsolidationPolicy_CONSOLIDATION_POLICY_BALANCED {
		return least
	}
	if s.sizes[name] == (poolSize{}) {
		var size poolSize
		for _, c := range s.candidates {
			if c.Pool() == name {
				size.price, size.pods = size.price+priceOf(s.Checker, c.Machine), size.pods+int64(countEvictions(s.World, c.Node.GetName()))
			}
		}
		s.sizes[name] = size
	}
	return max(least, s.sizes[name].price*evictions/max(2*s.sizes[name].pods, 1))
}

// launchable writes a trial's launches with only the alternatives that keep the saving, and reports whether they will do.
// Spot for spot must leave Fleet a wide choice. Otherwise each move would go to a cheaper and shallower pool than the last.
func (s *consolidation) launchable(t *trial) bool {
	before, after := t.cost()
	spare := int32(min((before-after-s.leastSaving(t, before))*100/max(after, 1), math.MaxInt32))
	t.settings = proto.CloneOf(s.Settings)
	t.settings.AlternativePercent = min(s.Settings.GetAlternativePercent(), spare)
	t.settings.SpotAlternativePercent = min(s.Settings.GetSpotAlternativePercent(), spare)
	t.writeLaunches()
	fewTypes := false
	for _, purchase := range t.Purchases() { // minValues can bring in types above any ceiling.
		after, fewTypes = after+purchase.Dearest-purchase.Price, fewTypes || purchase.FewTypes
	}
	onSpot := slices.ContainsFunc(t.nodes, func(c *candidate) bool {
		return c.State.GetInstance().GetOffering().GetCapacityType() == pb.CapacityType_CAPACITY_TYPE_SPOT
	})
	return before-after >= s.leastSaving(t, before) && (!onSpot || !fewTypes || spare >= s.Settings.GetAlternativePercent())
}
