package fit

import (
	"cmp"
	"maps"
	"slices"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Topology holds the rules that look at other pods: spreads, affinity and anti-affinity.
// It is fixed once built. A Tally holds the counts.
type Topology struct {
	Groups []*Group
	Scopes []*Scope

	namespaces map[string]map[string]string
	rules      map[rulesKey]*Rules
	repelling  map[*pb.PodSpec][]*Group
	groupNamed map[string]*Group
	scopeNamed map[string]*Scope
	// The first groups are those that subjects have rules about, and only their members are counted.
	// Of the rest, which other pods repel, a tally needs to know only where those pods are.
	counted, uncounted groupIndex
	scopes             scopeIndex
	byClaim            map[string]*Group
}

type rulesKey struct {
	spec      *pb.PodSpec
	namespace string
}

// Rules are one pod's own topology rules, each list in the order of its spec.
type Rules struct {
	Spreads                                  []Spread
	Affinity, AntiAffinity                   []*Group
	PreferredAffinity, PreferredAntiAffinity []*Group
}

// Spread is a constraint with the group that it counts.
type Spread struct {
	*pb.Spread
	Group *Group
}

// NewTopology gathers the rules of the subjects, which are the pods that will be checked.
// It also gathers the anti-affinity of the pods on some nodes, which applies to newcomers too. Namespaces holds their labels by name.
func NewTopology(namespaces map[string]map[string]string, subjects []Pod, others []*Node) *Topology {
	t := &Topology{
		namespaces: namespaces, rules: map[rulesKey]*Rules{}, repelling: map[*pb.PodSpec][]*Group{},
		groupNamed: map[string]*Group{}, scopeNamed: map[string]*Scope{}, scopes: scopeIndex{byLabel: map[[2]string][]*Scope{}},
	}
	for _, pod := range subjects {
		if key := (rulesKey{pod.GetSpec(), pod.GetNamespace()}); t.rules[key] == nil {
			t.rules[key] = t.gather(key.spec, key.namespace)
		}
	}
	for _, g := range t.Groups {
		g.counted, g.matters = true, true
		t.counted.add(g)
	}
	// A node's pods are in no order, and the order of groups decides which fault is told.
	repelling := map[*pb.PodSpec]bool{}
	for _, node := range others {
		for _, spec := range node.repelling {
			repelling[spec] = true
		}
	}
	if len(subjects) <= fewSubjects {
		maps.DeleteFunc(repelling, func(spec *pb.PodSpec, _ bool) bool { return !mayRepel(spec, subjects) })
	}
	for _, spec := range slices.SortedFunc(maps.Keys(repelling), func(a, b *pb.PodSpec) int { return cmp.Compare(a.GetHash(), b.GetHash()) }) {
		t.gatherAntiAffinity(spec)
	}
	for _, g := range t.Groups {
		if !g.counted {
			t.uncounted.add(g)
		}
	}
	var groups []*Group
	for _, pod := range subjects {
		groups = t.appendMatches(groups[:0], &t.uncounted, pod)
		for _, g := range groups {
			g.matters = true
		}
	}
	t.gatherClaims(subjects, others)
	return t
}

// With this few subjects, it is quicker to test each anti-affinity against them all than to index it.
const fewSubjects = 32

// mayRepel reports whether a spec's anti-affinity selects the labels of one of some pods.
func mayRepel(spec *pb.PodSpec, pods []Pod) bool {
	return slices.ContainsFunc(spec.GetAntiAffinity(), func(term *pb.PodTerm) bool {
		return slices.ContainsFunc(pods, func(pod Pod) bool { return model.Selects(term.GetSelector(), pod.GetLabels()) })
	})
}

func (t *Topology) gather(spec *pb.PodSpec, namespace string) *Rules {
	r := &Rules{AntiAffinity: t.gatherAntiAffinity(spec)}
	for _, spread := range spec.GetSpreads() {
		term := &pb.PodTerm{Namespaces: []string{namespace}}
		if len(spread.GetSelector().GetRequirements()) > 0 { // here an empty selector counts nothing
			term.Selector = spread.GetSelector()
		}
		g := t.group(spread.GetTopologyKey(), t.scope(spec, spread), term)
		g.Hard = !spread.GetSoft()
		r.Spreads = append(r.Spreads, Spread{spread, g})
	}
	for _, term := range spec.GetAffinity() {
		// Only a pod that matches all the terms counts for any of them.
		g := t.group(term.GetTopologyKey(), nil, spec.GetAffinity()...)
		g.Hard, g.Attracting = true, true
		r.Affinity = append(r.Affinity, g)
	}
	for _, term := range spec.GetPreferredAffinity() {
		r.PreferredAffinity = append(r.PreferredAffinity, t.group(term.GetTopologyKey(), nil, term))
	}
	for _, term := range spec.GetPreferredAntiAffinity() {
		r.PreferredAntiAffinity = append(r.PreferredAntiAffinity, t.group(term.GetTopologyKey(), nil, term))
	}
	return r
}

func (t *Topology) gatherAntiAffinity(spec *pb.PodSpec) []*Group {
	if len(spec.GetAntiAffinity()) > 0 && t.repelling[spec] == nil {
		for _, term := range spec.GetAntiAffinity() {
			g := t.group(term.GetTopologyKey(), nil, term)
			g.Hard, g.Repelling = true, true
			t.repelling[spec] = append(t.repelling[spec], g)
		}
	}
	return t.repelling[spec]
}

// Subject is a pod that is to be checked, with its rules and the groups that count it.
type Subject struct {
	*Rules
	// Member is sorted by ID.
	Member []*Group
}

// Subject returns one of NewTopology's subjects.
func (t *Topology) Subject(pod Pod) Subject {
	return Subject{t.rules[rulesKey{pod.GetSpec(), pod.GetNamespace()}], t.Memberships(pod)}
}

// In reports whether the pod counts in a group.
func (s Subject) In(g *Group) bool { return slices.Contains(s.Member, g) }

// Groups returns every group that the pod counts in or has a rule about, sorted by ID.
func (s Subject) Groups() []*Group {
	groups := slices.Concat(s.Member, s.Affinity, s.AntiAffinity, s.PreferredAffinity, s.PreferredAntiAffinity)
	for _, spread := range s.Spreads {
		groups = append(groups, spread.Group)
	}
	slices.SortFunc(groups, byID)
	return slices.Compact(groups)
}

// Memberships returns the groups that a pod is in, sorted by ID.
func (t *Topology) Memberships(pod Pod) []*Group {
	groups := t.appendMatches(t.appendCounting(nil, pod), &t.uncounted, pod)
	slices.SortFunc(groups, byID)
	return groups
}

// appendCounting appends those of a pod's groups whose members are counted.
func (t *Topology) appendCounting(groups []*Group, pod Pod) []*Group {
	for _, need := range pod.Storage().Needs {
		if g := t.byClaim[need.Claim]; g != nil {
			groups = append(groups, g)
		}
	}
	return t.appendMatches(groups, &t.counted, pod)
}

func (t *Topology) appendMatches(groups []*Group, x *groupIndex, pod Pod) []*Group {
	for g := range x.candidates(pod) {
		if t.member(g, pod) {
			groups = append(groups, g)
		}
	}
	return groups
}

// Involves reports whether a pod counts in any group, or repels one.
func (t *Topology) Involves(pod Pod) bool {
	return len(t.repelling[pod.GetSpec()]) > 0 || len(t.Memberships(pod)) > 0
}

func byID(a, b *Group) int { return a.ID - b.ID }
