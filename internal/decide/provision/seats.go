package provision

import (
	"slices"

	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Seat is room that a move keeps for the successors of one controller's pods.
type Seat struct {
	*pb.Seat
	MoveID string
	// Available says that the move has got far enough for successors to take the seat.
	Available bool
}

// Seats returns the seats of all the moves that are under way.
func Seats(w *world.World) []Seat {
	var seats []Seat
	for _, move := range world.Sorted(w.Moves) {
		offered := w.Seating(move)
		for _, logged := range move.GetSeats() {
			seats = append(seats, Seat{logged, move.GetMove().GetId(), offered})
		}
	}
	return seats
}

// seat is a Seat while pods are placed.
type seat struct {
	requests *pb.Resources
	left     int
	// host is nil for a seat on an open node. That keeps no room, as kube-scheduler knows nothing of it.
	host *Host
	// replacements holds all of its move's that are not open yet.
	replacements []*Host
}

// attachSeats has the replacements keep room for their seats. It returns the seats that may be taken, by their controller's UID.
func attachSeats(seats []Seat, hosts []*Host) map[string][]*seat {
	if len(seats) == 0 {
		return nil
	}
	byPlannedID, byMove := map[string]*Host{}, map[string][]*Host{}
	for _, h := range hosts {
		if id := h.Machine.Boot.GetMoveId(); h.PlannedID != "" && id != "" {
			byPlannedID[h.PlannedID], byMove[id] = h, append(byMove[id], h)
		}
	}
	offered := map[string][]*seat{}
	for _, given := range seats {
		s := &seat{given.GetRequests(), int(given.GetCount()), byPlannedID[given.GetPlannedId()], byMove[given.MoveID]}
		if s.host != nil {
			s.host.seats = append(s.host.seats, s)
		}
		if given.Available && len(s.replacements) > 0 {
			offered[given.GetOwnerUid()] = append(offered[given.GetOwnerUid()], s)
		}
	}
	return offered
}

// spares reports whether a host has room for a pod beside its seats.
func (h *Host) spares(pod fit.Pod) bool {
	if len(h.seats) == 0 {
		return true
	}
	want := &pb.Resources{}
	model.Add(want, pod.GetSpec().GetRequests())
	for _, s := range h.seats {
		for range s.left {
			model.Add(want, s.requests)
		}
	}
	return h.Lacks(want) == ""
}

// ownSeat gives a successor any seat of its controller's that it may take now. Which one cannot be fixed
// beforehand: pods are evicted in no set order, and a spread allows only some seats at each step.
func ownSeat(seats []*seat, p *Placement, tally *fit.Tally) *Host {
	for _, s := range seats {
		if s.left > 0 && s.host != nil && s.host.check(p, tally).OK() {
			s.left--
			return s.host
		}
	}
	return nil
}

// otherSeat is for a successor whose room kube-scheduler gave to another successor.
// That one has left its own seat free on some replacement, or soon will.
func otherSeat(seats []*seat, p *Placement, tally *fit.Tally) *Host {
	i := slices.IndexFunc(seats, func(s *seat) bool { return s.left > 0 })
	if i < 0 {
		return nil
	}
	var found *Host
	for _, h := range seats[i].replacements {
		if h.check(p, tally).OK() && (found == nil || !found.spares(p.Pod) && h.spares(p.Pod)) {
			found = h
		}
	}
	if found != nil {
		seats[i].left--
	}
	return found
}
