package decide

import (
	"cmp"
	"slices"

	"joiner.sh/joiner/internal/decide/fit"
)

// narrowing is where a pod should go, given the hard rules' verdict on each cell.
type narrowing struct {
	choices []*choice // one for each cell that is left; none if nothing can be bought
	kept    []*preference
	relaxed []relaxation
	term    int // the required term that was chosen
}

// choice is the offers among which the packer may pick for a pod.
type choice struct {
	offers set
	cell   *cell
	price  int64 // of the cheapest
}

// narrow applies soft rules, pool weight and the order of required terms, and
// skips each step that would leave nothing. Price is left to the packer.
//
// Allowed holds the offers that keep all hard rules, and available those of them that can be bought now.
func (r *round) narrow(c *class, allowed, available set, keeping func(*preference) set) (set, *narrowing) {
	n := &narrowing{}
	left, ideal := r.market.diverse(available), allowed
	if left.empty() {
		return left, n
	}
	step := func(p *preference) bool {
		rule := keeping(p)
		if next := r.market.diverse(left.and(rule)); !next.empty() {
			left, ideal = next, ideal.and(rule)
			return true
		}
		n.relaxed = append(n.relaxed, relaxation{p, r.cause(c, allowed.and(rule), ideal.and(rule), available)})
		return false
	}
	for _, p := range c.preferences {
		if step(p) {
			n.kept = append(n.kept, p)
		}
	}
	left = r.market.heaviest(left)
	n.term = slices.IndexFunc(c.terms, step)
	if n.term < 0 { // only together do its terms meet minValues
		n.term, n.relaxed = len(c.terms), n.relaxed[:len(n.relaxed)-len(c.terms)]
	}
	return left, n
}

// heaviest keeps the offers of the heaviest pools that have any.
func (m *market) heaviest(s set) set {
	return s.and(m.asHeavyAs(s.first())) // places are in the pools' order
}

func (m *market) asHeavyAs(o offer) set {
	weight := m.place(o).pool.GetWeight()
	return m.wherePlace(func(p *place) bool { return p.pool.GetWeight() == weight })
}

// rung returns all the offers that a narrowing would have left, had they been available.
func (r *round) rung(c *class, n *narrowing, left set) set {
	s := c.possible.and(r.market.asHeavyAs(left.first()))
	n.keepOnly(s)
	if n.term >= 0 && n.term < len(c.terms) {
		s.keep(c.terms[n.term].offers)
	}
	for _, x := range n.relaxed {
		if x.offers != nil {
			s = s.without(x.offers)
		}
	}
	return s
}

// keepOnly narrows s, in place, by the kept preferences that look only at the node.
func (n *narrowing) keepOnly(s set) {
	for _, p := range n.kept {
		if p.offers != nil {
			s.keep(p.offers)
		}
	}
}

// cause says why a preference cannot be kept. Alone holds the offers that
// keep it, and together those that also keep the preferences before it.
func (r *round) cause(c *class, alone, together, available set) string {
	switch {
	case alone.empty():
		return "no pool offers a node that meets it and the pod's hard rules"
	case together.empty():
		return "it conflicts with a preference that comes first"
	case !r.market.diverse(together.and(available)).empty():
		return "a heavier pool does not meet it"
	}
	for _, f := range r.shortages(c) {
		if lost := together.without(f.offers); !lost.empty() {
			return "the offerings that meet it " + f.detail(lost)
		}
	}
	return "too few instance types meet it for the pool's minValues"
}

// chooser narrows for one class during one pass. Pods that find the cells in the same state share the work.
type chooser struct {
	round *round
	class *class
	// available is what the class can buy in this pass.
	available  set
	cells      []*cell
	narrowings map[string]*narrowing
	state      []byte
	latest     map[*cell]*choice
	scratch    set
}

func (r *round) newChooser(c *class) *chooser {
	ch := &chooser{round: r, class: c, available: c.usable.and(r.affordable), narrowings: map[string]*narrowing{}, latest: map[*cell]*choice{}}
	for _, cell := range c.cells {
		if cell.offers.meets(c.possible) {
			ch.cells = append(ch.cells, cell)
		}
	}
	return ch
}

// narrowing returns the narrowing for the class's next pod.
func (ch *chooser) narrowing(tally *fit.Tally) *narrowing {
	c, m := ch.class, ch.round.market
	ch.state = ch.state[:0]
	for _, cell := range ch.cells {
		view := tally.OnFresh(cell.node)
		ch.note(view.Check(c.subject).OK())
		for _, p := range c.preferences {
			if p.offers == nil {
				ch.note(p.holds(view))
			}
		}
	}
	if n := ch.narrowings[string(ch.state)]; n != nil {
		return n
	}
	cellsWhere := func(holds func(fit.View) bool) set {
		s := m.none()
		for _, cell := range ch.cells {
			if holds(tally.OnFresh(cell.node)) {
				s.join(cell.offers)
			}
		}
		return s
	}
	allowed := cellsWhere(func(v fit.View) bool { return v.Check(c.subject).OK() })
	left, n := ch.round.narrow(c, allowed.and(c.possible), allowed.and(ch.available), func(p *preference) set {
		if p.offers != nil {
			return p.offers
		}
		return cellsWhere(p.holds)
	})
	for _, cell := range ch.cells {
		if !left.meets(cell.offers) {
			continue
		}
		if chosen := ch.choose(cell, left); chosen != nil {
			n.choices = append(n.choices, chosen)
		}
	}
	ch.narrowings[string(ch.state)] = n
	return n
}

// choose returns the choice that some offers leave in a cell, or nil. Each pod of a spread has a narrowing
// of its own, and their choices mostly come out the same, so those share their offers.
func (ch *chooser) choose(in *cell, left set) *choice {
	m, last := ch.round.market, ch.latest[in]
	ch.scratch = append(ch.scratch[:0], left...)
	ch.scratch.keep(in.offers)
	offers := m.diverse(ch.scratch)
	switch {
	case offers.empty():
		return nil
	case last == nil || !slices.Equal(last.offers, offers):
		last = &choice{slices.Clone(offers), in, m.lowestPrice(offers)}
		ch.latest[in] = last
	}
	return new(*last)
}

func (ch *chooser) note(holds bool) {
	if holds {
		ch.state = append(ch.state, 1)
	} else {
		ch.state = append(ch.state, 0)
	}
}

// best returns the cheapest choice, and among equals the one that has least of the pod's spreads.
func (n *narrowing) best(c *class, tally *fit.Tally) *choice {
	var best *choice
	bestLoad := 0
	for _, ch := range n.choices {
		load := 0
		for _, spread := range c.subject.Spreads {
			load += tally.Members(spread.Group, ch.cell.node)
		}
		if best == nil || ch.price < best.price || ch.price == best.price && load < bestLoad {
			best, bestLoad = ch, load
		}
	}
	return best
}

// lowestPrice looks from the cheapest offer up, which seldom takes long.
func (m *market) lowestPrice(s set) int64 {
	if m.ascending == nil {
		m.ascending = slices.SortedFunc(m.offers.all(), func(a, b offer) int { return cmp.Compare(m.price(a), m.price(b)) })
	}
	return m.price(m.ascending[slices.IndexFunc(m.ascending, s.has)])
}
