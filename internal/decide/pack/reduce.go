package pack

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
)

// kind is all the items that the search cannot tell apart.
type kind struct {
	need  []int64
	value int64 // what one pod is thought to cost, in the unit of offer.weight
	left  int   // pods that the current pass has yet to place
	set   int
	rules []rule
	slot  int // its place in queue.bySet[set]
	count int
	items []int
}

func (k *kind) fits(o *offer) bool { return o.sets.has(k.set) && within(k.need, o.room) }

// rule is what a kind adds to one counter, and the most it tolerates there.
type rule struct{ counter, adds, most int }

const uncapped = math.MaxInt

// offer is a shape that survived pruning.
type offer struct {
	room   []int64
	weight int64 // the price as the search sees it: never zero, and raised by scarce budgets
	sets   bitset
	price  int64
	draws  []int64 // per budget
	shape  int
	worth  int64 // the value of the best fill known when every pod waits

	rationed bool // it draws on a budget that has run out
	shunned  bool // the current pass does not fill it
}

// usedResources lists the resources that some pod needs, with the total need of each.
func usedResources(items []Item) (used []int, total []int64) {
	if len(items) == 0 {
		return nil, nil
	}
	sums := make([]int64, len(items[0].Need))
	for _, item := range items {
		for r, need := range item.Need {
			sums[r] = add(sums[r], mul(need, int64(max(item.Count, 0))))
		}
	}
	for r, sum := range sums {
		if sum > 0 {
			used, total = append(used, r), append(total, sum)
		}
	}
	return used, total
}

// mergeItems returns the kinds, and the sets that their set fields index.
func mergeItems(p Problem, resources []int) (kinds []kind, sets [][]int32) {
	var key []byte
	kinds = make([]kind, 0, len(p.Items))
	kindByKey, setByIndex := make(map[string]int, len(p.Items)), map[int]int{}
	for i, item := range p.Items {
		if item.Count <= 0 {
			continue
		}
		set, ok := setByIndex[item.Shapes]
		if !ok {
			set, sets = len(sets), append(sets, p.Sets[item.Shapes])
			setByIndex[item.Shapes] = set
		}
		k := kind{need: make([]int64, len(resources)), set: set, rules: rulesOf(item)}
		key = binary.AppendVarint(key[:0], int64(set))
		for r, from := range resources {
			k.need[r] = item.Need[from]
			key = binary.AppendVarint(key, k.need[r])
		}
		for _, r := range k.rules {
			for _, n := range [...]int{r.counter, r.adds, r.most} {
				key = binary.AppendVarint(key, int64(n))
			}
		}
		at, ok := kindByKey[string(key)]
		if !ok {
			at, kinds = len(kinds), append(kinds, k)
			kindByKey[string(key)] = at
		}
		kinds[at].count += item.Count
		kinds[at].items = append(kinds[at].items, i)
	}
	return kinds, sets
}

func rulesOf(item Item) []rule {
	var rules []rule
	on := func(counter int) *rule {
		at, ok := slices.BinarySearchFunc(rules, counter, func(r rule, c int) int { return cmp.Compare(r.counter, c) })
		if !ok {
			rules = slices.Insert(rules, at, rule{counter: counter, most: uncapped})
		}
		return &rules[at]
	}
	for _, counter := range item.Adds {
		on(counter).adds++
	}
	for _, c := range item.Caps {
		r := on(c.Counter)
		r.most = min(r.most, c.Max)
	}
	return rules
}

// pruneShapes returns, by price and then index, the shapes that no earlier one can stand in for.
// Room beyond the total need is worth nothing, so a small problem keeps few shapes.
func pruneShapes(p Problem, sets [][]int32, resources []int, total, budgets []int64) []offer {
	words := bitsetWords(len(sets))
	member := make(bitset, words*len(p.Shapes))
	for set, shapes := range sets {
		for _, shape := range shapes {
			member[int(shape)*words:].set(set)
		}
	}
	order := make([]int, len(p.Shapes))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(p.Shapes[a].Price, p.Shapes[b].Price), cmp.Compare(a, b))
	})

	var kept []offer
	none, room, draws := make(bitset, words), make([]int64, len(resources)), make([]int64, len(budgets))
	for _, i := range order {
		o := offer{shape: i, price: p.Shapes[i].Price, sets: member[i*words:][:words], room: room, draws: draws}
		for r, from := range resources {
			room[r] = max(0, min(p.Shapes[i].Room[from], total[r]))
		}
		clear(draws)
		for _, d := range p.Shapes[i].Draws {
			draws[d.Budget] = add(draws[d.Budget], d.Amount)
		}
		if !none.contains(o.sets) && within(draws, budgets) && !dominated(&o, kept) {
			o.room, o.draws = slices.Clone(room), slices.Clone(draws)
			o.weight = baseWeight(o.price)
			kept = append(kept, o)
		}
	}
	return kept
}

// dominated looks at the dearest offers first, as they are the likeliest to be large enough.
func dominated(o *offer, cheaper []offer) bool {
	for i := len(cheaper) - 1; i >= 0; i-- {
		if c := &cheaper[i]; c.sets.contains(o.sets) && within(o.room, c.room) && within(c.draws, o.draws) {
			return true
		}
	}
	return false
}
