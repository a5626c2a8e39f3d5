package world

import (
	"iter"
	"maps"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Replicas yields how many of a controller's pods run on each node, by the node's name and in no order.
// It counts those for which model.Replica is true, and leaves out the terminating.
func (w *World) Replicas(ownerUID string) iter.Seq2[string, int] {
	return maps.All(w.index.replicas[ownerUID])
}

func (x podIndexes) countReplica(pod *pb.Pod, by int) {
	uid, node := pod.GetOwner().GetUid(), pod.GetNodeName()
	if node == "" || !model.Replica(pod) || !replaceable(pod) {
		return
	}
	if x.replicas[uid] == nil {
		x.replicas[uid] = map[string]int{}
	}
	nodes := x.replicas[uid]
	nodes[node] += by
	if nodes[node] == 0 {
		delete(nodes, node)
	}
	if len(nodes) == 0 {
		delete(x.replicas, uid)
	}
}
