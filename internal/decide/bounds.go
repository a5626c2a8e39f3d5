package decide

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"joiner.sh/joiner/internal/decide/provision"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// splitBan returns bans that together are the same as one, and each fit in an event.
func splitBan(ban *pb.Ban) []*pb.Ban {
	var parts []*pb.Ban
	size := provision.MaxBanBytes
	for _, offerings := range ban.GetOfferings() {
		size += proto.Size(offerings)
		if size > provision.MaxBanBytes {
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
	move, left := proto.CloneOf(move), model.MaxEventPods
	for _, destination := range move.GetDestinations() {
		destination.PodUids = destination.GetPodUids()[:min(len(destination.GetPodUids()), left)]
		left -= len(destination.GetPodUids())
	}
	if left == 0 {
		move.Destinations = slices.DeleteFunc(move.Destinations, func(d *pb.Destination) bool { return len(d.GetPodUids()) == 0 && d.GetPlannedId() == "" })
	}
	for _, retirement := range move.GetRetirements() {
		retirement.Message = model.Clip(retirement.GetMessage(), model.MaxQuote)
	}
	return move
}
