package fit

import (
	"maps"
	"math"
)

// Tally counts a topology's groups over a set of nodes.
type Tally struct {
	topology *Topology
	groups   []counts
	domains  []map[string]struct{} // by scope
	scratch  []Pod
}

type counts struct {
	members   map[string]int // by domain, without zeros
	repellers map[string]int // pods whose anti-affinity repels the members
	total     int
	least     int // the smallest of members, or 0 if that must be worked out again
}

// Tally counts the pods on some nodes.
func (t *Topology) Tally(nodes []*Node) *Tally {
	y := &Tally{topology: t, groups: make([]counts, len(t.Groups)), domains: make([]map[string]struct{}, len(t.Scopes))}
	for i := range y.domains {
		y.domains[i] = map[string]struct{}{}
	}
	for _, node := range nodes {
		y.AddNode(node)
	}
	return y
}

// Clone returns a copy that can be added to without changing y.
func (y *Tally) Clone() *Tally {
	c := y.topology.Tally(nil)
	for i, g := range y.groups {
		c.groups[i] = counts{maps.Clone(g.members), maps.Clone(g.repellers), g.total, g.least}
	}
	for i, domains := range y.domains {
		maps.Copy(c.domains[i], domains)
	}
	return c
}

// AddNode counts a node's domains and the pods on it.
func (y *Tally) AddNode(n *Node) {
	if len(y.groups) == 0 {
		return
	}
	for scope := range y.topology.ScopesFor(n.Labels) {
		y.AddDomain(scope, n)
	}
	var room [8]*Group
	for _, pod := range y.mayCount(n) {
		y.count(y.topology.appendCounting(room[:0], pod), nil, n, true)
	}
	for _, spec := range n.repelling {
		y.count(nil, y.topology.repelling[spec], n, true)
	}
}

// mayCount returns at least those of a node's pods that are in a counted group. The result is good until the next call.
func (y *Tally) mayCount(n *Node) []Pod {
	x := &y.topology.counted
	switch {
	case n.unread == nil:
		return n.pods
	case len(y.topology.byClaim) > 0:
		y.scratch = n.unread.AppendAll(y.scratch[:0])
	case len(x.unindexed) > 0 || len(x.filters) > mostFilters:
		y.scratch = n.unread.AppendLabelled(y.scratch[:0], nil)
	case len(x.filters) == 0:
		return n.pods
	default:
		y.scratch = n.unread.AppendLabelled(y.scratch[:0], x.filters)
	}
	y.scratch = append(y.scratch, n.pods...)
	return y.scratch
}

// With more label filters than this, it is quicker to read every pod than to try them all.
const mostFilters = 32

// AddDomain counts the node's domain in one scope, if it takes part.
func (y *Tally) AddDomain(scope *Scope, n *Node) {
	domain, ok := n.label(scope.Key)
	if _, known := y.domains[scope.ID][domain]; ok && !known && scope.Includes(n) {
		y.domains[scope.ID][domain] = struct{}{}
	}
}

// Widens reports whether adding a node would give a scope a new domain.
func (y *Tally) Widens(scope *Scope, n *Node) bool {
	domain, _ := n.Labels.Get(scope.Key)
	_, known := y.domains[scope.ID][domain]
	return !known && scope.Includes(n)
}

// Add counts a pod on a node that the tally has.
func (y *Tally) Add(s Subject, n *Node) { y.count(s.Member, s.AntiAffinity, n, true) }

// AddFresh counts a pod on some new node like n. Which pods will share that node
// is not known yet, so rules about hosts are left to the caller.
func (y *Tally) AddFresh(s Subject, n *Node) { y.count(s.Member, s.AntiAffinity, n, false) }

func (y *Tally) count(member, repelled []*Group, n *Node, hosts bool) {
	for _, g := range member {
		domain, ok := g.domain(n)
		if !ok || !g.counted {
			continue
		}
		c := &y.groups[g.ID]
		c.total++
		if hosts || !g.PerHost() {
			if c.members[domain] <= c.least {
				c.least = 0
			}
			c.members = increment(c.members, domain)
			if g.Scope != nil {
				y.domains[g.Scope.ID][domain] = struct{}{}
			}
		}
	}
	for _, g := range repelled {
		if !g.matters {
			continue
		}
		if domain, ok := g.domain(n); ok && (hosts || !g.PerHost()) {
			y.groups[g.ID].repellers = increment(y.groups[g.ID].repellers, domain)
		}
	}
}

// Remove stops counting a pod that is to be evicted. The domains stay, as its node does until it is drained. It still
// counts for an affinity wider than a host: pods go one by one, so successors must follow those that have not gone yet.
func (y *Tally) Remove(s Subject, n *Node) {
	for _, g := range s.Member {
		if domain, ok := g.domain(n); ok && g.counted && (!g.Attracting || g.PerHost()) {
			c := &y.groups[g.ID]
			c.total, c.least = c.total-1, 0
			decrement(c.members, domain)
		}
	}
	for _, g := range s.AntiAffinity {
		if domain, ok := g.domain(n); ok {
			decrement(y.groups[g.ID].repellers, domain)
		}
	}
}

func decrement(m map[string]int, key string) {
	m[key]--
	if m[key] == 0 {
		delete(m, key)
	}
}

func increment(m map[string]int, key string) map[string]int {
	if m == nil {
		m = map[string]int{}
	}
	m[key]++
	return m
}

// Members is how many pods of a group, which some subject has a rule about, are in a node's domain.
func (y *Tally) Members(g *Group, n *Node) int {
	if domain, ok := n.Labels.Get(g.Key); ok {
		return y.groups[g.ID].members[domain]
	}
	return 0
}

// Total is how many pods a group has.
func (y *Tally) Total(g *Group) int { return y.groups[g.ID].total }

// Occupied is how many domains hold pods of a group.
func (y *Tally) Occupied(g *Group) int { return len(y.groups[g.ID].members) }

// minimum is the count in a spread's emptiest domain.
func (y *Tally) minimum(spread Spread) int {
	c, domains := &y.groups[spread.Group.ID], len(y.domains[spread.Group.Scope.ID])
	if len(c.members) < max(domains, 1) || domains < int(spread.GetMinDomains()) {
		return 0
	}
	if c.least == 0 {
		c.least = math.MaxInt
		for _, n := range c.members {
			c.least = min(c.least, n)
		}
	}
	return c.least
}
