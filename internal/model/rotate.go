package model

import (
	"slices"
	"time"
)

// Rotate starts a list at a place that changes with the time. Rounds that each get only to its head then cover it all between them.
func Rotate[T any](list []T, now time.Time) {
	if len(list) > 0 {
		const goldenRatio = 0x9E3779B9 // It spreads consecutive seconds evenly.
		at := uint64(uint32(now.Unix())*goldenRatio) * uint64(len(list)) >> 32
		copy(list, slices.Concat(list[at:], list[:at]))
	}
}
