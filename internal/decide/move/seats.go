package move

import (
	"cmp"

	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// SeatedRoom returns the room on open nodes that moves are counting on, by node name.
func SeatedRoom(w *world.World) map[string]*pb.Resources {
	rooms := map[string]*pb.Resources{}
	for _, move := range w.Moves {
		for _, seat := range move.GetSeats() {
			if name := seat.GetNodeName(); name != "" {
				rooms[name] = cmp.Or(rooms[name], &pb.Resources{})
				for range seat.GetCount() {
					model.Add(rooms[name], seat.GetRequests())
				}
			}
		}
	}
	return rooms
}

// TakeSeats says which seat each of some new pods has used. A pod that went to a seat's node used that seat.
// Any other gives up a seat on an open node if it can, as kube-scheduler may already have given that room away.
func TakeSeats(w *world.World, pods []*pb.PodState) []*pb.SeatTaking {
	type offered struct {
		move   *pb.MoveState
		seat   *pb.Seat
		taking *pb.SeatTaking
	}
	byOwner := map[string][]*offered{}
	for _, move := range world.Sorted(w.Moves) {
		if !w.Seating(move) {
			continue
		}
		for _, seat := range move.GetSeats() {
			byOwner[seat.GetOwnerUid()] = append(byOwner[seat.GetOwnerUid()], &offered{move, seat, world.TakingOf(move, seat, nil)})
		}
	}
	var takings []*pb.SeatTaking
	unseated := &pb.SeatTaking{}
	for _, state := range pods {
		taking, best := unseated, 0
		for _, o := range byOwner[state.GetPod().GetOwner().GetUid()] {
			rank := 1
			switch {
			case len(o.taking.GetPodUids()) == int(o.seat.GetCount()):
				continue
			case w.InSeat(state, o.move, o.seat):
				rank = 3
			case o.seat.GetPlannedId() == "":
				rank = 2
			}
			if rank > best {
				taking, best = o.taking, rank
			}
		}
		if len(taking.GetPodUids()) == 0 {
			takings = append(takings, taking)
		}
		taking.PodUids = append(taking.PodUids, state.GetPod().GetUid())
	}
	return takings
}
