package provision

import (
	"cmp"
	"fmt"
	"slices"

	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/decide/offer"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// preference is a soft rule, or one of several required node affinity terms.
type preference struct {
	path   string
	kind   pb.RelaxationKind
	weight int32
	what   string

	metOn func(fit.View) bool
	// group is set if the rule counts other pods. Otherwise offers holds those of the class that meet it.
	offers offer.Set
	group  *fit.Group
	spread *fit.Spread
	// most is how many of the group's pods one host should have. It is zero for an affinity.
	most int
}

const (
	preferredPath = ".preferredDuringSchedulingIgnoredDuringExecution[%d]"
	requiredPath  = "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms[%d]"
)

func gatherPreferences(m *offer.Market, c *Class) {
	spec := c.pod.GetSpec()
	var all, weighted []*preference
	welcoming := m.WherePlace(c.possible, func(p *offer.Place) bool { return fit.Discourages(p.Template.GetTaints(), spec) == nil })
	if avoided := c.possible.Without(welcoming); !avoided.Empty() {
		all = append(all, &preference{
			path: "spec.tolerations", kind: pb.RelaxationKind_RELAXATION_KIND_TAINT, offers: welcoming,
			what:  "a node without taint " + model.DescribeTaint(fit.Discourages(m.Place(avoided.First()).Template.GetTaints(), spec)),
			metOn: func(v fit.View) bool { return fit.Discourages(v.Node().Taints, spec) == nil },
		})
	}
	for i, spread := range c.subject.Spreads {
		if spread.GetSoft() {
			all = append(all, &preference{
				path: fmt.Sprintf("spec.topologySpreadConstraints[%d]", i), kind: pb.RelaxationKind_RELAXATION_KIND_SPREAD,
				what: "an even spread over " + spread.GetTopologyKey(), group: spread.Group, spread: &spread, most: int(spread.GetMaxSkew()),
				metOn: func(v fit.View) bool { return v.Balanced(c.subject, spread) },
			})
		}
	}
	for i, term := range spec.GetPreferredNodeTerms() {
		// kube-scheduler passes over an empty preferred term.
		if len(term.GetTerm().GetLabels())+len(term.GetTerm().GetFields()) > 0 {
			p := termPreference(m, c, term.GetTerm(), fmt.Sprintf("spec.affinity.nodeAffinity"+preferredPath, i))
			p.kind, p.weight = pb.RelaxationKind_RELAXATION_KIND_NODE_AFFINITY, term.GetWeight()
			weighted = append(weighted, p)
		}
	}
	weighted = append(weighted, podPreferences(c)...)
	slices.SortStableFunc(weighted, func(a, b *preference) int { return cmp.Compare(b.weight, a.weight) })
	for _, p := range slices.Concat(all, weighted) {
		if p.group != nil && p.group.PerHost() {
			c.perHost = append(c.perHost, p)
		} else {
			c.preferences = append(c.preferences, p)
		}
	}
	if terms := spec.GetNodeAffinity().GetTerms(); len(terms) > 1 {
		for i, term := range terms {
			c.terms = append(c.terms, termPreference(m, c, term, fmt.Sprintf(requiredPath, i)))
		}
	}
}

func termPreference(m *offer.Market, c *Class, term *pb.NodeTerm, path string) *preference {
	return &preference{
		path: path, kind: pb.RelaxationKind_RELAXATION_KIND_REQUIRED_TERM, what: model.Clip(model.DescribeTerm(term), model.MaxQuote-len("…")),
		offers: m.Rules.MeetingTerm(c.possible, term), metOn: func(v fit.View) bool { return v.Node().MeetsTerm(term) },
	}
}

func podPreferences(c *Class) []*preference {
	var all []*preference
	spec := c.pod.GetSpec()
	for i, g := range c.subject.PreferredAffinity {
		all = append(all, &preference{
			path: fmt.Sprintf("spec.affinity.podAffinity"+preferredPath, i), kind: pb.RelaxationKind_RELAXATION_KIND_POD_AFFINITY,
			weight: spec.GetPreferredAffinity()[i].GetWeight(), what: "a " + g.Key + " shared with the pods it selects", group: g,
			metOn: func(v fit.View) bool { return v.UnmetAffinity(c.subject, g) == nil },
		})
	}
	for i, g := range c.subject.PreferredAntiAffinity {
		all = append(all, &preference{
			path: fmt.Sprintf("spec.affinity.podAntiAffinity"+preferredPath, i), kind: pb.RelaxationKind_RELAXATION_KIND_POD_ANTI_AFFINITY,
			weight: spec.GetPreferredAntiAffinity()[i].GetWeight(), what: "a " + g.Key + " apart from the pods it selects", group: g, most: 1,
			metOn: func(v fit.View) bool { return v.Members(g) == 0 },
		})
	}
	return all
}

// relaxation is a preference given up, and why.
type relaxation struct {
	*preference
	cause string
}
