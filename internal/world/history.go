package world

import (
	"slices"
	"time"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// These bound a pool's history. They are part of the fold, so every reader of a log keeps the same.
const (
	// LoadInterval is the time between two samples of a pool's load. Enough are kept for a little over a day.
	LoadInterval = 15 * time.Minute
	keptLoads    = 100
	// A pool remembers this many classes of pods that finish, and this many runs of each.
	keptClasses = 256
	keptRuns    = 16
)

// sampleLoads notes what each pool's pods request, in the first logged second of an interval.
func sampleLoads(w *World, before time.Time) {
	if before.IsZero() || before.Truncate(LoadInterval).Equal(w.Time.Truncate(LoadInterval)) {
		return
	}
	requested := map[string]*pb.Resources{}
	for _, info := range w.sortedInfos {
		if requested[info.Pool] == nil {
			requested[info.Pool] = &pb.Resources{}
		}
		for _, bound := range info.Pods {
			if !model.Finite(bound.Pod) && !model.Overhead(bound.Pod) && !bound.Pod.GetDeleting() {
				model.Add(requested[info.Pool], bound.Spec.GetRequests())
			}
		}
	}
	for name, pool := range w.poolByName {
		if w.Histories[pool.GetUid()] != nil || requested[name] != nil {
			h := editHistory(w, pool)
			h.Loads = appendKeeping(h.GetLoads(), &pb.Load{At: w.now(), Requested: requested[name], Evictions: h.GetEvictions()}, keptLoads)
			h.Evictions = 0
		}
	}
}

// editHistory gives a pool a copy of its history, as forks share the old one.
func editHistory(w *World, pool *pb.Pool) *pb.PoolHistory {
	old := w.Histories[pool.GetUid()]
	h := &pb.PoolHistory{PoolUid: pool.GetUid(), Loads: old.GetLoads(), RunTimes: old.GetRunTimes(), Evictions: old.GetEvictions()}
	w.Histories[pool.GetUid()] = h
	return h
}

// noteRunTime follows a change to a pod, which may have run to its end. A pod that was stopped says nothing of how long it needed.
func noteRunTime(w *World, before, after *pb.Pod) {
	if after.GetPhase() != pb.Phase_PHASE_SUCCEEDED || before.GetStartedAt() == nil || model.Finished(before) || after.GetDeleting() || !model.Finite(after) {
		return
	}
	pool := w.PoolNamed(w.MachineOfNode(w.nodeByName[after.GetNodeName()]).Pool())
	if pool == nil {
		return
	}
	h, class := editHistory(w, pool), model.Class(after)
	var seconds []int64
	others := slices.Clone(h.GetRunTimes())
	if i := slices.IndexFunc(others, func(r *pb.RunTimes) bool { return r.GetClass() == class }); i >= 0 {
		seconds = others[i].GetSeconds()
		others = slices.Delete(others, i, i+1)
	}
	ran := int64(max(w.Time.Sub(before.GetStartedAt().AsTime()), 0) / time.Second)
	latest := &pb.RunTimes{Class: class, Seconds: appendKeeping(seconds, ran, keptRuns)}
	h.RunTimes = appendKeeping(others, latest, keptClasses)
}

// appendKeeping returns a new list, without the oldest items beyond a length.
func appendKeeping[T any](list []T, item T, most int) []T {
	return slices.Concat(list[max(len(list)+1-most, 0):], []T{item})
}
