package main

import (
	"bytes"
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"joiner.sh/joiner/internal/decide"
	"joiner.sh/joiner/internal/decide/workload"
	"joiner.sh/joiner/internal/kube/manifest"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Ten times the teams may cost this many times as much.
const steepestForTeams = 12

// teams measures one launch round for many teams, in this process, where its CPU time and memory can be told apart.
func teams(_ context.Context, r *rig) error {
	for _, kind := range []struct {
		name     string
		generate func(int) []byte
	}{{"Tainted team pools", workload.Teams}, {"Tenants of one pool", workload.Tenants}} {
		n := r.scaled(200)
		w, err := offlineWorld(kind.generate(n))
		if err != nil {
			return err
		}
		var took, allocated []float64
		for range 9 {
			ms, mib, err := measureRound(w)
			if err != nil {
				return err
			}
			took, allocated = append(took, ms), append(allocated, mib)
		}
		r.record(figure{name: kind.name, value: float64(n)},
			figure{name: "A round for them all, median ms", value: median(took), linear: true, steepest: steepestForTeams},
			figure{name: "All that it allocates, MiB", value: median(allocated), linear: true, steepest: steepestForTeams})
	}
	return nil
}

func offlineWorld(manifests []byte) (*world.World, error) {
	var set manifest.Set
	if err := set.Read("generated", bytes.NewReader(manifests)); err != nil {
		return nil, err
	}
	return set.World(manifest.Offline{})
}

func measureRound(w *world.World) (ms, mib float64, err error) {
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	began := time.Now()
	plan := decide.Decide(w, decide.DefaultSettings(), w.Time)
	took := time.Since(began)
	runtime.ReadMemStats(&after)
	if len(plan.Order) != len(w.Pods) {
		return 0, 0, fmt.Errorf("%d of %d pods have a node", len(plan.Order), len(w.Pods))
	}
	return took.Seconds() * 1000, float64(after.TotalAlloc-before.TotalAlloc) / (1 << 20), nil
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// manyPools times a lone pod from before its event is published until its launch is heard. It then deletes the pools again.
func manyPools(ctx context.Context, r *rig) error {
	pools := r.scaled(500)
	added, deleted, err := r.cluster.TeamPools(pools)
	if err != nil {
		return err
	}
	if _, err := r.publish(ctx, pb.Watcher, added...); err != nil {
		return err
	}
	var waited []float64
	for range 9 {
		_, total, err := r.decideOn(ctx, r.cluster.Lone(false))
		if err != nil {
			return err
		}
		waited = append(waited, total.Seconds()*1000)
	}
	r.record(figure{name: "Further pools", value: float64(pools)},
		figure{name: "From a lone pod's event to its launch, median ms", value: median(waited), most: 250})
	_, err = r.publish(ctx, pb.Watcher, deleted...)
	return err
}
