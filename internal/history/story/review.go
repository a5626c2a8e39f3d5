package story

import (
	"cmp"
	"fmt"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// review words the scheduler's conclusions. It returns "" for any other event.
func (n names) review(event *pb.Event) string {
	switch body := event.GetBody().(type) {
	case *pb.Event_SuccessorAssigned:
		x := body.SuccessorAssigned
		pod := n.pods([]string{x.GetPodUid()})
		switch {
		case x.GetPredecessorUid() == "":
			return pod + " replaces no pod of an interrupted node"
		case x.GetPlannedId() == "":
			return pod + " replaces " + n.pods([]string{x.GetPredecessorUid()})
		}
		return fmt.Sprintf("%s replaces %s, and gets its place on planned node %s", pod, n.pods([]string{x.GetPredecessorUid()}), x.GetPlannedId())
	case *pb.Event_SeatTaken:
		x := body.SeatTaken
		if x.GetMoveId() == "" {
			return "no seat was left for " + n.pods(x.GetPodUids())
		}
		return fmt.Sprintf("%s used up room that move %s kept on %s", n.pods(x.GetPodUids()), x.GetMoveId(), cmp.Or(x.GetNodeName(), "planned node "+x.GetPlannedId()))
	case *pb.Event_BootReviewed:
		return describeBootReview(body.BootReviewed)
	case *pb.Event_PoolRegretted:
		return describeRegret(body.PoolRegretted)
	case *pb.Event_NodeSteered:
		return n.steered(body.NodeSteered)
	default:
		return ""
	}
}

func describeBootReview(review *pb.BootReview) string {
	what := review.GetInstanceId() + " was bought in vain"
	switch {
	case review.GetAgainstPool():
		what += ", which counts against its pool"
	case len(review.GetClasses()) > 0:
		what += ", which counts against pods like those that it was for"
	case !inVain(review):
		what = review.GetInstanceId() + " did not serve all the pods that it was for, which counts against nothing"
	}
	return because(what, review.GetUseless())
}

// inVain reports whether a review has found that money was wasted.
func inVain(review *pb.BootReview) bool {
	return review.GetAgainstPool() || len(review.GetClasses()) > 0 || review.GetUseless() != "" || review.GetFailed()
}
