package provision

import (
	"slices"

	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/decide/offer"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// swaps knows which offers Fleet may pick in place of a planned one, without giving some hard spread a new, empty domain.
type swaps struct {
	*Result
	// withDaemons holds the hard groups that count a DaemonSet's pods. Every new node changes their counts.
	withDaemons []*fit.Group
	// spreads has one hard group for each scope in which the plan places pods. Pods that get no node must not narrow the launches.
	spreads   map[*fit.Scope]*fit.Group
	templates map[*pb.Template]*templateSwaps
}

type templateSwaps struct {
	groups   []*fit.Group
	division division
	harmless map[*domain]offer.Set
}

func newSwaps(r *Result) *swaps {
	s := &swaps{Result: r, spreads: map[*fit.Scope]*fit.Group{}, templates: map[*pb.Template]*templateSwaps{}}
	placed := map[*fit.Group]bool{}
	for _, p := range r.Placements {
		for _, spread := range p.queue.subject.Spreads {
			if spread.Group.Hard {
				placed[spread.Group], s.spreads[spread.Group.Scope] = true, spread.Group
			}
		}
	}
	for _, daemon := range r.planner.market.Daemons {
		for _, g := range r.planner.topology.Subject(daemon.Pod).Groups() {
			if g.Hard && (g.Scope == nil || placed[g]) {
				s.withDaemons = append(s.withDaemons, g)
			}
		}
	}
	return s
}

// harmless returns the offers that a node could become in place of a planned one.
func (s *swaps) harmless(planned offer.ID) offer.Set {
	t := s.of(planned)
	if !t.division.whole {
		return s.planner.market.SetOf(planned)
	}
	own := domainOf(t.division.domains, planned)
	if t.harmless[own] == nil {
		sets := []offer.Set{own.offers}
		for _, other := range t.division.domains {
			if len(s.withDaemons) == 0 && !slices.ContainsFunc(t.groups, func(g *fit.Group) bool { return s.disturbs(g, own.node, other.node) }) {
				sets = append(sets, other.offers)
			}
		}
		t.harmless[own] = offer.Union(sets...)
	}
	return t.harmless[own]
}

// of divides the offers that can share a launch with a planned one, by the spreads that could count their nodes.
func (s *swaps) of(planned offer.ID) *templateSwaps {
	m := s.planner.market
	template := m.Place(planned).Template
	if s.templates[template] == nil {
		t, offers := &templateSwaps{harmless: map[*domain]offer.Set{}}, m.Launchable(planned)
		for scope := range s.planner.topology.ScopesFor(fit.Labels{template.GetLabels(), model.StewardLabels()}) {
			if g := s.spreads[scope]; g != nil {
				t.groups = append(t.groups, g)
			}
		}
		t.division = s.planner.divider.divide(offers, slices.Concat(t.groups, s.withDaemons), mostDomains(offers))
		s.templates[template] = t
	}
	return s.templates[template]
}

// disturbs reports whether a spread could tell if one node took another's place.
func (s *swaps) disturbs(g *fit.Group, planned, other *fit.Node) bool {
	if g.PerHost() {
		return g.Scope.Includes(other) && !g.Scope.Includes(planned)
	}
	return s.tally.Widens(g.Scope, other)
}
