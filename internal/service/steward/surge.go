package steward

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"joiner.sh/joiner/internal/decide/disruption"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// A surge moves a single replica without downtime. The steward takes the pod out of its ReplicaSet, which then makes
// another, and evicts it once that is Ready. Services and PodDisruptionBudgets still select it meanwhile.
//
// Raising the Deployment's replicas would do too, but autoscalers and GitOps tools undo that, and scaling back
// can remove the wrong pod. This way only the pod is written to, and it holds all that a later steward needs.

// refusalRecheck is how often the Deployment of a refused pod is read again. A change of strategy leaves the pod as it is.
const refusalRecheck = 10 * time.Minute

// aloneWait is how long a ReplicaSet has to make a surging pod's successor. One that makes none is out of quota or has been
// scaled to zero, and then the old pod must not run on outside it.
const aloneWait = time.Minute

const (
	reasonSurging     = "Surging"
	reasonCannotSurge = "CannotSurge"
)

// Surge takes a pod out of its ReplicaSet. If its Deployment allows no second pod, it notes that on the pod instead.
type Surge struct {
	PodOnNode
	Now time.Time
}

// Rejoin puts a surging pod back in its ReplicaSet, which then deletes whichever of its pods is least ready.
type Rejoin struct{ PodOnNode }

// Reconsider removes a pod's note that its Deployment allows no second pod, if that is no longer so.
type Reconsider struct {
	PodOnNode
	round time.Time
}

func (a Surge) task() task  { return a.podTask("surge") }
func (a Rejoin) task() task { return a.podTask("rejoin") }

func (a Reconsider) task() task {
	t := a.podTask("reconsider")
	t.content, t.once = a.round.String(), true
	return t
}

// surgeStage is how far a pod on a draining node is with its surge.
type surgeStage int

const (
	unsurged   surgeStage = iota // It needs none.
	single                       // It needs one, which has not begun.
	obstructed                   // It needs one, and cannot have it.
	surging                      // Its successor is not ready yet.
	succeeded                    // Its eviction costs its workload nothing.
)

// surgeProgress is what a drain remembers of its surges.
type surgeProgress struct {
	// singleSince is when it was first seen to have a pod that needs a surge, or zero.
	singleSince time.Time
	// unsettled says that the drain may yet be called off for a surge, so that no other pod should be evicted.
	unsettled bool
}

func (d draining) surgeStage(pod *pb.Pod) surgeStage {
	retirement := d.machine.State.GetRetirement()
	if !disruption.Voluntary(retirement.GetReason()) || d.machine.Interrupted() || d.machine.Stopping() || pod.GetDeleting() {
		return unsurged
	}
	if pod.GetSurging() != nil {
		successor := d.surges().Successor(pod)
		if !pod.GetReady() || successor != nil && d.reached(successor.GetReadyAt().AsTime().Add(pod.GetSurging().GetMinReady().AsDuration())) {
			return succeeded
		}
		return surging
	}
	// The log can show the successor before an inspection shows the surge. The pod must not pass for one of two replicas then.
	begun := d.attempts[Surge{PodOnNode: d.on(pod)}.task().key] != nil || d.w.Pods[pod.GetUid()].GetPod().GetSurging() != nil
	switch {
	case !begun && !d.surges().Needs(pod):
		return unsurged
	case d.surges().Obstacle(pod) != "":
		return obstructed
	}
	return single
}

// surge takes each of the node's single replicas a step further. It may call the drain off.
func (d draining) surge() {
	since := d.surged.singleSince
	d.surged = surgeProgress{}
	if since.IsZero() {
		since = d.now
	}
	for _, resident := range d.latest.Pods {
		pod := resident.Pod
		switch stage := d.surgeStage(pod); stage {
		case single, obstructed:
			d.surged.singleSince = since
			switch {
			// One of two replicas looks single between the other's end and its successor's creation.
			case !d.reached(since.Add(d.settings.DrainInterval)):
				d.surged.unsettled = true
			case stage == single:
				d.beginSurge(pod)
			default:
				d.forgoSurge(pod)
			}
		case surging:
			d.awaitSuccessor(pod)
		case succeeded:
			d.evictOne(pod) // It does not wait for its turn, as no rollout replaces it meanwhile.
		}
	}
}

func (d draining) beginSurge(pod *pb.Pod) {
	d.surged.unsettled = true
	if since, was := d.aloneSince[pod.GetUid()]; was && !d.reached(since.Add(refusalRecheck)) {
		return
	}
	delete(d.aloneSince, pod.GetUid())
	if write := d.want(Surge{d.on(pod), d.now}); write.denial != "" && write.failures >= leastDenials {
		d.failSurge(pod, write.denial)
	}
}

