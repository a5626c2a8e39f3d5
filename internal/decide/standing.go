package decide

import (
	"cmp"
	"slices"
	"strings"

	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/model"
)

// standing is how well a node serves a pod that is on it.
type standing struct {
	// kept has a 1 or a 0 for each of its class's preferences, and then for each per-host one.
	kept   string
	weight int32 // of the node's pool
	term   int   // the first required term that holds
}

func (s standing) holds(i int) bool { return s.kept[i] == '1' }

// standingOn judges a pod that the tally counts on a node.
func (c *class) standingOn(tally *fit.Tally, node *fit.Node, weight int32) standing {
	s, view := standing{weight: weight}, tally.On(node)
	if len(c.preferences)+len(c.perHost)+len(c.terms) == 0 {
		return s
	}
	var kept []byte
	for _, p := range slices.Concat(c.preferences, c.perHost) {
		kept = append(kept, byte('0'+one(p.keptBy(c, tally, node))))
	}
	s.kept, s.term = string(kept), max(slices.IndexFunc(c.terms, func(p *preference) bool { return p.holds(view) }), 0)
	return s
}

// keptBy is holds, for a pod that is counted on the node already.
func (p *preference) keptBy(c *class, tally *fit.Tally, node *fit.Node) bool {
	if p.group == nil {
		return p.holds(tally.On(node))
	}
	self := one(c.subject.In(p.group))
	switch others := tally.Members(p.group, node) - self; {
	case p.spread != nil:
		return tally.On(node).Balanced(fit.Subject{}, *p.spread)
	case p.most > 0:
		return others <= 0
	default:
		return others > 0 || self == 1 && tally.Total(p.group) == 1
	}
}

// compare is above zero if s is the better, in the order in which a new pod's choice is narrowed.
// Per-host rules are outside that order, so losing one always counts and gaining one never does.
func (s standing) compare(old standing, c *class) int {
	wide := len(c.preferences)
	for i := wide; i < len(s.kept); i++ {
		if old.holds(i) && !s.holds(i) {
			return -1
		}
	}
	return cmp.Or(strings.Compare(s.kept[:wide], old.kept[:wide]), cmp.Compare(s.weight, old.weight), cmp.Compare(old.term, s.term))
}

// lost words the first thing that a worse standing has given up.
func (s standing) lost(old standing, c *class) string {
	for i, p := range slices.Concat(c.preferences, c.perHost) {
		if old.holds(i) && !s.holds(i) {
			return p.what
		}
	}
	if s.weight < old.weight {
		return "its heavier pool"
	}
	return c.terms[old.term].what
}

// keptOn reports whether an open node would give a pod all that it must keep.
func (c *class) keptOn(view fit.View, r *round) bool {
	if c.keeping == nil {
		return true
	}
	for i := range len(c.keeping.kept) {
		p := c.preferences
		if i >= len(p) {
			p = slices.Concat(p, c.perHost)
		}
		if c.keeping.holds(i) && !p[i].holds(view) {
			return false
		}
	}
	return slices.IndexFunc(c.terms, func(p *preference) bool { return p.holds(view) }) <= c.keeping.term &&
		(c.keeping.weight == 0 || r.weightOf(view.Node()) >= c.keeping.weight)
}

func (r *round) weightOf(node *fit.Node) int32 {
	name, _ := node.Labels.Get(model.LabelPool)
	return r.market.snapshot.Pool(name).GetWeight()
}

// best returns what a new pod of the class would be narrowed to now, by the rules that look only at the node.
func (r *round) best(c *class, available set) (set, *narrowing) {
	return r.narrow(c, c.possible, available, func(p *preference) set {
		if p.offers == nil {
			return r.market.offers
		}
		return p.offers
	})
}

// aim returns what a pod would have if it returned to its preferences, with some offers available.
func (r *round) aim(c *class, now standing, available set) standing {
	left, n := r.best(c, available)
	if left.empty() {
		return now
	}
	kept := []byte(now.kept)
	for i, p := range c.preferences {
		kept[i] = byte('0' + one(slices.Contains(n.kept, p)))
	}
	aim := standing{string(kept), r.market.place(left.first()).pool.GetWeight(), min(n.term, max(len(c.terms)-1, 0))}
	if aim.compare(now, c) <= 0 {
		return now
	}
	return aim
}
