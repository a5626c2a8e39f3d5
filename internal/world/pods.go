package world

import (
	"slices"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Resident is a bound pod, with those of its fields that a round reads for every pod in the cluster.
// Finding them side by side, and not all over the heap, makes a round several times quicker at 150,000 pods.
type Resident struct {
	State     *pb.PodState
	Pod       *pb.Pod
	Spec      *pb.PodSpec
	Labels    map[string]string
	HasClaims bool
}

type podSet map[string]*pb.PodState

// podIndex holds no empty sets, so that it ends with its pods.
type podIndex map[string]podSet

func (x podIndex) add(key string, p *pb.PodState) {
	if x[key] == nil {
		x[key] = podSet{}
	}
	x[key][p.GetPod().GetUid()] = p
}

func (x podIndex) remove(key string, p *pb.PodState) {
	delete(x[key], p.GetPod().GetUid())
	if len(x[key]) == 0 {
		delete(x, key)
	}
}

func (w *World) putPod(s *Source, pod *pb.Pod) {
	uid := pod.GetUid()
	s.mention(KindPod, uid)
	w.shares.Add(pod)
	state := w.Pods[uid]
	if state == nil {
		state = &pb.PodState{}
		w.Pods[uid] = state
	} else {
		w.unindexPod(state)
		w.shares.remove(state.GetPod())
	}
	was, judged := state.GetPod().GetNodeName(), state.GetPendingSince() != nil
	if was == "" && pod.GetNodeName() != "" {
		w.served(pod, w.Boots[state.GetPlannedId()])
	}
	if was == "" && pod.GetNodeName() != "" && state.GetPlannedId() == "" {
		w.takeSeat(pod, "")
	}
	w.track(state.GetPod(), pod)
	state.Pod = pod
	state.Displaced = state.GetDisplaced() && !model.Finished(pod) || was == "" && w.displaces(pod)
	switch {
	case state.GetDisplaced() && was != "": // it keeps its assignment
	case !model.Pending(pod):
		state.PendingSince, state.PendingSequence, state.PlannedId, state.Refusal = nil, 0, "", ""
		if pod.GetNodeName() == "" || pod.GetStartedAt() != nil {
			// Until it starts, the steward may still need these to tell the pod's story.
			state.Relaxations, state.Failure, state.FailureSequence = nil, nil, 0
		}
	case state.GetPendingSince() == nil:
		state.PendingSince, state.PendingSequence = w.now(), w.Sequence
	}
	if was == "" && !judged && !state.GetDisplaced() && (model.Pending(pod) || pod.GetNodeName() != "") {
		w.succeed(state)
	}
	w.indexPod(state)
	if was != pod.GetNodeName() {
		w.checkEmpty(w.nodeByName[was])
	}
	w.checkEmpty(w.nodeByName[pod.GetNodeName()])
	w.changed(KindPod, uid)
}

func (w *World) deletePod(uid string) {
	if state := w.Pods[uid]; state != nil {
		w.unindexPod(state)
		w.shares.remove(state.GetPod())
		w.track(state.GetPod(), nil)
		drop(w, KindPod, w.Pods, uid)
		w.checkEmpty(w.nodeByName[state.GetPod().GetNodeName()])
	}
}

func (w *World) indexPod(state *pb.PodState) {
	pod := state.GetPod()
	if model.Pending(pod) {
		w.pending[pod.GetUid()] = state
	}
	if pod.GetNodeName() != "" && !model.Finished(pod) {
		w.podsOn[pod.GetNodeName()] = append(w.podsOn[pod.GetNodeName()], Resident{state, pod, pod.GetSpec(), pod.GetLabels(), len(pod.GetClaims()) > 0})
	}
	w.countDaemon(pod, 1)
	if state.GetDisplaced() {
		w.displaced.add(pod.GetOwner().GetUid(), state)
	}
	if state.GetPlannedId() != "" {
		w.assigned.add(state.GetPlannedId(), state)
	}
}

func (w *World) unindexPod(state *pb.PodState) {
	pod := state.GetPod()
	delete(w.pending, pod.GetUid())
	if on := slices.DeleteFunc(w.podsOn[pod.GetNodeName()], func(r Resident) bool { return r.State == state }); len(on) > 0 {
		w.podsOn[pod.GetNodeName()] = on
	} else {
		delete(w.podsOn, pod.GetNodeName())
	}
	w.countDaemon(pod, -1)
	w.displaced.remove(pod.GetOwner().GetUid(), state)
	w.assigned.remove(state.GetPlannedId(), state)
}

func (w *World) countDaemon(pod *pb.Pod, by int) {
	if !model.Daemon(pod) {
		return
	}
	uid := pod.GetOwner().GetUid()
	if w.daemonSpecs[uid] == nil {
		w.daemonSpecs[uid] = map[*pb.PodSpec]int{}
	}
	specs := w.daemonSpecs[uid]
	if specs[pod.GetSpec()] += by; specs[pod.GetSpec()] == 0 {
		delete(specs, pod.GetSpec())
	}
	if len(specs) == 0 {
		delete(w.daemonSpecs, uid)
	}
}

// waiting returns a pod that the scheduler may decide about, or nil.
func (w *World) waiting(uid string) *pb.PodState {
	if state := w.Pods[uid]; state.GetDisplaced() {
		return state
	}
	return w.pending[uid]
}

func (w *World) assign(planned *pb.PlannedNode) {
	if w.Boots[planned.GetId()] == nil {
		return
	}
	for _, uid := range planned.GetPodUids() {
		if state := w.waiting(uid); state != nil {
			w.takeSeat(state.GetPod(), planned.GetId())
			w.assigned.remove(state.GetPlannedId(), state)
			state.PlannedId, state.Refusal = planned.GetId(), ""
			w.assigned.add(planned.GetId(), state)
			w.changed(KindPod, uid)
		}
	}
}

func (w *World) relax(relaxation *pb.Relaxation) {
	bare := &pb.Relaxation{
		Constraint: relaxation.GetConstraint(), Kind: relaxation.GetKind(), Reason: relaxation.GetReason(),
	}
	same := func(r *pb.Relaxation) bool { return r.GetConstraint() == bare.GetConstraint() }
	for _, uid := range relaxation.GetPodUids() {
		if state := w.waiting(uid); state != nil {
			state.Relaxations = append(slices.DeleteFunc(slices.Clone(state.GetRelaxations()), same), bare)
			w.changed(KindPod, uid)
		}
	}
}

func (w *World) refuse(refusal *pb.Refusal) {
	for _, uid := range refusal.GetPodUids() {
		if state := w.waiting(uid); state != nil {
			state.Refusal = refusal.GetReason()
			w.changed(KindPod, uid)
		}
	}
}
