package decide

import (
	"slices"
	"time"

	"joiner.sh/joiner/internal/decide/move"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// A review covers at most this many pods, so that its events stay small. The next review does the rest.
const maxReviewedPods = model.MaxEventPods

// Review draws conclusions from the facts that the world keeps for it. It acts on nothing outside the log, so it runs on a stale world too.
func Review(w *world.World, settings *pb.Settings, now time.Time) Plan {
	plan, _ := newPlan(w, settings, now, "-review")
	pods := w.Unreviewed()
	pods = pods[:min(len(pods), maxReviewedPods)]
	plan.Successions = successions(w, pods)
	plan.SeatTakings = move.TakeSeats(w, slices.DeleteFunc(pods, func(state *pb.PodState) bool { return !state.GetAwaitsSeat() }))
	plan.BootReviews = reviewBoots(w)
	return plan
}

// awaitingReview returns the UIDs of the pods that must not be planned for until a review has been logged.
// One may have a node on the way already, and another's last node may be about to count against its pool.
func awaitingReview(w *world.World) map[string]bool {
	uids := map[string]bool{}
	for _, state := range w.Unreviewed() {
		uids[state.GetPod().GetUid()] = true
	}
	for _, ended := range w.UnreviewedBoots {
		for _, uid := range ended.GetPodUids() {
			uids[uid] = true
		}
	}
	return uids
}

// successions lets each new pod take over from a displaced pod of its controller, so that the two never both wait for a node.
func successions(w *world.World, pods []*pb.PodState) (all []*pb.Succession) {
	left := map[string][]*pb.PodState{} // by controller
	for _, state := range pods {
		if !state.GetAwaitsSuccession() {
			continue
		}
		pod, owner := state.GetPod(), state.GetPod().GetOwner()
		succession := &pb.Succession{PodUid: pod.GetUid()}
		all = append(all, succession)
		if _, known := left[owner.GetUid()]; !known {
			left[owner.GetUid()] = w.DisplacedOf(owner.GetUid())
		}
		// A StatefulSet makes a successor only once its predecessor has gone.
		candidates := left[owner.GetUid()]
		if len(candidates) == 0 || owner.GetKind() == "StatefulSet" {
			continue
		}
		// A terminating pod is the likeliest, but its eviction may be logged after the successor.
		i := max(0, slices.IndexFunc(candidates, func(s *pb.PodState) bool { return s.GetPod().GetDeleting() }))
		old := candidates[i]
		left[owner.GetUid()], succession.PredecessorUid = slices.Delete(candidates, i, i+1), old.GetPod().GetUid()
		if model.Pending(pod) && old.GetPod().GetSpec().GetHash() == pod.GetSpec().GetHash() && slices.Equal(old.GetPod().GetClaims(), pod.GetClaims()) {
			succession.PlannedId = old.GetPlannedId()
		}
	}
	return all
}
