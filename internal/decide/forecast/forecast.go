// Package forecast says what is likely to happen next, from the history that the world keeps for each pool.
//
// Remaining is how much longer a pod will run: Jobs of one class last about as long as before, and a rollout ends its old pods.
// Growth is how fast a pool's load is rising, and SpareFor how long room that is spare now will stay so, as load follows the day.
package forecast

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Horizon is as far as a forecast looks. A saving is never counted for longer, as most pods have been replaced or rescaled by then.
const Horizon = 12 * time.Hour

const (
	// With no history, a Job is taken to need as long again as it has run, and at least this long.
	leastRemaining = 10 * time.Minute
	// A rollout counts as moving while its newest pod is younger than this, and as done that much later.
	rolloutPause = 2 * time.Minute
)

// Forecast answers for one world at one time.
type Forecast struct {
	world    *world.World
	now      time.Time
	runTimes func() map[string][]int64 // by class, ascending
	outdated func() map[string]bool    // by controller's UID
}

// New reads nothing until it is asked.
func New(w *world.World, now time.Time) *Forecast {
	f := &Forecast{world: w, now: now}
	f.runTimes, f.outdated = sync.OnceValue(f.gatherRunTimes), sync.OnceValue(f.findOutdated)
	return f
}

func (f *Forecast) gatherRunTimes() map[string][]int64 {
	byClass := map[string][]int64{}
	for _, history := range f.world.Histories {
		for _, runs := range history.GetRunTimes() {
			byClass[runs.GetClass()] = append(byClass[runs.GetClass()], runs.GetSeconds()...)
		}
	}
	for _, seconds := range byClass {
		slices.Sort(seconds)
	}
	return byClass
}

// RunTimes returns how many seconds the latest finished pods of a pod's class ran for, ascending.
func (f *Forecast) RunTimes(pod *pb.Pod) []int64 { return f.runTimes()[model.Class(pod)] }

// Age returns how long a pod has run.
func (f *Forecast) Age(pod *pb.Pod) time.Duration {
	if pod.GetStartedAt() == nil {
		return 0
	}
	return max(f.now.Sub(pod.GetStartedAt().AsTime()), 0)
}

// Remaining returns how much longer a pod is likely to run, up to Horizon.
func (f *Forecast) Remaining(pod *pb.Pod) time.Duration {
	switch {
	case pod.GetDeleting():
		return 0
	case !model.Finite(pod) && f.outdated()[pod.GetOwner().GetUid()]:
		return rolloutPause
	case !model.Finite(pod):
		return Horizon
	}
	age, runs := f.Age(pod), f.RunTimes(pod)
	i, _ := slices.BinarySearch(runs, int64(age/time.Second)+1)
	if longer := runs[i:]; len(longer) > 0 {
		return min(time.Duration(longer[len(longer)/2])*time.Second-age, Horizon)
	}
	return min(max(age, leastRemaining), Horizon)
}

// findOutdated returns the ReplicaSets that a moving rollout is replacing. One that is stuck makes no new pods, and so does not count.
func (f *Forecast) findOutdated() map[string]bool {
	younger := func(a, b *pb.Pod) bool {
		return b == nil || cmp.Or(a.GetCreatedAt().AsTime().Compare(b.GetCreatedAt().AsTime()), cmp.Compare(a.GetUid(), b.GetUid())) > 0
	}
	oldest, moving := map[string]*pb.Pod{}, map[string]bool{} // by controller's UID
	for _, state := range f.world.Pods {
		pod := state.GetPod()
		if pod.GetOwner().GetKind() != "ReplicaSet" || pod.GetDeleting() {
			continue
		}
		uid := pod.GetOwner().GetUid()
		if first := oldest[uid]; first == nil || younger(first, pod) {
			oldest[uid] = pod
		}
		if f.now.Sub(pod.GetCreatedAt().AsTime()) < rolloutPause {
			moving[uid] = true
		}
	}
	// A workload's latest revision is the one whose first pod is youngest.
	latest := map[model.WorkloadKey]*pb.Pod{}
	for _, pod := range oldest {
		if key := model.Workload(pod); younger(pod, latest[key]) {
			latest[key] = pod
		}
	}
	outdated := map[string]bool{}
	for uid, pod := range oldest {
		current := latest[model.Workload(pod)].GetOwner().GetUid()
		outdated[uid] = uid != current && moving[current]
	}
	return outdated
}
