package decide

import (
	"slices"

	"joiner.sh/joiner/internal/decide/fit"
)

type mode int

const (
	// useOpenNodes buys nothing.
	useOpenNodes mode = iota
	// spreadOverMarket counts each domain in which a pod could buy a node, so that spreads reach them all.
	spreadOverMarket
	// spreadOverNodes counts only domains that have nodes, as kube-scheduler does.
	spreadOverNodes
)

// assigner finds places for one class during one pass.
type assigner struct {
	*chooser
	// Hosts before next have been looked at, and those in maybe might still take a pod.
	next  int
	maybe []*host
	// Hosts before nextToGrow can grow no further for this class.
	nextToGrow int
	joining    map[joinKey]set
}

type joinKey struct {
	cell      *cell
	narrowing *narrowing
}

// assign gives as many waiting pods as it can either a host, or a choice for the packer.
func (r *round) assign(mode mode) {
	if mode == useOpenNodes && len(r.seats) == 0 && !slices.ContainsFunc(r.hosts, (*host).isOpen) {
		return
	}
	tally := r.tally.Clone()
	var waiting []*assigner
	for _, c := range r.classes {
		if len(c.pods) > 0 && c.problem() == "" {
			waiting = append(waiting, &assigner{chooser: r.newChooser(c)})
			if mode == spreadOverMarket {
				waiting[len(waiting)-1].addDomains(tally)
			}
		}
	}
	known := len(r.placements)
	// One class's pods can unblock another's, so go round until nothing moves.
	for before := -1; before < len(r.placements); {
		before = len(r.placements)
		for _, a := range waiting {
			for len(a.class.pods) > 0 && a.place(tally, mode) {
				a.class.pods = a.class.pods[1:]
			}
		}
		waiting = slices.DeleteFunc(waiting, func(a *assigner) bool { return len(a.class.pods) == 0 })
	}
	if mode == useOpenNodes && len(r.placements) > known {
		r.tally = tally
	}
	r.buying = false
}

func (a *assigner) addDomains(tally *fit.Tally) {
	for _, spread := range a.class.subject.Spreads {
		for _, cell := range a.cells {
			if !spread.Group.PerHost() && cell.offers.meets(a.available) {
				tally.AddDomain(spread.Group.Scope, cell.node)
			}
		}
	}
}

// place finds a place for the class's next pod, and reports whether there was one.
func (a *assigner) place(tally *fit.Tally, mode mode) bool {
	r, c := a.round, a.class
	p := &placement{pod: c.pods[0], class: c}
	n := &narrowing{}
	if mode != useOpenNodes {
		n = a.narrowing(tally)
	}
	var h *host
	switch {
	case mode != useOpenNodes:
		h = a.findHost(p, n, tally, mode)
	case r.trial:
		h = a.emptiest(p, tally)
	default:
		if h = a.ownSeat(p, tally); h == nil {
			h = a.findHost(p, n, tally, mode)
		}
		if h == nil {
			h = a.otherSeat(p, tally)
		}
	}
	// Growing a node spends limits at once, so it must not get ahead of pods that the packer has yet to see.
	if h == nil && len(n.choices) == 0 && mode != useOpenNodes && (!r.buying || len(r.limits) == 0) {
		h = a.grow(p, n, tally)
	}
	switch {
	case h != nil:
		a.join(p, h, n, tally)
	case len(n.choices) > 0:
		p.choice, p.relaxed = n.best(c, tally), n.relaxed
		p.offers = p.choice.offers
		tally.AddFresh(c.subject, p.choice.cell.node)
		r.buying = true
	default:
		return false
	}
	r.placements = append(r.placements, p)
	return true
}

func (a *assigner) findHost(p *placement, n *narrowing, tally *fit.Tally, mode mode) *host {
	hosts := a.round.hosts
	for i := 0; i < len(a.maybe) || a.next < len(hosts); {
		if i == len(a.maybe) {
			a.maybe, a.next = append(a.maybe, hosts[a.next]), a.next+1
		}
		h := a.maybe[i]
		fault := h.node.Check(p.pod)
		if fault.OK() {
			fault = tally.On(h.node).Check(a.class.subject)
		}
		switch {
		case !fault.OK() && fault.Lasting(), mode == useOpenNodes && !h.isOpen(), !a.mayJoin(h), !h.spares(p.pod):
			a.maybe = slices.Delete(a.maybe, i, i+1)
		case fault.OK() && (h.isOpen() && a.class.keptOn(tally.On(h.node), a.round) || !h.isOpen() && a.content(n, tally, h.node)):
			return h
		default:
			i++
		}
	}
	return nil
}

