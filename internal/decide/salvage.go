package decide

import (
	"maps"
	"slices"
	"time"

	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

const panicRefusal = "Joiner's scheduler panics when it plans this pod, so it plans the others without it: " +
	"report this as a bug, with the stack from the scheduler's log"

// Salvage repeats a launch round that panicked, without the class of pods that caused it, which it refuses.
// It reports false if the round panics even with no pod in it.
func Salvage(w *world.World, settings *pb.Settings, now time.Time) (Plan, bool) {
	return salvage(w, now, func(aside map[string]bool) Plan { return decideWithout(w, settings, now, aside) })
}

// salvage finds one more class that panics in each round, by bisection. The refusals in the world remember the earlier ones.
func salvage(w *world.World, now time.Time, without func(aside map[string]bool) Plan) (Plan, bool) {
	pods, blamed := map[string][]string{}, map[string]bool{}
	for _, state := range slices.AppendSeq(slices.Collect(w.Pending()), w.Displaced()) {
		if class := model.Class(state.GetPod()); state.GetPlannedId() == "" {
			pods[class] = append(pods[class], state.GetPod().GetUid())
			if state.GetRefusal() == panicRefusal {
				blamed[class] = true
			}
		}
	}
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(pods)), func(class string) bool { return blamed[class] })
	serve := func(n int) (plan Plan, ok bool) {
		aside := maps.Clone(blamed)
		for _, class := range others[n:] {
			aside[class] = true
		}
		defer func() { ok = recover() == nil }()
		return without(aside), true
	}
	plan, ok := serve(len(others))
	if !ok {
		if plan, ok = serve(0); !ok {
			return Plan{}, false
		}
		good, bad := 0, len(others)
		for bad-good > 1 {
			if longer, ok := serve((good + bad) / 2); ok {
				plan, good = longer, (good+bad)/2
			} else {
				bad = (good + bad) / 2
			}
		}
		blamed[others[good]], plan.Wake = true, now // the classes after it are still to be planned
	}
	for _, class := range slices.Sorted(maps.Keys(blamed)) {
		for uids := range slices.Chunk(slices.Sorted(slices.Values(pods[class])), model.MaxEventPods) {
			plan.Refusals = append(plan.Refusals, &pb.Refusal{PodUids: uids, Reason: panicRefusal})
		}
	}
	return plan, true
}
