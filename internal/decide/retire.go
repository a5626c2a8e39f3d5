package decide

import (
	"fmt"
	"slices"
	"time"

	"joiner.sh/joiner/internal/disruption"
	"joiner.sh/joiner/internal/fit"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/snapshot"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

const joinAdvice = "check its console output, its role's access entry and its security groups"

// Retire chooses the instances to give back. On a stale or paused world it chooses none.
func Retire(w *world.World, settings *pb.Settings, now time.Time) Plan {
	plan := Plan{RoundID: fmt.Sprintf("%s-%d-retire", w.Epoch, w.Sequence)}
	if w.Stale(now, settings.GetStaleAfter().AsDuration()) != "" || w.Paused() != "" {
		return plan
	}
	retire := func(state *pb.InstanceState, reason pb.RetirementReason, message string) {
		instance := state.GetInstance()
		plan.Retirements = append(plan.Retirements, &pb.Retirement{
			InstanceId: instance.GetId(), Reason: reason, Message: message,
			Pool: instance.GetPool(), NodeName: w.NodeOf(instance.GetId()).GetName(),
		})
	}
	timeout := settings.GetRegistrationTimeout().AsDuration()
	instances := world.Sorted(w.Instances)
	// After history is lost, any node may be one that pods are counting on.
	recovering := slices.ContainsFunc(instances, func(state *pb.InstanceState) bool {
		return state.GetInherited() && now.Sub(state.GetSince().AsTime()) < timeout
	})
	for _, state := range instances {
		switch node := w.NodeOf(state.GetInstance().GetId()); {
		case state.GetRetirement() != nil:
		case world.Interrupted(state):
			retire(state, pb.RetirementReason_RETIREMENT_REASON_INTERRUPTED, describeInterruption(state.GetInterruption()))
		case state.GetInstance().GetStopping():
			retire(state, pb.RetirementReason_RETIREMENT_REASON_INTERRUPTED, "EC2 is shutting it down, or has stopped it")
		case node.GetDeleting():
			retire(state, pb.RetirementReason_RETIREMENT_REASON_NODE_DELETED, "its Node is being deleted")
		case node != nil || recovering:
		case state.GetRegistered():
			retire(state, pb.RetirementReason_RETIREMENT_REASON_NODE_DELETED, "its Node was deleted")
		case now.Sub(state.GetSince().AsTime()) >= timeout:
			retire(state, pb.RetirementReason_RETIREMENT_REASON_NEVER_REGISTERED,
				fmt.Sprintf("it did not register within %s: %s", timeout, joinAdvice))
		}
	}
	if recovering {
		return plan
	}
	rooms := map[string]*disruption.Room{}
	for _, state := range unwanted(w, disruption.Eligible(w, now)) {
		pool := w.PoolNamed(state.GetInstance().GetPool())
		if pool == nil {
			retire(state, pb.RetirementReason_RETIREMENT_REASON_POOL_DELETED, "it is empty, and its pool was deleted")
			continue
		}
		if rooms[pool.GetName()] == nil {
			rooms[pool.GetName()] = disruption.Allowance(w, pool, disruption.ReasonEmpty, now)
		}
		if rooms[pool.GetName()].Take(w.NodeOf(state.GetInstance().GetId())) {
			retire(state, pb.RetirementReason_RETIREMENT_REASON_EMPTY,
				fmt.Sprintf("it has been empty for %s", now.Sub(state.GetEmptySince().AsTime()).Truncate(time.Second)))
		}
	}
	return plan
}

func describeInterruption(notice *pb.Interruption) string {
	text := "AWS gave notice (" + model.InterruptionName(notice.GetKind()) + ")"
	if deadline := notice.GetDeadline(); deadline != nil {
		text += " for " + deadline.AsTime().Format(time.RFC3339)
	}
	return text
}

// unwanted leaves out the empty nodes that kube-scheduler may be about to use.
func unwanted(w *world.World, empty []*pb.InstanceState) []*pb.InstanceState {
	if len(empty) == 0 {
		return nil
	}
	s := snapshot.New(w)
	var pending []fit.Pod
	for state := range w.Pending() {
		pending = append(pending, s.Pod(state.GetPod()))
	}
	if len(pending) == 0 {
		return empty
	}
	var nodes []*fit.Node
	byInstance := map[string]*fit.Node{}
	for _, h := range s.Hosts() {
		nodes, byInstance[h.InstanceID] = append(nodes, h.Node), h.Node
	}
	topology := fit.NewTopology(s.Namespaces(), pending, nodes)
	tally := topology.Tally(nodes)
	return slices.DeleteFunc(empty, func(state *pb.InstanceState) bool {
		node := byInstance[state.GetInstance().GetId()]
		return slices.ContainsFunc(pending, func(pod fit.Pod) bool {
			return pod.GetNominatedNodeName() == node.Name && s.Nominated(pod.Pod) ||
				len(pod.GetSpec().GetUnmodelled()) == 0 && node.Check(pod).OK() && tally.On(node).Check(topology.Subject(pod)).OK()
		})
	})
}
