package decide

import (
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"joiner.sh/joiner/internal/decide/disruption"
	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/decide/snapshot"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

const joinAdvice = "check its console output, its role's access entry and its security groups"

// retirer is the working state of one call of Retire.
type retirer struct {
	*disruption.Judge
	snapshot *snapshot.Snapshot
	world    *world.World
	settings *pb.Settings
	now      time.Time
	plan     Plan
}

// Retire gives back the instances that need no replacement, and takes moves through their steps.
// It is quick, and leaves the search for moves to Move. On a stale or paused world it retires nothing.
func Retire(w *world.World, settings *pb.Settings, now time.Time) Plan {
	s := snapshot.New(w)
	r := &retirer{Judge: disruption.NewJudge(s, settings, now), snapshot: s, world: w, settings: settings, now: now}
	r.plan.RoundID = fmt.Sprintf("%s-%d-retire", w.Epoch, w.Sequence)
	if w.Stale(now, settings.GetStaleAfter().AsDuration()) != "" {
		return r.plan
	}
	for _, move := range world.Sorted(w.Moves) {
		r.advance(move)
	}
	if w.Paused() != "" {
		return r.plan
	}
	var empty []*pb.InstanceState
	for _, state := range world.Sorted(w.Instances) {
		if state.GetRetirement() == nil && !r.lost(state) && state.GetMoveId() == "" && state.GetEmptySince() != nil {
			empty = append(empty, state)
		}
	}
	r.retireEmpty(empty)
	return r.plan
}

func (r *retirer) retire(state *pb.InstanceState, reason pb.RetirementReason, message string) *pb.Retirement {
	retirement := newRetirement(r.world, state, reason, message)
	if grace := r.Grace(state, reason); grace != nil {
		retirement.ForceAt, retirement.GracePeriod = timestamppb.New(r.now.Add(grace.AsDuration())), grace
	}
	r.plan.Retirements = append(r.plan.Retirements, retirement)
	return retirement
}

func newRetirement(w *world.World, state *pb.InstanceState, reason pb.RetirementReason, message string) *pb.Retirement {
	instance := state.GetInstance()
	return &pb.Retirement{
		InstanceId: instance.GetId(), Reason: reason, Message: message, Pool: instance.GetPool(), NodeName: w.NodeOf(instance.GetId()).GetName(),
	}
}

// lost retires an instance that is going, or of no use, whatever its pool says. It reports whether this is one.
func (r *retirer) lost(state *pb.InstanceState) bool {
	timeout := r.settings.GetRegistrationTimeout().AsDuration()
	switch node := r.world.NodeOf(state.GetInstance().GetId()); {
	case interruption(state, r.now) != "" && (r.Deleted(state) != "" || spared(r.snapshot, state).None()):
		r.retire(state, pb.RetirementReason_RETIREMENT_REASON_INTERRUPTED, interruption(state, r.now))
	case node != nil && state.GetMoveId() != "":
		return false
	case r.Deleted(state) != "" && node != nil && state.GetEmptySince() == nil:
		r.plan.Wake = r.now // its pods get replacements first
	case r.Deleted(state) != "":
		r.retire(state, disruption.NodeDeleted, r.Deleted(state))
	case node != nil || r.Recovering():
		return false
	case state.GetRegistered():
		r.retire(state, disruption.NodeDeleted, "its Node was deleted")
	case r.now.Sub(state.GetSince().AsTime()) >= timeout:
		r.retire(state, pb.RetirementReason_RETIREMENT_REASON_NEVER_REGISTERED, fmt.Sprintf("it did not register within %s: %s", timeout, joinAdvice))
	// One that is overdue is left to its registration timeout, which tells on its pool.
	case r.surplus(state) && r.now.Sub(state.GetSince().AsTime()) < r.settings.GetMoveTimeout().AsDuration()/2:
		r.retire(state, disruption.Empty, surplusMessage)
	default:
		return false
	}
	return true
}

// interruption says what AWS is doing to an instance, or "".
func interruption(state *pb.InstanceState, now time.Time) string {
	notice := state.GetInterruption()
	// A node that was spared is still due for its maintenance, and is drained for it once nothing keeps it.
	due := notice.GetKind() == pb.InterruptionKind_INTERRUPTION_KIND_SCHEDULED_CHANGE &&
		(notice.GetDeadline() == nil || now.Before(notice.GetDeadline().AsTime()))
	switch {
	case world.Interrupted(state) || due:
		return describeInterruption(notice)
	case state.GetInstance().GetStopping():
		return "EC2 is shutting it down, or has stopped it"
	}
	return ""
}

// spared says why an instance is left alone despite maintenance or a stop. Its EBS disks outlast both, and would not outlast Joiner's termination.
func spared(s *snapshot.Snapshot, state *pb.InstanceState) disruption.Stay {
	node := s.World.NodeOf(state.GetInstance().GetId())
	if node == nil || !world.Survivable(state) {
		return disruption.Stay{}
	}
	return disruption.LocalVolume(s, node)
}

// useless reports whether a node failed the pods that it was bought for and has had no other.
// No pod is disrupted when it goes, so it waits for neither consolidateAfter nor the pool's budgets.
func (r *retirer) useless(state *pb.InstanceState) bool {
	return state.GetUseless() != "" && !r.Replacing(state) && r.Forbids(state, disruption.Empty).None()
}

const surplusMessage = "it was bought for a move, and is not needed"

// surplus reports whether an instance that has never had a pod was bought for a move that has ended.
func (r *retirer) surplus(state *pb.InstanceState) bool {
	node := r.world.NodeOf(state.GetInstance().GetId())
	return state.GetBoughtFor() != "" && state.GetUnused() && !r.Replacing(state) && len(r.world.Promised(state.GetPlannedId())) == 0 &&
		!node.GetDoNotDisrupt() && disruption.LocalVolume(r.snapshot, node).None()
}

func (r *retirer) retireEmpty(empty []*pb.InstanceState) {
	type want struct {
		reason  pb.RetirementReason
		message string
	}
	wants, seated := map[*pb.InstanceState]want{}, seatsOnOpenNodes(r.world)
	due := slices.DeleteFunc(empty, func(state *pb.InstanceState) bool {
		reason, message := r.Want(state)
		wants[state] = want{reason, message}
		return seated[r.world.NodeOf(state.GetInstance().GetId()).GetName()] != nil ||
			!r.surplus(state) && !r.useless(state) && (reason != disruption.Empty && reason != disruption.PoolDeleted || !r.Keeps(state, reason).None())
	})
	for _, state := range r.unwanted(due) {
		switch want := wants[state]; {
		case r.surplus(state):
			r.retire(state, disruption.Empty, surplusMessage)
		case r.useless(state):
			r.retire(state, disruption.Empty, "it never served a pod: "+state.GetUseless())
		case r.Room(state, want.reason).Take(r.world.NodeOf(state.GetInstance().GetId())):
			r.retire(state, want.reason, want.message)
		}
	}
}

func describeInterruption(notice *pb.Interruption) string {
	text := "AWS gave notice (" + model.InterruptionName(notice.GetKind()) + ")"
	if deadline := notice.GetDeadline(); deadline != nil {
		text += " for " + deadline.AsTime().Format(time.RFC3339)
	}
	return text
}

// awaited reports whether an instance is empty and could take a doomed pod's successor.
// A pod that cannot be evicted needs its replacement only when AWS takes its node.
func awaited(s *snapshot.Snapshot, state *pb.InstanceState, doomed []*pb.Pod) bool {
	return state.GetEmptySince() != nil &&
		slices.ContainsFunc(doomed, func(pod *pb.Pod) bool { return s.Takes(state.GetInstance().GetId(), s.Pod(pod)) })
}

// unwanted leaves out the empty nodes that kube-scheduler may be about to use.
func (r *retirer) unwanted(empty []*pb.InstanceState) []*pb.InstanceState {
	if len(empty) == 0 {
		return nil
	}
	s := r.snapshot
	doomed := slices.Collect(s.World.Doomed())
	empty = slices.DeleteFunc(empty, func(state *pb.InstanceState) bool { return awaited(s, state, doomed) })
	var pending []fit.Pod
	for state := range s.World.Pending() {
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
			return pod.GetNominatedNodeName() == node.Name && s.Nominated(pod.Pod) || !r.passedOver(state, pod) &&
				len(pod.GetSpec().GetUnmodelled()) == 0 && node.Check(pod).OK() && tally.On(node).Check(topology.Subject(pod)).OK()
		})
	})
}

// An empty node is kept for a pending pod for this many registration timeouts.
const pendingPatience = 2

// passedOver reports whether a pod's scheduler has had its chance to use an empty node, as when the pod waits in a queue for a quota.
func (r *retirer) passedOver(empty *pb.InstanceState, pod fit.Pod) bool {
	// A new node gets the whole time, as a gang needs all its nodes at once and they come one by one.
	both := min(r.now.Sub(r.world.Pods[pod.GetUid()].GetPendingSince().AsTime()), r.now.Sub(empty.GetSince().AsTime()))
	return both >= pendingPatience*r.settings.GetRegistrationTimeout().AsDuration() &&
		r.now.Sub(empty.GetEmptySince().AsTime()) >= r.settings.GetExpectedWait().AsDuration()
}
