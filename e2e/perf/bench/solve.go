package main

import (
	"bytes"
	"context"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"time"

	"joiner.sh/joiner/internal/decide"
	"joiner.sh/joiner/internal/decide/workload"
	"joiner.sh/joiner/internal/kube/manifest"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
)

const mib = 1 << 20

type solved struct {
	decide.Plan
	took      time.Duration
	allocated float64 // MiB
}

func (b *bench) world(name string, manifests []byte) (*world.World, error) {
	var set manifest.Set
	if err := set.Read(name, bytes.NewReader(manifests)); err != nil {
		return nil, err
	}
	return set.World(manifest.Offline{Types: b.types})
}

// measure gives the median time of several calls of Decide.
func (b *bench) measure(ctx context.Context, name string, manifests []byte, runs int) (s solved, err error) {
	w, err := b.world(name, manifests)
	if err != nil {
		return s, err
	}
	var times []time.Duration
	for range runs {
		if ctx.Err() != nil {
			return s, context.Cause(ctx)
		}
		var before, after runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&before)
		started := time.Now()
		s.Plan = decide.Decide(w, decide.DefaultSettings(), w.Time)
		times = append(times, time.Since(started))
		runtime.ReadMemStats(&after)
		s.allocated = float64(after.TotalAlloc-before.TotalAlloc) / mib
	}
	s.took = median(times)
	if len(s.Refusals) > 0 {
		return s, fmt.Errorf("%s has pods that nothing fits: %s", name, s.Refusals[0].GetReason())
	}
	return s, nil
}

func (s solved) cost() float64 {
	var micros int64
	for _, node := range s.Nodes {
		micros += node.Launch.GetOfferings()[0].GetPriceMicros()
	}
	return model.InDollars(micros)
}

func milliseconds(d time.Duration) string { return fixed(d.Seconds()*1000, 0) }

func solve(ctx context.Context, b *bench) error {
	t := newTable("Workload", "Pods", "$/h", "Nodes", "Launches", "Solve, ms")
	for _, name := range b.names() {
		s, err := b.measure(ctx, name, b.workloads[name], 5)
		if err != nil {
			return err
		}
		t.row(name, strconv.Itoa(len(s.Order)), fixed(s.cost(), 3), strconv.Itoa(len(s.Nodes)), strconv.Itoa(len(s.Launches)), milliseconds(s.took))
	}
	return nil
}

func scale(ctx context.Context, b *bench) error {
	t := newTable("Workload", "1,000 pods", "10,000 pods", "100,000 pods", "Worst step, time", "Worst step, memory")
	for _, kind := range []struct {
		name     string
		generate func(uint64, int) []byte
	}{{"services", workload.Services}, {"crowded", workload.Crowded}, {"distinct", workload.Distinct}} {
		cells := []string{kind.name}
		var last solved
		var slower, larger float64
		for pods := 1000; pods <= 100_000; pods *= 10 {
			s, err := b.measure(ctx, kind.name, slices.Concat(workload.Pool(workload.OnDemand), kind.generate(1, pods)), 3)
			if err != nil {
				return err
			}
			if last.took > 0 {
				slower, larger = max(slower, s.took.Seconds()/last.took.Seconds()), max(larger, s.allocated/last.allocated)
			}
			cells, last = append(cells, fmt.Sprintf("%s ms, %.0f MiB", milliseconds(s.took), s.allocated)), s
		}
		t.row(append(cells, "× "+fixed(slower, 1), "× "+fixed(larger, 1))...)
	}
	return nil
}
