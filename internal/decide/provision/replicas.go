package provision

import (
	"maps"
	"slices"

	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/decide/snapshot"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
)

// By default kube-scheduler spreads a controller's pods over nodes and zones. It cannot do so for pods that Joiner
// binds, or over nodes that were never bought, so a plan does it instead. This file counts the replicas,
// apart.go keeps them off one node, and zones.go keeps them out of one zone.
//
// Replicas are counted by controller, as kube-scheduler counts them. In a rollout, the old revision's pods are about to go.

// whereabouts is how many of one controller's pods are on each node, and in each zone.
type whereabouts struct {
	total        int
	nodes, zones map[string]int
}

func (x *whereabouts) add(node, zone string, n int) {
	x.total += n
	x.nodes[node] += n
	x.zones[zone] += n
}

// census knows the replicas that have a node already. It reads a controller when that is first asked about.
type census struct {
	world *world.World
	hosts []snapshot.Host
	// assigned holds, by controller, the booting host of each of its pods that has one.
	assigned map[string][]*fit.Node
	known    map[string]*whereabouts
	// lifeless says of each zone with open nodes whether all of those are dead.
	lifeless map[string]bool
}

// allDead reports whether a zone has open nodes, and none that is alive. It may have failed, with too few nodes to show an outage.
func (c *census) allDead(zone string) bool {
	if c.lifeless == nil {
		c.lifeless = map[string]bool{}
		for _, info := range c.world.NodeInfos() {
			if so, seen := c.lifeless[info.Zone]; info.Phase == world.Open && (so || !seen) {
				c.lifeless[info.Zone] = model.Dead(info.Machine.Node)
			}
		}
	}
	return c.lifeless[zone]
}

// of leaves out the replicas on nodes that are going or not Ready. The result is shared.
func (c *census) of(controller string) *whereabouts {
	if c.known == nil {
		c.known, c.assigned = map[string]*whereabouts{}, map[string][]*fit.Node{}
		for _, h := range c.hosts {
			if h.Machine.Boot == nil {
				continue
			}
			for _, state := range c.world.Assigned(h.Machine.Boot.GetPlannedId()) {
				uid := state.GetPod().GetOwner().GetUid()
				c.assigned[uid] = append(c.assigned[uid], h.Node)
			}
		}
	}
	if x := c.known[controller]; x != nil {
		return x
	}
	x := &whereabouts{nodes: map[string]int{}, zones: map[string]int{}}
	for name, n := range c.world.Replicas(controller) {
		if info := c.world.NodeInfo(name); info.Machine.Node.GetReady() && info.Phase <= world.Open {
			x.add(name, info.Zone, n)
		}
	}
	for _, node := range c.assigned[controller] {
		x.add(node.Name, zoneOf(node), 1)
	}
	c.known[controller] = x
	return x
}

func zoneOf(node *fit.Node) string {
	zone, _ := node.Labels.Get(model.LabelZone)
	return zone
}

// spreading is what one call of Provision knows about replicas.
type spreading struct {
	*census
	percent int64
	// budget is what spreading may still add to the plan's price.
	budget int64
	// leaving holds, by controller, the node of each pod that would be evicted.
	leaving map[string][]*fit.Node
	sole    map[string]*soleNode
}

// soleNode is the node that has all of a controller's replicas so far. The name is empty if there are none, or several.
type soleNode struct {
	name    string
	several bool
}

func (s *soleNode) note(name string) {
	s.several = s.several || s.name != "" && s.name != name
	s.name = name
	if s.several {
		s.name = ""
	}
}

func newSpreading(p *Planner, pods []Pod) *spreading {
	s := &spreading{census: p.census, percent: int64(p.settings.GetSpreadPercent()), leaving: map[string][]*fit.Node{}, sole: map[string]*soleNode{}}
	for _, pod := range pods {
		if controller := s.controller(pod.Class, pod.Pod); pod.From != nil && controller != "" {
			s.leaving[controller] = append(s.leaving[controller], pod.From)
		}
	}
	return s
}

// controller returns the UID of a pod's controller, or "" if the pod is not to be spread.
func (s *spreading) controller(c *Class, pod fit.Pod) string {
	if s.percent == 0 || !model.Replica(pod.Pod) ||
		slices.ContainsFunc(c.subject.Affinity, (*fit.Group).PerHost) || slices.ContainsFunc(c.subject.PreferredAffinity, (*fit.Group).PerHost) {
		return ""
	}
	return pod.GetOwner().GetUid()
}

// soleNodeOf is never nil. It may lag when verify sends pods back, so it serves only to choose among nodes that all fit.
func (s *spreading) soleNodeOf(p *Placement) *soleNode {
	if p.controller == "" {
		return &soleNode{}
	}
	if sole := s.sole[p.controller]; sole != nil {
		return sole
	}
	nodes, leaving := s.of(p.controller).nodes, s.leaving[p.controller]
	sole := &soleNode{several: len(nodes) > len(leaving)+1}
	s.sole[p.controller] = sole
	if sole.several {
		return sole
	}
	staying := maps.Clone(nodes)
	for _, node := range leaving {
		staying[node.Name]--
	}
	for name, n := range staying {
		if n > 0 {
			sole.note(name)
		}
	}
	return sole
}

// replicas is one controller's pods, as they will be if the plan is carried out.
type replicas struct {
	total int
	// zones leaves out those whose zone is still to be chosen.
	zones map[string]int
	// onNode is by the index of a node in an order.
	onNode map[int]int
}

// half is how many may share a node or a zone without crowding it.
func (x *replicas) half() int { return (x.total + 1) / 2 }

// replicasOf returns, by controller, the replicas of the placements that are unsettled. It leaves out those of which there is only one.
func (s *spreading) replicasOf(placements []*Placement, unsettled func(*Placement) bool) map[string]*replicas {
	all := map[string]*replicas{}
	for _, p := range placements {
		if p.controller == "" || !unsettled(p) {
			continue
		}
		if all[p.controller] == nil {
			all[p.controller] = s.staying(p.controller)
		}
		all[p.controller].total++
	}
	for _, p := range placements {
		if x := all[p.controller]; x != nil && !unsettled(p) {
			x.total++
			x.zones[zoneOf(p.Host.Node)]++
		}
	}
	maps.DeleteFunc(all, func(_ string, x *replicas) bool { return x.total < 2 })
	return all
}

// staying returns a controller's replicas that are no part of the demand.
func (s *spreading) staying(controller string) *replicas {
	now := s.of(controller)
	x := &replicas{total: now.total, zones: maps.Clone(now.zones)}
	for _, node := range s.leaving[controller] {
		if now.nodes[node.Name] > 0 {
			x.total--
			x.zones[zoneOf(node)]--
		}
	}
	return x
}
