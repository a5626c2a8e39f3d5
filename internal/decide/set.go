package decide

import (
	"encoding/binary"
	"iter"
	"math/bits"
	"slices"
)

// offer is a pool's offering, as an index into a market: its place times the stride, plus its type.
type offer int32

// set is a set of offers. All the sets of a market have one length, and none is changed once it is shared.
type set []uint64

func (s set) has(o offer) bool { return s[o/64]&(1<<(o%64)) != 0 }
func (s set) add(o offer)      { s[o/64] |= 1 << (o % 64) }

func (s set) and(t set) set {
	r := slices.Clone(s)
	r.keep(t)
	return r
}

// keep is and, in place.
func (s set) keep(t set) {
	for i := range s {
		s[i] &= t[i]
	}
}

func (s set) or(t set) set {
	r := slices.Clone(s)
	r.join(t)
	return r
}

// join is or, in place.
func (s set) join(t set) {
	for i := range s {
		s[i] |= t[i]
	}
}

func (s set) without(t set) set {
	r := slices.Clone(s)
	for i := range r {
		r[i] &^= t[i]
	}
	return r
}

func (s set) empty() bool { return !s.meets(s) }

func (s set) meets(t set) bool {
	for i := range s {
		if s[i]&t[i] != 0 {
			return true
		}
	}
	return false
}

func (s set) within(t set) bool {
	for i := range s {
		if s[i]&^t[i] != 0 {
			return false
		}
	}
	return true
}

func (s set) all() iter.Seq[offer] {
	return func(yield func(offer) bool) {
		for i, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(offer(i*64 + bits.TrailingZeros64(word))) {
					return
				}
			}
		}
	}
}

// first returns the lowest offer, or -1.
func (s set) first() offer {
	for o := range s.all() {
		return o
	}
	return -1
}

func (s set) key() string {
	b := make([]byte, 0, 8*len(s))
	for _, word := range s {
		b = binary.LittleEndian.AppendUint64(b, word)
	}
	return string(b)
}

// split divides each part by whether its offers are in by.
func split(parts []set, by set) []set {
	var finer []set
	for _, part := range parts {
		switch {
		case part.empty():
		case part.within(by) || !part.meets(by):
			finer = append(finer, part)
		default:
			finer = append(finer, part.and(by), part.without(by))
		}
	}
	return finer
}
