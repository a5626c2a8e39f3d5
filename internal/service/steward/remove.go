package steward

import pb "joiner.sh/joiner/proto/joiner/v1"

// remove deletes a Node that has no instance any more, and reports whether this is one.
func (p *pass) remove(node *pb.Node) bool {
	id := node.GetInstanceId()
	// EC2 may not list a new node's instance yet.
	old := func() bool { return p.reached(node.GetCreatedAt().AsTime().Add(p.settings.InitializationTimeout)) }
	switch {
	case p.w.Ended[id] != nil:
		p.want(Remove{Node: node})
	case !p.fresh || !node.GetFinalizer() || p.w.Instances[id] != nil:
		return false
	case node.GetDeleting() && (!node.GetReady() || old()):
		p.want(Remove{Node: node})
	case !node.GetReady() && old():
		p.want(Remove{Node: node, UnlessAlive: true})
	default:
		return false
	}
	return true
}
