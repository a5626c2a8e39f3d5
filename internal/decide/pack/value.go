package pack

import (
	"math"

	"joiner.sh/joiner/internal/model"
)

// Weights and values are in 2^-16 of a micro-dollar, so that even a free node can be shared among its pods.
const (
	weightShift  = 16
	maxPrice     = 1 << 34 // dearer offers weigh the same
	maxValue     = 1 << 56
	shareUnit    = 1 << 62
	unknownWorth = math.MaxInt64
)

// baseWeight adds a micro-dollar to the price, which makes fewer nodes win a tie.
func baseWeight(price int64) int64 { return (min(price, maxPrice) + 1) << weightShift }

func (s *solver) valueOf(lots []lot) (value int64) {
	for _, l := range lots {
		value = add(value, mul(s.kinds[l.kind].value, int64(l.count)))
	}
	return value
}

// search makes passes over the whole demand for some steps, correcting the values after each, and returns
// the best. Values swing from pass to pass, so it leaves their running mean in place.
func (s *solver) search(steps int64) plan {
	until, best := s.steps+steps, plan{score: worstScore}
	mean := make([]int64, len(s.kinds))
	for round := 0; round == 0 || s.steps < until && round < min(200, 4*len(s.demand)); round++ {
		for i := range s.offers {
			// An offer that was poor value will still be, so it is reassessed less often.
			if o := &s.offers[i]; round%4 == 0 || o.worth > o.weight-o.weight/20 {
				o.worth = unknownWorth
			}
		}
		p := s.pass(s.demand, s.budgets, worstScore)
		if p.beats(best.score) {
			best = p
		}
		s.correctValues(p)
		for i := range s.kinds {
			mean[i] += (s.kinds[i].value - mean[i]) / int64(1+round/2)
		}
	}
	for i := range s.kinds {
		s.kinds[i].value = mean[i]
	}
	return best
}

// guessValues values a pod at its share of the offer that suits it best, were that full of its like.
func (s *solver) guessValues() {
	reciprocals := make([][]int64, len(s.offers))
	for i, o := range s.offers {
		for _, room := range o.room {
			reciprocals[i] = append(reciprocals[i], shareUnit/max(room, 1))
		}
	}
	for at := range s.kinds {
		k := &s.kinds[at]
		k.value = maxValue
		for i := range s.offers {
			o := &s.offers[i]
			if !k.fits(o) || s.windfall(k, o) {
				continue
			}
			share := int64(shareUnit >> 20)
			for r, need := range k.need {
				share = max(share, need*reciprocals[i][r])
			}
			if exceeds(k.value, share, o.weight, shareUnit) {
				k.value = max(1, model.MulDiv(o.weight, share, shareUnit))
			}
		}
	}
	s.valueCounters()
}

// valueCounters adds up to the weight of the cheapest node to the pods that need nodes to themselves. The
// more nodes a counter forces for the size of the plan, the more it adds. Erring high is the safer side:
// such pods, left to the end, cost a node each.
func (s *solver) valueCounters() {
	const unit = 1 << 10
	total, forced := s.valueOf(s.demand), make([]int64, len(s.node.counts))
	for _, l := range s.demand {
		for _, r := range s.kinds[l.kind].rules {
			if r.adds > 0 {
				forced[r.counter] += int64(l.count) * unit / int64(r.most/r.adds)
			}
		}
	}
	cheapest := s.cheapestWeight()
	for _, l := range s.demand {
		k := &s.kinds[l.kind]
		for _, r := range k.rules {
			if r.adds > 0 {
				pressure := min(unit, model.MulDiv(forced[r.counter], 4*cheapest, total))
				k.value = min(maxValue, k.value+cheapest/unit*pressure/int64(r.most/r.adds))
			}
		}
	}
}

// cheapestWeight is the least weight of an offer, and of one that is not rationed if there is any.
func (s *solver) cheapestWeight() int64 {
	least := int64(maxValue)
	for _, o := range s.offers {
		if !o.rationed {
			return o.weight
		}
		least = min(least, o.weight)
	}
	return least
}

// correctValues moves each kind's value halfway to what its pods paid in p, where a node's weight is split
// among its pods by value. Pods that ended on poor nodes gain, so the next pass serves them sooner.
func (s *solver) correctValues(p plan) {
	paid := make([]int64, len(s.kinds))
	pay := func(l lot, each int64) {
		paid[l.kind] = add(paid[l.kind], model.MulDiv(each, int64(l.count), int64(s.kinds[l.kind].count)))
	}
	for _, bought := range p.patterns {
		o, value := &s.offers[bought.offer], s.valueOf(bought.lots)
		for _, l := range bought.lots {
			// The limit stops the last, half-empty nodes from throwing the values off.
			k := &s.kinds[l.kind]
			each := min(model.MulDiv(k.value, o.weight, value), k.value+k.value/7+1)
			if s.windfall(k, o) {
				each = k.value
			}
			pay(lot{l.kind, l.count * bought.times}, each)
		}
	}
	for _, l := range p.left {
		pay(l, 2*s.kinds[l.kind].value)
	}
	for _, l := range s.demand {
		k := &s.kinds[l.kind]
		k.value = min(maxValue, (k.value+paid[l.kind]+1)/2)
	}
}
