package offer

import (
	"encoding/binary"
	"iter"
	"math/bits"
)

// typeSet has a bit for each instance type. Most are shared between places, so none is changed once it is made.
type typeSet []uint64

func newTypeSet(types int) typeSet { return make(typeSet, (types+63)/64) }

func typesWhere(types int, test func(t int) bool) typeSet {
	s := newTypeSet(types)
	for t := range types {
		if test(t) {
			s.add(t)
		}
	}
	return s
}

func (s typeSet) has(t int) bool { return s[t>>6]&(1<<(t&63)) != 0 }
func (s typeSet) add(t int)      { s[t>>6] |= 1 << (t & 63) }

// is reports whether two sets are one in memory.
func (s typeSet) is(o typeSet) bool { return len(s) > 0 && len(o) > 0 && &s[0] == &o[0] }

func (s typeSet) within(o typeSet) bool {
	if s.is(o) {
		return true
	}
	for i := range s {
		if s[i]&^o[i] != 0 {
			return false
		}
	}
	return true
}

func (s typeSet) meets(o typeSet) bool {
	for i := range s {
		if s[i]&o[i] != 0 {
			return true
		}
	}
	return false
}

// and returns nil if nothing is left, and so does without. Like or, they return an operand where that is the answer.
func (s typeSet) and(o typeSet) typeSet {
	switch {
	case o == nil || !s.meets(o):
		return nil
	case s.within(o):
		return s
	case o.within(s):
		return o
	}
	both := make(typeSet, len(s))
	for i := range s {
		both[i] = s[i] & o[i]
	}
	return both
}

func (s typeSet) without(o typeSet) typeSet {
	switch {
	case o == nil || !s.meets(o):
		return s
	case s.within(o):
		return nil
	}
	rest := make(typeSet, len(s))
	for i := range s {
		rest[i] = s[i] &^ o[i]
	}
	return rest
}

func (s typeSet) or(o typeSet) typeSet {
	switch {
	case o.within(s):
		return s
	case s.within(o):
		return o
	}
	either := make(typeSet, len(s))
	for i := range s {
		either[i] = s[i] | o[i]
	}
	return either
}

func (s typeSet) count() (n int) {
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

func (s typeSet) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(i*64 + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

func (s typeSet) appendKey(key []byte) []byte {
	for _, word := range s {
		key = binary.LittleEndian.AppendUint64(key, word)
	}
	return key
}
