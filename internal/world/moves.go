package world

import (
	"slices"
	"time"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// A launch this soon after a consolidation may be buying back what that gave up, and a regret is remembered for so long.
const (
	regretWithin   = 15 * time.Minute
	rememberRegret = 6 * time.Hour
)

func (w *World) planMove(move *pb.Move) {
	if w.Moves[move.GetId()] != nil || move.GetDeadline() == nil {
		return
	}
	state := &pb.MoveState{Move: move, Sequence: w.Sequence}
	for _, destination := range move.GetDestinations() {
		state.Seats = append(state.Seats, w.seats(destination)...)
	}
	put(w, nil, KindMove, w.Moves, move.GetId(), state)
	for _, retirement := range move.GetRetirements() {
		if instance := w.Instances[retirement.GetInstanceId()]; instance != nil && instance.GetRetirement() == nil && instance.GetMoveId() == "" {
			instance.MoveId, instance.Stay = move.GetId(), nil
			w.changed(KindInstance, retirement.GetInstanceId())
		}
	}
}

func (w *World) seats(destination *pb.Destination) []*pb.Seat {
	var seats []*pb.Seat
	byOwner := map[string]*pb.Seat{}
	for _, uid := range destination.GetPodUids() {
		pod := w.Pods[uid].GetPod()
		owner := pod.GetOwner().GetUid()
		if owner == "" {
			continue
		}
		if byOwner[owner] == nil {
			byOwner[owner] = &pb.Seat{
				PlannedId: destination.GetPlannedId(), NodeName: destination.GetNodeName(), OwnerUid: owner, Requests: pod.GetSpec().GetRequests(),
			}
			seats = append(seats, byOwner[owner])
		}
		byOwner[owner].Count++
	}
	return seats
}

// Replacement returns the instance that a move's planned node became, or nil.
func (w *World) Replacement(moveID, plannedID string) *pb.InstanceState {
	return w.Instances[w.Moves[moveID].GetReplacements()[plannedID]]
}

// noteReplacements notes which instances a move's planned nodes became. Either may be logged first.
func (w *World) noteReplacements(moveID string) {
	move := w.Moves[moveID]
	for _, destination := range move.GetMove().GetDestinations() {
		if id := w.Boots[destination.GetPlannedId()].GetInstanceId(); id != "" {
			if move.Replacements == nil {
				move.Replacements = map[string]string{}
			}
			move.Replacements[destination.GetPlannedId()] = id
		}
	}
}

// Seating reports whether a move's seats may be taken: it has started, or one of its nodes is going without waiting for that.
func (w *World) Seating(move *pb.MoveState) bool {
	return move.GetStarted() || slices.ContainsFunc(move.GetMove().GetRetirements(), func(planned *pb.Retirement) bool {
		old := w.Instances[planned.GetInstanceId()]
		return old == nil || old.GetRetirement() != nil || Interrupted(old)
	})
}

// Expects reports whether a started move has a seat for a pod.
func (w *World) Expects(pod *pb.Pod) bool {
	for _, move := range w.Moves {
		if move.GetStarted() && slices.ContainsFunc(move.GetSeats(), func(s *pb.Seat) bool { return s.GetOwnerUid() == pod.GetOwner().GetUid() }) {
			return true
		}
	}
	return false
}

// takeSeat counts a pod that has just been assigned or bound as a successor. If it went
// where it has no seat, one on an open node is given up first, as those keep no room.
func (w *World) takeSeat(pod *pb.Pod, plannedID string) {
	if len(w.Moves) == 0 {
		return
	}
	var in *pb.MoveState
	at, best := 0, 0
	for _, move := range Sorted(w.Moves) {
		for i, seat := range move.GetSeats() {
			if seat.GetOwnerUid() != pod.GetOwner().GetUid() || !w.Seating(move) {
				continue
			}
			if rank := w.rankSeat(move, seat, pod, plannedID); rank > best {
				in, at, best = move, i, rank
			}
		}
	}
	if in == nil {
		return
	}
	if in.Seats[at].Count--; in.GetSeats()[at].GetCount() == 0 {
		in.Seats = slices.Delete(in.Seats, at, at+1)
	}
	w.progress(in)
}

func (w *World) rankSeat(move *pb.MoveState, seat *pb.Seat, pod *pb.Pod, plannedID string) int {
	name := seat.GetNodeName()
	if seat.GetPlannedId() != "" {
		name = w.NodeOf(move.GetReplacements()[seat.GetPlannedId()]).GetName()
	}
	switch {
	case plannedID != "" && plannedID == seat.GetPlannedId(), plannedID == "" && name == pod.GetNodeName():
		return 3
	case seat.GetPlannedId() == "":
		return 2
	}
	return 1
}

func (w *World) progress(move *pb.MoveState) {
	if move != nil {
		move.ProgressAt = w.now()
		w.changed(KindMove, move.GetMove().GetId())
	}
}

// startMove follows the first retirement of a move.
func (w *World) startMove(retirement *pb.Retirement) {
	move := w.Moves[retirement.GetMoveId()]
	if move == nil || move.GetStarted() {
		return
	}
	move.Started = true
	w.progress(move)
	if pool := w.PoolNamed(retirement.GetPool()); pool != nil && retirement.GetReason() == pb.RetirementReason_RETIREMENT_REASON_UNDERUSED {
		if w.Regrets[pool.GetUid()] == nil {
			w.Regrets[pool.GetUid()] = &pb.RegretState{PoolUid: pool.GetUid()}
		}
		regret := w.Regrets[pool.GetUid()]
		regret.ConsolidatedAt, regret.MarginMicros = w.now(), move.GetMove().GetSavingMicros()/2
	}
}

// spend counts a launch for pending pods against its pool's latest consolidation.
func (w *World) spend(launch *pb.Launch) {
	regret := w.Regrets[launch.GetTemplate().GetPoolUid()]
	if regret.GetConsolidatedAt() == nil || launch.GetMoveId() != "" || len(launch.GetOfferings()) == 0 {
		return
	}
	regret.MarginMicros -= launch.GetOfferings()[0].GetPriceMicros() * int64(len(launch.GetNodes()))
	if regret.GetMarginMicros() <= 0 {
		regret.Regrets++
		regret.ConsolidatedAt, regret.MarginMicros, regret.RegrettedAt = nil, 0, w.now()
	}
}

func (w *World) endMove(end *pb.MoveEnd) {
	move := w.Moves[end.GetMoveId()]
	if move == nil {
		return
	}
	drop(w, KindMove, w.Moves, end.GetMoveId())
	for _, retirement := range move.GetMove().GetRetirements() {
		if instance := w.Instances[retirement.GetInstanceId()]; instance.GetMoveId() == end.GetMoveId() {
			if instance.MoveId = ""; instance.GetRetirement() == nil {
				w.setBack(instance, move.GetMove().GetReason(), end.GetMessage())
			}
			w.changed(KindInstance, retirement.GetInstanceId())
		}
	}
	for _, id := range Sorted(move.GetReplacements()) {
		w.checkEmpty(w.NodeOf(id))
	}
}

func (w *World) setBack(instance *pb.InstanceState, reason pb.RetirementReason, why string) {
	if instance.GetSetbackReason() != reason {
		instance.Setbacks = 0
	}
	instance.Setbacks++
	instance.SetbackAt, instance.SetbackReason, instance.Setback = w.now(), reason, why
}

func (w *World) expireMoves() {
	for _, move := range Sorted(w.Moves) {
		if w.past(move.GetMove().GetDeadline()) {
			w.endMove(&pb.MoveEnd{MoveId: move.GetMove().GetId(), Message: "its time ran out"})
		}
	}
	for uid, regret := range w.Regrets {
		if w.Time.Sub(regret.GetConsolidatedAt().AsTime()) >= regretWithin {
			regret.ConsolidatedAt, regret.MarginMicros = nil, 0
		}
		if w.Time.Sub(regret.GetRegrettedAt().AsTime()) >= rememberRegret {
			regret.Regrets, regret.RegrettedAt = 0, nil
		}
		if regret.GetConsolidatedAt() == nil && regret.GetRegrets() == 0 {
			delete(w.Regrets, uid)
		}
	}
}

func (w *World) stay(stay *pb.Stay) {
	bare := &pb.Stay{Rule: stay.GetRule(), Reason: stay.GetReason(), Wanted: stay.GetWanted()}
	for _, id := range stay.GetInstanceIds() {
		if instance := w.Instances[id]; instance != nil && instance.GetRetirement() == nil && instance.GetMoveId() == "" {
			instance.Stay = bare
			if stay.GetWanted() == pb.RetirementReason_RETIREMENT_REASON_INTERRUPTED {
				w.spare(instance)
			}
			w.changed(KindInstance, id)
		}
	}
}

// track notes when the pods on a node change. A pod that is being deleted has gone, for this purpose, unless it will come back.
func (w *World) track(before, after *pb.Pod) {
	on := func(pod *pb.Pod) string {
		if model.Overhead(pod) || model.Finished(pod) || pod.GetDeleting() && !model.ComesBack(pod) {
			return ""
		}
		return pod.GetNodeName()
	}
	if on(before) == on(after) {
		return
	}
	if instance := w.Instances[w.nodeByName[on(before)].GetInstanceId()]; instance != nil {
		instance.PodsChangedAt, instance.RoomFreedAt = w.now(), w.now()
		if model.ComesBack(before) {
			instance.VacatedAt = w.now()
		}
	}
	if instance := w.Instances[w.nodeByName[on(after)].GetInstanceId()]; instance != nil {
		instance.PodsChangedAt = w.now()
	}
}
