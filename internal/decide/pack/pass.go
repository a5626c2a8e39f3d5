package pack

import (
	"math"
	"slices"

	"joiner.sh/joiner/internal/model"
)

// bid is the value for its weight that an offer gave when it was last filled.
type bid struct {
	offer int
	yield int64
}

const (
	yieldUnit = 1 << 30
	tolerance = 256 // a bid within one part in this many of the best is not worth a fill
)

// pass places the demand greedily: it buys the node that gives the most value for its weight, as many
// times as it can, and starts over. It gives up on finding that it cannot match rival.
func (s *solver) pass(demand []lot, budgets []int64, rival score) plan {
	p := plan{budgets: slices.Clone(budgets), blocked: make([]bool, len(budgets))}
	for _, l := range demand {
		s.queue.add(l)
		p.unplaced += l.count
	}
	ceiling := rival.price
	if rival.unplaced > 0 {
		ceiling = math.MaxInt64
	}
	s.openBids(s.valueOf(demand), ceiling)
	s.steps += int64(4*len(demand) + 2*len(s.bids))

	// One node for all that waits often beats the several efficient ones that greed goes on to buy.
	cut, cutAfter, cutNode := worstScore, 0, pattern{}
	for p.unplaced > 0 && p.price <= ceiling {
		if last, ok := s.lastNode(p.budgets); ok {
			if score := p.with(last, &s.offers[last.offer]); score.beats(cut) {
				cut, cutAfter, cutNode = score, len(p.patterns), last
			}
		}
		next, ok := s.bestNode(&p)
		if !ok {
			break
		}
		p.buy(next, &s.offers[next.offer])
		s.queue.remove(next)
	}
	if p.left = s.queue.drain(); !cut.beats(p.score) {
		return p
	}
	short := plan{budgets: slices.Clone(budgets), blocked: p.blocked}
	for _, bought := range append(p.patterns[:cutAfter], cutNode) {
		short.buy(bought, &s.offers[bought.offer])
	}
	short.score = cut
	return short
}

// openBids heaps the offers priced up to ceiling by the most that each is expected to yield.
func (s *solver) openBids(value, ceiling int64) {
	s.bids = s.bids[:0]
	for i := 0; i < len(s.offers) && s.offers[i].price <= ceiling; i++ {
		o := &s.offers[i]
		if !o.shunned {
			s.bids = append(s.bids, bid{i, model.MulDiv(min(o.worth, value), yieldUnit, o.weight)})
		}
	}
	for i := len(s.bids)/2 - 1; i >= 0; i-- {
		sink(s.bids, i)
	}
}

// sink restores a heap with the highest yield on top.
func sink(bids []bid, i int) {
	for child := 2*i + 1; child < len(bids); i, child = child, 2*child+1 {
		if child+1 < len(bids) && bids[child+1].yield > bids[child].yield {
			child++
		}
		if bids[i].yield >= bids[child].yield {
			return
		}
		bids[i], bids[child] = bids[child], bids[i]
	}
}

// bestNode fills offers from the top of the heap until one yields about as much as any other still can.
// Yields fall as pods are placed, so most offers are never filled again.
func (s *solver) bestNode(p *plan) (pattern, bool) {
	best := bid{offer: -1}
	for len(s.bids) > 0 && (best.offer < 0 || s.bids[0].yield-s.bids[0].yield/tolerance > best.yield) {
		top, o := &s.bids[0], &s.offers[s.bids[0].offer]
		var value int64
		if p.affords(o) {
			s.trial, value = s.fill(o, s.trial)
		}
		if o.worth == unknownWorth {
			o.worth = value
		}
		if top.yield = model.MulDiv(value, yieldUnit, o.weight); value == 0 {
			*top, s.bids = s.bids[len(s.bids)-1], s.bids[:len(s.bids)-1]
		} else if best.offer < 0 || top.yield > best.yield {
			best, s.trial, s.chosen = *top, s.chosen, s.trial
		}
		sink(s.bids, 0)
		s.steps += 8
	}
	if best.offer < 0 {
		return pattern{}, false
	}
	next := pattern{lots: slices.Clone(merged(s.chosen)), times: math.MaxInt}
	next.offer = s.lightest(next.lots, p.budgets, s.offers[best.offer].weight)
	for _, l := range next.lots {
		next.times = min(next.times, s.kinds[l.kind].left/l.count)
	}
	for b, draw := range s.offers[next.offer].draws {
		if draw > 0 {
			next.times = int(min(int64(next.times), p.budgets[b]/draw))
		}
	}
	return next, true
}

// lastNode returns a single node for all the waiting pods, if there is one.
func (s *solver) lastNode(budgets []int64) (pattern, bool) {
	if s.queue.length > 4*window {
		return pattern{}, false
	}
	n := &s.node
	n.start(s.largest, s.trial)
	defer n.release(s.kinds)
	for _, set := range s.queue.active {
		for _, i := range s.queue.bySet[set] {
			k := &s.kinds[i]
			s.steps += 2
			if !n.admits(k.rules) || n.holds(k) < k.left {
				return pattern{}, false
			}
			n.take(candidate{k, i}, k.left)
		}
	}
	offer := s.lightest(n.lots, budgets, math.MaxInt64)
	if offer < 0 {
		return pattern{}, false
	}
	return pattern{offer: offer, lots: merged(slices.Clone(n.lots)), times: 1}, true
}

// lightest returns the first affordable offer of least weight, up to limit, that holds the lots, or -1.
func (s *solver) lightest(lots []lot, budgets []int64, limit int64) int {
	clear(s.need)
	clear(s.sets)
	for _, l := range lots {
		k := &s.kinds[l.kind]
		s.sets.set(k.set)
		for r, need := range k.need {
			s.need[r] += need * int64(l.count)
		}
	}
	found := -1
	for i := 0; i < len(s.offers) && baseWeight(s.offers[i].price) <= limit; i++ {
		o := &s.offers[i]
		s.steps++
		if o.weight <= limit && within(s.need, o.room) && o.sets.contains(s.sets) && within(o.draws, budgets) {
			found, limit = i, o.weight-1
		}
	}
	return found
}
