package pack

import (
	"math"
	"slices"
)

var tol = int64(256)
var frac = 1

// pattern is a node's offer and pods, bought some number of times.
type pattern struct {
	offer int
	lots  []lot
	times int
}

// plan is the outcome of a pass.
type plan struct {
	patterns []pattern
	left     []lot
	budgets  []int64 // what the patterns leave
	score
}

// score orders plans by the pods they leave, then price, then nodes.
type score struct {
	unplaced int
	price    int64
	nodes    int
}

func (a score) beats(b score) bool {
	if a.unplaced != b.unplaced {
		return a.unplaced < b.unplaced
	}
	return a.price < b.price || a.price == b.price && a.nodes < b.nodes
}

var worstScore = score{unplaced: math.MaxInt}

// bid is the value for its weight that an offer gave when it was last filled.
type bid struct {
	offer int
	yield int64
}

const yieldUnit = 1 << 30

// pass places the demand greedily: it buys the node that gives the most value for its weight, as many
// times as it can, and starts over. It gives up on finding that it cannot beat rival.
func (s *solver) pass(demand []lot, budgets []int64, rival score) plan {
	p := plan{budgets: slices.Clone(budgets)}
	value := s.enqueue(demand, &p)
	best := plan{score: worstScore}
	bids := s.bids[:0]
	for i := range s.offers {
		o := &s.offers[i]
		if rival.unplaced == 0 && o.price > rival.price {
			break
		}
		bids = append(bids, bid{i, mulDiv(min(o.worth, value), yieldUnit, o.weight)})
	}
	s.bids = bids
	s.steps += int64(len(bids)) * 2
	for i := len(bids)/2 - 1; i >= 0; i-- {
		sink(bids, i)
	}
	for p.unplaced > 0 && (rival.unplaced > 0 || p.price <= rival.price) {
		if last, ok := s.lastNode(p.budgets); ok {
			closed := plan{patterns: append(slices.Clip(p.patterns), last), budgets: slices.Clone(p.budgets), score: p.score}
			if s.charge(&closed, last); closed.beats(best.score) {
				best = closed
			}
		}
		next, ok := s.bestNode(&bids, p.budgets)
		if !ok {
			break
		}
		p.patterns = append(p.patterns, next)
		s.charge(&p, next)
		s.dequeue(next)
	}
	for _, set := range s.active {
		for _, k := range s.waiting[set] {
			p.left = append(p.left, lot{k, s.kinds[k].left})
			s.kinds[k].left = 0
		}
		s.waiting[set] = s.waiting[set][:0]
	}
	s.active = s.active[:0]
	if best.beats(p.score) {
		return best
	}
	return p
}

// bestNode fills offers from the top of the heap until one yields about as much as any other still can.
// Yields fall as pods are placed, so most offers are never filled again.
func (s *solver) bestNode(heap *[]bid, budgets []int64) (pattern, bool) {
	bids, best := *heap, bid{offer: -1}
	for len(bids) > 0 && (best.offer < 0 || bids[0].yield-bids[0].yield/tol > best.yield) {
		top, o := &bids[0], &s.offers[bids[0].offer]
		var value int64
		if within(o.draws, budgets) {
			s.trial, value = s.fill(o, s.trial)
		}
		if top.yield = mulDiv(value, yieldUnit, o.weight); value == 0 {
			*top, bids = bids[len(bids)-1], bids[:len(bids)-1]
		} else if best.offer < 0 || top.yield > best.yield {
			best, s.trial, s.chosen = *top, s.chosen, s.trial
		}
		if o.worth == math.MaxInt64 {
			o.worth = value
		}
		sink(bids, 0)
		s.steps += 8
	}
	if *heap = bids; best.offer < 0 {
		return pattern{}, false
	}
	p := pattern{lots: slices.Clone(merged(s.chosen)), times: math.MaxInt}
	p.offer = s.lightest(p.lots, budgets, s.offers[best.offer].weight)
	for _, l := range p.lots {
		p.times = min(p.times, s.kinds[l.kind].left/l.count)
	}
	for b, draw := range s.offers[p.offer].draws {
		if draw > 0 {
			p.times = int(min(int64(p.times), budgets[b]/draw))
		}
	}
	p.times = (p.times + frac - 1) / frac
	return p, true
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

// lastNode returns a single node for all the waiting pods, if there is one.
func (s *solver) lastNode(budgets []int64) (pattern, bool) {
	n := &s.node
	n.lots = s.trial[:0]
	copy(n.free, s.largest)
	defer s.release()
	for _, set := range s.active {
		for _, i := range s.waiting[set] {
			k := &s.kinds[i]
			s.steps += 2
			if len(n.lots) > 4*window || !n.admits(k.rules) || n.holds(k) < k.left {
				return pattern{}, false
			}
			n.take(candidate{k, i}, k.left)
		}
	}
	offer := s.lightest(n.lots, budgets, math.MaxInt64)
	return pattern{offer: offer, lots: merged(slices.Clone(n.lots)), times: 1}, offer >= 0
}

// lightest returns the affordable offer of least weight, up to limit, that holds the lots, or -1.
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
	for i := range s.offers {
		o := &s.offers[i]
		if baseWeight(o.price) > limit {
			break
		}
		s.steps++
		if o.weight <= limit && within(s.need, o.room) && o.sets.contains(s.sets) && within(o.draws, budgets) {
			found, limit = i, o.weight-1
		}
	}
	return found
}

// charge counts a pattern into a plan's score and budgets.
func (s *solver) charge(p *plan, bought pattern) {
	o := &s.offers[bought.offer]
	p.nodes += bought.times
	p.price = add(p.price, mul(o.price, int64(bought.times)))
	for b, draw := range o.draws {
		p.budgets[b] -= draw * int64(bought.times)
	}
	for _, l := range bought.lots {
		p.unplaced -= l.count * bought.times
	}
}

// enqueue makes the demand wait, and returns its value.
func (s *solver) enqueue(demand []lot, p *plan) (value int64) {
	for _, l := range demand {
		k := &s.kinds[l.kind]
		if len(s.waiting[k.set]) == 0 {
			s.active = append(s.active, k.set)
		}
		k.left, k.slot = l.count, len(s.waiting[k.set])
		s.waiting[k.set] = append(s.waiting[k.set], l.kind)
		p.unplaced += l.count
		value = add(value, mul(k.value, int64(l.count)))
	}
	s.steps += int64(len(demand)) * 4
	return value
}

func (s *solver) dequeue(bought pattern) {
	for _, l := range bought.lots {
		k := &s.kinds[l.kind]
		if k.left -= l.count * bought.times; k.left > 0 {
			continue
		}
		kinds := s.waiting[k.set]
		last := kinds[len(kinds)-1]
		kinds[k.slot], s.kinds[last].slot = last, k.slot
		if s.waiting[k.set] = kinds[:len(kinds)-1]; len(kinds) == 1 {
			s.active = slices.DeleteFunc(s.active, func(set int) bool { return set == k.set })
		}
	}
	// Moving the window on stops it from silting up with the pods that no node wants.
	s.cursor += 4 * len(bought.lots)
}
