package simulate

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// successorWait is how long after a pod has gone its controller may take to replace it. A Job first backs off for 10 s.
const successorWait = time.Minute

// podReader writes a log's pods into a ledger, and works out the demand behind them.
type podReader struct {
	ledger *Ledger
	pods   map[string]*loggedPod // by UID, until they are deleted
	all    []*replica
	// vacant holds the replicas whose pod was evicted, lost or is surging, by their controller's UID, the oldest first.
	vacant map[string][]*replica
	pinned map[string]bool // workloads
}

// replica is the demand for one pod. Where Joiner or AWS removes a pod, its successor is the same replica.
type replica struct {
	// arrival has no Pod if the replica was there at the start.
	arrival Step
	uid     string
	// running counts its pods that have not stopped. In a surge there are two.
	running int
	// stopped is when its latest pod stopped, or negative while that runs. Gone is the same for the pod's end.
	stopped, gone time.Duration
}

type loggedPod struct {
	pod     *pb.Pod
	record  *PodRecord
	replica *replica
	surging bool
}

func newPodReader(w *world.World, l *Ledger) *podReader {
	r := &podReader{ledger: l, pods: map[string]*loggedPod{}, vacant: map[string][]*replica{}, pinned: map[string]bool{}}
	for _, uid := range slices.Sorted(maps.Keys(w.Pods)) {
		if pod := w.Pods[uid].GetPod(); wantsRoom(pod) {
			p := r.add(pod, 0)
			p.replica.arrival.Pod, p.record.Inherited = nil, pod.GetNodeName() != ""
			r.update(w, p, pod, 0)
		}
	}
	return r
}

// wantsRoom reports whether a pod has a node or waits for one. One with scheduling gates does neither yet.
func wantsRoom(pod *pb.Pod) bool {
	return model.Pending(pod) || pod.GetNodeName() != "" && !model.Overhead(pod) && !pod.GetDeleting() && !model.Finished(pod)
}

// observe takes the pods that it knows first, so that a successor in the same message finds its replica vacant.
func (r *podReader) observe(w *world.World, changes []world.Change, at time.Duration) {
	var unknown []*pb.Pod
	for _, change := range changes {
		if change.Kind != world.KindPod {
			continue
		}
		pod := w.Pods[change.Key].GetPod()
		if p := r.pods[change.Key]; p != nil {
			r.update(w, p, pod, at)
		} else if wantsRoom(pod) && !runsElsewhere(w, pod) {
			unknown = append(unknown, pod)
		}
	}
	for _, pod := range unknown {
		if r.pods[pod.GetUid()] == nil {
			r.update(w, r.add(pod, at), pod, at)
		}
	}
}

// runsElsewhere reports whether another scheduler, such as Fargate's, has put a pod on a node that is not Joiner's.
func runsElsewhere(w *world.World, pod *pb.Pod) bool {
	return pod.GetSpec().GetSchedulerName() != "" && pod.GetNodeName() != "" && w.NodeInfo(pod.GetNodeName()).Machine.State == nil
}

func (r *podReader) add(pod *pb.Pod, at time.Duration) *loggedPod {
	workload, owner := model.Workload(pod), pod.GetOwner().GetUid()
	p := &loggedPod{pod: pod, record: &PodRecord{Workload: workload.String(), Kind: workload.Kind, Created: inSeconds(at)}}
	r.pods[pod.GetUid()], r.ledger.Pods = p, append(r.ledger.Pods, p.record)
	if model.PinnedTo(pod) != "" {
		r.pinned[workload.String()] = true
	}
	vacant := slices.DeleteFunc(r.vacant[owner], func(x *replica) bool { return x.gone >= 0 && at > x.gone+successorWait })
	if len(vacant) > 0 {
		p.replica, r.vacant[owner] = vacant[0], vacant[1:]
	} else {
		delete(r.vacant, owner)
		p.replica = &replica{arrival: Step{At: at, Action: Arrive, Pod: pod}, uid: pod.GetUid()}
		r.all = append(r.all, p.replica)
	}
	p.replica.running++
	p.replica.stopped, p.replica.gone = -1, -1
	return p
}

