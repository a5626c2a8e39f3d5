package steward

import (
	"cmp"
	"slices"
	"time"

	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// survey lets a pass skip the nodes that are open and need nothing, which in a large cluster is nearly all of them.
type survey struct {
	// allAt is when a pass next looks at every node.
	allAt time.Time
	// watch has the UIDs of the open nodes that have changed, or that the latest pass had work for.
	watch map[string]bool
	// fresh and watched are what the latest pass found.
	fresh, watched bool
}

func (s *survey) observe(w *world.World, change world.Change) {
	switch change.Kind {
	case world.KindNode:
		s.add(w.Nodes[change.Key])
	case world.KindInstance:
		s.add(w.NodeOf(change.Key))
	case world.KindPool, world.KindNodeClass, world.KindResolution, world.KindNamespace, world.KindSource:
		s.allAt = time.Time{}
	default:
	}
}

// add keeps nothing while the next pass is to look at every node anyway, as in a standby.
func (s *survey) add(node *pb.Node) {
	if node != nil && !s.allAt.IsZero() {
		s.watch[node.GetUid()] = true
	}
}

// unsettled returns the nodes that may need something, by UID. Once in each --status-interval that is all of them.
func (p *pass) unsettled() []*pb.Node {
	s := &p.survey
	watch := s.watch
	s.watch = map[string]bool{}
	if p.reached(s.allAt) || s.fresh != p.fresh || s.watched != p.watched {
		s.allAt, s.fresh, s.watched = p.now.Add(p.settings.StatusInterval), p.fresh, p.watched
		return world.Sorted(p.w.Nodes)
	}
	var nodes []*pb.Node
	for uid := range watch {
		if node := p.w.Nodes[uid]; node != nil {
			nodes = append(nodes, node)
		}
	}
	slices.SortFunc(nodes, func(a, b *pb.Node) int { return cmp.Compare(a.GetUid(), b.GetUid()) })
	return nodes
}

// look reconciles a node, and has the next pass look again unless it is open and needed nothing.
func (p *pass) look(node *pb.Node) *boot {
	wants := p.wants
	b, m := p.reconcile(node), p.w.MachineOfNode(node)
	if p.wants != wants || m.Phase() != world.Open || m.Boot != nil || node.GetHold() != nil || m.State == nil && node.GetFinalizer() {
		p.survey.add(node)
	}
	return b
}
