package world

import (
	"slices"
	"time"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// The first release's scheduler publishes no reviews, as every reader then drew the same conclusions by itself.
// This file draws them for its logs, and for services that run beside it. These are that release's rules: never tune them.

const (
	firstReleaseRegretWithin   = 15 * time.Minute
	firstReleaseRememberRegret = 6 * time.Hour
)

// firstReleaseMargin is above zero, so that only a launch can use it up.
func firstReleaseMargin(move *pb.Move) int64 { return max(move.GetSavingMicros()/2, 1) }

// inferReviews folds the reviews that the scheduler would have published, if it is of the first release.
func inferReviews(w *World) {
	scheduler := w.Sources[pb.Scheduler]
	if scheduler == nil || scheduler.Reviews || scheduler.HeardAt.IsZero() {
		return
	}
	for _, state := range w.Unreviewed() {
		takeSeat(w, inferSeat(w, state))
		assignSuccessor(w, inferSuccession(w, state.GetPod()))
	}
	for _, ended := range Sorted(w.UnreviewedBoots) {
		boot, instance := ended.GetBoot(), ended.GetInstance()
		kind := instance.GetInterruption().GetKind()
		reclaimed := kind > pb.InterruptionKind_INTERRUPTION_KIND_REBALANCE && kind < pb.InterruptionKind_INTERRUPTION_KIND_STOPPED
		unused := instance.GetOpened() && len(ended.GetPodUids()) > 0 && (boot.GetLacked() != "" || instance.GetEmptySince() != nil)
		reviewBoot(w, &pb.BootReview{PlannedId: boot.GetPlannedId(), AgainstPool: !reclaimed && (unused || !instance.GetRegistered())})
	}
	for uid, regret := range w.Regrets {
		if Overspent(regret) {
			putRegret(w, &pb.Regret{PoolUid: uid})
		}
	}
}

func inferSeat(w *World, state *pb.PodState) *pb.SeatTaking {
	pod, uids := state.GetPod(), []string{state.GetPod().GetUid()}
	taking, best := &pb.SeatTaking{PodUids: uids}, 0
	for _, move := range Sorted(w.Moves) {
		for _, seat := range move.GetSeats() {
			if seat.GetOwnerUid() != pod.GetOwner().GetUid() || !w.Seating(move) {
				continue
			}
			rank := 1
			switch {
			case w.InSeat(state, move, seat):
				rank = 3
			case seat.GetPlannedId() == "":
				rank = 2
			}
			if rank > best {
				best, taking = rank, TakingOf(move, seat, uids)
			}
		}
	}
	return taking
}

func inferSuccession(w *World, pod *pb.Pod) *pb.Succession {
	succession, candidates := &pb.Succession{PodUid: pod.GetUid()}, w.DisplacedOf(pod.GetOwner().GetUid())
	if len(candidates) == 0 || pod.GetOwner().GetKind() == "StatefulSet" {
		return succession
	}
	old := candidates[max(0, slices.IndexFunc(candidates, func(s *pb.PodState) bool { return s.GetPod().GetDeleting() }))]
	succession.PredecessorUid = old.GetPod().GetUid()
	if old.GetPod().GetSpec().GetHash() == pod.GetSpec().GetHash() && slices.Equal(old.GetPod().GetClaims(), pod.GetClaims()) && model.Pending(pod) {
		succession.PlannedId = old.GetPlannedId()
	}
	return succession
}
