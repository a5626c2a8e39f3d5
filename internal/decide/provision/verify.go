package provision

import "slices"

// verify has fit check the whole plan, pod by pod, with all its nodes in place.
// Pods that fail go back to waiting, so no shortcut elsewhere can break a hard rule.
func verify(r *Result) {
	for {
		for _, h := range r.Hosts {
			if h.New() && !h.sized {
				size(r, h)
			}
		}
		r.Hosts = slices.DeleteFunc(r.Hosts, func(h *Host) bool { return h.New() && len(h.offers) == 0 })
		if placeAgain(r) {
			return
		}
	}
}

// size finds a new node's offers after its pods have changed. It takes pods off until minValues can be met.
func size(r *Result, h *Host) {
	for len(h.Placements) > 0 {
		if offers := pick(r.limits, h, options(r.planner, h, nil)); offers != nil {
			r.limits.charge(h, offers)
			h.empty, h.sized = nil, true
			return
		}
		last := h.Placements[len(h.Placements)-1]
		last.Host, h.Placements = nil, h.Placements[:len(h.Placements)-1]
		if last.queue.takenOffIn != r.pass {
			last.queue.takenOffIn = r.pass
			last.queue.takenOff++
		}
	}
	r.limits.charge(h, nil)
}

// placeAgain puts the pods on their nodes again, and reports whether the new nodes kept all theirs.
func placeAgain(r *Result) bool {
	r.tally = r.before.Clone()
	for _, h := range r.Hosts {
		if h.empty == nil {
			h.empty = r.planner.market.Node(h.offers[0]).Named(h.name)
		}
		h.Node, h.Placements = h.empty, nil
		if h.New() {
			r.tally.AddNode(h.Node)
		}
	}
	left := r.Placements
	r.Placements = make([]*Placement, 0, len(left))
	for before := -1; before < len(r.Placements) && len(left) > 0; {
		before = len(r.Placements)
		left = slices.DeleteFunc(left, func(p *Placement) bool { return accept(r, p) })
	}
	whole := true
	for _, p := range left {
		p.queue.pods = append(p.queue.pods, p.Pod)
		if p.Host != nil && p.Host.New() {
			p.Host.sized, whole = false, false
		}
	}
	return whole
}

func accept(r *Result, p *Placement) bool {
	h := p.Host
	if h == nil || !h.check(p, r.tally).OK() {
		return false
	}
	p.crowded = nil
	for _, soft := range p.queue.perHost {
		if soft.most > 0 && !soft.metOn(r.tally.On(h.Node)) {
			p.crowded = append(p.crowded, soft)
		}
	}
	h.place(p)
	r.tally.Add(p.queue.subject, h.Node)
	r.Placements = append(r.Placements, p)
	return true
}
