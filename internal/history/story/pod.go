package story

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"joiner.sh/joiner/internal/decide/snapshot"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Types of the steps that no event states.
const (
	typeUnassigned = "pod.unassigned"
	typeEmpty      = "node.emptied"
	typeOccupied   = "node.occupied"
)

func (t *Teller) beginPod(w *world.World) {
	if state := w.Pods[t.subject.ID]; state != nil {
		t.inherited, t.pod, t.phase = true, state.GetPod(), podPhase(state.GetPod())
		t.follow(w, state.GetPlannedId())
		t.joinMove(w, w.Moves[w.Instances[w.NodeNamed(t.pod.GetNodeName()).GetInstanceId()].GetMoveId()].GetMove())
	}
}

// follow makes the story track a planned node, or none.
func (t *Teller) follow(w *world.World, plannedID string) {
	boot := w.Boots[plannedID]
	t.plannedID, t.launchID, t.instanceID = plannedID, boot.GetLaunchId(), boot.GetInstanceId()
}

func (t *Teller) podEvent(w *world.World, entry pb.Entry, event *pb.Event) {
	uid := t.subject.ID
	switch body := event.GetBody().(type) {
	case *pb.Event_PodUnschedulable, *pb.Event_PodUpdated:
		if pod := cmp.Or(event.GetPodUnschedulable(), event.GetPodUpdated()); pod.GetUid() == uid {
			if t.pod = pod; podPhase(pod) != t.phase {
				t.phase = podPhase(pod)
				t.tell(w, entry, event)
			}
		}
	case *pb.Event_LaunchRequested:
		for _, planned := range body.LaunchRequested.GetNodes() {
			if slices.Contains(planned.GetPodUids(), uid) {
				t.follow(w, planned.GetId())
				t.purchase = &Purchase{Round: t.round, Launch: body.LaunchRequested, Planned: planned, PodUID: uid}
				t.tell(w, entry, event)
			}
		}
	case *pb.Event_PodAssigned:
		if slices.Contains(body.PodAssigned.GetPodUids(), uid) {
			t.follow(w, body.PodAssigned.GetId())
			t.purchase = nil
			t.tell(w, entry, event)
		}
	case *pb.Event_PodRelaxed:
		if relaxation := body.PodRelaxed; slices.Contains(relaxation.GetPodUids(), uid) {
			t.retell(entry, event, because("dropped the preference "+relaxation.GetConstraint(), relaxation.GetReason()))
		}
	case *pb.Event_PodRefused:
		if slices.Contains(body.PodRefused.GetPodUids(), uid) {
			t.retell(entry, event, because("nothing fits it", body.PodRefused.GetReason()))
		}
	case *pb.Event_ClassBanned, *pb.Event_ClassPaused:
		class := cmp.Or(event.GetClassBanned().GetClass(), event.GetClassPaused().GetClass())
		if w.Pods[uid].GetPendingSince() != nil && class == model.Class(t.pod) {
			t.tell(w, entry, event)
		}
	case *pb.Event_PodBound, *pb.Event_PodNominated:
		if binding := cmp.Or(event.GetPodBound(), event.GetPodNominated()); binding.GetPodUid() == uid {
			t.tell(w, entry, event)
			if event.GetPodBound() != nil && t.pod.GetNodeName() == "" {
				t.phase = "bound to " + binding.GetNodeName() // the watcher's echo adds nothing
			}
		}
	case *pb.Event_PodDeleted:
		if body.PodDeleted.GetUid() == uid {
			t.gone = entry.Time
			t.tell(w, entry, event)
		}
	case *pb.Event_MovePlanned:
		if t.joinMove(w, body.MovePlanned) {
			t.retell(entry, event, DescribeMove(body.MovePlanned, t.part.retirement)+t.part.successor("is"))
		}
	default:
		t.podsNodeEvent(w, entry, event)
	}
}

