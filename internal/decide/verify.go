package decide

import "slices"

// verify has fit judge the whole plan, pod by pod, with all its nodes in place.
// Pods that fail go back to waiting, so no shortcut elsewhere can break a hard rule.
func (r *round) verify() {
	for {
		for _, h := range r.hosts {
			if h.isNew() && !h.settled {
				r.settle(h)
			}
		}
		r.hosts = slices.DeleteFunc(r.hosts, func(h *host) bool { return h.isNew() && len(h.offers) == 0 })
		if r.replay() {
			return
		}
	}
}

// settle finds a new node's offers after its pods have changed. It takes pods off until minValues can be met.
func (r *round) settle(h *host) {
	for len(h.placements) > 0 {
		if offers := r.pick(h, r.options(h, nil)); offers != nil {
			r.charge(h, offers)
			h.empty, h.settled = nil, true
			return
		}
		last := h.placements[len(h.placements)-1]
		last.host, h.placements = nil, h.placements[:len(h.placements)-1]
		if last.class.evictedIn != r.pass {
			last.class.evictedIn = r.pass
			last.class.evictions++
		}
	}
	r.charge(h, nil)
}

// replay puts the pods on their nodes again, and reports whether the new nodes kept all theirs.
func (r *round) replay() bool {
	r.tally = r.before.Clone()
	for _, h := range r.hosts {
		if h.empty == nil {
			h.empty = r.market.node(h.offers[0]).Named(h.name)
		}
		if h.node, h.placements = h.empty, nil; h.isNew() {
			r.tally.AddNode(h.node)
		}
	}
	left := r.placements
	r.placements = make([]*placement, 0, len(left))
	for before := -1; before < len(r.placements) && len(left) > 0; {
		before = len(r.placements)
		left = slices.DeleteFunc(left, r.accept)
	}
	whole := true
	for _, p := range left {
		p.class.pods = append(p.class.pods, p.pod)
		if p.host != nil && p.host.isNew() {
			p.host.settled, whole = false, false
		}
	}
	return whole
}

func (r *round) accept(p *placement) bool {
	h := p.host
	if h == nil || !h.node.Check(p.pod).OK() {
		return false
	}
	view := r.tally.On(h.node)
	if !view.Check(p.class.subject).OK() {
		return false
	}
	p.crowded = nil
	for _, soft := range p.class.perHost {
		if soft.most > 0 && !soft.holds(view) {
			p.crowded = append(p.crowded, soft)
		}
	}
	h.add(p)
	r.tally.Add(p.class.subject, h.node)
	r.placements = append(r.placements, p)
	return true
}
