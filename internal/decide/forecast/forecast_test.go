package forecast_test

import (
	"math"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"joiner.sh/joiner/internal/decide/forecast"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

var (
	now  = time.Date(2026, 1, 5, 14, 0, 0, 0, time.UTC)
	pool = &pb.Pool{Uid: "pool"}
)

func ago(d time.Duration) *timestamppb.Timestamp { return timestamppb.New(now.Add(-d)) }

func withHistory(history *pb.PoolHistory) *forecast.Forecast {
	w := world.New()
	w.Histories[pool.GetUid()] = history
	return forecast.New(w, now)
}

func TestAJobLastsAsLongAsThoseThatGotAsFar(t *testing.T) {
	const minute, hour = 60, 3600
	for name, test := range map[string]struct {
		runs      []int64
		age, want time.Duration
	}{
		"a new one, with no history":  {nil, 0, 10 * time.Minute},
		"an old one, with no history": {nil, 2 * time.Hour, 2 * time.Hour},
		"the median":                  {[]int64{9 * hour, 5 * minute, 4 * minute}, time.Minute, 4 * time.Minute},
		"past the short ones":         {[]int64{9 * hour, 5 * minute, 4 * minute}, time.Hour, 8 * time.Hour},
		"past them all":               {[]int64{5 * minute}, time.Hour, time.Hour},
		"a run of centuries":          {[]int64{math.MaxInt64 / int64(time.Second)}, time.Hour, forecast.Horizon},
		"an age of centuries":         {[]int64{minute}, math.MaxInt64, forecast.Horizon},
		"a start that is to come":     {[]int64{minute}, -time.Hour, time.Minute},
	} {
		job := &pb.Pod{Owner: &pb.Owner{Kind: "Job"}, Spec: &pb.PodSpec{Hash: "h"}, StartedAt: ago(test.age)}
		f := withHistory(&pb.PoolHistory{RunTimes: []*pb.RunTimes{{Class: model.Class(job), Seconds: test.runs}, {Class: "other", Seconds: []int64{1, 1, 1}}}})
		if got := f.Remaining(job); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestOnlyAMovingRolloutEndsItsOldPods(t *testing.T) {
	replica := func(deployment, revision string, age time.Duration) *pb.Pod {
		name := deployment + "-" + revision
		return &pb.Pod{
			Uid: name, CreatedAt: ago(age), Labels: map[string]string{model.LabelTemplateHash: revision},
			Owner: &pb.Owner{Kind: "ReplicaSet", Name: name, Uid: name},
		}
	}
	wants := map[*pb.Pod]time.Duration{
		replica("moving", "old", time.Hour): 2 * time.Minute, replica("moving", "new", time.Minute): forecast.Horizon,
		replica("stuck", "old", time.Hour): forecast.Horizon, replica("stuck", "new", 3*time.Minute): forecast.Horizon,
		replica("alone", "old", time.Minute): forecast.Horizon, {Uid: "terminating", Deleting: true}: 0,
	}
	w := world.New()
	for pod := range wants {
		w.Apply(pb.Entry{Sequence: w.Sequence + 1, Publisher: pb.Watcher, Events: []*pb.Event{{Body: &pb.Event_PodUpdated{PodUpdated: pod}}}})
	}
	for pod, want := range wants {
		if got := forecast.New(w, now).Remaining(pod); got != want {
			t.Errorf("%s: got %s, want %s", pod.GetUid(), got, want)
		}
	}
}

// loads returns a forecast from samples of CPU, the last of which was taken some time ago.
func loads(last time.Duration, cpu ...int64) *forecast.Forecast {
	history := &pb.PoolHistory{}
	for i, milli := range cpu {
		at := ago(last + time.Duration(len(cpu)-1-i)*world.LoadInterval)
		history.Loads = append(history.Loads, &pb.Load{At: at, Requested: &pb.Resources{CpuMilli: milli}})
	}
	return withHistory(history)
}

func TestOnlyASteadyRiseIsGrowth(t *testing.T) {
	for name, test := range map[string]struct {
		forecast *forecast.Forecast
		want     int64
	}{
		"a steady rise":     {loads(0, 1000, 1050, 1100, 1150, 1210), 200},
		"one step":          {loads(0, 1000, 1000, 1000, 2000, 2000), 0},
		"a fall":            {loads(0, 1400, 1300, 1200, 1100, 1000), 0},
		"noise":             {loads(0, 1000, 1002, 1004, 1006, 1008), 0},
		"under an hour":     {loads(0, 1000, 1100, 1200, 1300), 0},
		"long ago":          {loads(time.Hour, 1000, 1050, 1100, 1150, 1210), 0},
		"a rise from zero":  {loads(0, 0, 100, 200, 300, 400), 0},
		"an absurd request": {loads(0, 1, 1, 1<<31, 1, math.MaxInt64), 2 * math.MaxInt32},
		"no history":        {withHistory(nil), 0},
	} {
		if got := test.forecast.Growth(pool); got != test.want {
			t.Errorf("%s: got %d, want %d", name, got, test.want)
		}
	}
}

func TestRoomIsSpareUntilTheLoadGrowsIntoIt(t *testing.T) {
	// yesterday is a flat day, but for some samples from three hours after this time yesterday.
	yesterday := func(samples int, milli int64) *forecast.Forecast {
		cpu := make([]int64, 97)
		for i := range cpu {
			if cpu[i] = 1000; i >= 12 && i < 12+samples {
				cpu[i] = milli
			}
		}
		return loads(0, cpu...)
	}
	for name, test := range map[string]struct {
		forecast *forecast.Forecast
		room     int64
		want     time.Duration
	}{
		"no history":               {withHistory(nil), 100, forecast.Horizon},
		"a rise now":               {loads(0, 1000, 1050, 1100, 1150, 1210), 100, 30 * time.Minute},
		"a rise, and endless room": {loads(0, 1000, 1050, 1100, 1150, 1210), math.MaxInt64, forecast.Horizon},
		"yesterday's peak":         {yesterday(8, 1500), 300, 3 * time.Hour},
		"a peak that needs less":   {yesterday(8, 1500), 600, forecast.Horizon},
		"a rollout's surge":        {yesterday(1, 1500), 300, forecast.Horizon},
		"yesterday's noise":        {yesterday(8, 1050), 10, forecast.Horizon},
	} {
		if got := test.forecast.SpareFor(pool, test.room); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestEvictionsCountMostAfterAnHour(t *testing.T) {
	for age, want := range map[time.Duration]int64{-time.Hour: 0, 0: 0, 15 * time.Minute: 60, time.Hour: 230, 12 * time.Hour: 120, 25 * time.Hour: 0} {
		if got := withHistory(&pb.PoolHistory{Loads: []*pb.Load{{At: ago(age), Evictions: 240}}}).RecentEvictions(pool); got != want {
			t.Errorf("240 evictions, %s ago: got %d, want %d", age, got, want)
		}
	}
}
