package pack

import "slices"

// window is about the most kinds that a fill chooses among at a time. It keeps the work per pod constant.
const window = 128

// lot is some pods of one kind.
type lot struct{ kind, count int }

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

// queue holds the pods that a pass has yet to place. Their counts are in kind.left.
type queue struct {
	kinds  []kind
	bySet  [][]int // the waiting kinds
	active []int   // the sets that have any
	length int     // in kinds
	cursor int     // where the first window starts
}

// add makes a lot wait, whose kind must not be waiting already.
func (q *queue) add(l lot) {
	k := &q.kinds[l.kind]
	if len(q.bySet[k.set]) == 0 {
		q.active = append(q.active, k.set)
	}
	k.left, k.slot = l.count, len(q.bySet[k.set])
	q.bySet[k.set] = append(q.bySet[k.set], l.kind)
	q.length++
}

func (q *queue) remove(bought pattern) {
	for _, l := range bought.lots {
		k := &q.kinds[l.kind]
		if k.left -= l.count * bought.times; k.left > 0 {
			continue
		}
		waiting := q.bySet[k.set]
		last := waiting[len(waiting)-1]
		waiting[k.slot], q.kinds[last].slot = last, k.slot
		if q.bySet[k.set] = waiting[:len(waiting)-1]; len(waiting) == 1 {
			q.active = slices.DeleteFunc(q.active, func(set int) bool { return set == k.set })
		}
		q.length--
	}
	// Moving the window on stops it from silting up with the pods that no node wants.
	q.cursor = (q.cursor + 4*len(bought.lots)) % (1 << 30)
}

// drain empties the queue and returns what was in it.
func (q *queue) drain() (left []lot) {
	for _, set := range q.active {
		for _, i := range q.bySet[set] {
			left = append(left, lot{i, q.kinds[i].left})
		}
		q.bySet[set] = q.bySet[set][:0]
	}
	q.active, q.length = q.active[:0], 0
	return left
}

// windows returns how many windows the kinds that wait in the given sets fill.
func (q *queue) windows(sets bitset) int {
	total := 0
	for _, set := range q.active {
		if sets.has(set) {
			total += len(q.bySet[set])
		}
	}
	return (total + window - 1) / window
}

// sample appends the nth of those windows, which draws evenly from each set.
func (q *queue) sample(found []candidate, sets bitset, nth, windows int) []candidate {
	for _, set := range q.active {
		if !sets.has(set) {
			continue
		}
		waiting := q.bySet[set]
		at, count := 0, len(waiting)
		if windows > 1 {
			// The offset lets sets with fewer kinds than there are windows take turns.
			offset := (set + q.cursor) % windows
			from, to := (count*nth+offset)/windows, (count*(nth+1)+offset)/windows
			at, count = (from+q.cursor)%count, to-from
		}
		for range count {
			found = append(found, candidate{&q.kinds[waiting[at]], waiting[at]})
			if at++; at == len(waiting) {
				at = 0
			}
		}
	}
	return found
}
