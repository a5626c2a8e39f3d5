package steward

import (
	"maps"
	"slices"
	"time"

	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// kubeletLag is how long a kubelet is given to see a change to its Node. It admits a pod against its cached
// copy, and fails the pod for good if that still has a NoExecute taint or, in older kubelets, lacks a label.
const kubeletLag = time.Second

// A cachedNode is an earlier version of a node, with only the fields that a kubelet's admission checks.
type cachedNode struct {
	fit.Node
	until time.Time // when its kubelet will have seen the next
}

// observeNode keeps the versions of a booting node that its kubelet may still have in its cache.
func (c *Core) observeNode(w *world.World, node *pb.Node) {
	a := c.arrivals[node.GetInstanceId()]
	if a == nil {
		return
	}
	before := a.node
	a.node = node
	a.cached = slices.DeleteFunc(a.cached, func(n cachedNode) bool { return !n.until.After(w.Time) })
	evicting := slices.DeleteFunc(slices.Clone(before.GetTaints()), func(t *pb.Taint) bool { return t.GetEffect() != pb.Effect_EFFECT_NO_EXECUTE })
	if before != nil && (len(evicting) > 0 || !maps.Equal(before.GetLabels(), node.GetLabels())) {
		a.cached = append(a.cached, cachedNode{
			fit.Node{Name: before.GetName(), Labels: fit.Labels{before.GetLabels()}, Taints: evicting}, w.Time.Add(kubeletLag),
		})
	}
}

// kubeletMayReject reports whether a pod must wait because it does not fit a version of the node that the kubelet may still have.
// A pod waits only on a cordoned node. On any other, kube-scheduler could give its room away meanwhile.
func (p *pass) kubeletMayReject(on PodOnNode) bool {
	a := p.arrivals[on.Node.GetInstanceId()]
	return a != nil && on.Node.GetCordoned() && slices.ContainsFunc(a.cached, func(n cachedNode) bool {
		return !n.Admits(on.Pod.GetSpec()).OK() && !p.reached(n.until)
	})
}
