package pack

import (
	"slices"

	"joiner.sh/joiner/internal/model"
)

// ration looks for a better plan than first, which a budget held back. It makes the offers that draw on such
// budgets weigh more, and bisects for the rate at which a pass just keeps within them unforced. If pods are
// left even so, it tries for the greatest number instead of the greatest value.
func (s *solver) ration(first plan, steps int64) plan {
	best, tight := first, slices.Clone(first.blocked)
	try := func(steps int64) plan {
		p := s.search(steps)
		if s.repack(&p, steps/4); p.beats(best.score) {
			best = p
		}
		return p
	}
	spent := baseWeight(add(first.price, int64(first.nodes)))
	var rate, low, high, bestRate int64
	bestProbe := worstScore
	for range 6 {
		s.surcharge(tight, rate)
		probe := try(steps / 16)
		if probe.beats(bestProbe) {
			bestProbe, bestRate = probe.score, rate
		}
		for b := range tight {
			tight[b] = tight[b] || probe.blocked[b]
		}
		if slices.Contains(probe.blocked, true) {
			low = rate
		} else if high = rate; rate == 0 {
			break
		}
		if rate = (low + high) / 2; high == 0 {
			rate = max(spent/4, 4*low)
		}
	}
	s.surcharge(tight, bestRate)
	if try(steps / 2); best.unplaced > 0 {
		s.surcharge(tight, 1024*spent)
		s.levelValues(spent)
		try(steps / 8)
	}
	s.surcharge(tight, 0)
	s.search(0) // for the offers' worth at their true prices
	return best
}

// surcharge raises each offer's weight by the share of the tight budgets that it draws, a whole one weighing
// rate, and values the pods afresh.
func (s *solver) surcharge(tight []bool, rate int64) {
	clear(s.fallback)
	for i := range s.offers {
		o := &s.offers[i]
		o.weight, o.rationed = baseWeight(o.price), false
		for b, draw := range o.draws {
			if tight[b] && draw > 0 {
				o.weight, o.rationed = min(maxValue, add(o.weight, model.MulDiv(rate, draw, s.budgets[b]))), true
			}
		}
		if !o.rationed {
			for w, word := range o.sets {
				s.fallback[w] |= word
			}
		}
	}
	s.guessValues()
}

// windfall reports whether o is a rationed offer that k can do without. Its price then says nothing of what
// one more such pod costs, as when a few nodes are already paid for.
func (s *solver) windfall(k *kind, o *offer) bool { return o.rationed && s.fallback.has(k.set) }

// levelValues gives one value to every kind with only rationed offers, so that they count by the pod.
func (s *solver) levelValues(value int64) {
	for i := range s.kinds {
		if k := &s.kinds[i]; !s.fallback.has(k.set) {
			k.value = value
		}
	}
}
