package steward

import (
	"time"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// lateBindWait is how long a bind of an earlier steward may still take effect: the API server's own limit on a request.
const lateBindWait = time.Minute

// takeover records the nodes that an earlier steward may have been binding pods to when this term began.
// Kubernetes cannot fence its calls, so they may still take effect.
type takeover struct {
	// sequence is how far the log reached, and nodes has the UIDs of the nodes that had an admission hold.
	sequence uint64
	nodes    map[string]bool
	until    time.Time
	// binding says that a pod which was pending then still is.
	binding bool
}

// noteTakeover looks at the world in a term's first pass that can trust it, and forgets it when it no longer matters.
func (p *pass) noteTakeover() {
	if !p.begun && p.watched {
		p.begun, p.takeover = true, &takeover{sequence: p.w.Sequence, nodes: map[string]bool{}, until: p.now.Add(lateBindWait)}
		for uid, node := range p.w.Nodes {
			if node.GetHold().GetOwner() == model.HoldAdmission {
				p.takeover.nodes[uid] = true
			}
		}
	}
	switch t := p.takeover; {
	case t == nil:
	case len(t.nodes) == 0 || p.reached(t.until):
		p.takeover = nil
	default:
		t.binding = p.pendingSince(t.sequence)
	}
}

// pendingSince reports whether a pod that was pending at some point of the log still is.
func (p *pass) pendingSince(sequence uint64) bool {
	for state := range p.w.Pending() {
		if state.GetPendingSequence() <= sequence {
			return true
		}
	}
	return false
}

// inherited reports whether an earlier steward may have written to a node, or may yet, without the log showing it.
func (p *pass) inherited(node *pb.Node) bool {
	return p.takeover != nil && p.takeover.nodes[node.GetUid()]
}

// mayGetLateBind reports whether a node must not be tainted yet, because a pod could then be bound to it despite the taint.
func (p *pass) mayGetLateBind(node *pb.Node) bool { return p.inherited(node) && p.takeover.binding }

// mayBeSkewed reports whether a late bind could skew a topology spread. That happens if it lands on
// a node that is being deleted or interrupted, because the scheduler has planned its pods elsewhere.
func (p *pass) mayBeSkewed() bool {
	if p.takeover == nil || !p.takeover.binding {
		return false
	}
	for uid := range p.takeover.nodes {
		node := p.w.Nodes[uid]
		if node.GetDeleting() || p.w.MachineOfNode(node).Interrupted() {
			return true
		}
	}
	return false
}

// awaitsLateBind reports whether a new node stays cordoned. An interrupted node's pods are planned elsewhere, but an earlier steward
// may still bind one to it. That would overcommit it if kube-scheduler had filled it, or skew a spread if kube-scheduler had filled another.
func (p *pass) awaitsLateBind(b *boot) bool {
	return b.node.GetCordoned() && p.mayBeSkewed()
}
