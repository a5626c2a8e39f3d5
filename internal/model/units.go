package model

import (
	"math"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
)

// InDollars converts a price in the log, which is in micro-dollars, to the unit of JSON and of metrics.
func InDollars(micros int64) float64 { return float64(micros) / 1e6 }

// InMicros is the inverse of InDollars.
func InMicros(dollars float64) int64 { return int64(math.Round(dollars * 1e6)) }

// Time returns the zero time, and not 1970, for an absent timestamp.
func Time(t *timestamppb.Timestamp) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.AsTime()
}
