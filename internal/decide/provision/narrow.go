package provision

import (
	"slices"

	"joiner.sh/joiner/internal/decide/offer"
)

// narrowing is where a pod should go, given the domains that its hard rules allow at the moment.
type narrowing struct {
	choices []*choice // one for each domain that is left; none if nothing can be bought
	kept    []*preference
	relaxed []relaxation
	term    int // the required term that was chosen
}

// narrower applies a class's preferences, then pool weight, then the order of its required terms.
// It skips each step that would leave nothing, and each preference or term that shortages have made too dear. Otherwise price is left to the packer.
type narrower struct {
	planner *Planner
	class   *Class
	pods    int // how many of the class need a node
	// allowed holds the offers that keep all hard rules, and available those of them that can be bought now.
	allowed, available offer.Set
	// keeping returns the offers that keep a preference.
	keeping func(*preference) offer.Set
	// shortages is nil where nobody asks why a preference was given up.
	shortages func() []filter
}

func (x narrower) narrow() (offer.Set, *narrowing) {
	m, c, n := x.planner.market, x.class, &narrowing{}
	// If nothing were short, ideal would keep all the preferences that are kept, and usual would also lack those that are not.
	left, ideal, usual := m.Diverse(x.available), x.allowed, x.allowed
	if left.Empty() {
		return nil, n
	}
	step := func(p *preference) bool {
		rule := x.keeping(p)
		next := m.Diverse(left.And(rule))
		prices, dear := x.tooDear(rule, left, usual)
		switch {
		case dear:
			left, n.relaxed = m.Diverse(left.Without(rule)), append(n.relaxed, relaxation{p, prices.String()})
		case next.Empty():
			n.relaxed = append(n.relaxed, relaxation{p, x.cause(x.allowed.And(rule), ideal.And(rule))})
		default:
			left, ideal, usual = next, ideal.And(rule), usual.And(rule)
			return true
		}
		usual = usual.Without(rule).Or(left)
		return false
	}
	for _, p := range c.preferences {
		if step(p) {
			n.kept = append(n.kept, p)
		}
	}
	heaviest := left.First() // Offers come in the order of their pools' weights.
	left, usual = asHeavyAs(m, left, heaviest), asHeavyAs(m, usual, heaviest)
	n.term = slices.IndexFunc(c.terms, step)
	if n.term < 0 { // Only together do its terms meet minValues.
		n.term, n.relaxed = len(c.terms), n.relaxed[:len(n.relaxed)-len(c.terms)]
	}
	return left, n
}

// cause says why a preference cannot be kept. Alone holds the offers that
// keep it, and together those that also keep the preferences before it.
func (x narrower) cause(alone, together offer.Set) string {
	switch {
	case x.shortages == nil:
		return ""
	case alone.Empty():
		return "no pool offers a node that meets it and the pod's hard rules"
	case together.Empty():
		return "it conflicts with a preference that comes first"
	case !x.planner.market.Diverse(together.And(x.available)).Empty():
		return "a heavier pool does not meet it"
	}
	for _, f := range x.shortages() {
		if lost := together.Without(f.keep(together)); !lost.Empty() {
			return "the offerings that meet it " + f.detail(lost)
		}
	}
	return "too few instance types meet it for the pool's minValues"
}

// narrowByNode returns what a new pod of a class would be narrowed to, by the rules that look only at the node.
func narrowByNode(planner *Planner, c *Class, available offer.Set) (offer.Set, *narrowing) {
	return narrower{planner: planner, class: c, pods: len(c.Pods), allowed: c.possible, available: available, keeping: func(p *preference) offer.Set {
		if p.group != nil {
			return c.possible
		}
		return p.offers
	}}.narrow()
}

func asHeavyAs(m *offer.Market, s offer.Set, o offer.ID) offer.Set {
	weight := m.Place(o).Pool.GetWeight()
	return m.WherePlace(s, func(p *offer.Place) bool { return p.Pool.GetWeight() == weight })
}

// equals returns all the offers that would serve the class as well as those that the narrowing left, available or not.
func (n *narrowing) equals(m *offer.Market, c *Class, left offer.Set) offer.Set {
	s := n.keeping(asHeavyAs(m, c.possible, left.First()))
	if n.term < len(c.terms) {
		s = s.And(c.terms[n.term].offers)
	}
	for _, x := range n.relaxed {
		s = s.Without(x.offers)
	}
	return s
}

// keeping narrows s by the kept preferences that look only at the node.
func (n *narrowing) keeping(s offer.Set) offer.Set {
	for _, p := range n.kept {
		if p.group == nil {
			s = s.And(p.offers)
		}
	}
	return s
}
