package decide

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"joiner.sh/joiner/internal/decide/disruption"
	"joiner.sh/joiner/internal/decide/snapshot"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// A drained move waits this long after its latest step for successors that have not come.
const successorWait = 30 * time.Second

// hitch is why a move cannot start yet, or, if it is final, ever.
type hitch struct {
	reason string
	final  bool
}

// advance starts a move, calls it off, or ends it.
func (r *retirer) advance(state *pb.MoveState) {
	move := state.GetMove()
	if !state.GetStarted() {
		switch h, late := r.hitch(state), !r.now.Before(move.GetReadyBy().AsTime()); {
		case !slices.ContainsFunc(move.GetRetirements(), func(planned *pb.Retirement) bool { return r.awaitsStart(move, planned) }):
			r.end(move, true, "its nodes are going anyway")
		case h.final:
			r.end(move, true, h.reason)
		case late && disruption.Certain(move.GetReason()):
			r.start(move)
		case late:
			r.end(move, true, "it could not start in time: "+cmp.Or(h.reason, "the world was stale"))
		case h.reason == "":
			r.start(move)
		}
		return
	}
	if r.world.Paused() == "" {
		r.start(move) // the scheduler may have stopped between two of its retirements
	}
	for _, planned := range move.GetRetirements() {
		if old := r.world.Instances[planned.GetInstanceId()]; old.GetMoveId() == move.GetId() && !old.GetDrained() {
			return
		}
	}
	if len(state.GetSeats()) == 0 || r.now.Sub(state.GetProgressAt().AsTime()) >= successorWait {
		r.end(move, false, "no node of it is left to drain")
	}
}

// awaitsStart reports whether one of a move's nodes is still there, and not retired.
func (r *retirer) awaitsStart(move *pb.Move, planned *pb.Retirement) bool {
	old := r.world.Instances[planned.GetInstanceId()]
	return old.GetMoveId() == move.GetId() && old.GetRetirement() == nil
}

func (r *retirer) start(move *pb.Move) {
	for _, planned := range move.GetRetirements() {
		if !r.awaitsStart(move, planned) {
			continue
		}
		retirement := r.retire(r.world.Instances[planned.GetInstanceId()], planned.GetReason(), planned.GetMessage())
		if retirement.MoveId = move.GetId(); disruption.Optional(move.GetReason()) {
			retirement.GiveUpAt = move.GetDeadline()
		}
	}
}

func (r *retirer) end(move *pb.Move, calledOff bool, message string) {
	r.plan.MoveEnds = append(r.plan.MoveEnds, &pb.MoveEnd{MoveId: move.GetId(), CalledOff: calledOff, Message: message})
	r.plan.Wake = r.now
}

// hitch returns a final hitch if there is one, and otherwise the first.
func (r *retirer) hitch(state *pb.MoveState) hitch {
	if r.world.Paused() != "" {
		return hitch{"Joiner was paused", true}
	}
	var first hitch
	note := func(h hitch) {
		if first.reason == "" || h.final && !first.final {
			first = h
		}
	}
	move := state.GetMove()
	for _, destination := range move.GetDestinations() {
		if destination.GetPlannedId() != "" {
			note(r.replacementHitch(state, destination))
		}
	}
	// Only once the replacements are up is all the room known.
	if first.reason == "" && r.lacksRoom(state) {
		note(hitch{"the room that it counted on is gone", disruption.Certain(move.GetReason()) || r.destinationsAreQuiet(move)})
	}
	evictions, inPool := 0, map[string]int{}
	for _, planned := range move.GetRetirements() {
		inPool[planned.GetPool()]++
		note(r.nodeHitch(move, planned, inPool[planned.GetPool()]))
		evictions += countEvictions(r.world, planned.GetNodeName())
	}
	if evictions > int(move.GetEvictions()) && disruption.Optional(move.GetReason()) {
		note(hitch{"more pods have come to its nodes", true})
	}
	return first
}

