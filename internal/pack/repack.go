package pack

import "slices"

var noise = 10
var maxPick = 4
var tour = 3
var plateau = 1

// repack keeps taking a few nodes out of p and packing their pods again, and keeps what is better.
func (s *solver) repack(p *plan, until int64) {
	var picked []int
	var demand []lot
	var values []int64
	for misses := 0; s.steps < until && misses < 16+64*min(p.nodes*p.nodes, 1<<20) && len(p.patterns) > 0; misses++ {
		picked = s.pick(p, picked[:0])
		old := plan{budgets: slices.Clone(p.budgets)}
		demand = demand[:0]
		for _, i := range picked {
			o := &s.offers[p.patterns[i].offer]
			demand = append(demand, p.patterns[i].lots...)
			old.price, old.nodes = add(old.price, o.price), old.nodes+1
			for b, draw := range o.draws {
				old.budgets[b] += draw
			}
		}
		demand = merged(demand)
		values = values[:0]
		for _, l := range demand {
			k := &s.kinds[l.kind]
			values = append(values, k.value)
			k.value += k.value / 1024 * int64(s.sequence.below(10*noise+1)-5*noise)
		}
		fresh := s.pass(demand, old.budgets, old.score)
		for i, l := range demand {
			s.kinds[l.kind].value = values[i]
		}
		s.steps += 64
		if fresh.beats(old.score) {
			misses = 0
			s.replace(p, picked, fresh)
		} else if plateau > 0 && fresh.score == old.score {
			s.replace(p, picked, fresh)
		}
	}
}

// pick chooses a wasteful node and some others, by their patterns.
func (s *solver) pick(p *plan, picked []int) []int {
	for n := range 2 + s.sequence.below(maxPick-1) {
		best, most := -1, int64(0)
		for range max(1, tour-n) {
			i := s.sequence.below(len(p.patterns))
			c := p.patterns[i]
			s.steps += int64(len(c.lots))
			if waste := s.offers[c.offer].weight - s.valueOf(c.lots); occurrences(picked, i) < c.times && (best < 0 || waste > most) {
				best, most = i, waste
			}
		}
		if best >= 0 {
			picked = append(picked, best)
		}
	}
	return picked
}

func occurrences(list []int, x int) (n int) {
	for _, y := range list {
		if x == y {
			n++
		}
	}
	return n
}

// replace swaps the picked nodes for the fresh ones, as many times as their patterns and the budgets allow.
func (s *solver) replace(p *plan, picked []int, fresh plan) {
	times := p.nodes
	for _, i := range picked {
		times = min(times, p.patterns[i].times/occurrences(picked, i))
	}
	for b, left := range p.budgets {
		if more := left - fresh.budgets[b]; more > 0 {
			times = int(min(int64(times), left/more))
		}
	}
	for _, i := range picked {
		old := &p.patterns[i]
		old.times -= times
		o := &s.offers[old.offer]
		p.nodes -= times
		p.price -= min(p.price, mul(o.price, int64(times)))
		for b, draw := range o.draws {
			p.budgets[b] += draw * int64(times)
		}
		for _, l := range old.lots {
			p.unplaced += l.count * times
		}
	}
	for _, bought := range fresh.patterns {
		bought.times *= times
		s.charge(p, bought)
		p.patterns = append(p.patterns, bought)
	}
	slices.Sort(picked)
	for _, i := range slices.Backward(slices.Compact(picked)) {
		if last := len(p.patterns) - 1; p.patterns[i].times == 0 {
			p.patterns[i], p.patterns = p.patterns[last], p.patterns[:last]
		}
	}
}
