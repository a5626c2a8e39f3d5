package pack

import (
	"slices"

	"joiner.sh/joiner/internal/model"
)

// repack keeps taking some wasteful nodes out of p and packing their pods again, at slightly different
// values each time. It keeps the outcome unless that is worse, and stops early when nothing helps.
func (s *solver) repack(p *plan, steps int64) {
	until := s.steps + steps
	var demand []lot
	var values []int64
	for misses := 0; s.steps < until && misses < 48*len(p.patterns)*min(len(p.patterns), 64); misses++ {
		old := s.takeOut(p)
		demand = append(demand[:0], old.left...)
		for _, bought := range old.patterns {
			for _, l := range bought.lots {
				demand = append(demand, lot{l.kind, l.count * bought.times})
			}
		}
		demand, values = merged(demand), values[:0]
		spread := 32 << s.sequence.below(2+misses/16%3) // in 1024ths
		for _, l := range demand {
			k := &s.kinds[l.kind]
			values = append(values, k.value)
			k.value = max(1, model.MulDiv(k.value, int64(1024-spread+s.sequence.below(2*spread)), 1024))
		}
		// Greed would mostly choose the same offers again.
		shunned := &s.offers[old.patterns[0].offer].shunned
		*shunned = s.sequence.below(2) == 0
		fresh := s.pass(demand, old.budgets, old.score)
		*shunned = false
		for i, l := range demand {
			s.kinds[l.kind].value = values[i]
		}
		s.steps += 64 + 4*int64(len(demand))

		if fresh.beats(old.score) {
			misses = 0
		}
		if old.beats(fresh.score) {
			fresh = old
		} else {
			p.budgets = fresh.budgets
			p.unplaced += fresh.unplaced - old.unplaced
			p.price = add(p.price-min(p.price, old.price), fresh.price)
			p.nodes += fresh.nodes - old.nodes
		}
		p.patterns, p.left = append(p.patterns, fresh.patterns...), append(p.left, fresh.left...)
	}
}

// takeOut moves some of p's nodes, and at times some pods that it left, into a plan of their own. That plan's
// budgets are what there would be without its nodes. The score and budgets of p stay as they were.
func (s *solver) takeOut(p *plan) plan {
	out := plan{budgets: slices.Clone(p.budgets)}
	most := 1 << s.sequence.below(8)
	for range min(len(p.patterns), 2+s.sequence.below(2<<s.sequence.below(4))) {
		i := s.wasteful(p.patterns)
		taken := p.patterns[i]
		taken.times = min(taken.times, most)
		if p.patterns[i].times -= taken.times; p.patterns[i].times == 0 {
			p.patterns = removeAt(p.patterns, i)
		}
		o := &s.offers[taken.offer]
		out.score, out.patterns = out.with(taken, o), append(out.patterns, taken)
		for b, draw := range o.draws {
			out.budgets[b] += draw * int64(taken.times)
		}
	}
	out.unplaced = 0
	for len(p.left) > 0 && s.sequence.below(3) > 0 {
		i := s.sequence.below(len(p.left))
		out.left, out.unplaced = append(out.left, p.left[i]), out.unplaced+p.left[i].count
		p.left = removeAt(p.left, i)
	}
	return out
}

// wasteful returns the pattern, of a few, whose weight is furthest above the value of its pods.
func (s *solver) wasteful(patterns []pattern) int {
	found, most := -1, int64(0)
	for range min(8, len(patterns)/2+1) {
		i := s.sequence.below(len(patterns))
		s.steps += int64(len(patterns[i].lots))
		if waste := s.offers[patterns[i].offer].weight - s.valueOf(patterns[i].lots); found < 0 || waste > most {
			found, most = i, waste
		}
	}
	return found
}

func removeAt[T pattern | lot](list []T, i int) []T {
	list[i] = list[len(list)-1]
	return list[:len(list)-1]
}
