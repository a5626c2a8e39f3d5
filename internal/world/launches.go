package world

import (
	"cmp"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

func (w *World) requestLaunch(launch *pb.Launch) {
	if w.Launches[launch.GetId()] != nil {
		return
	}
	put(w, nil, KindLaunch, w.Launches, launch.GetId(), &pb.LaunchState{Launch: launch, Sequence: w.Sequence})
	w.spend(launch)
	for _, planned := range launch.GetNodes() {
		put(w, nil, KindBoot, w.Boots, planned.GetId(), &pb.BootState{
			PlannedId: planned.GetId(), LaunchId: launch.GetId(), Template: launch.GetTemplate(), RoundId: launch.GetRoundId(),
			BoughtIn: launch.GetRoundId(), MoveId: launch.GetMoveId(),
		})
		w.assign(planned)
	}
}

// startLaunch keeps the first call only: a second one's token could launch the nodes again.
func (w *World) startLaunch(call *pb.Call) {
	if state := w.Launches[call.GetLaunchId()]; state != nil && state.GetCall() == nil {
		state.Call = call
		w.changed(KindLaunch, call.GetLaunchId())
	}
}

func (w *World) succeedLaunch(success *pb.LaunchSuccess) {
	for _, mark := range success.GetMarks() {
		w.mark(mark)
	}
	launch := w.Launches[success.GetLaunchId()].GetLaunch()
	waiting := w.waitingBoots(launch)
	for _, instance := range success.GetInstances() {
		state := w.putInstance(instance)
		if len(waiting) == 0 || state.GetPlannedId() != "" || state.GetOpened() {
			continue
		}
		boot := waiting[0]
		waiting = waiting[1:]
		if state == nil { // it has already ended
			w.endBoot(boot.GetPlannedId())
			continue
		}
		boot.InstanceId, state.PlannedId, state.BoughtFor = instance.GetId(), boot.GetPlannedId(), boot.GetMoveId()
		w.changed(KindBoot, boot.GetPlannedId())
		w.joinNode(w.NodeOf(instance.GetId()))
	}
	w.noteReplacements(launch.GetMoveId())
	if launch != nil && len(waiting) == 0 {
		w.recordSuccess(launch)
		w.closeLaunch(launch)
	}
}

func (w *World) failLaunch(failure *pb.LaunchFailure) {
	for _, mark := range failure.GetMarks() {
		w.mark(mark)
	}
	launch := w.Launches[failure.GetLaunchId()].GetLaunch()
	if launch == nil {
		return
	}
	if failure.GetClass() != pb.FailureClass_FAILURE_CLASS_PASSING {
		bare := &pb.LaunchFailure{
			LaunchId: launch.GetId(), Class: failure.GetClass(),
			Code: cmp.Or(failure.GetCode(), "Unknown"), Message: failure.GetMessage(),
		}
		if move := w.Moves[launch.GetMoveId()]; move != nil {
			move.Failure = bare.GetCode()
		}
		waiting := w.waitingBoots(launch)
		for _, boot := range waiting {
			for _, state := range w.assigned[boot.GetPlannedId()] {
				state.Failure, state.FailureSequence = bare, w.Sequence
			}
		}
		if len(waiting) == len(launch.GetNodes()) {
			w.recordFailure(launch, bare.GetCode())
		} else {
			w.recordSuccess(launch)
		}
	}
	w.closeLaunch(launch)
}

// waitingBoots returns a launch's planned nodes that have no instance, in order.
func (w *World) waitingBoots(launch *pb.Launch) []*pb.BootState {
	var waiting []*pb.BootState
	for _, planned := range launch.GetNodes() {
		if boot := w.Boots[planned.GetId()]; boot != nil && boot.GetInstanceId() == "" {
			waiting = append(waiting, boot)
		}
	}
	return waiting
}

func (w *World) closeLaunch(launch *pb.Launch) {
	for _, boot := range w.waitingBoots(launch) {
		w.endBoot(boot.GetPlannedId())
	}
	drop(w, KindLaunch, w.Launches, launch.GetId())
}

// endBoot sends the pods that are still assigned to a planned node back to be planned again.
func (w *World) endBoot(plannedID string) {
	boot := w.Boots[plannedID]
	if boot == nil {
		return
	}
	instance := w.Instances[boot.GetInstanceId()]
	w.judge(boot, instance)
	for uid, state := range w.assigned[plannedID] {
		state.PlannedId, state.Relaxations = "", nil
		// Its replacement has come. If it cannot be evicted, a second one would stand empty too.
		if instance.GetOpened() {
			w.settle(state)
		}
		w.changed(KindPod, uid)
	}
	delete(w.assigned, plannedID)
	if instance != nil {
		instance.PlannedId = ""
		w.changed(KindInstance, boot.GetInstanceId())
	}
	drop(w, KindBoot, w.Boots, plannedID)
}
