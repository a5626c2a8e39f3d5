package pack

import (
	"cmp"
	"slices"
)

// A step is about one look at one kind. The allowance grows with the pods, up to a limit, and the first
// pass always runs to its end.
const (
	baseSteps   = 400_000
	stepsPerPod = 1_500
	maxSteps    = 75_000_000
	maxReplicas = 256 // further pods of a kind only repeat its patterns, and earn no steps
)

// solver holds the reduced problem and the scratch space of the search.
type solver struct {
	kinds   []kind
	offers  []offer
	budgets []int64
	demand  []lot   // every pod that some offer can hold
	largest []int64 // per resource, the most room on any offer

	steps    int64
	sequence sequence
	fallback bitset // the sets with an offer that is not rationed

	queue         queue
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
	allowance := s.allowance()
	s.guessValues()
	best := s.search(allowance * 2 / 3)
	if slices.Contains(best.blocked, true) {
		best = s.ration(best, allowance)
	}
	s.repack(&best, allowance/3)
	if len(best.left) > 0 {
		// Repacking may have freed some budget.
		best.patterns = append(best.patterns, s.pass(merged(best.left), best.budgets, worstScore).patterns...)
	}
	return s.result(p, best.patterns)
}

// allowance is how many steps the search may take.
func (s *solver) allowance() int64 {
	steps := int64(baseSteps)
	for _, l := range s.demand {
		each := int64(stepsPerPod)
		if len(s.kinds[l.kind].rules) > 0 {
			each *= 4 // counters force small nodes, which are the hardest to fill
		}
		steps += each * int64(min(l.count, maxReplicas))
	}
	return min(steps, maxSteps)
}

func newSolver(p Problem) *solver {
	resources, total := usedResources(p.Items)
	kinds, sets := mergeItems(p, resources)
	s := &solver{
		kinds:    kinds,
		largest:  make([]int64, len(resources)),
		queue:    queue{kinds: kinds, bySet: make([][]int, len(sets))},
		node:     newNode(len(resources), kinds),
		fallback: make(bitset, bitsetWords(len(sets))),
		need:     make([]int64, len(resources)),
		sets:     make(bitset, bitsetWords(len(sets))),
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
	for i := range kinds {
		k := &kinds[i]
		if !s.node.admits(k.rules) || !slices.ContainsFunc(s.offers, func(o offer) bool { return k.fits(&o) }) {
			continue
		}
		// Shuffled, so that any window is a fair sample.
		s.demand = append(s.demand, lot{i, k.count})
		last, other := len(s.demand)-1, s.sequence.below(len(s.demand))
		s.demand[last], s.demand[other] = s.demand[other], s.demand[last]
	}
	return s
}

// result deals each kind's items out to the nodes, earlier items first.
func (s *solver) result(p Problem, patterns []pattern) Result {
	out := Result{Left: make([]int, len(p.Items))}
	for i, item := range p.Items {
		out.Left[i] = max(item.Count, 0)
	}
	slices.SortFunc(patterns, func(a, b pattern) int {
		if a.offer != b.offer {
			return b.offer - a.offer
		}
		return slices.CompareFunc(a.lots, b.lots, func(a, b lot) int { return cmp.Or(a.kind-b.kind, b.count-a.count) })
	})
	for _, bought := range patterns {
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
