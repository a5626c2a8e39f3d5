package provision

import (
	"slices"

	"joiner.sh/joiner/internal/decide/fit"
)

// mostScored is how many fitting nodes are scored for a successor. kube-scheduler stops at about as many in a large cluster.
const mostScored = 100

// likeliest returns the open node that kube-scheduler would likely choose for an evicted pod's successor.
func (s *hostSearch) likeliest(p *Placement) *Host {
	if s.placed.nodes == nil {
		s.placed = whereabouts{nodes: map[string]int{}, zones: map[string]int{}}
	}
	var hosts []*Host
	var nodes []*fit.Node
	s.first(p, func(h *Host) bool {
		if s.keepsScore(h) {
			hosts, nodes = append(hosts, h), append(nodes, h.Node)
		}
		return len(hosts) == mostScored
	})
	if len(hosts) == 0 {
		return nil
	}
	siblings := func(n *fit.Node) (onNode, inZone int) {
		staying, zone := s.result.spreading.of(p.Pod.GetOwner().GetUid()), zoneOf(n)
		return staying.nodes[n.Name] + s.placed.nodes[n.Name], staying.zones[zone] + s.placed.zones[zone]
	}
	best := s.tally.Favourites(p.Pod, s.queue.subject, siblings, nodes)[0]
	s.placed.add(best.Name, zoneOf(best), 1)
	return hosts[slices.Index(nodes, best)]
}
