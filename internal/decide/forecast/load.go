package forecast

import (
	"math"
	"slices"
	"time"

	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

const (
	// Load that grew by fewer thousandths than these was noise: from this time yesterday, and in the last hour.
	leastDailyGrowth = 100
	leastGrowth      = 20
	day              = 24 * time.Hour
)

// Growth returns by how many thousandths an hour a pool's load is rising, or zero if it is not rising steadily.
func (f *Forecast) Growth(pool *pb.Pool) int64 {
	loads := f.world.Histories[pool.GetUid()].GetLoads()
	now := len(loads) - 1
	const perHour = int(time.Hour / world.LoadInterval)
	if now < perHour || f.now.Sub(loads[now-perHour].GetAt().AsTime()) > time.Hour+2*world.LoadInterval {
		return 0
	}
	// A step in one half of the hour is a new workload, and not a trend.
	growth := 2 * min(grown(loads[now-perHour], loads[now-perHour/2]), grown(loads[now-perHour/2], loads[now]))
	if growth < leastGrowth {
		return 0
	}
	return growth
}

// SpareFor returns how long a pool is likely to have no use for some thousandths more room than its pods request, up to Horizon.
// That is how long its load takes to grow by so much: at its present rate, or as it did from this time yesterday.
func (f *Forecast) SpareFor(pool *pb.Pool, thousandths int64) time.Duration {
	spare, loads, yesterday := Horizon, f.world.Histories[pool.GetUid()].GetLoads(), f.now.Add(-day)
	if growth := f.Growth(pool); growth > 0 {
		spare = min(spare, time.Duration(model.MulDiv(int64(time.Hour), max(thousandths, 0), growth)))
	}
	then, enough := sampleAt(loads, yesterday), max(thousandths, leastDailyGrowth)
	for i := then + 1; then >= 0 && i+1 < len(loads); i++ {
		// One sample may have caught a rollout's surge.
		if grown(loads[then], loads[i]) > enough && grown(loads[then], loads[i+1]) > enough {
			return min(spare, loads[i].GetAt().AsTime().Sub(yesterday))
		}
	}
	return spare
}

// sampleAt returns the index of the load that was taken shortly before t, or -1.
func sampleAt(loads []*pb.Load, t time.Time) int {
	i := slices.IndexFunc(loads, func(l *pb.Load) bool { return l.GetAt().AsTime().After(t) })
	if i <= 0 || t.Sub(loads[i-1].GetAt().AsTime()) > 2*world.LoadInterval {
		return -1
	}
	return i - 1
}

// grown returns by how many thousandths a load has grown, in CPU or in memory.
func grown(from, to *pb.Load) (thousandths int64) {
	for _, name := range []string{model.CPU, model.Memory} {
		if was := model.Amount(from.GetRequested(), name); was > 0 {
			thousandths = max(thousandths, model.MulDiv(max(model.Amount(to.GetRequested(), name)-was, 0), 1000, was))
		}
	}
	return min(thousandths, math.MaxInt32)
}

// Load returns what a pool's lasting pods requested at the latest sample, or nil.
func (f *Forecast) Load(pool *pb.Pool) *pb.Resources {
	if loads := f.world.Histories[pool.GetUid()].GetLoads(); len(loads) > 0 {
		return loads[len(loads)-1].GetRequested()
	}
	return nil
}

// RecentEvictions returns how many pods a pool's consolidations have evicted in the last day, each weighed by its age.
// One counts for little at first, so that a large scale-down can be finished. It counts in full after an hour, and then fades.
func (f *Forecast) RecentEvictions(pool *pb.Pool) int64 {
	var seconds int64
	for _, load := range f.world.Histories[pool.GetUid()].GetLoads() {
		age := min(f.now.Sub(load.GetAt().AsTime()), day)
		seconds += int64(load.GetEvictions()) * int64(max(min(age*24, day-age), 0)/time.Second)
	}
	return seconds / int64(day/time.Second)
}
