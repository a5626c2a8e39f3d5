package decide

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// These keep each event within a message, whatever the cluster holds. docs/scheduling.md states them.
// The largest is a launch, at about 830 KiB if its pool's template is at every limit too.
const (
	maxEventPods       = 4000
	maxLaunchNodes     = 500
	maxLaunchClasses   = 1000
	maxLaunchOfferings = 2000

	maxRefusalPools = 20
	maxRefusalRules = 16 // for each pool
	maxBanBytes     = 128 << 10

	// In bytes: a sentence, and a part of one that quotes a pod or a pool.
	maxSentence = 2000
	maxQuote    = 400
)

// splitBan returns bans that together are the same as one, and each fit in an event.
func splitBan(ban *pb.Ban) []*pb.Ban {
	var parts []*pb.Ban
	size := maxBanBytes
	for _, offerings := range ban.GetOfferings() {
		if size += proto.Size(offerings); size > maxBanBytes {
			size, parts = proto.Size(offerings), append(parts, &pb.Ban{
				Class: ban.GetClass(), Until: ban.GetUntil(), RememberUntil: ban.GetRememberUntil(), Length: ban.GetLength(), Code: ban.GetCode(),
			})
		}
		last := parts[len(parts)-1]
		last.Offerings = append(last.Offerings, offerings)
	}
	if len(parts) <= 1 {
		return []*pb.Ban{ban}
	}
	return parts
}

// boundMove lists only as many pods as an event can. A single node may have more, and their successors are then planned like any pod.
func boundMove(move *pb.Move) *pb.Move {
	move, left := proto.CloneOf(move), maxEventPods
	for _, destination := range move.GetDestinations() {
		destination.PodUids = destination.GetPodUids()[:min(len(destination.GetPodUids()), left)]
		left -= len(destination.GetPodUids())
	}
	if left == 0 {
		move.Destinations = slices.DeleteFunc(move.Destinations, func(d *pb.Destination) bool { return len(d.GetPodUids()) == 0 && d.GetPlannedId() == "" })
	}
	for _, retirement := range move.GetRetirements() {
		retirement.Message = model.Clip(retirement.GetMessage(), maxQuote)
	}
	return move
}
