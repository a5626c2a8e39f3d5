package story

import (
	"fmt"
	"time"

	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Waiting says what a pending pod is waiting for.
func Waiting(w *world.World, state *pb.PodState, now time.Time, staleAfter time.Duration) string {
	if boot := w.Boots[state.GetPlannedId()]; boot != nil {
		return model.Printable(booting(w, boot))
	}
	if w.Shadow != nil {
		return waitingInShadow(w.Shadow, state.GetPod())
	}
	if reason := w.Paused(); reason != "" {
		return model.Printable("nothing is launched while Joiner is paused: " + reason)
	}
	if stale := w.Stale(now, staleAfter); stale != "" {
		return "nothing is launched while the world is stale: " + stale
	}
	if health := serviceOf(w, pb.Scheduler, now, staleAfter).Health; health != Healthy {
		return "nothing is launched while the scheduler is " + string(health)
	}
	switch failure := state.GetFailure(); {
	case state.GetRefusal() != "":
		return model.Printable(state.GetRefusal())
	case failure != nil:
		return model.Printable(fmt.Sprintf("launch %s failed with %s, and the scheduler has not planned it again yet",
			failure.GetLaunchId(), failure.GetCode()))
	default:
		return "no launch is planned for it: either a round is still to come, or it fits an open node and waits for kube-scheduler"
	}
}

func booting(w *world.World, boot *pb.BootState) string {
	switch node := w.NodeOf(boot.GetInstanceId()); {
	case boot.GetInstanceId() == "" && w.Launches[boot.GetLaunchId()].GetCall() == nil:
		return "launch " + boot.GetLaunchId() + " is waiting for the launcher"
	case boot.GetInstanceId() == "":
		return "launch " + boot.GetLaunchId() + " is waiting for EC2's answer"
	case node == nil:
		return "instance " + boot.GetInstanceId() + " is booting, and has not registered yet"
	case !node.GetReady():
		return "node " + node.GetName() + " has registered, and is not Ready yet"
	default:
		return "node " + node.GetName() + " is Ready, and Kubernetes does not show the pod on it yet"
	}
}
