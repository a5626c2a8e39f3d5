package decide

import (
	"slices"

	"joiner.sh/joiner/internal/decide/fit"
)

// host is a node that can take pods in this round: an open one, a booting one, or a new one.
type host struct {
	empty *fit.Node // without this round's pods
	node  *fit.Node // with them; the same as empty until the first is added

	// plannedID is set for a booting node.
	plannedID  string
	instanceID string
	// seats is set for a replacement.
	seats []*seat
	// load is how full it is. Only trials read it.
	load int64

	// The rest is for a new node. It is planned on the first of its offers.
	name       string
	offers     []offer
	placements []*placement
	// settled says that its offers suit its pods as they are now.
	settled bool
}

// placement is a pod and where it goes.
type placement struct {
	pod   fit.Pod
	class *class
	// host is nil until the packer has found it a new node.
	host *host
	// offers are those that a new node with this pod may become.
	offers  set
	choice  *choice
	relaxed []relaxation
	// crowded holds the soft per-host rules that its node breaks.
	crowded []*preference
}

func (h *host) isNew() bool  { return h.name != "" }
func (h *host) isOpen() bool { return !h.isNew() && h.plannedID == "" }

func (h *host) add(p *placement) {
	if h.node == h.empty {
		h.node = h.empty.Clone()
	}
	h.node.Add(p.pod)
	h.load = load(h.node)
	h.placements, p.host = append(h.placements, p), h
}

// options returns the offers that suit all of a new node's pods, and hold them with more besides.
func (r *round) options(h *host, more []int64) set {
	used := make([]int64, len(r.market.resources.names))
	copy(used, more)
	s := slices.Clone(r.market.offers)
	var last *choice
	for _, p := range h.placements {
		for d, amount := range p.class.need {
			used[d] += amount
		}
		if p.choice == nil || p.choice != last {
			s.keep(p.offers)
		}
		last = p.choice
	}
	return r.market.holding(s, used)
}

// pick returns the fewest offers in a node's place that it needs: the cheapest
// option that the limits allow, and others until minValues is met. It returns nil if they fall short.
func (r *round) pick(h *host, options set) []offer {
	m := r.market
	at := m.place(h.offers[0])
	variety := m.variety(at.pool)
	var picked []offer
	for _, o := range m.byPrice(h.offers[0]) {
		if !options.has(o) || m.place(o) != at || !r.affords(o, h.offers) {
			continue
		}
		if variety.add(o) || len(picked) == 0 {
			picked = append(picked, o)
		}
		if variety.enough() {
			return picked
		}
	}
	return nil
}

// plant puts a new node on some offers, with the pods that it has.
func (r *round) plant(h *host, offers []offer) {
	r.charge(h, offers)
	h.empty = r.market.node(offers[0]).Named(h.name)
	placements := h.placements
	h.node, h.placements = h.empty, nil
	for _, p := range placements {
		h.add(p)
	}
}
