package decide

import (
	"slices"

	"joiner.sh/joiner/internal/decide/pack"
)

// How many moves shareOut may try.
const shareSteps = 200_000

// wish is a soft per-host rule in the packer's terms.
type wish struct {
	counter int
	most    int // zero: it attracts
	self    int // 1 if the pod adds to the counter
}

// shareOut serves soft per-host rules with the nodes that are bought anyway.
// It moves or swaps one pod at a time while that leaves fewer wishes unmet.
func (o *order) shareOut() {
	nodes := o.result.Nodes
	steps := shareSteps
	for improved := true; improved && steps > 0; {
		improved = false
		for a := range nodes {
			for b := 1; b < len(nodes) && steps > 0 && o.unmet(nodes[a].Pods) > 0; b++ {
				for o.improve(&nodes[a], &nodes[(a+b)%len(nodes)], &steps) {
					improved = true
				}
			}
		}
	}
}

// improve makes one move from a to b, or one swap between them, and reports whether it found one.
func (o *order) improve(a, b *pack.Node, steps *int) bool {
	before := o.unmet(a.Pods) + o.unmet(b.Pods)
	for _, going := range a.Pods {
		if len(o.items[going.Item].wishes) == 0 || !o.mayUse(going.Item, b.Shape) {
			continue
		}
		for i := -1; i < len(b.Pods) && *steps > 0; i++ {
			*steps--
			newA, newB := changed(a.Pods, going.Item, -1), changed(b.Pods, going.Item, 1)
			if i >= 0 {
				coming := b.Pods[i].Item
				if !o.mayUse(coming, a.Shape) {
					continue
				}
				newA, newB = changed(newA, coming, 1), changed(newB, coming, -1)
			}
			if o.holds(a.Shape, newA) && o.holds(b.Shape, newB) && o.unmet(newA)+o.unmet(newB) < before {
				a.Pods, b.Pods = newA, newB
				return true
			}
		}
	}
	return false
}

func (o *order) mayUse(item, shape int) bool { return o.items[item].offers.has(o.shapes[shape]) }

func changed(shares []pack.Share, item, by int) []pack.Share {
	shares = slices.Clone(shares)
	i, found := slices.BinarySearchFunc(shares, item, func(s pack.Share, item int) int { return s.Item - item })
	if !found {
		shares = slices.Insert(shares, i, pack.Share{Item: item})
	}
	if shares[i].Count += by; shares[i].Count == 0 {
		shares = slices.Delete(shares, i, i+1)
	}
	return shares
}

func (o *order) count(shares []pack.Share, counter int) int {
	n := 0
	for _, s := range shares {
		if slices.Contains(o.problem.Items[s.Item].Adds, counter) {
			n += s.Count
		}
	}
	return n
}

func (o *order) holds(shape int, shares []pack.Share) bool {
	for d, room := range o.problem.Shapes[shape].Room {
		for _, s := range shares {
			room -= o.problem.Items[s.Item].Need[d] * int64(s.Count)
		}
		if room < 0 {
			return false
		}
	}
	for _, s := range shares {
		for _, limit := range o.problem.Items[s.Item].Caps {
			if o.count(shares, limit.Counter) > limit.Max {
				return false
			}
		}
	}
	return true
}

// unmet grows with the square of a crowd, so that evening two nodes out always lowers it.
func (o *order) unmet(shares []pack.Share) int {
	unmet := 0
	for _, s := range shares {
		for _, w := range o.items[s.Item].wishes {
			if others := o.count(shares, w.counter) - w.self; w.most > 0 {
				unmet += s.Count * max(others+1-w.most, 0)
			} else if others == 0 {
				unmet += s.Count
			}
		}
	}
	return unmet
}
