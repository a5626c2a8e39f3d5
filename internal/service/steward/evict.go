package steward

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

const (
	// criticalPriority is that of system-cluster-critical, the lower of the two critical classes.
	criticalPriority = 2_000_000_000
	// maxReturns is how many pods a drain evicts that came to the node despite its taint.
	maxReturns = 5
	// returnsPause is how long a drain that cannot be called off waits after maxReturns evictions, before it allows as many again.
	returnsPause = 10 * time.Minute
)

// evict evicts the first group of pods that has any left, and reports whether there is one.
func (d draining) evict(forceAt time.Time) (left bool) {
	var groups [4][]*pb.Pod
	for _, resident := range d.latest.Pods {
		if resident.Tolerates && !model.Overhead(resident.Pod) {
			for _, budget := range d.podBudgets().Covering(resident.Pod) {
				d.budgets[budget.GetUid()] = true
			}
		}
		switch {
		case !d.waitsFor(resident):
		case !forceAt.IsZero() && !resident.Pod.GetDeleting() && d.reached(forceAt.Add(-resident.Grace)):
			// The node's deadline is near. Delete the pod now, so that it still gets its whole grace period.
			left = true
			d.want(Delete{PodOnNode: d.on(resident.Pod), Grace: min(resident.Grace, max(forceAt.Sub(d.now), time.Second))})
		default:
			group := drainGroup(resident.Pod)
			groups[group] = append(groups[group], resident.Pod)
		}
	}
	for _, group := range groups {
		slices.SortStableFunc(group, smallestFirst)
		for _, pod := range group {
			if !pod.GetDeleting() {
				d.evictOne(pod)
			}
		}
		if len(group) > 0 {
			return true
		}
	}
	return left
}

// smallestFirst is the order in which a move's plan expects the successors to come.
func smallestFirst(a, b *pb.Pod) int {
	x, y := a.GetSpec().GetRequests(), b.GetSpec().GetRequests()
	return cmp.Or(cmp.Compare(x.GetCpuMilli(), y.GetCpuMilli()), cmp.Compare(x.GetMemoryBytes(), y.GetMemoryBytes()))
}

func (d draining) on(pod *pb.Pod) PodOnNode { return PodOnNode{Pod: pod, Node: d.node} }

// evictOne asks for a pod's eviction if nothing stands in the way, and reports whether that has been granted.
func (d draining) evictOne(pod *pb.Pod) bool {
	if d.awaitsSurge(pod) {
		return false
	}
	action := d.eviction(pod)
	if a := d.attempts[action.task().key]; a != nil && (a.done || a.running) {
		return d.want(action).done
	}
	reason := d.staleBudget(pod)
	if model.Protected(pod, d.now) {
		reason = "it has the annotation " + model.AnnotationDoNotDisrupt
	}
	if reason != "" {
		d.block(d.on(pod), reason, d.now)
		return false
	}
	return d.keepsPace(pod) && d.want(action).done
}

// waitsFor reports whether the drain must wait for a pod to go. A pod that tolerates the taint could be scheduled straight
// back, so it is left to end with the node, unless a PodDisruptionBudget covers it.
func (d draining) waitsFor(r Resident) bool {
	switch {
	case model.Overhead(r.Pod) && (r.Tolerates || !model.Daemon(r.Pod)), r.Tolerates && !d.original[r.Pod.GetUid()]:
		return false
	case r.Pod.GetDeleting():
		return !d.reached(r.GoneBy.Add(d.settings.StuckPodTimeout))
	}
	return !r.Tolerates || d.hasPodBudget(r.Pod)
}

// evictReturned evicts the pods that came despite the taint and have a PodDisruptionBudget, and reports whether every eviction was granted.
// It is a drain's last step. It does not wait for the pods to end, because their successors would then be scheduled here too.
func (d draining) evictReturned() (granted bool) {
	if d.returns >= maxReturns && d.reached(d.returnedAt.Add(returnsPause)) {
		d.returns = 0
	}
	granted = true
	for _, r := range d.latest.Pods {
		if !r.Tolerates || d.original[r.Pod.GetUid()] || r.Pod.GetDeleting() || !d.hasPodBudget(r.Pod) {
			continue
		}
		if a := d.attempts[Evict{PodOnNode: d.on(r.Pod)}.task().key]; d.returns < maxReturns || a != nil && (a.done || a.running) {
			granted = d.evictOne(r.Pod) && granted
			continue
		}
		reason := fmt.Sprintf("pods like it tolerate the taint %s, and keep coming back: narrow their tolerations", model.TaintDisrupted)
		granted = false
		if inevitable(d.machine.State.GetRetirement()) || d.machine.State.GetRetirement().GetForceAt() != nil {
			d.block(d.on(r.Pod), reason, d.now)
		} else {
			d.objection = "pod " + model.PodName(r.Pod) + " cannot be moved: " + reason
		}
	}
	return granted
}

func (d draining) hasPodBudget(pod *pb.Pod) bool {
	return !model.Overhead(pod) && len(d.podBudgets().Covering(pod)) > 0
}

// hasServingPod reports whether the node has a pod in a PodDisruptionBudget that is Ready, or ending within its grace period.
func (d draining) hasServingPod() bool {
	return slices.ContainsFunc(d.latest.Pods, func(r Resident) bool {
		if r.Pod.GetDeleting() {
			return !d.reached(r.GoneBy) && d.hasPodBudget(r.Pod)
		}
		return r.Pod.GetReady() && d.hasPodBudget(r.Pod)
	})
}

// drainGroup orders a drain so that pods go before what they depend on:
// ordinary pods, ordinary daemons, critical pods, critical daemons.
func drainGroup(pod *pb.Pod) int {
	group := 0
	if model.Daemon(pod) {
		group++
	}
	if pod.GetSpec().GetPriority() >= criticalPriority {
		group += 2
	}
	return group
}

// RefusedError is the eviction API's answer when a pod may not go yet.
type RefusedError struct{ Reason string }

func (e *RefusedError) Error() string { return e.Reason }

func (c *Core) evictDone(action Evict, err error, now time.Time) {
	// After any other error the eviction may have been granted, so it still counts against the pace.
	if refused := (*RefusedError)(nil); errors.As(err, &refused) {
		c.vacancies.cancel(action.Pod)
		c.block(action.PodOnNode, refused.Reason, now)
	}
	if d := c.drains[action.Node.GetUid()]; err == nil && d != nil && !d.original[action.Pod.GetUid()] {
		d.returns, d.returnedAt = d.returns+1, now
	}
}

// block queues an Event that says which pod blocks a drain, and why.
func (c *Core) block(on PodOnNode, reason string, now time.Time) {
	d := c.drains[on.Node.GetUid()]
	if d == nil || d.blocked[on.Pod.GetUid()] == reason {
		return
	}
	d.blocked[on.Pod.GetUid()] = reason
	message := "Waiting for pod " + model.PodName(on.Pod) + ": " + reason
	c.narrator.tell(Notice{About: aboutNode(on.Node), Warning: true, Reason: reasonDrainBlocked, Message: message, At: now}, message)
}
