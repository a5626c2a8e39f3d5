package disruption

import (
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// unread keeps a node if it, one of its pods or one of their volumes has a stand-in. What the node's loss would cost is then not known.
func unread(c *Checker, node *pb.Node) Stay {
	var first string
	note := func(what string) {
		if first == "" || what < first {
			first = what
		}
	}
	if node.GetStandIn() {
		note("its Node")
	}
	for state := range c.World.PodsOn(node.GetName()) {
		pod := state.GetPod()
		if model.Overhead(pod) {
			continue
		}
		if pod.GetStandIn() {
			note("pod " + model.PodName(pod))
		}
		for _, claim := range pod.GetClaims() {
			if volume := c.Volume(pod, claim); volume.GetStandIn() {
				note("volume " + volume.GetName())
			}
		}
	}
	if first == "" {
		return Stay{}
	}
	return Stay{RuleTooLarge, first + " is too large for Joiner to read, or holds text that is not UTF-8: mend it, or delete the node"}
}
