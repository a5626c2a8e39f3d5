package steward

import (
	"time"

	"joiner.sh/joiner/internal/decide/disruption"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// drain is the progress of one retirement. It is rebuilt from the API server after a restart.
type drain struct {
	retirement  uint64    // its sequence
	since       time.Time // It is when this term began or resumed the drain, with the taint in place.
	latest      *Inspection
	inspections int
	// unchecked says that no pass has seen the latest inspection.
	unchecked bool
	// excludedAt is when the first inspection ended, and so the node was out of load balancers.
	excludedAt time.Time
	// original has the UIDs of the pods that the first inspection found. Returns counts the evictions of those that came later.
	original   map[string]bool
	returns    int
	returnedAt time.Time
	// budgets has the UIDs of the PodDisruptionBudgets whose pods may come back to the node.
	budgets map[string]bool
	room    roomCheck
	surged  surgeProgress
	// aloneSince has when each surging pod was first seen to have no successor at all, by UID.
	aloneSince map[string]time.Time
	// objection is why the retirement must be called off, or "".
	objection string
	// emptyAt is when the wait for volumes began.
	emptyAt time.Time
	// blocked has the reason that was last reported for each pod that blocks the drain, by UID.
	blocked map[string]string
	// toldPaced says that an Event has said that the pace holds the drain.
	toldPaced bool
	wanted    bool
}

// draining is one pass's look at one drain.
type draining struct {
	*pass
	*drain
	machine world.Machine
	node    *pb.Node
}

func (p *pass) retire(m world.Machine) {
	node := m.Node
	d := p.drains[node.GetUid()]
	if m.Phase() == world.Drained {
		if d != nil {
			d.wanted = true // its budgets matter until the instance has ended
		}
		return
	}
	if d == nil || d.retirement != m.State.GetRetirementSequence() {
		d = &drain{
			retirement: m.State.GetRetirementSequence(), since: p.now,
			blocked: map[string]string{}, budgets: map[string]bool{}, aloneSince: map[string]time.Time{},
		}
		p.drains[node.GetUid()] = d
	}
	d.wanted = true
	if d.latest != nil && (draining{p, d, m, node}).advance() {
		return
	}
	retirement := m.State.GetRetirement()
	inspect := Inspect{
		Node: node, Deadline: p.now.Add(p.settings.TaintTimeout), retirement: d.retirement,
		Orphan: retirement.GetReason() == disruption.PoolDeleted && evicts(retirement), Volumes: p.volumes[node.GetUid()],
	}
	p.want(inspect)
}

// advance acts on the latest inspection, and reports whether the drain needs no further inspection.
func (d draining) advance() (over bool) {
	if d.objection == "" {
		d.objection = d.findObjection()
	}
	if d.unchecked {
		d.followVolumes()
	}
	d.unchecked = false
	warning, done := "", false
	if d.objection == "" && !d.awaitsRoom() {
		warning, done = d.removePods()
	}
	switch {
	case d.objection != "":
		// It untaints first: if the steward dies in between, the retirement is still there to resume.
		if d.want(Release{Node: d.node, Owner: model.HoldRetirement}).done {
			d.publish(&pb.Event{Causes: causes(d.retirement), Body: &pb.Event_NodeKept{NodeKept: step(d.node, d.objection)}})
		}
	case done:
		d.publish(&pb.Event{Causes: causes(d.retirement), Body: &pb.Event_NodeDrained{NodeDrained: step(d.node, warning)}})
	default:
		return false
	}
	return true
}

// removePods takes the node's pods off it, and reports whether it may be terminated, with any warning.
func (d draining) removePods() (warning string, done bool) {
	if !evicts(d.machine.State.GetRetirement()) {
		return d.drained()
	}
	d.surge()
	if d.objection != "" {
		return "", false
	}
	forceAt := d.forceAt()
	if d.evict(forceAt) {
		d.emptyAt = time.Time{}
	} else {
		warning, done = d.drained()
	}
	if done && d.evictReturned() {
		return warning, true
	}
	return "its time to drain ran out", !forceAt.IsZero() && d.reached(forceAt)
}

func (c *Core) inspectDone(action Inspect, inspection *Inspection, now time.Time) {
	c.volumes[action.Node.GetUid()] = inspection.Volumes
	d := c.drains[action.Node.GetUid()]
	if d == nil || d.retirement != action.retirement {
		return
	}
	if d.latest == nil {
		d.since, d.excludedAt, d.original = now, now, map[string]bool{}
		for _, resident := range inspection.Pods {
			d.original[resident.Pod.GetUid()] = true
		}
	}
	d.latest, d.unchecked = inspection, true
	d.inspections++
}

// forceAt returns when the drain ends even if pods remain, or zero. A drain that was halted, as by a pause, gets some of
// its time again. Otherwise all its pods would be deleted at once, without regard to their PodDisruptionBudgets.
func (d draining) forceAt() time.Time {
	retirement := d.machine.State.GetRetirement()
	if retirement.GetForceAt() == nil {
		return time.Time{}
	}
	at, grace := retirement.GetForceAt().AsTime(), retirement.GetGracePeriod().AsDuration()
	// An unhealthy node's drain has a short deadline, because its pods may never end. While the node is Ready
	// and has pods that serve, only the pool's own terminationGracePeriod may cut the drain short.
	if retirement.GetReason() == disruption.Unhealthy && d.node.GetReady() && d.hasServingPod() {
		own := d.w.PoolNamed(retirement.GetPool()).GetDisruption().GetGracePeriod()
		if own == nil {
			d.since = d.now // The other pods' time starts when the serving ones have gone.
			return time.Time{}
		}
		at, grace = at.Add(own.AsDuration()-grace), own.AsDuration()
	}
	var longest time.Duration
	for _, resident := range d.latest.Pods {
		longest = max(longest, resident.Grace)
	}
	if again := d.since.Add(min(grace, d.settings.ResumedDrainTime+longest)); again.After(at) {
		return again
	}
	return at
}

// evicts reports whether a retirement evicts pods. Any other kind, even one from a newer release, is called off by a workload pod.
func evicts(retirement *pb.Retirement) bool {
	return retirement.GetMoveId() != "" || inevitable(retirement)
}

// inevitable reports whether the node goes whatever Joiner does: it was deleted, or AWS is interrupting it.
func inevitable(retirement *pb.Retirement) bool {
	return retirement.GetReason() == disruption.NodeDeleted || retirement.GetReason() == pb.RetirementReason_RETIREMENT_REASON_INTERRUPTED
}

// findObjection returns a reason to call the retirement off, or "". It looks for what the scheduler could not know when it decided.
func (d draining) findObjection() string {
	retirement := d.machine.State.GetRetirement()
	forced, pool := retirement.GetForceAt() != nil && evicts(retirement), d.w.PoolNamed(retirement.GetPool())
	survives := retirement.GetReason() == pb.RetirementReason_RETIREMENT_REASON_INTERRUPTED && d.machine.Survivable() && !d.node.GetDeleting()
	// Finding a node's volumes reads every claim, so it is done once for each inspection.
	if d.unchecked && (disruption.Voluntary(retirement.GetReason()) || survives) {
		if stay := disruption.LocalVolume(d.snapshot(), d.node); !stay.None() {
			return stay.Reason
		}
	}
	switch {
	case inevitable(retirement):
		return ""
	case d.latest.DefinitionGone:
		return "its pool went with the pool's CRD, as when Karpenter is uninstalled: install the CRD and the pool again"
	case retirement.GetReason() == disruption.PoolDeleted && pool != nil && !pool.GetDeleting():
		return "its pool is back"
	case d.latest.DoNotDisrupt && (!forced || retirement.GetReason() != disruption.Expired):
		return "the node has the annotation " + model.AnnotationDoNotDisrupt
	case forced:
		return ""
	}
	for _, resident := range d.latest.Pods {
		pod := resident.Pod
		switch name := "pod " + model.PodName(pod); {
		case !evicts(retirement) && !model.Overhead(pod):
			return name + " is on the node"
		case pod.GetDeleting():
		case model.Protected(pod, d.now):
			return name + " has the annotation " + model.AnnotationDoNotDisrupt
		case model.Overhead(pod):
		case disruption.Optional(retirement.GetReason()) && (pod.GetOwner() == nil && pod.GetSurging() == nil || resident.Tolerates):
			return name + " cannot be moved"
		case retirement.GetGiveUpAt() != nil && d.reached(retirement.GetGiveUpAt().AsTime()):
			return name + " could not be evicted in time"
		}
	}
	return ""
}

// taint keeps pods off a node of a move while its replacements boot.
func (p *pass) taint(node *pb.Node, move *pb.Move) {
	if node.GetHold().GetOwner() != model.HoldRetirement {
		p.want(Inspect{Node: node, Deadline: move.GetDeadline().AsTime()})
	}
}
