package assess

import (
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// daemon is the pods of one DaemonSet, or the static pods of one name.
type daemon struct {
	pod      *pb.Pod       // one of them
	requests *pb.Resources // the largest
	// nodes has one of its nodes for each pool in which it runs.
	nodes map[string]*node
}

// daemonSets returns the DaemonSets that new nodes must keep room for. They follow the real pods:
// a dump may lack a DaemonSet, admission may enlarge its pods, and it may select a label that no pool sets.
func (c *cluster) daemonSets() []*pb.DaemonSet {
	daemons, used := map[string]*daemon{}, map[string]bool{}
	for _, n := range c.nodes {
		if !n.packable() {
			continue
		}
		used[n.pool] = true
		for _, pod := range n.overhead {
			uid := pod.GetOwner().GetUid()
			if !model.Daemon(pod) { // The kubelet ends a static pod's name with the node's.
				uid = "static:" + strings.TrimSuffix(model.PodName(pod), "-"+n.GetName())
			}
			if daemons[uid] == nil {
				daemons[uid] = &daemon{pod, &pb.Resources{}, map[string]*node{}}
			}
			daemons[uid].nodes[n.pool] = n
			raise(daemons[uid].requests, pod.GetSpec().GetRequests())
		}
	}
	var sets []*pb.DaemonSet
	for _, set := range world.Sorted(c.today.DaemonSets) {
		set = proto.CloneOf(set)
		sets = append(sets, set)
		d := daemons[set.GetUid()]
		if d == nil {
			continue
		}
		raise(set.GetSpec().GetRequests(), d.requests)
		maps.DeleteFunc(d.nodes, func(_ string, n *node) bool { return c.replacementOf(n).Admits(set.GetSpec()).OK() })
	}
	for _, uid := range slices.Sorted(maps.Keys(daemons)) {
		d := daemons[uid]
		if len(d.nodes) == 0 {
			continue
		}
		where := requirement(model.LabelPool, pb.Operator_OPERATOR_IN, slices.Sorted(maps.Keys(d.nodes))...)
		if c.today.DaemonSets[uid] == nil { // It may also run in a pool that has no node to show it.
			without := slices.DeleteFunc(slices.Sorted(maps.Keys(used)), func(pool string) bool { return d.nodes[pool] != nil })
			where = requirement(model.LabelPool, pb.Operator_OPERATOR_NOT_IN, without...)
		}
		sets = append(sets, &pb.DaemonSet{
			Uid: "seen:" + uid, Namespace: d.pod.GetNamespace(), Name: model.Workload(d.pod).Name, Labels: d.pod.GetLabels(),
			Spec: &pb.PodSpec{
				Requests: d.requests, HostPorts: d.pod.GetSpec().GetHostPorts(), NodeSelector: []*pb.Requirement{where},
				Tolerations: []*pb.Toleration{{Operator: pb.Operator_OPERATOR_EXISTS}},
			},
		})
	}
	return sets
}

// replacementOf returns a node like n, with only the labels and taints that its pool and its type would give it.
func (c *cluster) replacementOf(n *node) *fit.Node {
	pool := c.today.PoolNamed(n.pool)
	labels := map[string]string{}
	maps.Copy(labels, n.GetLabels())
	maps.DeleteFunc(labels, func(key, _ string) bool {
		return model.UsersOwn(key) && !slices.ContainsFunc(pool.GetRequirements(), func(r *pb.Requirement) bool { return r.GetKey() == key })
	})
	labels[model.LabelPool] = n.pool
	return &fit.Node{Labels: fit.Labels{pool.GetLabels(), labels, c.today.Types[n.hardware.Name].GetLabels()}, Taints: pool.GetTaints()}
}

// raise lifts each amount in r to at least the one in floor.
func raise(r, floor *pb.Resources) {
	for name, amount := range model.Amounts(floor) {
		model.SetAmount(r, name, max(amount, model.Amount(r, name)))
	}
}
