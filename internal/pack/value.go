package pack

import "math"

var gain = int64(100)
var decay = int64(0)

// Weights and values are in 2^-16 of a micro-dollar, so that even a free node can be shared among its pods.
const (
	weightShift = 16
	maxPrice    = 1 << 34
	maxValue    = 1 << 56
)

// baseWeight adds a micro-dollar to the price, which makes fewer nodes win a tie.
func baseWeight(price int64) int64 { return (min(price, maxPrice) + 1) << weightShift }

// guessValues values each kind at its share of the offer that suits it best, were that full of its like.
func (s *solver) guessValues() {
	for k := range s.kinds {
		s.kinds[k].value = maxValue
	}
	rates := make([][]int64, len(s.offers))
	for i, o := range s.offers {
		for _, room := range o.room {
			rates[i] = append(rates[i], shareUnit/max(room, 1))
		}
	}
	for k := range s.kinds {
		k := &s.kinds[k]
		least := int64(shareUnit >> 20)
		for _, r := range k.rules {
			if r.adds > 0 && r.most >= r.adds {
				least = max(least, shareUnit/int64(r.most/r.adds))
			}
		}
		for i := range s.offers {
			o := &s.offers[i]
			if !o.sets.has(k.set) || !within(k.need, o.room) {
				continue
			}
			share := least
			for r, need := range k.need {
				share = max(share, need*rates[i][r])
			}
			if exceeds(k.value, share, o.weight, shareUnit) {
				k.value = max(1, mulDiv(o.weight, share, shareUnit))
			}
		}
	}
}

const shareUnit = 1 << 62

// correctValues moves each kind's value towards what its pods paid in p, where a node's weight is split
// among its pods by value. Pods that ended on poor nodes gain value, so the next pass serves them sooner.
func (s *solver) correctValues(p plan, round int) {
	paid := make([]int64, len(s.kinds))
	for _, bought := range p.patterns {
		weight, value := s.offers[bought.offer].weight, s.valueOf(bought.lots)
		for _, l := range bought.lots {
			k := &s.kinds[l.kind]
			each := mulDiv(k.value, weight, value)
			paid[l.kind] = add(paid[l.kind], mulDiv(each, int64(l.count*bought.times), int64(k.count)))
		}
	}
	for _, l := range p.left {
		k := &s.kinds[l.kind]
		paid[l.kind] = add(paid[l.kind], mulDiv(4*k.value, int64(l.count), int64(k.count)))
	}
	g := gain * 100 / (100 + decay*int64(round))
	for i := range s.kinds {
		k := &s.kinds[i]
		k.value = max(1, k.value/4, min(maxValue, k.value+(min(paid[i], maxValue)-k.value)/100*g))
	}
}

func (s *solver) valueOf(lots []lot) (value int64) {
	for _, l := range lots {
		value = add(value, mul(s.kinds[l.kind].value, int64(l.count)))
	}
	return value
}

// forgetWorth makes the next pass fill every offer afresh.
func (s *solver) forgetWorth() {
	for i := range s.offers {
		s.offers[i].worth = math.MaxInt64
	}
}

// surcharge raises each offer's weight by the share of the tight budgets that it draws, a whole budget weighing rate.
func (s *solver) surcharge(tight []bool, rate int64) {
	for i := range s.offers {
		o := &s.offers[i]
		o.weight = baseWeight(o.price)
		for b, draw := range o.draws {
			if tight[b] && draw > 0 {
				o.weight = min(maxValue, add(o.weight, mulDiv(rate, draw, s.budgets[b])))
			}
		}
	}
}
