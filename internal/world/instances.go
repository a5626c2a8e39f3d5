package world

import (
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// putInstance returns nil for an instance that has ended.
func (w *World) putInstance(instance *pb.Instance) *pb.InstanceState {
	id := instance.GetId()
	if w.Ended[id] != nil {
		return nil
	}
	state := w.Instances[id]
	if state == nil {
		requested := w.Launches[instance.GetLaunchId()] != nil
		state = &pb.InstanceState{Since: w.now(), Inherited: !requested, Unused: requested}
		w.Instances[id] = state
	}
	state.Instance = instance
	w.changed(KindInstance, id)
	if instance.GetStopping() {
		w.endBoot(state.GetPlannedId())
	}
	w.joinNode(w.NodeOf(id))
	return state
}

func (w *World) endInstance(id string) {
	w.endBoot(w.Instances[id].GetPlannedId())
	drop(w, KindInstance, w.Instances, id)
	w.Ended[id] = &pb.EndedInstance{Id: id, EndedAt: w.now()}
}

func (w *World) open(opening *pb.Opening) {
	instance := w.Instances[opening.GetInstanceId()]
	if instance == nil {
		return
	}
	instance.Opened = true
	w.changed(KindInstance, opening.GetInstanceId())
	boot := w.Boots[instance.GetPlannedId()]
	if boot == nil {
		return
	}
	boot.Until, boot.Lacked = opening.GetUntil(), opening.GetMessage()
	if boot.GetUntil() == nil || w.past(boot.GetUntil()) {
		w.endBoot(boot.GetPlannedId())
	}
}

func (w *World) retire(retirement *pb.Retirement) {
	if instance := w.Instances[retirement.GetInstanceId()]; instance != nil {
		instance.Retirement, instance.RetirementSequence, instance.Stay = retirement, w.Sequence, nil
		w.startMove(retirement)
		if boot := w.Boots[instance.GetPlannedId()]; boot != nil && retirement.GetReason() == pb.RetirementReason_RETIREMENT_REASON_EMPTY {
			boot.RoundId, boot.BoughtIn = "", "" // a replacement that is no longer needed says nothing of its pool
		}
		w.endBoot(instance.GetPlannedId())
		w.changed(KindInstance, retirement.GetInstanceId())
	}
}

func (w *World) drained(id string) {
	if instance := w.Instances[id]; instance.GetRetirement() != nil {
		instance.Drained = true
		w.progress(w.Moves[instance.GetMoveId()])
		w.changed(KindInstance, id)
	}
}

// keep calls a retirement off. The node's wait starts again, so that the watcher can catch up.
func (w *World) keep(step *pb.Step) {
	id := step.GetInstanceId()
	instance := w.Instances[id]
	if instance == nil || instance.GetDrained() {
		return
	}
	if instance.GetRetirement().GetMoveId() != "" {
		w.setBack(instance, pb.RetirementReason_RETIREMENT_REASON_UNSPECIFIED, step.GetMessage())
	}
	instance.Retirement, instance.RetirementSequence, instance.EmptySince, instance.MoveId, instance.BoughtFor = nil, 0, nil, "", ""
	w.checkEmpty(w.NodeOf(id))
	w.changed(KindInstance, id)
}
