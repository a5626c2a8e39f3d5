package fit

import (
	"fmt"
	"slices"
	"strings"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Group is the pods that a spread or an affinity term counts, by the domains of one topology key.
// Equal rules share one.
type Group struct {
	ID  int
	Key string
	// Hard says that some hard rule counts it, Repelling that one of them is an anti-affinity, and Attracting an affinity.
	Hard, Repelling, Attracting bool
	// Scope is set for a spread.
	Scope *Scope

	counted bool          // a tally knows its members
	matters bool          // it is counted, or has a subject in it, so a tally knows who repels it
	terms   []*pb.PodTerm // a member matches all of them
	claim   *VolumeNeed   // or else it mounts this
}

// PerHost reports whether each node is a domain of its own.
func (g *Group) PerHost() bool { return g.Key == model.LabelHostname }

// Scope is the nodes that take part in a spread. Its domains are the values that they have for its key.
type Scope struct {
	ID   int
	Key  string
	Hard bool

	// A node needs all the Keys, to be selected by one spec and tolerated by the other. Either may be nil.
	Keys                  []string
	Selecting, Tolerating *pb.PodSpec
}

// Includes reports whether a node takes part.
func (s *Scope) Includes(n *Node) bool {
	for _, key := range s.Keys {
		if _, ok := n.Labels.Get(key); !ok {
			return false
		}
	}
	return n.selected(s.Selecting).OK() && (s.Tolerating == nil || Repels(n.Taints, s.Tolerating) == nil)
}

// domain returns the domain in which the group counts a node's pods.
func (g *Group) domain(n *Node) (string, bool) {
	value, ok := n.Labels.Get(g.Key)
	if g.claim != nil { // its pods count wherever they are
		return value, true
	}
	return value, ok && (g.Scope == nil || g.Scope.Includes(n))
}

func (t *Topology) member(g *Group, pod Pod) bool {
	if g.claim != nil {
		return slices.ContainsFunc(pod.Storage().Needs, func(n VolumeNeed) bool { return n.Claim == g.claim.Claim })
	}
	// A spread leaves out pods that are going. Affinity counts them.
	if g.Scope != nil && pod.GetDeleting() {
		return false
	}
	for _, term := range g.terms {
		if !model.Selects(term.GetSelector(), pod.GetLabels()) ||
			!slices.Contains(term.GetNamespaces(), pod.GetNamespace()) &&
				!model.Selects(term.GetNamespaceSelector(), t.namespaces[pod.GetNamespace()]) {
			return false
		}
	}
	return true
}

func (t *Topology) group(key string, scope *Scope, terms ...*pb.PodTerm) *Group {
	var name strings.Builder
	name.WriteString(key)
	if scope != nil {
		fmt.Fprintf(&name, " in %d", scope.ID)
	}
	for _, term := range terms {
		fmt.Fprintf(&name, " %q", term.GetNamespaces())
		writeSelector(&name, term.GetSelector())
		writeSelector(&name, term.GetNamespaceSelector())
	}
	g := t.groupNamed[name.String()]
	if g == nil {
		g = &Group{ID: len(t.Groups), Key: key, Scope: scope, terms: terms}
		t.groupNamed[name.String()] = g
		t.Groups = append(t.Groups, g)
	}
	return g
}

func (t *Topology) scope(spec *pb.PodSpec, spread *pb.Spread) *Scope {
	s := &Scope{ID: len(t.Scopes), Key: spread.GetTopologyKey(), Hard: !spread.GetSoft()}
	for _, other := range spec.GetSpreads() {
		if other.GetSoft() == spread.GetSoft() {
			s.Keys = append(s.Keys, other.GetTopologyKey())
		}
	}
	var name strings.Builder
	fmt.Fprintf(&name, "%q %q %t", s.Key, s.Keys, s.Hard)
	if spread.GetHonorNodeAffinity() {
		s.Selecting = spec
		writeRequirements(&name, spec.GetNodeSelector())
		fmt.Fprint(&name, spec.GetNodeAffinity() != nil)
		for _, term := range spec.GetNodeAffinity().GetTerms() {
			writeRequirements(&name, term.GetLabels())
			writeRequirements(&name, term.GetFields())
		}
	}
	if spread.GetHonorTaints() {
		s.Tolerating = spec
		name.WriteString(" tolerating")
		for _, x := range spec.GetTolerations() {
			fmt.Fprintf(&name, " %q%d%q%d", x.GetKey(), x.GetOperator(), x.GetValue(), x.GetEffect())
		}
	}
	if t.scopeNamed[name.String()] == nil {
		t.scopeNamed[name.String()] = s
		t.Scopes = append(t.Scopes, s)
		t.scopes.add(s)
	}
	return t.scopeNamed[name.String()]
}

func writeSelector(b *strings.Builder, s *pb.Selector) {
	if s == nil {
		b.WriteString("-")
		return
	}
	writeRequirements(b, s.GetRequirements())
}

func writeRequirements(b *strings.Builder, requirements []*pb.Requirement) {
	b.WriteString("{" + model.RequirementsKey(requirements...) + "}")
}
