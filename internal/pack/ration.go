package pack

import "slices"

// ration looks for a better plan than first, which a budget held back. It makes the offers that draw on such
// budgets weigh ever more, until the passes keep within them unforced. If pods are left even so, it
// tries for the greatest number instead of the greatest value.
func (s *solver) ration(first plan, steps int64) plan {
	best, tight := first, make([]bool, len(s.budgets))
	try := func() {
		p := s.search(steps / 12)
		if s.repack(&p, steps/12); p.beats(best.score) {
			best = p
		}
	}
	rate := baseWeight(add(first.price, int64(first.nodes))) / 8
	for range 4 {
		for b := range tight {
			tight[b] = tight[b] || s.blocked[b]
		}
		clear(s.blocked)
		s.surcharge(tight, rate)
		s.guessValues()
		if try(); best.unplaced == 0 && !slices.Contains(s.blocked, true) {
			break
		}
		rate *= 6
	}
	if best.unplaced > 0 {
		s.levelValues()
		try()
	}
	s.surcharge(tight, 0)
	s.guessValues()
	s.search(0) // for the offers' worth at their true prices
	return best
}

// surcharge raises each offer's weight by the share of the tight budgets that it draws, a whole one weighing rate.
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

// levelValues gives the highest value to every kind that cannot avoid a surcharge, so that they count by the pod.
func (s *solver) levelValues() {
	free, top := make(bitset, len(s.sets)), int64(0)
	for _, o := range s.offers {
		if o.weight == baseWeight(o.price) {
			for i, word := range o.sets {
				free[i] |= word
			}
		}
	}
	for _, l := range s.demand {
		top = max(top, s.kinds[l.kind].value)
	}
	for i := range s.kinds {
		if k := &s.kinds[i]; !free.has(k.set) {
			k.value = top
		}
	}
}