// update is given a nil pod for one that is deleted.
func (r *podReader) update(w *world.World, p *loggedPod, pod *pb.Pod, at time.Duration) {
	record, now := p.record, inSeconds(at)
	if record.Bound == nil && pod.GetNodeName() != "" {
		record.Node, record.Bound = pod.GetNodeName(), &now
	}
	// A surge has the successor made first. If it is undone, the ReplicaSet deletes one of the two.
	if surging := pod.GetSurging() != nil; surging != p.surging && pod != nil && record.Stopped == nil {
		p.surging = surging
		r.setVacant(p, surging)
	}
	ended := pod == nil || model.Finished(pod)
	if record.Stopped == nil && !record.gone && (ended || pod.GetDeleting()) {
		r.stop(w, p, pod, at)
	}
	if ended && !record.gone {
		record.Ended, record.gone = now, true
		if p.replica.stopped >= 0 {
			p.replica.gone = at
		}
	}
	record.noteReady(pod.GetReady(), now)
	if pod == nil {
		delete(r.pods, p.pod.GetUid())
	}
}

// stop notes the first sign that a pod is ending, and whose doing that is.
func (r *podReader) stop(w *world.World, p *loggedPod, pod *pb.Pod, at time.Duration) {
	record, x, m := p.record, p.replica, w.NodeInfo(p.record.Node).Machine
	isJob := p.pod.GetOwner().GetKind() == "Job"
	succeeded := pod.GetPhase() == pb.Phase_PHASE_SUCCEEDED && !pod.GetDeleting()
	x.running--
	if !succeeded {
		record.Stopped = new(inSeconds(at))
	}
	switch {
	case record.Bound == nil || succeeded:
	case m.Retired() && m.Node.GetReady():
		record.Evicted = true
	case !m.Node.GetReady() || m.Phase() == world.Terminated || m.Stopping():
		record.Lost = true
	}
	if x.running > 0 {
		return
	}
	x.stopped = at
	switch {
	case record.Evicted || record.Lost:
		r.setVacant(p, true)
	case record.Bound != nil && x.arrival.Pod != nil && (succeeded || isJob) && p.pod.GetOwner().GetKind() != "ReplicaSet":
		x.arrival.Value = max(int64(inSeconds(at)-*record.Bound+0.5), 1)
	}
}

// setVacant says whether the next pod of a pod's controller is its successor.
func (r *podReader) setVacant(p *loggedPod, vacant bool) {
	owner := p.pod.GetOwner().GetUid()
	if owner == "" {
		return
	}
	r.vacant[owner] = slices.DeleteFunc(r.vacant[owner], func(x *replica) bool { return x == p.replica })
	if vacant {
		r.vacant[owner] = append(r.vacant[owner], p.replica)
	}
}

// close returns the arrivals and departures. A replica that got no successor departs when its last pod stopped.
func (r *podReader) close(end time.Duration) (steps []Step) {
	awaited := map[*replica]bool{}
	for _, vacant := range r.vacant {
		for _, x := range vacant {
			awaited[x] = x.gone < 0 || x.gone+successorWait > end
		}
	}
	for _, x := range r.all {
		if x.arrival.Pod != nil {
			steps = append(steps, x.arrival)
		}
		if x.stopped >= 0 && x.arrival.Value == 0 && !awaited[x] {
			steps = append(steps, Step{At: x.stopped, Action: Depart, Target: x.uid})
		}
	}
	slices.SortStableFunc(steps, func(a, b Step) int { return cmp.Compare(a.At, b.At) })
	return steps
}

func (r *podReader) notes() []string {
	return noteOn(slices.Sorted(maps.Keys(r.pinned)), "the pods of %s name their node, and stay pending if the simulation does not have it")
}
