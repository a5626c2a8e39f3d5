package decide

import (
	"fmt"
	"slices"

	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// This file lifts fit's rules from one node to sets of offers.

func (m *market) where(within set, holds func(offer) bool) set {
	s := m.none()
	for o := range within.all() {
		if holds(o) {
			s.add(o)
		}
	}
	return s
}

func (m *market) wherePlace(holds func(*place) bool) set {
	s, words := m.none(), m.stride/64
	for i := range m.places {
		if holds(&m.places[i]) {
			for j := range words {
				s[i*words+j] = ^uint64(0)
			}
		}
	}
	return s
}

func (m *market) whereType(holds func(*pb.InstanceType) bool) set {
	types := make(set, m.stride/64)
	for i, t := range m.types {
		if holds(t) {
			types.add(offer(i))
		}
	}
	return slices.Repeat(types, len(m.places))
}

// meeting returns the offers whose labels meet a requirement. The result is shared.
func (m *market) meeting(r *pb.Requirement) set {
	name := fmt.Sprintf("%q%d%q", r.GetKey(), r.GetOperator(), r.GetValues())
	s, known := m.meetings[name]
	if known {
		return s
	}
	if hardware(r.GetKey()) {
		s = m.whereType(func(t *pb.InstanceType) bool {
			value, present := t.GetLabels()[r.GetKey()]
			return model.Meets(r, value, present)
		})
	} else {
		s = m.wherePlace(func(p *place) bool { return p.labels.Unmet([]*pb.Requirement{r}) == nil })
	}
	m.meetings[name] = s
	return s
}

func (m *market) meetingAll(requirements []*pb.Requirement) set {
	s := slices.Clone(m.offers)
	for _, r := range requirements {
		s.keep(m.meeting(r))
	}
	return s
}

func (m *market) meetingTerm(term *pb.NodeTerm) set {
	if name, _ := fit.Placeholder(""); !fit.MeetsFields(term, name) {
		return m.none()
	}
	return m.meetingAll(term.GetLabels())
}

func (m *market) meetingAffinity(affinity *pb.NodeAffinity) set {
	if affinity == nil {
		return m.offers
	}
	s := m.none()
	for _, term := range affinity.GetTerms() {
		s.join(m.meetingTerm(term))
	}
	return s
}

func (m *market) selected(spec *pb.PodSpec) set {
	return m.meetingAll(spec.GetNodeSelector()).and(m.meetingAffinity(spec.GetNodeAffinity()))
}

func (m *market) tolerated(spec *pb.PodSpec) set {
	return m.wherePlace(func(p *place) bool { return fit.Repels(p.template.GetTaints(), spec) == nil })
}

// including returns the offers whose nodes would take part in a spread.
func (m *market) including(scope *fit.Scope) set {
	s := m.selected(scope.Selecting)
	for _, key := range scope.Keys {
		s.keep(m.meeting(&pb.Requirement{Key: key, Operator: pb.Operator_OPERATOR_EXISTS}))
	}
	if scope.Tolerating != nil {
		s.keep(m.tolerated(scope.Tolerating))
	}
	return s
}

// filter is one hard rule of a class, as the offers that keep it.
type filter struct {
	rule   fit.Rule
	offers set
	// detail words what the offers that it removed fail, to follow their count.
	detail func(lost set) string
}

func says(text string) func(set) string { return func(set) string { return text } }

// saying puts the wording off, as most filters are never worded.
func saying(format string, what func() string) func(set) string {
	return func(set) string { return fmt.Sprintf(format, what()) }
}

// filters returns the hard rules that look only at the node, in the order in which refusals count them.
func (m *market) filters(c *class) []filter {
	spec := c.pod.GetSpec()
	filters := []filter{{fit.RuleTaint, m.tolerated(spec), func(lost set) string {
		return "have taint " + model.DescribeTaint(fit.Repels(m.place(lost.first()).template.GetTaints(), spec))
	}}}
	labels := func(rule fit.Rule, requirements []*pb.Requirement) {
		for _, r := range requirements {
			filters = append(filters, filter{rule, m.meeting(r), saying("do not match %s", func() string { return model.DescribeRequirement(r) })})
		}
	}
	labels(fit.RuleNodeSelector, spec.GetNodeSelector())
	if affinity := spec.GetNodeAffinity(); affinity != nil {
		if terms := affinity.GetTerms(); len(terms) == 1 {
			labels(fit.RuleNodeAffinity, terms[0].GetLabels()) // to name the one that fails
		}
		filters = append(filters, filter{fit.RuleNodeAffinity, m.meetingAffinity(affinity),
			saying("do not match %s", func() string { return describeAffinity(affinity) })})
	}
	for _, need := range c.pod.Storage().Needs {
		filters = append(filters, filter{fit.RuleVolume, m.meetingAffinity(need.Affinity),
			saying("cannot reach its volume (%s)", func() string { return describeAffinity(need.Affinity) })})
	}
	for i, daemon := range m.snapshot.Daemons() {
		if port := fit.ClashingPort(spec.GetHostPorts(), daemon.GetSpec().GetHostPorts()); port != nil {
			filters = append(filters, filter{fit.RuleHostPort, m.offers.without(m.daemons[i]), func(set) string {
				return fmt.Sprintf("give host port %d to DaemonSet %s", port.GetPort(), model.PodName(daemon.Pod))
			}})
		}
	}
	if c.lacking != "" {
		filters = append(filters, filter{fit.RuleResources, m.none(),
			says("lack " + model.DescribeAmount(c.lacking, model.Amount(spec.GetRequests(), c.lacking)))})
	}
	return append(filters, m.resourceFilters(c.need)...)
}
