package decide

import (
	"cmp"
	"slices"

	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// seat is room for some successors, as this round has it.
type seat struct {
	requests *pb.Resources
	left     int
	// host is nil for a seat on an open node, which keeps no room.
	host *host
	// replacements holds all its move's that are still held.
	replacements []*host
}

func (r *round) gatherSeats() {
	for _, move := range world.Sorted(r.world.Moves) {
		byPlannedID := map[string]*host{}
		var replacements []*host
		for _, h := range r.hosts {
			if h.plannedID != "" && r.world.Boots[h.plannedID].GetMoveId() == move.GetMove().GetId() {
				byPlannedID[h.plannedID], replacements = h, append(replacements, h)
			}
		}
		seating := r.world.Seating(move)
		for _, logged := range move.GetSeats() {
			s := &seat{logged.GetRequests(), int(logged.GetCount()), byPlannedID[logged.GetPlannedId()], replacements}
			if s.host != nil {
				s.host.seats = append(s.host.seats, s)
			}
			if seating && len(replacements) > 0 {
				if r.seats == nil {
					r.seats = map[string][]*seat{}
				}
				r.seats[logged.GetOwnerUid()] = append(r.seats[logged.GetOwnerUid()], s)
			}
		}
	}
}

// seatsOnOpenNodes returns the room that moves are counting on, by node name.
func seatsOnOpenNodes(w *world.World) map[string]*pb.Resources {
	rooms := map[string]*pb.Resources{}
	for _, move := range w.Moves {
		for _, s := range move.GetSeats() {
			if name := s.GetNodeName(); name != "" {
				rooms[name] = cmp.Or(rooms[name], &pb.Resources{})
				for range s.GetCount() {
					model.Add(rooms[name], s.GetRequests())
				}
			}
		}
	}
	return rooms
}

// spares reports whether a host has room for a pod beside its seats.
func (h *host) spares(pod fit.Pod) bool {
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
	return h.node.Lacks(want) == ""
}

func (a *assigner) fits(p *placement, h *host, tally *fit.Tally) bool {
	return h.node.Check(p.pod).OK() && tally.On(h.node).Check(a.class.subject).OK()
}

// ownSeat gives a successor any seat of its controller's that it may take now. Which one cannot be
// fixed beforehand: pods are evicted in no set order, and a spread allows only some at each step.
func (a *assigner) ownSeat(p *placement, tally *fit.Tally) *host {
	for _, s := range a.round.seats[p.pod.GetOwner().GetUid()] {
		if s.left > 0 && s.host != nil && a.fits(p, s.host, tally) {
			s.left--
			return s.host
		}
	}
	return nil
}

// otherSeat is for a successor whose room kube-scheduler gave to another, which has left room on a replacement or soon will.
func (a *assigner) otherSeat(p *placement, tally *fit.Tally) *host {
	seats := a.round.seats[p.pod.GetOwner().GetUid()]
	i := slices.IndexFunc(seats, func(s *seat) bool { return s.left > 0 })
	if i < 0 {
		return nil
	}
	var found *host
	for _, h := range seats[i].replacements {
		if a.fits(p, h, tally) && (found == nil || !found.spares(p.pod) && h.spares(p.pod)) {
			found = h
		}
	}
	if found != nil {
		seats[i].left--
	}
	return found
}
