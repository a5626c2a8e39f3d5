package actors

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"joiner.sh/joiner/internal/decide/snapshot"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Steward plays a steward that never waits, except for the successors that a move has yet to bring.
type Steward struct {
	// Unbound, if set, is told of each pod that its node could not take.
	Unbound func(pod *pb.Pod, reason string)
}

// Open binds what fits on the booting nodes, and opens them.
func (s *Steward) Open(c *Cluster) {
	w := c.World
	boots := slices.DeleteFunc(world.Sorted(w.Boots), func(boot *pb.BootState) bool { return w.NodeOf(boot.GetInstanceId()) == nil })
	for progress := len(boots) > 0; progress; {
		progress = bindWhatFits(c, boots)
	}
	for _, boot := range boots {
		node, left := w.NodeOf(boot.GetInstanceId()), w.Bindable(boot.GetPlannedId())
		move := w.Moves[boot.GetMoveId()]
		seated := slices.ContainsFunc(move.GetSeats(), func(seat *pb.Seat) bool { return seat.GetPlannedId() == boot.GetPlannedId() })
		if move != nil && (seated || !move.GetStarted()) && !move.GetMove().GetOpen() && len(left) == 0 {
			continue
		}
		for _, state := range left {
			if s.Unbound != nil {
				s.Unbound(state.GetPod(), snapshot.NewBinder(w, nil).Check(state.GetPod(), node).Reason)
			}
		}
		c.EditNode(node, func(n *pb.Node) { n.Cordoned, n.Hold = false, nil })
		c.Publish(pb.Steward, &pb.Event{Body: &pb.Event_NodeOpened{NodeOpened: &pb.Opening{InstanceId: boot.GetInstanceId()}}})
	}
}

// bindWhatFits reports whether it bound any pod. It binds only once all are checked, as a Binder's world must stand still.
func bindWhatFits(c *Cluster, boots []*pb.BootState) bool {
	var pods []*pb.Pod
	var nodes []string
	binder := snapshot.NewBinder(c.World, nil)
	for _, boot := range boots {
		node := c.World.NodeOf(boot.GetInstanceId())
		for _, state := range c.World.Bindable(boot.GetPlannedId()) {
			if binder.Check(state.GetPod(), node).Action == snapshot.Bind {
				binder.Bound(state.GetPod(), node)
				pods, nodes = append(pods, state.GetPod()), append(nodes, node.GetName())
			}
		}
	}
	for i, pod := range pods {
		c.start(pod, nodes[i])
	}
	return len(pods) > 0
}

// Taint taints the nodes that are in a move or retired, and takes the taint off the others.
func (*Steward) Taint(c *Cluster) {
	for _, m := range c.World.Machines() {
		leaving := m.InMove() || m.Retired()
		if m.Node == nil || leaving == (m.Node.GetHold().GetOwner() == model.HoldRetirement) {
			continue
		}
		c.EditNode(m.Node, func(n *pb.Node) {
			n.Hold, n.Taints = nil, slices.DeleteFunc(n.Taints, func(t *pb.Taint) bool { return t.GetKey() == model.TaintDisrupted })
			if leaving {
				n.Hold = &pb.Hold{Owner: model.HoldRetirement}
				n.Taints = append(n.Taints, &pb.Taint{Key: model.TaintDisrupted, Effect: pb.Effect_EFFECT_NO_SCHEDULE})
			}
		})
	}
}

// Drain evicts the pods of retired nodes, and returns them.
func (*Steward) Drain(c *Cluster) (evicted []*pb.Pod) {
	for _, state := range world.Sorted(c.World.Pods) {
		switch pod := state.GetPod(); {
		case !c.World.NodeInfo(pod.GetNodeName()).Machine.Retired():
		case !c.Kubelets.slow(pod):
			c.DeletePod(pod)
			evicted = append(evicted, pod)
		case !pod.GetDeleting():
			terminating := proto.CloneOf(pod)
			terminating.Deleting = true
			c.PutPod(terminating)
			evicted = append(evicted, pod)
		}
	}
	return evicted
}