// destinationsAreQuiet reports whether no pod has come to a move's destinations, or left them, for a while. Until then a rollout's surge may end.
func (r *retirer) destinationsAreQuiet(move *pb.Move) bool {
	return !slices.ContainsFunc(move.GetDestinations(), func(d *pb.Destination) bool {
		instance := cmp.Or(r.world.Replacement(move.GetId(), d.GetPlannedId()), r.world.Instances[r.world.NodeNamed(d.GetNodeName()).GetInstanceId()])
		return r.now.Sub(instance.GetPodsChangedAt().AsTime()) < disruption.RoomWait
	})
}

// lacksRoom reports whether a pod that a move found a place for now fits nowhere.
func (r *retirer) lacksRoom(state *pb.MoveState) bool {
	var names []string
	for _, planned := range state.GetMove().GetRetirements() {
		names = append(names, planned.GetNodeName())
	}
	roomless := map[string]bool{}
	for _, pod := range r.snapshot.Roomless(state, names) {
		roomless[pod.GetUid()] = true
	}
	return slices.ContainsFunc(state.GetMove().GetDestinations(), func(d *pb.Destination) bool {
		return slices.ContainsFunc(d.GetPodUids(), func(uid string) bool { return roomless[uid] })
	})
}

func (r *retirer) replacementHitch(state *pb.MoveState, destination *pb.Destination) hitch {
	instance := r.world.Replacement(state.GetMove().GetId(), destination.GetPlannedId())
	switch {
	case instance == nil && r.world.Boots[destination.GetPlannedId()] != nil:
		return hitch{reason: "EC2 has not answered for a replacement"}
	case instance == nil:
		return hitch{"a replacement could not be had: " + cmp.Or(state.GetFailure(), "its launch lapsed, or its instance ended"), true}
	}
	id := instance.GetInstance().GetId()
	if verdict := r.snapshot.Replaces(instance, destination.GetPodUids()); verdict.Action != snapshot.Bind {
		return hitch{fmt.Sprintf("replacement %s: %s", id, verdict.Reason), verdict.Action == snapshot.Never}
	}
	if state.GetMove().GetOpen() && r.world.NodeOf(id).GetCordoned() {
		return hitch{reason: fmt.Sprintf("replacement %s is not open", id)}
	}
	return hitch{}
}

// nodeHitch asks again, for a move's nth node in its pool, all that users may have changed while the replacements booted.
func (r *retirer) nodeHitch(move *pb.Move, planned *pb.Retirement, nth int) hitch {
	old, node := r.world.Instances[planned.GetInstanceId()], r.world.NodeOf(planned.GetInstanceId())
	about := func(reason string, final bool) hitch {
		return hitch{"node " + planned.GetNodeName() + ": " + reason, final}
	}
	reason := move.GetReason()
	if !r.awaitsStart(move, planned) || node == nil {
		if disruption.Optional(reason) { // the saving counted on it
			return about("it is going anyway", true)
		}
		return hitch{}
	}
	switch now, _ := r.Want(old); {
	case disruption.Optional(reason):
	case now == disruption.Underused, disruption.Certain(reason) && !disruption.Certain(now):
		return about("the reason to retire it has passed", true)
	}
	if stay := r.Forbids(old, reason); !stay.None() {
		// A rollout uses up a PodDisruptionBudget and restarts pods, but only for a moment.
		return about(stay.Reason, stay.Rule != disruption.RulePodBudget && stay.Rule != disruption.RuleReturningPod)
	}
	if room := r.Room(old, reason); room.Overdrawn(node) {
		return about("its pool's disruption budgets no longer allow it", nth > room.Most())
	}
	// Or the successors of one node's pods could land on the next.
	if node.GetHold().GetOwner() != model.HoldRetirement {
		return about("the steward has not tainted it", false)
	}
	return hitch{}
}
