package decide

import (
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"joiner.sh/joiner/internal/decide/provision"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// pauses stops the pools that keep buying nodes in vain: for everyone, or else for the classes that it happens to.
func pauses(w *world.World, settings *pb.Settings, now time.Time) []*pb.PoolPause {
	var pauses []*pb.PoolPause
	whole := map[string]bool{}
	for _, breaker := range slices.Concat(world.Sorted(w.Breakers), w.SortedClassBreakers()) {
		if p := pause(breaker, settings, now); p != nil && !whole[p.GetPoolUid()] {
			p.Pool, whole[p.GetPoolUid()] = w.Pools[p.GetPoolUid()].GetName(), p.GetClass() == ""
			pauses = append(pauses, p)
		}
	}
	return pauses
}

// pause returns the pause that a breaker calls for, or nil. After one pause, one more round in vain is enough for the next.
func pause(breaker *pb.BreakerState, settings *pb.Settings, now time.Time) *pb.PoolPause {
	enough, length := settings.GetPausePoolAfter(), settings.GetPausePoolFor().AsDuration()
	lead := fmt.Sprintf("%d rounds in a row", breaker.GetRounds())
	if before := breaker.GetPausedFor(); before != nil {
		enough, length, lead = min(enough, 1), max(min(2*before.AsDuration(), settings.GetLongestPoolPause().AsDuration()), length), "again a round"
	} else if breaker.GetRounds() == 1 {
		lead = "a round"
	}
	if enough == 0 || breaker.GetRounds() < enough {
		return nil
	}
	return &pb.PoolPause{
		PoolUid: breaker.GetPoolUid(), Class: breaker.GetClass(), Zone: breaker.GetZone(),
		Until: timestamppb.New(now.Add(length)), Length: durationpb.New(length),
		Reason: lead + " bought nodes in vain, and " + provision.DescribeWaste(breaker),
	}
}
