package cluster

import (
	"bytes"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	generated "joiner.sh/joiner/internal/decide/workload"
	"joiner.sh/joiner/internal/kube/manifest"
	"joiner.sh/joiner/internal/kube/translate"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func updated(pod *pb.Pod) *pb.Event {
	if model.Pending(pod) {
		return &pb.Event{Body: &pb.Event_PodUnschedulable{PodUnschedulable: pod}}
	}
	return &pb.Event{Body: &pb.Event_PodUpdated{PodUpdated: pod}}
}

// Deleted returns the event for a pod's end.
func Deleted(pod *pb.Pod) *pb.Event {
	return &pb.Event{Body: &pb.Event_PodDeleted{PodDeleted: &pb.Deletion{Uid: pod.GetUid(), Namespace: pod.GetNamespace(), Name: pod.GetName()}}}
}

// Churn returns n events, in the watcher's order. One in fifty updates a node. The others are in equal parts
// the update of a pod, the delete of a pod, and its successor on the same node.
func (c *Cluster) Churn(n int) []*pb.Event {
	var events []*pb.Event
	for range n / 50 {
		events = append(events, &pb.Event{Body: &pb.Event_NodeUpdated{NodeUpdated: c.nodes[c.random.IntN(len(c.nodes))]}})
	}
	var deletes []*pb.Event
	for range (n - len(events)) / 3 {
		i := c.random.IntN(len(c.pods))
		old := c.pods[i]
		next := c.newPod(&workload{namespace: old.GetNamespace(), labels: old.GetLabels(), owner: old.GetOwner(), spec: old.GetSpec()})
		c.start(next, old.GetNodeName())
		next.Claims, c.pods[i] = old.GetClaims(), next
		events, deletes = append(events, updated(next)), append(deletes, Deleted(old))
	}
	for len(events)+len(deletes) < n {
		events = append(events, updated(c.pods[c.random.IntN(len(c.pods))]))
	}
	return append(events, deletes...)
}

// Lone returns the event for one more pod of a running workload, which has either a zone spread or no rule.
// The pod is too large for the room that any node has left.
func (c *Cluster) Lone(spread bool) *pb.Event {
	for {
		w := *c.workloads[c.random.IntN(len(c.workloads))]
		zonal := slices.ContainsFunc(w.spec.GetSpreads(), func(s *pb.Spread) bool { return !s.GetSoft() })
		if plain := len(w.spec.GetSpreads())+len(w.spec.GetAntiAffinity()) == 0; spread && zonal || !spread && plain {
			w.spec = proto.CloneOf(w.spec)
			w.spec.Requests.CpuMilli, w.spec.Hash = 40_000, ""
			translate.SetHash(w.spec)
			return c.pending(&w)
		}
	}
}

// Burst returns the events for n pending pods of new workloads, a third of them spread over zones.
// They select the pool that has no nodes.
func (c *Cluster) Burst(n int) []*pb.Event {
	var events []*pb.Event
	for i := 0; len(events) < n; i++ {
		w := c.draft("job-"+strconv.Itoa(i), namespaceName(0))
		w.spec.NodeSelector = is(model.LabelPool, batchPool)
		w.spec.Tolerations = append(w.spec.Tolerations, &pb.Toleration{Key: batchPool, Operator: pb.Operator_OPERATOR_EXISTS})
		if i%3 == 0 {
			w.spread(model.LabelZone, false)
		}
		translate.SetHash(w.spec)
		for range min(1+c.random.IntN(200), n-len(events)) {
			events = append(events, c.pending(w))
		}
	}
	return events
}

func (c *Cluster) pending(w *workload) *pb.Event {
	pod := c.newPod(w)
	pod.Unschedulable = true
	return updated(pod)
}

// TeamPools returns the events that add some tainted pools of the cluster's node class, and those that delete them.
func (c *Cluster) TeamPools(n int) (added, deleted []*pb.Event, err error) {
	var set manifest.Set
	for team := range n {
		if err := set.Read("team", bytes.NewReader(generated.TeamPool(team))); err != nil {
			return nil, nil, err
		}
	}
	events, err := set.Events()
	for _, event := range events {
		if pool := event.GetPoolUpdated(); pool != nil {
			pool.NodeClass = c.offline.PoolNamed(generalPool).GetNodeClass()
			added, deleted = append(added, event), append(deleted, &pb.Event{Body: &pb.Event_PoolDeleted{PoolDeleted: &pb.Deletion{Uid: pool.GetUid()}}})
		}
	}
	return added, deleted, err
}
