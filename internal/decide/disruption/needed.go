package disruption

import (
	"fmt"
	"time"

	"joiner.sh/joiner/internal/decide/snapshot"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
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

// Spared says why a machine is left alone despite maintenance or a stop. Its disks outlast both, and would not outlast its termination.
func Spared(s *snapshot.Snapshot, m world.Machine) Stay {
	if m.Node == nil || !m.Survivable() {
		return Stay{}
	}
	return LocalVolume(s, m.Node)
}

// returning keeps a node while one of its pods is being restarted. Until the pod is back, nothing shows what it needs and what protects it.
func returning(c *Checker, m world.Machine) Stay {
	first := ""
	for resident := range c.World.PodsOn(m.Node.GetName()) {
		pod := resident.GetPod()
		stuck := pod.GetGoneBy() != nil && !c.Within(pod.GetGoneBy(), stuckAfter)
		if name := model.PodName(pod); pod.GetDeleting() && !stuck && model.ComesBack(pod) && (first == "" || name < first) {
			first = name
		}
	}
	switch {
	case first != "":
		return Stay{RuleReturningPod, fmt.Sprintf("pod %s is terminating, and its controller may make it again", first)}
	case m.State.GetVacatedAt() != nil && c.Within(m.State.GetVacatedAt(), returnWait):
		return Stay{RuleReturningPod, fmt.Sprintf("a pod has just left it, and its controller has %s to make it again", returnWait)}
	}
	return Stay{}
}

// pinnedPods returns, for each host that pending pods are pinned to, the first of them by name.
func pinnedPods(w *world.World) map[string]string {
	pinned := map[string]string{}
	for state := range w.Pending() {
		host, name := model.PinnedTo(state.GetPod()), model.PodName(state.GetPod())
		if host != "" && (pinned[host] == "" || name < pinned[host]) {
			pinned[host] = name
		}
	}
	return pinned
}

// awaitedByPinned keeps a node for a pending pod that may run nowhere else.
func awaitedByPinned(c *Checker, node *pb.Node) Stay {
	for _, host := range []string{node.GetName(), node.GetLabels()[model.LabelHostname]} {
		if name := c.pinned()[host]; name != "" {
			return Stay{RuleUnmovablePod, fmt.Sprintf("pod %s is pending, and may run on no other node", name)}
		}
	}
	return Stay{}
}
