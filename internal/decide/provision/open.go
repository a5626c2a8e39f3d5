package provision

import (
	"slices"

	"joiner.sh/joiner/internal/decide/fit"
)

// useOpenNodes places pods where no node need be bought: in the seats that moves keep for them, and on open nodes.
func useOpenNodes(r *Result, queues []*queue) {
	if len(queues) == 0 || len(r.seats) == 0 && !slices.ContainsFunc(r.Hosts, (*Host).Open) {
		return
	}
	r.tally = r.tally.Clone()
	placeInTurn(r, queues, func(q *queue) placer {
		search := &hostSearch{result: r, queue: q, tally: r.tally, eligible: (*Host).Open}
		return func(p *Placement) bool {
			h := openNodeFor(search, p)
			if h != nil {
				h.place(p)
				r.tally.Add(q.subject, h.Node)
			}
			return h != nil
		}
	})
}

func openNodeFor(search *hostSearch, p *Placement) *Host {
	if search.queue.evicted {
		return search.likeliest(p)
	}
	seats := search.result.seats[p.Pod.GetOwner().GetUid()]
	if h := ownSeat(seats, p, search.tally); h != nil {
		return h
	}
	if h := search.first(p, search.keepsScore); h != nil {
		return h
	}
	return otherSeat(seats, p, search.tally)
}

// A placer finds a place for the next pod of one queue, and reports whether there was one.
type placer func(*Placement) bool

// placeInTurn lets each queue place all that it can. One queue's pods can unblock another's, so it goes round until nothing moves.
func placeInTurn(r *Result, queues []*queue, newPlacer func(*queue) placer) {
	queues = slices.DeleteFunc(slices.Clone(queues), func(q *queue) bool { return len(q.pods) == 0 || q.problem() != "" })
	placers := make([]placer, len(queues))
	for i, q := range queues {
		placers[i] = newPlacer(q)
	}
	for before := -1; before < len(r.Placements); {
		before = len(r.Placements)
		for i, q := range queues {
			for len(q.pods) > 0 {
				p := &Placement{Pod: q.pods[0], queue: q, controller: r.spreading.controller(q.Class, q.pods[0])}
				if !placers[i](p) {
					break
				}
				if p.Host != nil {
					r.spreading.soleNodeOf(p).note(p.Host.Name)
				}
				q.pods, r.Placements = q.pods[1:], append(r.Placements, p)
			}
		}
	}
}

// hostSearch looks through the hosts for the pods of one queue. It never looks twice at a host that can take none of them.
type hostSearch struct {
	result   *Result
	queue    *queue
	tally    *fit.Tally
	eligible func(*Host) bool

	// Hosts before next have been looked at, and those in maybe might still take a pod.
	next  int
	maybe []*Host
	// placed counts the evicted pods that likeliest has placed.
	placed whereabouts
}

// first returns the first host that can take a pod, and is good enough for it.
func (s *hostSearch) first(p *Placement, goodEnough func(*Host) bool) *Host {
	hosts := s.result.Hosts
	for i := 0; i < len(s.maybe) || s.next < len(hosts); {
		if i == len(s.maybe) {
			s.maybe, s.next = append(s.maybe, hosts[s.next]), s.next+1
		}
		h := s.maybe[i]
		fault := h.check(p, s.tally)
		switch {
		case !fault.OK() && fault.Lasting(), !s.eligible(h), !h.New() && !h.Settled(s.queue.groups), !h.spares(p.Pod):
			s.maybe = slices.Delete(s.maybe, i, i+1)
		case fault.OK() && goodEnough(h):
			return h
		default:
			i++
		}
	}
	return nil
}

func (s *hostSearch) keepsScore(h *Host) bool {
	return s.queue.keptOn(s.result.planner.world, s.tally.On(h.Node))
}
