package world

import (
	"maps"

	"google.golang.org/protobuf/proto"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Copy returns a world that later messages do not change, for a reader that is too slow to hold the fold up.
// It must not be folded further. Copy does only what needs w to stand still, and finish does the rest.
func (w *World) Copy() (finish func() *World) {
	c := New()
	c.Epoch, c.Sequence, c.Time, c.Shadow = w.Epoch, w.Sequence, w.Time, w.Shadow
	for publisher, source := range w.Sources {
		if c.Sources[publisher] = new(*source); source.Syncing() {
			c.Sources[publisher].sync = &openSync{source.sync.id, source.sync.count, maps.Clone(source.sync.mentioned)}
		}
	}
	c.Nodes, c.nodeByName, c.nodeByInstance = maps.Clone(w.Nodes), maps.Clone(w.nodeByName), maps.Clone(w.nodeByInstance)
	c.Pools, c.NodeClasses, c.DaemonSets = maps.Clone(w.Pools), maps.Clone(w.NodeClasses), maps.Clone(w.DaemonSets)
	c.Namespaces, c.Claims, c.Volumes = maps.Clone(w.Namespaces), maps.Clone(w.Claims), maps.Clone(w.Volumes)
	c.StorageClasses, c.AttachLimits = maps.Clone(w.StorageClasses), maps.Clone(w.AttachLimits)
	c.PodBudgets, c.NodeClaims = maps.Clone(w.PodBudgets), maps.Clone(w.NodeClaims)
	c.Types, c.Resolutions, c.Ended = maps.Clone(w.Types), maps.Clone(w.Resolutions), maps.Clone(w.Ended)
	c.Marks, c.Measurements = maps.Clone(w.Marks), maps.Clone(w.Measurements)
	c.Instances, c.Launches, c.Boots = cloned(w.Instances), cloned(w.Launches), cloned(w.Boots)
	c.Classes, c.Breakers, c.Moves, c.Regrets = cloned(w.Classes), cloned(w.Breakers), cloned(w.Moves), cloned(w.Regrets)
	c.ClassBreakers, c.FailedBoots = cloned(w.ClassBreakers), cloned(w.FailedBoots)

	// Nearly every pod has started, and then its state is only the pod.
	pods, waiting := make([]*pb.Pod, 0, len(w.Pods)), map[string]*pb.PodState{}
	for uid, state := range w.Pods {
		if pods = append(pods, state.GetPod()); state.GetPendingSince() != nil || state.GetDisplaced() ||
			state.GetFailure() != nil || len(state.GetRelaxations()) > 0 {
			waiting[uid] = proto.CloneOf(state)
		}
	}
	return func() *World {
		c.Pods = make(map[string]*pb.PodState, len(pods))
		for _, pod := range pods {
			state := waiting[pod.GetUid()]
			if state == nil {
				state = &pb.PodState{}
			}
			state.Pod, c.Pods[pod.GetUid()] = pod, state
			c.indexPod(state)
		}
		return c
	}
}

func cloned[K comparable, M proto.Message](records map[K]M) map[K]M {
	copies := make(map[K]M, len(records))
	for key, record := range records {
		copies[key] = proto.CloneOf(record)
	}
	return copies
}
