package model

import (
	"math"
	"testing"
	"time"
)

func TestBackoff(t *testing.T) {
	for _, c := range []struct {
		first, longest time.Duration
		failures       int
		want           time.Duration
	}{
		{time.Second, time.Minute, 0, time.Second},
		{time.Second, time.Minute, 1, time.Second},
		{time.Second, time.Minute, 2, 2 * time.Second},
		{time.Second, time.Minute, 6, 32 * time.Second},
		{time.Second, time.Minute, 7, time.Minute},
		{time.Second, time.Minute, math.MaxInt, time.Minute},
		{time.Second, math.MaxInt64, 40, math.MaxInt64},
		{time.Hour, time.Minute, 1, time.Minute},
		{0, time.Minute, 100, 0},
	} {
		if got := Backoff(c.first, c.longest, c.failures); got != c.want {
			t.Errorf("Backoff(%v, %v, %d) = %v, want %v", c.first, c.longest, c.failures, got, c.want)
		}
	}
}