func (a *assigner) mayJoin(h *host) bool {
	if h.isNew() {
		return a.class.usable.has(h.offers[0]) && !a.class.alone()
	}
	return h.node.Settled(a.class.groups)
}

// content reports whether a node gives the pod all that buying a new one would.
func (a *assigner) content(n *narrowing, tally *fit.Tally, node *fit.Node) bool {
	if len(n.choices) == 0 {
		return true
	}
	view := tally.On(node)
	holds := func(p *preference) bool { return p.holds(view) }
	for _, p := range a.class.perHost {
		if p.most > 0 && !holds(p) && tally.Occupied(p.group) < int(a.round.settings.GetSoftHosts()) {
			return false
		}
	}
	return !slices.ContainsFunc(n.kept, func(p *preference) bool { return !holds(p) }) &&
		slices.IndexFunc(a.class.terms, holds) <= n.term
}

// grow moves a new node to a larger type, for a pod that cannot have a node of its own:
// it must be beside another, or a limit allows no more nodes.
func (a *assigner) grow(p *placement, n *narrowing, tally *fit.Tally) *host {
	r, c := a.round, a.class
	for i := a.nextToGrow; i < len(r.hosts); i++ {
		h := r.hosts[i]
		lasting := true
		if h.isNew() && c.possible.meets(r.market.place(h.offers[0]).pool.offers) {
			fault := tally.On(h.node).Check(c.subject)
			if lasting = fault.Lasting(); fault.OK() && a.tryGrow(p, h, n) {
				return h
			}
		}
		if lasting && i == a.nextToGrow {
			a.nextToGrow++
		}
	}
	return nil
}

func (a *assigner) tryGrow(p *placement, h *host, n *narrowing) bool {
	r := a.round
	offers := r.pick(h, r.options(h, a.class.need).and(a.offersBeside(h, n)))
	if offers == nil {
		return false
	}
	was := h.offers
	if r.plant(h, offers); h.node.Check(p.pod).OK() {
		return true
	}
	r.plant(h, was)
	return false
}

func (a *assigner) join(p *placement, h *host, n *narrowing, tally *fit.Tally) {
	if h.isNew() {
		p.offers, h.settled = a.offersBeside(h, n), false
	}
	if !h.isOpen() && len(h.seats) == 0 {
		p.relaxed = a.relaxedOn(n, tally.On(h.node))
	}
	h.add(p)
	tally.Add(a.class.subject, h.node)
}

// offersBeside returns what a new node may still become if the class joins it.
func (a *assigner) offersBeside(h *host, n *narrowing) set {
	key := joinKey{cellOf(a.class.cells, h.offers[0]), n}
	if a.joining[key] == nil {
		offers := a.class.usable.and(key.cell.offers)
		n.keepOnly(offers)
		if a.joining == nil {
			a.joining = map[joinKey]set{}
		}
		a.joining[key] = offers
	}
	return a.joining[key]
}

// relaxedOn returns what a pod gives up on a node that was not chosen for it.
func (a *assigner) relaxedOn(n *narrowing, view fit.View) []relaxation {
	var relaxed []relaxation
	met := slices.IndexFunc(a.class.terms, func(p *preference) bool { return p.holds(view) })
	for _, p := range slices.Concat(a.class.preferences, a.class.terms[:max(met, 0)]) {
		if p.holds(view) {
			continue
		}
		cause := "the pod cannot have a node of its own, and joins one that is bought for others"
		if i := slices.IndexFunc(n.relaxed, func(x relaxation) bool { return x.preference == p }); i >= 0 {
			cause = n.relaxed[i].cause
		}
		relaxed = append(relaxed, relaxation{p, cause})
	}
	return relaxed
}
