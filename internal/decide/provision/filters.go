package provision

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/decide/offer"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// filter is one hard rule of a class. A refusal counts what each filter removes, in order.
type filter struct {
	rule fit.Rule
	// keep returns the offers of a set that keep the rule.
	keep func(offer.Set) offer.Set
	// detail words what the offers that it removed fail, to follow their count. Most filters are never worded.
	detail func(lost offer.Set) string
}

func says(text string) func(offer.Set) string { return func(offer.Set) string { return text } }

func allBut(offers offer.Set) func(offer.Set) offer.Set {
	return func(s offer.Set) offer.Set { return s.Without(offers) }
}

func nothing(offer.Set) offer.Set { return nil }

func possibleOffers(p *Planner, c *Class) offer.Set {
	if c.problem() != "" {
		return nil
	}
	possible := p.market.Rules.Tolerated(c.pod.GetSpec())
	for _, f := range nodeFilters(p, c) {
		possible = f.keep(possible)
	}
	return possible
}

// nodeFilters returns the hard rules that look only at the node. Each lifts a rule of fit.Node.Check to sets of offers.
func nodeFilters(p *Planner, c *Class) []filter {
	m, spec := p.market, c.pod.GetSpec()
	filters := []filter{{fit.RuleTaint, m.Rules.Tolerated(spec).And, func(lost offer.Set) string {
		return "have taint " + model.DescribeTaint(fit.Repels(m.Place(lost.First()).Template.GetTaints(), spec))
	}}}
	labels := func(rule fit.Rule, requirements []*pb.Requirement) {
		for _, r := range requirements {
			filters = append(filters, filter{rule, func(s offer.Set) offer.Set { return m.Rules.Meeting(s, r) },
				func(offer.Set) string { return "do not match " + model.DescribeRequirement(r) }})
		}
	}
	terms := func(rule fit.Rule, affinity *pb.NodeAffinity, format string) {
		filters = append(filters, filter{rule, func(s offer.Set) offer.Set { return m.Rules.MeetingAffinity(s, affinity) },
			func(offer.Set) string { return fmt.Sprintf(format, describeAffinity(affinity)) }})
	}
	labels(fit.RuleNodeSelector, spec.GetNodeSelector())
	if affinity := spec.GetNodeAffinity(); affinity != nil {
		if len(affinity.GetTerms()) == 1 { // A refusal can then name the requirement that fails.
			labels(fit.RuleNodeAffinity, affinity.GetTerms()[0].GetLabels())
		}
		terms(fit.RuleNodeAffinity, affinity, "do not match %s")
	}
	for _, need := range c.pod.Storage().Needs {
		terms(fit.RuleVolume, need.Affinity, "cannot reach its volume (%s)")
	}
	for _, daemon := range m.Daemons {
		if port := fit.ClashingPort(spec.GetHostPorts(), daemon.GetSpec().GetHostPorts()); port != nil {
			filters = append(filters, filter{fit.RuleHostPort, allBut(daemon.Offers),
				says(fmt.Sprintf("give host port %d to DaemonSet %s", port.GetPort(), model.PodName(daemon.Pod.Pod)))})
		}
	}
	return append(filters, resourceFilters(p.rooms, c)...)
}

func resourceFilters(rooms *offer.Rooms, c *Class) []filter {
	filters := make([]filter, 0, len(c.need)+2)
	if c.lacking != "" {
		amount := model.Amount(c.pod.GetSpec().GetRequests(), c.lacking)
		filters = append(filters, filter{fit.RuleResources, nothing, says("lack " + model.DescribeAmount(c.lacking, amount))})
	}
	for d, dimension := range rooms.Dimensions {
		rule := fit.RuleResources
		if dimension.Driver != "" {
			rule = fit.RuleAttachLimit
		}
		filters = append(filters, filter{rule, func(s offer.Set) offer.Set { return rooms.With(s, d, c.need[d]) },
			func(offer.Set) string { return "lack " + model.DescribeAmount(dimension.Name, c.need[d]) }})
	}
	return append(filters, filter{fit.RuleResources, rooms.Habitable, says("lack room for the DaemonSets")})
}

// topologyFilters checks a new node in each domain, beside the pods that a tally counts.
// A rule has one filter for all its keys, as a type may be ruled out by one key here and by another there.
func topologyFilters(c *Class, tally *fit.Tally) []filter {
	var rules []fit.Rule
	broken := map[fit.Fault][]offer.Set{}
	for _, d := range c.domains {
		if fault := tally.OnFresh(d.node).Check(c.subject); !fault.OK() {
			broken[fault] = append(broken[fault], d.offers)
			if !slices.Contains(rules, fault.Rule) {
				rules = append(rules, fault.Rule)
			}
		}
	}
	filters := make([]filter, len(rules))
	for i, rule := range rules {
		byKey := map[string]offer.Set{}
		for fault, sets := range broken {
			if fault.Rule == rule {
				byKey[fault.Key] = offer.Union(sets...)
			}
		}
		filters[i] = filter{rule, allBut(offer.Union(world.Sorted(byKey)...)), func(lost offer.Set) string { return describeBreak(rule, byKey, lost) }}
	}
	return filters
}

func describeBreak(rule fit.Rule, byKey map[string]offer.Set, lost offer.Set) string {
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(byKey)), func(key string) bool { return !byKey[key].Meets(lost) })
	if rule == fit.RuleVolume {
		return fmt.Sprintf("cannot have claim %s, which goes with another pod", strings.Join(keys, " or "))
	}
	return fmt.Sprintf("break %s over %s", strings.Replace(string(rule), "pod-", "pod ", 1), strings.Join(keys, " or "))
}

func describeAffinity(affinity *pb.NodeAffinity) string {
	var terms []string
	for _, term := range affinity.GetTerms() {
		terms = append(terms, model.DescribeTerm(term))
	}
	switch {
	case len(terms) == 0:
		return "an affinity with no terms"
	case len(terms) > 3:
		terms = append(terms[:2], fmt.Sprintf("%d more terms", len(terms)-2))
	}
	return strings.Join(terms, " or ")
}
