package pack

import (
	"math"
	"slices"
)

// candidate is a waiting kind and its index.
type candidate struct {
	*kind
	index int
}

// node is the node being filled.
type node struct {
	free   []int64
	counts []int // per counter
	most   []int // per counter, the lowest cap among the pods on the node
	lots   []lot
	value  int64

	candidates []candidate
	scarcity   []int64 // per resource, the reciprocal of what is free
}

func newNode(resources int, kinds []kind) node {
	counters := 0
	for i := range kinds {
		for _, r := range kinds[i].rules {
			counters = max(counters, r.counter+1)
		}
	}
	return node{
		free:     make([]int64, resources),
		scarcity: make([]int64, resources),
		counts:   make([]int, counters),
		most:     slices.Repeat([]int{uncapped}, counters),
	}
}

// ending is a way to finish a node early: its first lots, then as many of one kind as fit.
type ending struct {
	after int
	last  lot
	value int64
}

// fill chooses waiting pods of a high total value for one node. It reuses the storage of lots.
func (s *solver) fill(o *offer, lots []lot) ([]lot, int64) {
	n := &s.node
	n.start(o.room, lots)
	var best ending
	// A node goes round the windows until one has little for it. An empty one looks through them all.
	windows := s.queue.windows(o.sets)
	for nth := 0; nth < windows || len(n.lots) > 0; nth++ {
		before := len(n.lots)
		n.candidates = s.queue.sample(n.candidates[:0], o.sets, nth%windows, windows)
		quota := math.MaxInt
		if windows > 1 && o.rationed {
			quota = before + window/4 // a scarce node takes only its pick of each
		}
		s.steps += 8 + int64(len(s.queue.active))/2 + n.takeCandidates(quota, &best)
		if windows == 1 || before > 0 && len(n.lots)-before < window/8 {
			break
		}
	}
	n.release(s.kinds)
	if best.value > n.value {
		return append(n.lots[:best.after], best.last), best.value
	}
	return n.lots, n.value
}

// takeCandidates keeps adding the densest kind until none fits or the node has quota lots, and returns the
// steps that took. It notes in best where stopping at the dearest kind would have been worth more.
func (n *node) takeCandidates(quota int, best *ending) (steps int64) {
	for len(n.lots) < quota {
		steps += int64(len(n.candidates)) + 4
		densest, dearest := n.survey()
		if len(n.candidates) == 0 {
			break
		}
		count := n.holds(dearest.kind)
		if value := add(n.value, mul(dearest.value, int64(count))); value > best.value {
			*best = ending{after: len(n.lots), last: lot{dearest.index, count}, value: value}
		}
		// A third of what there is room for leaves enough to balance it with other kinds.
		count = n.holds(densest.kind)
		for r, need := range densest.need {
			if third := n.free[r] / 3; need*int64(count) > third {
				count = int(max(1, third/need))
			}
		}
		n.take(densest, count)
	}
	return steps
}

// survey drops the candidates that no longer fit. Of the rest, the dearest has the highest value, and the
// densest the most value for its size, which is the sum of its shares of what is free. So a resource counts
// for more as it runs short, and the node is steered towards using them all up together.
func (n *node) survey() (densest, dearest candidate) {
	free, scarcity := n.free, n.scarcity[:len(n.free)]
	whole := math.MaxInt64 / int64(len(free)+1)
	for r, f := range free {
		scarcity[r] = whole / max(f, 1)
	}
	var densestValue, densestSize, dearestValue int64 = 0, 1, 0
	kept := n.candidates[:0]
next:
	for _, c := range n.candidates {
		size := int64(1)
		for r, need := range c.need[:len(free)] {
			if need > free[r] {
				continue next
			}
			size += need * scarcity[r]
		}
		if c.left == 0 || !n.admits(c.rules) {
			continue
		}
		kept = append(kept, c)
		if exceeds(c.value, size, densestValue, densestSize) {
			densest, densestValue, densestSize = c, c.value, size
		}
		if c.value > dearestValue {
			dearest, dearestValue = c, c.value
		}
	}
	n.candidates = kept
	return densest, dearest
}

// admits reports whether the counters allow one more pod with these rules.
func (n *node) admits(rules []rule) bool {
	for _, r := range rules {
		if n.counts[r.counter]+r.adds > min(r.most, n.most[r.counter]) {
			return false
		}
	}
	return true
}

// holds returns how many more waiting pods of an admitted kind fit.
func (n *node) holds(k *kind) int {
	count := k.left
	for r, need := range k.need {
		if exceeds(need, 1, n.free[r], int64(count)) {
			count = int(n.free[r] / need)
		}
	}
	for _, r := range k.rules {
		if r.adds > 0 {
			count = min(count, (min(r.most, n.most[r.counter])-n.counts[r.counter])/r.adds)
		}
	}
	return count
}

func (n *node) start(room []int64, lots []lot) {
	n.lots, n.value = lots[:0], 0
	copy(n.free, room)
}

func (n *node) take(c candidate, count int) {
	for r, need := range c.need {
		n.free[r] -= need * int64(count)
	}
	for _, r := range c.rules {
		n.counts[r.counter] += r.adds * count
		n.most[r.counter] = min(n.most[r.counter], r.most)
	}
	c.left -= count
	n.value = add(n.value, mul(c.value, int64(count)))
	n.lots = append(n.lots, lot{c.index, count})
}

// release gives the node's pods back to the queue and resets its counters.
func (n *node) release(kinds []kind) {
	for _, l := range n.lots {
		k := &kinds[l.kind]
		k.left += l.count
		for _, r := range k.rules {
			n.counts[r.counter], n.most[r.counter] = 0, uncapped
		}
	}
}
