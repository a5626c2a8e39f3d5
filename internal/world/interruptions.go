package world

import (
	"cmp"
	"iter"
	"slices"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Interrupted reports whether AWS is taking an instance away. Rebalance advice does not count, and nor does a notice that it is spared from.
func Interrupted(instance *pb.InstanceState) bool {
	return instance.GetInterruption().GetKind() > pb.InterruptionKind_INTERRUPTION_KIND_REBALANCE && !instance.GetSpared()
}

// Survivable reports whether an instance and its disks can outlast the kind of notice that it has.
func Survivable(instance *pb.InstanceState) bool {
	kind := instance.GetInterruption().GetKind()
	return kind <= pb.InterruptionKind_INTERRUPTION_KIND_SCHEDULED_CHANGE || kind == pb.InterruptionKind_INTERRUPTION_KIND_STOPPED
}

// spare takes in that the scheduler will not drain an instance for its notice. Its pods then need no other node.
func (w *World) spare(instance *pb.InstanceState) {
	if !Survivable(instance) {
		return
	}
	instance.Spared = true
	for state := range w.PodsOn(w.NodeOf(instance.GetInstance().GetId()).GetName()) {
		w.settle(state)
	}
}

// Displaced yields the pods on interrupted nodes that stand in for their successors, in no order.
func (w *World) Displaced() iter.Seq[*pb.PodState] {
	return func(yield func(*pb.PodState) bool) {
		for _, states := range w.displaced {
			for _, state := range states {
				if !yield(state) {
					return
				}
			}
		}
	}
}

// Doomed yields the pods whose controllers must soon replace them, as their instances have gone or will within minutes. They come in no order.
func (w *World) Doomed() iter.Seq[*pb.Pod] {
	return func(yield func(*pb.Pod) bool) {
		for name, residents := range w.podsOn {
			node := w.nodeByName[name]
			instance := w.Instances[node.GetInstanceId()]
			warned := Interrupted(instance) && instance.GetInterruption().GetKind() >= pb.InterruptionKind_INTERRUPTION_KIND_SPOT_WARNING
			if node != nil && w.Ended[node.GetInstanceId()] == nil && !warned {
				continue
			}
			for _, r := range residents {
				if replaced(r.Pod) && !yield(r.Pod) {
					return
				}
			}
		}
	}
}

// interrupt keeps the most urgent notice, as they come in any order. The number of a kind that is not known says nothing of its urgency.
func (w *World) interrupt(notice *pb.Interruption) {
	if !pb.Known(notice.GetKind()) {
		return
	}
	w.mark(notice.GetMark())
	id := notice.GetInstanceId()
	instance := w.Instances[id]
	if instance == nil || notice.GetKind() <= instance.GetInterruption().GetKind() {
		return
	}
	already := Interrupted(instance)
	instance.Interruption = &pb.Interruption{InstanceId: id, Kind: notice.GetKind(), Deadline: notice.GetDeadline(), SentAt: notice.GetSentAt()}
	instance.Spared = instance.GetSpared() && Survivable(instance)
	w.changed(KindInstance, id)
	if already || !Interrupted(instance) {
		return
	}
	w.endBoot(instance.GetPlannedId())
	byUID := func(a, b *pb.PodState) int { return cmp.Compare(a.GetPod().GetUid(), b.GetPod().GetUid()) }
	for _, state := range slices.SortedFunc(w.PodsOn(w.NodeOf(id).GetName()), byUID) {
		if pod := state.GetPod(); w.displaces(pod) {
			state.Displaced = true
			w.displaced.add(pod.GetOwner().GetUid(), state)
			w.changed(KindPod, pod.GetUid())
		}
	}
}

// dropUnknownNotices does for a newer scheduler's checkpoint what interrupt does for the log.
func (w *World) dropUnknownNotices() {
	for _, instance := range w.Instances {
		if !pb.Known(instance.GetInterruption().GetKind()) {
			instance.Interruption = nil
		}
	}
}

func (w *World) displaces(pod *pb.Pod) bool {
	return Interrupted(w.Instances[w.nodeByName[pod.GetNodeName()].GetInstanceId()]) && replaced(pod)
}

// replaced reports whether a pod has a controller that will make another, and has not yet.
func replaced(pod *pb.Pod) bool {
	return pod.GetOwner().GetUid() != "" && !model.Overhead(pod) && !pod.GetDeleting() && !model.Finished(pod)
}

// succeed lets a new pod, not yet indexed, take over from a displaced pod of its controller, so that the two never both wait.
func (w *World) succeed(successor *pb.PodState) {
	pod := successor.GetPod()
	// A StatefulSet makes a successor only once its predecessor has gone.
	if len(w.displaced[pod.GetOwner().GetUid()]) == 0 || pod.GetOwner().GetKind() == "StatefulSet" {
		return
	}
	candidates := Sorted(w.displaced[pod.GetOwner().GetUid()])
	// The eviction may be logged after the successor.
	old := candidates[max(0, slices.IndexFunc(candidates, func(s *pb.PodState) bool { return s.GetPod().GetDeleting() }))]
	alike := old.GetPod().GetSpec().GetHash() == pod.GetSpec().GetHash() && slices.Equal(old.GetPod().GetClaims(), pod.GetClaims())
	if alike && model.Pending(pod) && old.GetPlannedId() != "" {
		successor.PlannedId, successor.Relaxations = old.GetPlannedId(), old.GetRelaxations()
	}
	w.settle(old)
}

// settle ends a pod's displacement, if it is displaced.
func (w *World) settle(state *pb.PodState) {
	if !state.GetDisplaced() {
		return
	}
	w.displaced.remove(state.GetPod().GetOwner().GetUid(), state)
	w.assigned.remove(state.GetPlannedId(), state)
	state.Displaced, state.PlannedId, state.Refusal = false, "", ""
	state.Relaxations, state.Failure, state.FailureSequence = nil, nil, 0
	w.changed(KindPod, state.GetPod().GetUid())
}
