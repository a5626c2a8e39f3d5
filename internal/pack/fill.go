package pack

import (
	"math"
	"slices"
)

// window is the most kinds that one fill chooses among at a time. It keeps the work per pod constant.
var window = 192
var chunk = 3
var closeOn = 1

// lot is some pods of one kind.
type lot struct{ kind, count int }

// candidate is a kind that may still go on the node being filled.
type candidate struct {
	*kind
	index int
}

// node is the scratch state of the node being filled.
type node struct {
	free       []int64
	scarcity   []int64 // per resource, the reciprocal of what is free
	counts     []int   // per counter
	most       []int   // per counter, the lowest cap among the pods on the node
	lots       []lot
	value      int64
	candidates []candidate
}

// fill chooses waiting pods of a high total value for one node. It reuses the storage of lots.
func (s *solver) fill(o *offer, lots []lot) ([]lot, int64) {
	n := &s.node
	n.lots, n.value = lots[:0], 0
	copy(n.free, o.room)
	var best ending
	for from := 0; ; from++ {
		before := len(n.lots)
		more := s.sample(o, from)
		s.takeCandidates(&best)
		// A node can outlast a window of small pods. When nothing has fitted yet, some pod further on must.
		if !more || before > 0 && len(n.lots)-before < window/8 {
			break
		}
	}
	s.release()
	if best.value > n.value {
		return append(n.lots[:best.after], best.last), best.value
	}
	return n.lots, n.value
}

// ending is a way to finish a node early: its first lots, then the most valuable pod that fits.
type ending struct {
	after int
	last  lot
	value int64
}

// sample makes candidates of the nth window of the waiting kinds that o may hold, drawn evenly from
// their sets. It reports whether there is a further window.
func (s *solver) sample(o *offer, nth int) bool {
	total := 0
	for _, set := range s.active {
		if o.sets.has(set) {
			total += len(s.waiting[set])
		}
	}
	s.steps += 8 + int64(len(s.active))/2
	windows := (total + window - 1) / window
	found := s.node.candidates[:0]
	for _, set := range s.active {
		if !o.sets.has(set) {
			continue
		}
		kinds := s.waiting[set]
		// The offset lets sets with fewer kinds than there are windows take turns.
		offset := (set + s.cursor) % windows
		from, to := (len(kinds)*nth+offset)/windows, (len(kinds)*(nth+1)+offset)/windows
		at := (from + s.cursor) % len(kinds)
		for range to - from {
			found = append(found, candidate{&s.kinds[kinds[at]], kinds[at]})
			if at++; at == len(kinds) {
				at = 0
			}
		}
	}
	s.node.candidates = found
	return nth+1 < windows
}

// takeCandidates keeps adding the kind with the most value for the share of the free room that it takes.
// As a resource runs short it counts for more, which steers the node towards using all of them up together.
func (s *solver) takeCandidates(best *ending) {
	n := &s.node
	free, scarcity := n.free, n.scarcity[:len(n.free)]
	for live := n.candidates; len(live) > 0; {
		s.steps += int64(len(live)) + 4
		for r, f := range free {
			scarcity[r] = s.whole / max(f, 1)
		}
		var pick, dearest candidate
		var pickValue, pickSize, dearestValue int64 = 0, 1, 0
		kept := 0
	next:
		for _, c := range live {
			size := int64(1)
			for r, need := range c.need[:len(free)] {
				if need > free[r] {
					continue next
				}
				size += need * scarcity[r]
			}
			if c.left == 0 || len(c.rules) > 0 && !n.admits(c.rules) {
				continue
			}
			live[kept] = c
			kept++
			if exceeds(c.value, size, pickValue, pickSize) {
				pick, pickValue, pickSize = c, c.value, size
			}
			if c.value > dearestValue {
				dearest, dearestValue = c, c.value
			}
		}
		if live = live[:kept]; kept == 0 {
			return
		}
		count := n.holds(dearest.kind)
		if value := add(n.value, mul(dearestValue, int64(count))); closeOn > 0 && value > best.value {
			*best = ending{after: len(n.lots), last: lot{dearest.index, count}, value: value}
		}
		// Taking a part of what fits leaves room to balance it with other kinds.
		n.take(pick, min(n.holds(pick.kind), max(1, int(min(s.whole/pickSize, math.MaxInt32))*len(free)/chunk)))
	}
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
		if mul(need, int64(count)) > n.free[r] {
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

// release gives the node's pods back and resets its counters.
func (s *solver) release() {
	for _, l := range s.node.lots {
		k := &s.kinds[l.kind]
		k.left += l.count
		for _, r := range k.rules {
			s.node.counts[r.counter], s.node.most[r.counter] = 0, uncapped
		}
	}
}

// merged sorts lots by kind and joins those of one kind, in place.
func merged(lots []lot) []lot {
	slices.SortFunc(lots, func(a, b lot) int { return a.kind - b.kind })
	out := lots[:0]
	for _, l := range lots {
		if last := len(out) - 1; last >= 0 && out[last].kind == l.kind {
			out[last].count += l.count
		} else {
			out = append(out, l)
		}
	}
	return out
}
