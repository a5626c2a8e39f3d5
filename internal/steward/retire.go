package steward

import (
	"errors"
	"fmt"
	"time"

	"joiner.sh/joiner/internal/disruption"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// criticalPriority is that of system-cluster-critical, the lower of the two critical classes.
const criticalPriority = 2_000_000_000

// drain is the progress of one retirement. It is rebuilt from the API server after a restart.
type drain struct {
	retirement  uint64    // its sequence
	since       time.Time // when this spell of it began
	latest      *Inspection
	inspections int
	// objection calls the retirement off.
	objection string
	// emptyAt is when the wait for volumes began.
	emptyAt time.Time
	// blocked holds what has been told of the pods that hold the drain up, by UID.
	blocked map[string]string
	wanted  bool
}

func (p *pass) retire(instance *pb.InstanceState, node *pb.Node) {
	if instance.GetDrained() {
		return
	}
	d := p.drains[node.GetUid()]
	if d == nil || d.retirement != instance.GetRetirementSequence() {
		d = &drain{retirement: instance.GetRetirementSequence(), since: p.now, blocked: map[string]string{}}
		p.drains[node.GetUid()] = d
	}
	d.wanted = true

	retirement := instance.GetRetirement()
	if d.latest != nil && d.objection == "" {
		d.objection = p.objection(retirement, d.latest)
	}
	if d.objection != "" {
		p.keep(node, d)
		return
	}
	if d.latest != nil {
		warning, done, forceAt := "", false, p.forceAt(retirement, d)
		if evicts(retirement) && p.evict(node, d, forceAt) {
			d.emptyAt = time.Time{}
		} else {
			warning, done = p.drained(node, d)
		}
		if !done && !forceAt.IsZero() && evicts(retirement) && p.reached(forceAt) {
			warning, done = "its time to drain ran out", true
		}
		if done {
			p.publish(&pb.Event{Causes: causes(d.retirement), Body: &pb.Event_NodeDrained{NodeDrained: step(node, warning)}})
			return
		}
	}
	p.want(Inspect{
		Node: node, Deadline: p.now.Add(p.settings.TaintTimeout), retirement: d.retirement,
		Orphan: retirement.GetReason() == disruption.PoolDeleted && evicts(retirement),
	})
}

func (c *Core) inspectDone(action Inspect, inspection *Inspection) {
	if d := c.drains[action.Node.GetUid()]; d != nil && d.retirement == action.retirement {
		d.latest = inspection
		d.inspections++
	}
}

// forceAt returns when a drain ends whatever is left, or zero. A drain that was halted, as by a pause,
// gets some of its time again: its pods must not all be deleted at once with no budget asked.
func (p *pass) forceAt(retirement *pb.Retirement, d *drain) time.Time {
	if retirement.GetForceAt() == nil {
		return time.Time{}
	}
	at, longest := retirement.GetForceAt().AsTime(), time.Duration(0)
	for _, resident := range d.latest.Pods {
		longest = max(longest, resident.Grace)
	}
	if again := d.since.Add(min(retirement.GetGracePeriod().AsDuration(), p.settings.ResumedDrainTime+longest)); again.After(at) {
		return again
	}
	return at
}

// evicts reports whether a retirement moves pods. Any other, known or not, gives way to them.
func evicts(retirement *pb.Retirement) bool {
	return retirement.GetMoveId() != "" || inevitable(retirement)
}

// inevitable reports whether the node is going whatever anyone says.
func inevitable(retirement *pb.Retirement) bool {
	return retirement.GetReason() == disruption.NodeDeleted || retirement.GetReason() == pb.RetirementReason_RETIREMENT_REASON_INTERRUPTED
}

// objection returns what the scheduler could not have known, or would no longer accept.
func (p *pass) objection(retirement *pb.Retirement, inspection *Inspection) string {
	forced := retirement.GetForceAt() != nil && evicts(retirement)
	switch {
	case inevitable(retirement):
		return ""
	case inspection.DefinitionGone:
		return "its pool went with the pool's CRD, as when Karpenter is uninstalled: install the CRD and the pool again"
	case retirement.GetReason() == disruption.PoolDeleted && p.w.PoolNamed(retirement.GetPool()) != nil && !p.w.PoolNamed(retirement.GetPool()).GetDeleting():
		return "its pool is back"
	case inspection.DoNotDisrupt && (!forced || retirement.GetReason() != disruption.Expired):
		return "the node has the annotation " + model.AnnotationDoNotDisrupt
	case forced:
		return ""
	}
	for _, resident := range inspection.Pods {
		pod := resident.Pod
		switch name := "pod " + model.PodName(pod); {
		case !evicts(retirement) && !model.Overhead(pod):
			return name + " is on the node"
		case pod.GetDeleting():
		case pod.GetDoNotDisrupt():
			return name + " has the annotation " + model.AnnotationDoNotDisrupt
		case model.Overhead(pod):
		case disruption.Optional(retirement.GetReason()) && (pod.GetOwner() == nil || resident.Tolerates):
			return name + " cannot be moved"
		case retirement.GetGiveUpAt() != nil && p.reached(retirement.GetGiveUpAt().AsTime()):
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

// keep untaints first: if the steward dies in between, the retirement is still there to resume.
func (p *pass) keep(node *pb.Node, d *drain) {
	if p.want(Release{Node: node, Owner: model.HoldRetirement}).done {
		p.publish(&pb.Event{Causes: causes(d.retirement), Body: &pb.Event_NodeKept{NodeKept: step(node, d.objection)}})
	}
}

// evict evicts the first group of pods that has any left, and reports whether there is one.
func (p *pass) evict(node *pb.Node, d *drain, forceAt time.Time) (left bool) {
	var groups [4][]*pb.Pod
	for _, resident := range d.latest.Pods {
		switch {
		case !p.awaited(resident):
		case !forceAt.IsZero() && !resident.Pod.GetDeleting() && p.reached(forceAt.Add(-resident.Grace)):
			// Only if it is deleted now does it get its whole grace period.
			left = true
			p.want(Delete{PodOnNode: PodOnNode{Pod: resident.Pod, Node: node}, Grace: min(resident.Grace, max(forceAt.Sub(p.now), time.Second))})
		default:
			group := drainGroup(resident.Pod)
			groups[group] = append(groups[group], resident.Pod)
		}
	}
	for _, group := range groups {
		for _, pod := range group {
			switch {
			case pod.GetDeleting():
			case pod.GetDoNotDisrupt():
				p.blocked(PodOnNode{Pod: pod, Node: node}, "it has the annotation "+model.AnnotationDoNotDisrupt, p.now)
			default:
				p.want(Evict{PodOnNode{Pod: pod, Node: node}})
			}
		}
		if len(group) > 0 {
			return true
		}
	}
	return left
}

// awaited reports whether a drain must see a pod go.
func (p *pass) awaited(r Resident) bool {
	static := model.Overhead(r.Pod) && !model.Daemon(r.Pod)
	if static || r.Tolerates {
		return false
	}
	return !r.Pod.GetDeleting() || !p.reached(r.GoneBy.Add(p.settings.StuckPodTimeout))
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

// drained reports whether a node with nothing left to evict may be terminated, and any warning.
func (p *pass) drained(node *pb.Node, d *drain) (warning string, done bool) {
	// A bind that kube-scheduler began before it saw the taint can land after the first read.
	if d.inspections < 2 {
		return "", false
	}
	for _, name := range p.binds.unseen {
		if name == node.GetName() {
			return "", false
		}
	}
	if d.emptyAt.IsZero() {
		d.emptyAt = p.now
	}
	attached := d.latest.Volumes
	for _, resident := range d.latest.Pods {
		attached -= len(resident.Pod.GetClaims()) // a pod that stays keeps its volumes
	}
	if attached <= 0 {
		return "", true
	}
	warning = fmt.Sprintf("volumes still attached after %s: %d", p.settings.DetachTimeout, attached)
	return warning, p.reached(d.emptyAt.Add(p.settings.DetachTimeout))
}

// RefusedError is the eviction API's answer when a pod may not go yet.
type RefusedError struct{ Reason string }

func (e *RefusedError) Error() string { return e.Reason }

func (c *Core) evictDone(action Evict, err error, now time.Time) {
	if refused := (*RefusedError)(nil); errors.As(err, &refused) {
		c.blocked(action.PodOnNode, refused.Reason, now)
	}
}

func (c *Core) blocked(on PodOnNode, reason string, now time.Time) {
	d := c.drains[on.Node.GetUid()]
	if d == nil || d.blocked[on.Pod.GetUid()] == reason {
		return
	}
	d.blocked[on.Pod.GetUid()] = reason
	message := "Waiting for pod " + model.PodName(on.Pod) + ": " + reason
	c.narrator.tell(Notice{About: aboutNode(on.Node), Warning: true, Reason: reasonDrainBlocked, Message: message, At: now}, message)
}

// remove deletes a Node that has no instance any more, and reports whether this is one.
func (p *pass) remove(node *pb.Node) bool {
	id := node.GetInstanceId()
	// EC2 may not list a new node's instance yet.
	old := func() bool { return p.reached(node.GetCreatedAt().AsTime().Add(p.settings.InitializationTimeout)) }
	switch {
	case p.w.Ended[id] != nil:
		p.want(Remove{Node: node})
	case !p.fresh || !node.GetFinalizer() || p.w.Instances[id] != nil:
		return false
	case node.GetDeleting() && (!node.GetReady() || old()):
		p.want(Remove{Node: node})
	case !node.GetReady() && old():
		p.want(Remove{Node: node, UnlessAlive: true})
	default:
		return false
	}
	return true
}
