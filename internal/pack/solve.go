package pack

import (
	"cmp"
	"math"
	"slices"
)

var baseSteps, podSteps, share = int64(500_000), int64(1500), int64(50)

// solver holds the reduced problem and the scratch space of the search.
type solver struct {
	kinds   []kind
	offers  []offer
	budgets []int64
	largest []int64 // per resource, the most room on any offer
	whole   int64   // the size of a pod that takes all that is free of one resource

	steps    int64 // work done, in looks at a kind
	sequence sequence

	waiting [][]int // per set, the kinds with pods left
	active  []int   // the sets with kinds waiting
	cursor  int     // where windows start

	node          node
	bids          []bid
	trial, chosen []lot
	need          []int64
	sets          bitset
}

// Solve places as many pods as it can within the budgets, at the lowest price it can find, and then on
// the fewest nodes. Needs, prices and draws must not be negative. Equal nodes are adjacent in the result.
func Solve(p Problem) Result {
	s := newSolver(p)
	demand, pods := make([]lot, len(s.kinds)), 0
	for i, k := range s.kinds {
		// Shuffled, so that any window is a fair sample.
		j := s.sequence.below(i + 1)
		demand[i], demand[j] = demand[j], lot{i, k.count}
		pods += k.count
	}
	allowance := baseSteps + podSteps*int64(min(pods, 50_000))
	tight := make([]bool, len(s.budgets))
	s.surcharge(tight, 0)
	best := s.search(demand, allowance*share/100)
	if best.unplaced > 0 && len(s.budgets) > 0 {
		for b := range tight {
			tight[b] = true
		}
		s.surcharge(tight, maxValue/16)
		if next := s.search(demand, s.steps+allowance/4); next.beats(best.score) {
			best = next
		}
		s.surcharge(tight, 0)
	}
	s.repack(&best, allowance)
	return s.result(p, best)
}

// search makes passes, correcting the values after each, and leaves the values of the best in place.
func (s *solver) search(demand []lot, until int64) plan {
	s.guessValues()
	best := plan{score: worstScore}
	for round := 0; round == 0 || s.steps < until && round < 200 && round < 4*len(s.kinds); round++ {
		s.forgetWorth()
		p := s.pass(demand, s.budgets, worstScore)
		if p.beats(best.score) {
			best = p
		}
		s.correctValues(p, round)
	}
	return best
}

func newSolver(p Problem) *solver {
	resources, total := usedResources(p.Items)
	kinds, sets := mergeItems(p, resources)
	s := &solver{
		kinds:   kinds,
		largest: make([]int64, len(resources)),
		whole:   math.MaxInt64 / int64(len(resources)+1),
		waiting: make([][]int, len(sets)),
		need:    make([]int64, len(resources)),
		sets:    make(bitset, (len(sets)+63)/64),
	}
	for _, left := range p.Budgets {
		s.budgets = append(s.budgets, max(left, 0))
	}
	s.offers = pruneShapes(p, sets, resources, total, s.budgets)
	for _, o := range s.offers {
		for r, room := range o.room {
			s.largest[r] = max(s.largest[r], room)
		}
	}
	counters := 0
	for _, k := range kinds {
		for _, r := range k.rules {
			counters = max(counters, r.counter+1)
		}
	}
	s.node = node{
		free:     make([]int64, len(resources)),
		scarcity: make([]int64, len(resources)),
		counts:   make([]int, counters),
		most:     slices.Repeat([]int{uncapped}, counters),
	}
	return s
}

// result deals each kind's items out to the nodes, earlier items first.
func (s *solver) result(p Problem, best plan) Result {
	out := Result{Nodes: make([]Node, 0, best.nodes), Left: make([]int, len(p.Items))}
	for i, item := range p.Items {
		out.Left[i] = max(item.Count, 0)
	}
	slices.SortFunc(best.patterns, func(a, b pattern) int {
		if a.offer != b.offer {
			return b.offer - a.offer
		}
		return slices.CompareFunc(a.lots, b.lots, func(a, b lot) int { return cmp.Or(a.kind-b.kind, b.count-a.count) })
	})
	for _, bought := range best.patterns {
		for range bought.times {
			pods := make([]Share, 0, len(bought.lots))
			for _, l := range bought.lots {
				for k := &s.kinds[l.kind]; l.count > 0; {
					item := k.items[0]
					count := min(l.count, out.Left[item])
					pods = append(pods, Share{item, count})
					l.count -= count
					if out.Left[item] -= count; out.Left[item] == 0 {
						k.items = k.items[1:]
					}
				}
			}
			slices.SortFunc(pods, func(a, b Share) int { return a.Item - b.Item })
			out.Nodes = append(out.Nodes, Node{Shape: s.offers[bought.offer].shape, Pods: pods})
		}
	}
	return out
}