// podsNodeEvent tells what happens to the launch that a pod waits for, and to the node that it gets.
func (t *Teller) podsNodeEvent(w *world.World, entry pb.Entry, event *pb.Event) {
	if !t.gone.IsZero() || model.Finished(t.pod) {
		return
	}
	if id := launchOf(event); id != "" {
		if id != t.launchID || t.instanceID != "" {
			return
		}
		if event.GetLaunchSucceeded() == nil {
			t.purchase.called(event.GetLaunchStarted())
			t.tell(w, entry, event)
		} else if t.instanceID = w.Boots[t.plannedID].GetInstanceId(); t.instanceID != "" {
			t.launched(w, entry, event)
		}
		return
	}
	id := cmp.Or(w.NodeNamed(t.pod.GetNodeName()).GetInstanceId(), t.instanceID)
	if id != "" && !Routine(event) && event.GetNodeOpened() == nil && field(event, "instance_id") == id {
		t.tell(w, entry, event)
	}
}

// launched tells of the subject's own instance among those that a launch got.
func (t *Teller) launched(w *world.World, entry pb.Entry, event *pb.Event) {
	for _, instance := range event.GetLaunchSucceeded().GetInstances() {
		if o := instance.GetOffering(); instance.GetId() == t.instanceID {
			t.retell(entry, event, fmt.Sprintf("launch %s got %s: %s at %s an hour", t.launchID, t.instanceID, offering(o), model.Dollars(snapshot.Price(w, o))))
			if t.purchase != nil {
				t.purchase.Got = o
			}
		}
	}
}

// launchOf returns the launch that one of the launcher's events is about, or "".
func launchOf(event *pb.Event) string {
	return cmp.Or(event.GetLaunchStarted().GetLaunchId(), event.GetLaunchSucceeded().GetLaunchId(), event.GetLaunchFailed().GetLaunchId())
}

func (t *Teller) podState(w *world.World, entry pb.Entry) {
	state := w.Pods[t.subject.ID]
	if state == nil && t.pod != nil && t.gone.IsZero() {
		t.gone = entry.Time
		t.infer(entry, "pod.deleted", "the pod is gone: a sync did not list it")
	}
	t.followMove(w)
	if id := state.GetPlannedId(); id != "" && id != t.plannedID {
		t.follow(w, id)
		t.infer(entry, "pod.assigned", "took over the room that launch "+t.launchID+" bought for its predecessor on an interrupted or dead node")
	}
	if t.plannedID == "" || state.GetPlannedId() != "" {
		return
	}
	if state.GetPendingSince() == nil && !state.GetDisplaced() {
		if t.instanceID == "" { // it found a place, or went, before EC2 answered
			t.follow(w, "")
		}
		t.plannedID = ""
		return
	}
	if last := len(t.steps) - 1; last < 0 || t.steps[last].Sequence != entry.Sequence {
		cause := "its node's boot ended before it was bound"
		if t.instanceID == "" {
			cause = "launch " + t.launchID + " was not started by its deadline"
		}
		t.infer(entry, typeUnassigned, "sent back to be planned again: "+cause)
	}
	t.follow(w, "")
	t.purchase = nil
}

func (t *Teller) podSummary(w *world.World, now time.Time, staleAfter time.Duration) string {
	state := w.Pods[t.subject.ID]
	switch {
	case state == nil && t.pod.GetNodeName() != "":
		return fmt.Sprintf("was deleted at %s, and had been on %s", stamp(t.gone), t.pod.GetNodeName())
	case state == nil:
		return fmt.Sprintf("was deleted at %s, and never had a node", stamp(t.gone))
	case state.GetPendingSince() != nil:
		return fmt.Sprintf("has waited for %s: %s", Span(max(now.Sub(state.GetPendingSince().AsTime()), 0)), Waiting(w, state, now, staleAfter))
	case state.GetDisplaced():
		return "is " + podPhase(t.pod) + ", " + model.Printable(displacement(w, t.pod)) + "; for its successor, " + Waiting(w, state, now, staleAfter)
	case model.Overhead(t.pod) && t.pod.GetNodeName() == "":
		return "is " + podPhase(t.pod) + ", and no node is bought for a DaemonSet's or static pod"
	default:
		return "is " + podPhase(t.pod)
	}
}
