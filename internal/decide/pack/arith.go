package pack

import (
	"math"
	"math/bits"
)

// Everything here takes non-negative numbers, and saturates where it would overflow.

func add(a, b int64) int64 {
	return int64(min(uint64(a)+uint64(b), math.MaxInt64))
}

func mul(a, b int64) int64 {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	if hi != 0 {
		return math.MaxInt64
	}
	return int64(min(lo, math.MaxInt64))
}

// exceeds reports whether a/b > c/d.
func exceeds(a, b, c, d int64) bool {
	hi1, lo1 := bits.Mul64(uint64(a), uint64(d))
	hi2, lo2 := bits.Mul64(uint64(c), uint64(b))
	_, borrow := bits.Sub64(lo2, lo1, 0)
	_, borrow = bits.Sub64(hi2, hi1, borrow)
	return borrow != 0
}

// within reports whether no element of a is above its counterpart in b.
func within(a, b []int64) bool {
	for i, x := range a {
		if x > b[i] {
			return false
		}
	}
	return true
}

type bitset []uint64

func bitsetWords(n int) int { return (n + 63) / 64 }

func (b bitset) has(i int) bool { return b[i>>6]>>(i&63)&1 != 0 }
func (b bitset) set(i int)      { b[i>>6] |= 1 << (i & 63) }

func (b bitset) contains(other bitset) bool {
	for i, word := range other {
		if word&^b[i] != 0 {
			return false
		}
	}
	return true
}

// sequence spreads the search's choices evenly. It starts the same in every call of Solve.
type sequence uint64

// below returns the next number in [0, n).
func (q *sequence) below(n int) int {
	*q += 0x9e3779b97f4a7c15
	x := uint64(*q)
	x = (x ^ x>>31) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>29) * 0x94d049bb133111eb
	hi, _ := bits.Mul64(x, uint64(n))
	return int(hi)
}
