package fit

import (
	"slices"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// View is a tally as a pod would find it on one node.
type View struct {
	tally *Tally
	node  *Node
	fresh bool
}

// On views a node that the tally has.
func (y *Tally) On(n *Node) View { return View{y, n, false} }

// OnFresh views a node that the tally does not have, as if it were added with its own pods.
func (y *Tally) OnFresh(n *Node) View { return View{y, n, true} }

// Node returns the node that is viewed.
func (v View) Node() *Node { return v.node }

// Check applies the hard rules that look at other pods.
func (v View) Check(s Subject) Fault {
	for _, g := range s.AntiAffinity {
		if v.Members(g) > 0 {
			return Fault{RuleAntiAffinity, g.Key}
		}
	}
	for _, g := range s.Member {
		if g.Repelling && v.repelled(g) {
			return Fault{RuleAntiAffinity, g.Key}
		}
		if g.claim != nil && !v.mayClaim(s, g) {
			return Fault{RuleVolume, g.claim.Claim}
		}
	}
	for _, spread := range s.Spreads {
		if !spread.GetSoft() && !v.Balanced(s, spread) {
			return Fault{RuleSpread, spread.GetTopologyKey()}
		}
	}
	if g := v.UnmetAffinity(s, s.Affinity...); g != nil {
		return Fault{RuleAffinity, g.Key}
	}
	return Fault{}
}

// Members is how many pods of a group are in the node's domain.
func (v View) Members(g *Group) int {
	n := v.tally.Members(g, v.node)
	if v.fresh {
		for _, pod := range v.node.Pods() {
			if v.tally.topology.member(g, pod) {
				if _, counted := g.domain(v.node); counted {
					n++
				}
			}
		}
	}
	return n
}

func (v View) repelled(g *Group) bool {
	domain, ok := v.node.Labels.Get(g.Key)
	if !ok {
		return false
	}
	return v.tally.groups[g.ID].repellers[domain] > 0 || v.fresh && slices.ContainsFunc(v.node.repelling, func(spec *pb.PodSpec) bool {
		return slices.Contains(v.tally.topology.repelling[spec], g)
	})
}

// Balanced reports whether the pod would keep a spread within its skew.
func (v View) Balanced(s Subject, spread Spread) bool {
	if _, ok := v.node.Labels.Get(spread.GetTopologyKey()); !ok {
		return false
	}
	members := v.Members(spread.Group)
	skew := members - v.minimum(spread, members)
	if s.In(spread.Group) {
		skew++
	}
	return skew <= int(spread.GetMaxSkew())
}

// minimum is the count in a spread's emptiest domain, given the count in the node's own.
// A fresh node can change it, with a new domain or with its DaemonSets' pods.
func (v View) minimum(spread Spread, members int) int {
	g, y := spread.Group, v.tally
	widens := v.fresh && y.Widens(g.Scope, v.node)
	if !widens && (!v.fresh || members == y.Members(g, v.node)) {
		return y.minimum(spread)
	}
	domains := len(y.domains[g.Scope.ID])
	if widens {
		domains++
	}
	if members == 0 || domains < int(spread.GetMinDomains()) {
		return 0
	}
	own, _ := v.node.Labels.Get(g.Key)
	for domain := range y.domains[g.Scope.ID] {
		if domain != own {
			members = min(members, y.groups[g.ID].members[domain])
		}
	}
	return members
}

// UnmetAffinity returns the first of a pod's affinity groups that is not met, or nil.
// The first pod of a group that attracts itself may go wherever the keys are.
func (v View) UnmetAffinity(s Subject, groups ...*Group) *Group {
	var unmet *Group
	first := true
	for _, g := range groups {
		if _, ok := v.node.Labels.Get(g.Key); !ok {
			return g
		}
		members := v.Members(g)
		if members == 0 && unmet == nil {
			unmet = g
		}
		first = first && members == 0 && v.tally.Total(g) == 0 && s.In(g)
	}
	if first {
		return nil
	}
	return unmet
}

// Unsettled returns the hard groups in whose domains some requested node's pods cannot be counted yet.
func (t *Topology) Unsettled(nodes []*Node) map[*Group]bool {
	unsettled := map[*Group]bool{}
	for _, n := range nodes {
		if len(n.Alternatives) == 0 {
			continue
		}
		seen := map[*Group]bool{}
		for _, pod := range n.Pods() {
			if model.Daemon(pod.Pod) {
				continue
			}
			for _, g := range t.Memberships(pod) {
				if g.Hard && !seen[g] {
					seen[g], unsettled[g] = true, unsettled[g] || !n.Settled([]*Group{g})
				}
			}
		}
	}
	return unsettled
}

// Settled reports whether a requested node's offerings agree on all that a pod's groups look at.
func (n *Node) Settled(groups []*Group) bool {
	for _, labels := range n.Alternatives {
		other := Node{Name: n.Name, Labels: labels, Taints: n.Taints}
		first := Node{Name: n.Name, Labels: n.Labels, Taints: n.Taints}
		for _, g := range groups {
			a, okA := g.domain(&first)
			b, okB := g.domain(&other)
			if okA != okB || a != b && !g.PerHost() {
				return false
			}
		}
	}
	return true
}
