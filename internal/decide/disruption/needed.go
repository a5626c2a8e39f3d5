package disruption

import (
	"fmt"
	"time"

	"joiner.sh/joiner/internal/decide/snapshot"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

const (
	// RoomWait is how long a move waits for room to come back, as it does when a rollout's surge ends.
	RoomWait = 30 * time.Second
	// returnWait is how long a controller has to make a pod again, and kube-scheduler to put it back.
	returnWait = 30 * time.Second
	// A pod that has outstayed its grace period by this long is stuck, and nothing will come back for it soon.
	stuckAfter = 5 * time.Minute
)

// LocalVolume keeps a node that holds a claim's data. No setting overrides it, as nothing could bring the data back.
func LocalVolume(s *snapshot.Snapshot, node *pb.Node) Stay {
	if claim := s.LocalClaim(node); claim != "" {
		return Stay{RuleLocalVolume, fmt.Sprintf("it holds the volume of claim %s: delete the claim or the node once the data is not needed", claim)}
	}
	return Stay{}
}

// returning keeps a node while one of its pods is being restarted. Until the pod is back, nothing shows what it needs and what protects it.
func (j *Judge) returning(state *pb.InstanceState, node *pb.Node) Stay {
	first := ""
	for resident := range j.world.PodsOn(node.GetName()) {
		pod := resident.GetPod()
		stuck := pod.GetGoneBy() != nil && j.now.Sub(pod.GetGoneBy().AsTime()) >= stuckAfter
		if name := model.PodName(pod); pod.GetDeleting() && !stuck && model.ComesBack(pod) && (first == "" || name < first) {
			first = name
		}
	}
	switch {
	case first != "":
		return Stay{RuleReturningPod, fmt.Sprintf("pod %s is terminating, and its controller may make it again", first)}
	case state.GetVacatedAt() != nil && j.now.Sub(state.GetVacatedAt().AsTime()) < returnWait:
		return Stay{RuleReturningPod, fmt.Sprintf("a pod has just left it, and its controller has %s to make it again", returnWait)}
	}
	return Stay{}
}

// awaitedByPinned keeps a node for a pending pod that may run nowhere else.
func (j *Judge) awaitedByPinned(node *pb.Node) Stay {
	if j.pinned == nil {
		j.pinned = map[string]string{}
		for state := range j.world.Pending() {
			host, name := model.PinnedTo(state.GetPod()), model.PodName(state.GetPod())
			if host != "" && (j.pinned[host] == "" || name < j.pinned[host]) {
				j.pinned[host] = name
			}
		}
	}
	for _, host := range []string{node.GetName(), node.GetLabels()[model.LabelHostname]} {
		if name := j.pinned[host]; name != "" {
			return Stay{RuleUnmovablePod, fmt.Sprintf("pod %s is pending, and may run on no other node", name)}
		}
	}
	return Stay{}
}