func (d draining) awaitSuccessor(pod *pb.Pod) {
	d.surged.unsettled = true
	deadline := pod.GetSurging().GetDeadline().AsTime()
	d.tellOfSurge(pod, reasonSurging, fmt.Sprintf("Node %s is being drained. Waiting until %s for a new pod of Deployment %s to be Ready",
		d.node.GetName(), deadline.Format(time.RFC3339), model.Workload(pod).Name))
	switch {
	case d.leftAlone(pod):
		d.failSurge(pod, "its ReplicaSet has made no new pod, as when it is out of quota or scaled to zero")
		if d.forced() { // Any other drain is called off, which puts the pod back.
			d.want(Rejoin{d.on(pod)})
		}
	case d.surges().Successor(pod) == nil && d.reached(deadline):
		d.failSurge(pod, "no new pod became Ready within its Deployment's progressDeadlineSeconds")
	}
}

// leftAlone reports whether a surging pod has been its workload's only one for too long.
func (d draining) leftAlone(pod *pb.Pod) bool {
	if !d.surges().Alone(pod) {
		delete(d.aloneSince, pod.GetUid())
		return false
	}
	if _, was := d.aloneSince[pod.GetUid()]; !was {
		d.aloneSince[pod.GetUid()] = d.now
	}
	return d.reached(d.aloneSince[pod.GetUid()].Add(aloneWait))
}

// failSurge calls the drain off, because a later try may work. A drain with a deadline waits for that instead.
func (d draining) failSurge(pod *pb.Pod, why string) {
	d.tellOfSurge(pod, reasonCannotSurge, "The pod "+disruption.CannotSurge(why))
	if d.forced() {
		d.block(d.on(pod), "it "+disruption.CannotSurge(why), d.now)
	} else {
		d.objection = "pod " + model.PodName(pod) + " " + disruption.CannotSurge(why)
	}
}

// forgoSurge deals with a pod that can never surge. A node that has to be replaced some day is drained all the same,
// unless the move counted on the surge to satisfy a PodDisruptionBudget.
func (d draining) forgoSurge(pod *pb.Pod) {
	obstacle := d.surges().Obstacle(pod)
	if disruption.Optional(d.machine.State.GetRetirement().GetReason()) ||
		!d.forced() && slices.ContainsFunc(d.podBudgets().Covering(pod), (*pb.PodBudget).GetExhausted) {
		d.failSurge(pod, obstacle)
		return
	}
	d.tellOfSurge(pod, reasonCannotSurge, fmt.Sprintf("Node %s has to be replaced, so the pod is evicted with no new one Ready: %s", d.node.GetName(), obstacle))
}

func (d draining) forced() bool { return d.machine.State.GetRetirement().GetForceAt() != nil }

// awaitsSurge reports whether a pod's eviction must wait for its own successor, or for another pod's.
func (d draining) awaitsSurge(pod *pb.Pod) bool {
	switch d.surgeStage(pod) {
	case single, surging:
		return true
	case succeeded:
		return false
	}
	return d.surged.unsettled && !d.forced()
}

// tellOfSurge queues an Event on a pod, once in each drain.
func (d draining) tellOfSurge(pod *pb.Pod, reason, message string) {
	if key := reason + "/" + pod.GetUid(); d.blocked[key] != message {
		d.blocked[key] = message
		notice := Notice{About: aboutPod(pod), Warning: reason == reasonCannotSurge, Reason: reason, Message: message, At: d.now, Again: true}
		d.narrator.tell(notice, message)
	}
}

// observeSurge keeps track of the pods that a steward has written to for a surge.
func (c *Core) observeSurge(w *world.World, uid string) {
	pod := w.Pods[uid].GetPod()
	if (pod.GetSurging() != nil || pod.GetSurgeRefusal() != "") && !pod.GetDeleting() {
		c.surgeMarked[uid] = true
	} else {
		delete(c.surgeMarked, uid)
	}
}

// unmarkPods puts back each surging pod whose drain is over or halted, and looks again at each refusal.
func (p *pass) unmarkPods() {
	if !p.watched {
		return
	}
	for _, uid := range slices.Sorted(maps.Keys(p.surgeMarked)) {
		pod := p.w.Pods[uid].GetPod()
		on := PodOnNode{Pod: pod, Node: p.w.NodeNamed(pod.GetNodeName())}
		if pod.GetSurging() == nil {
			p.want(Reconsider{on, p.now.Truncate(refusalRecheck)})
			continue
		}
		// Putting back a pod that is being evicted could make its ReplicaSet delete the successor.
		if eviction := p.attempts[Evict{PodOnNode: on}.task().key]; eviction != nil && eviction.running {
			continue
		}
		if !p.w.MachineOfNode(on.Node).Retired() || (p.paused || !p.fresh) && p.reached(pod.GetSurging().GetDeadline().AsTime()) {
			p.want(Rejoin{on})
		}
	}
}

// noteSurgeDenial records that the API server denied a call about a pod's surge. The first denial in a row gets a Warning Event.
func (c *Core) noteSurgeDenial(on PodOnNode, tried *attempt, err error, now time.Time) {
	if !denied(err) {
		return
	}
	first := tried.denial == ""
	tried.denial = truncate("the steward needs to get Deployments and to get and patch pods, which the chart grants with surge.enabled, "+
		"and the API server denied that: "+err.Error(), maxMessage/2)
	if first {
		c.narrator.tell(Notice{About: aboutPod(on.Pod), Warning: true, Reason: reasonWriteDenied, Message: tried.denial, At: now}, "surge")
	}
}
