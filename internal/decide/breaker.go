package decide

import (
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"joiner.sh/joiner/internal/fit"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// poolPauses stops the pools that keep buying nodes in vain. After a pause, one more such round is enough.
func poolPauses(w *world.World, settings *pb.Settings, now time.Time) []*pb.PoolPause {
	var pauses []*pb.PoolPause
	for _, breaker := range world.Sorted(w.Breakers) {
		enough, length := settings.GetPausePoolAfter(), settings.GetPausePoolFor().AsDuration()
		lead := fmt.Sprintf("%d rounds in a row", breaker.GetRounds())
		if before := breaker.GetPausedFor(); before != nil {
			enough, length, lead = min(enough, 1), max(min(2*before.AsDuration(), settings.GetLongestPoolPause().AsDuration()), length), "again a round"
		} else if breaker.GetRounds() == 1 {
			lead = "a round"
		}
		if enough == 0 || breaker.GetRounds() < enough {
			continue
		}
		pauses = append(pauses, &pb.PoolPause{
			PoolUid: breaker.GetPoolUid(), Pool: w.Pools[breaker.GetPoolUid()].GetName(),
			Until: timestamppb.New(now.Add(length)), Length: durationpb.New(length),
			Reason: lead + " bought nodes in vain, and " + describeWaste(breaker),
		})
	}
	return pauses
}

func describeWaste(breaker *pb.BreakerState) string {
	switch id := breaker.GetInstanceId(); {
	case !breaker.GetRegistered():
		return id + " never registered: " + joinAdvice
	case breaker.GetLacked() != "":
		return id + " went unused: " + breaker.GetLacked()
	default:
		return id + " went unused: see its pods' Events"
	}
}

// refuseAll gives every waiting pod the same reason.
func refuseAll(waiting []fit.Pod, reason string) []*pb.Refusal {
	var refusals []*pb.Refusal
	for pods := range slices.Chunk(waiting, maxEventPods) {
		refusal := &pb.Refusal{Reason: reason}
		for _, pod := range pods {
			refusal.PodUids = append(refusal.PodUids, pod.GetUid())
		}
		refusals = append(refusals, refusal)
	}
	return refusals
}
