package disruption

import (
	"time"

	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Eligible returns the instances whose nodes have been empty for their pool's time, by ID.
// An empty node whose pool is gone has no time left.
func Eligible(w *world.World, now time.Time) []*pb.InstanceState {
	var eligible []*pb.InstanceState
	for _, instance := range world.Sorted(w.Instances) {
		node := w.NodeOf(instance.GetInstance().GetId())
		if instance.GetEmptySince() == nil || instance.GetRetirement() != nil ||
			!settled(instance, node) || instance.GetPlannedId() != "" || blocked(w, node) {
			continue
		}
		pool := w.PoolNamed(instance.GetInstance().GetPool())
		after := pool.GetDisruption().GetConsolidateAfter()
		// An invalid pool's settings cannot be trusted, so its nodes stay.
		if pool == nil || after != nil && len(pool.GetProblems()) == 0 &&
			now.Sub(instance.GetEmptySince().AsTime()) >= after.AsDuration() {
			eligible = append(eligible, instance)
		}
	}
	return eligible
}

// settled reports whether a node has finished booting. The label outlives the log.
func settled(instance *pb.InstanceState, node *pb.Node) bool {
	return instance.GetOpened() || instance.GetPlannedId() == "" && node.GetLabels()[model.LabelInitialized] != ""
}

func blocked(w *world.World, node *pb.Node) bool {
	for state := range w.PodsOn(node.GetName()) {
		if state.GetPod().GetDoNotDisrupt() {
			return true
		}
	}
	return node.GetDoNotDisrupt() || node.GetDeleting()
}
