package provision

import (
	"cmp"
	"slices"
	"strings"

	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/decide/offer"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
)

// Score is how well a node serves a pod of some class. A move must not lower it.
type Score struct {
	// kept has a 1 or a 0 for each of the class's preferences, and then for each per-host one.
	kept string
	// Weight is that of the node's pool.
	Weight int32
	term   int // the first required term that the node meets
}

func (s Score) met(i int) bool { return s.kept[i] == '1' }

// Score rates a running pod of a class on its node, which is in a pool of some weight.
func (p *Planner) Score(c *Class, node *fit.Node, weight int32) Score {
	return scoreOn(c, p.tally, node, weight)
}

// Score rates a pod on the host that it was given.
func (r *Result) Score(p *Placement) Score {
	return scoreOn(p.queue.Class, r.tally, p.Host.Node, weightOf(r.planner.world, p.Host.Node))
}

// scoreOn rates a pod that the tally counts on a node.
func scoreOn(c *Class, tally *fit.Tally, node *fit.Node, weight int32) Score {
	if len(c.preferences)+len(c.perHost)+len(c.terms) == 0 {
		return Score{Weight: weight}
	}
	var kept []byte
	for _, p := range slices.Concat(c.preferences, c.perHost) {
		kept = append(kept, byte('0'+one(p.keptBy(c, tally, node))))
	}
	return Score{string(kept), weight, max(slices.IndexFunc(c.terms, func(p *preference) bool { return p.metOn(tally.On(node)) }), 0)}
}

// keptBy reports whether a preference holds for a pod that the tally already counts on the node.
func (p *preference) keptBy(c *Class, tally *fit.Tally, node *fit.Node) bool {
	if p.group == nil {
		return p.metOn(tally.On(node))
	}
	self := one(c.subject.In(p.group))
	others := tally.Members(p.group, node) - self
	switch {
	case p.spread != nil:
		return tally.On(node).Balanced(fit.Subject{}, *p.spread)
	case p.most > 0:
		return others <= 0
	default:
		return others > 0 || self == 1 && tally.Total(p.group) == 1
	}
}

// Compare is above zero if s is the better, in the order in which a new pod's offers are narrowed.
// Per-host rules are outside that order, so losing one always counts and gaining one never does.
func (s Score) Compare(old Score, c *Class) int {
	wide := len(c.preferences)
	for i := wide; i < len(s.kept); i++ {
		if old.met(i) && !s.met(i) {
			return -1
		}
	}
	return cmp.Or(strings.Compare(s.kept[:wide], old.kept[:wide]), cmp.Compare(s.Weight, old.Weight), cmp.Compare(old.term, s.term))
}

// Lost words the first thing that a lower score has given up.
func (s Score) Lost(old Score, c *Class) string {
	for i, p := range slices.Concat(c.preferences, c.perHost) {
		if old.met(i) && !s.met(i) {
			return p.what
		}
	}
	if s.Weight < old.Weight {
		return "its heavier pool"
	}
	return c.terms[old.term].what
}

// keptOn reports whether an open node would give a pod all that it must keep.
func (q *queue) keptOn(w *world.World, view fit.View) bool {
	if q.keep == nil {
		return true
	}
	for i, p := range q.preferences {
		if q.keep.met(i) && !p.metOn(view) {
			return false
		}
	}
	for i, p := range q.perHost {
		if q.keep.met(len(q.preferences)+i) && !p.metOn(view) {
			return false
		}
	}
	return slices.IndexFunc(q.terms, func(p *preference) bool { return p.metOn(view) }) <= q.keep.term &&
		(q.keep.Weight == 0 || weightOf(w, view.Node()) >= q.keep.Weight)
}

func weightOf(w *world.World, node *fit.Node) int32 {
	name, _ := node.Labels.Get(model.LabelPool)
	return w.PoolNamed(name).GetWeight()
}

// Attainable returns the score that a pod could have on a node that can be bought now, if that is higher than the one that it has.
func (p *Planner) Attainable(c *Class, has Score) Score {
	return bestScore(p, c, has, p.Limits.affordable(c.usable))
}

// Ideal is Attainable, if nothing were short.
func (p *Planner) Ideal(c *Class, has Score) Score { return bestScore(p, c, has, c.possible) }

func bestScore(planner *Planner, c *Class, has Score, available offer.Set) Score {
	left, n := narrowByNode(planner, c, available)
	if left.Empty() {
		return has
	}
	kept := []byte(has.kept)
	for i, p := range c.preferences {
		kept[i] = byte('0' + one(slices.Contains(n.kept, p)))
	}
	best := Score{string(kept), planner.market.Place(left.First()).Pool.GetWeight(), min(n.term, max(len(c.terms)-1, 0))}
	if best.Compare(has, c) <= 0 {
		return has
	}
	return best
}

// PassesOverOpenNodes reports whether a pod is placed on a new node only to keep its score, though an open node could take it.
func (r *Result) PassesOverOpenNodes() bool {
	seen := map[*queue]bool{}
	return slices.ContainsFunc(r.Placements, func(p *Placement) bool {
		if !p.Host.New() || seen[p.queue] || p.queue.keep == nil {
			return false
		}
		seen[p.queue] = true
		return slices.ContainsFunc(r.Hosts, func(h *Host) bool {
			view := r.before.On(h.empty)
			return h.Open() && h.empty.Check(p.Pod).OK() && view.Check(p.queue.subject).OK() && !p.queue.keptOn(r.planner.world, view)
		})
	})
}
