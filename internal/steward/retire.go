package steward

import (
	"errors"
	"fmt"
	"time"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// criticalPriority is that of system-cluster-critical, the lower of the two critical classes.
const criticalPriority = 2_000_000_000

// drain is the progress of one retirement. It is rebuilt from the API server after a restart.
type drain struct {
	retirement  uint64 // its sequence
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
		d = &drain{retirement: instance.GetRetirementSequence(), blocked: map[string]string{}}
		p.drains[node.GetUid()] = d
	}
	d.wanted = true

	// Only the pods of a node that is going anyway are evicted. Any other reason, known or not, gives way to them.
	reason := instance.GetRetirement().GetReason()
	evicts := reason == pb.RetirementReason_RETIREMENT_REASON_NODE_DELETED || reason == pb.RetirementReason_RETIREMENT_REASON_INTERRUPTED
	if !evicts && d.latest != nil && d.objection == "" {
		d.objection = objection(d.latest)
	}
	if d.objection != "" {
		p.keep(node, d)
		return
	}
	if d.latest != nil {
		if evicts && p.evict(node, d) {
			d.emptyAt = time.Time{}
		} else if warning, done := p.drained(node, d); done {
			p.publish(&pb.Event{Causes: causes(d.retirement), Body: &pb.Event_NodeDrained{NodeDrained: step(node, warning)}})
			return
		}
	}
	p.want(Inspect{Node: node, Deadline: p.now.Add(p.settings.TaintTimeout), retirement: d.retirement})
}

func (c *Core) inspectDone(action Inspect, inspection *Inspection) {
	if d := c.drains[action.Node.GetUid()]; d != nil && d.retirement == action.retirement {
		d.latest = inspection
		d.inspections++
	}
}

func objection(inspection *Inspection) string {
	if inspection.DoNotDisrupt {
		return "the node has the annotation " + model.AnnotationDoNotDisrupt
	}
	for _, resident := range inspection.Pods {
		if !model.Overhead(resident.Pod) {
			return "pod " + model.PodName(resident.Pod) + " is on the node"
		}
	}
	return ""
}

// keep untaints first: if the steward dies in between, the retirement is still there to resume.
func (p *pass) keep(node *pb.Node, d *drain) {
	if p.want(Release{Node: node, Owner: model.HoldRetirement}).done {
		p.publish(&pb.Event{Causes: causes(d.retirement), Body: &pb.Event_NodeKept{NodeKept: step(node, d.objection)}})
	}
}

// evict evicts the first group of pods that has any left, and reports whether there is one.
func (p *pass) evict(node *pb.Node, d *drain) bool {
	var groups [4][]*pb.Pod
	for _, resident := range d.latest.Pods {
		if p.awaited(resident) {
			group := drainGroup(resident.Pod)
			groups[group] = append(groups[group], resident.Pod)
		}
	}
	for _, group := range groups {
		for _, pod := range group {
			switch {
			case pod.GetDeleting():
			case pod.GetDoNotDisrupt():
				p.blocked(Seat{Pod: pod, Node: node}, "it has the annotation "+model.AnnotationDoNotDisrupt, p.now)
			default:
				p.want(Evict{Seat{Pod: pod, Node: node}})
			}
		}
		if len(group) > 0 {
			return true
		}
	}
	return false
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
		c.blocked(action.Seat, refused.Reason, now)
	}
}

func (c *Core) blocked(seat Seat, reason string, now time.Time) {
	d := c.drains[seat.Node.GetUid()]
	if d == nil || d.blocked[seat.Pod.GetUid()] == reason {
		return
	}
	d.blocked[seat.Pod.GetUid()] = reason
	message := "Waiting for pod " + model.PodName(seat.Pod) + ": " + reason
	c.narrator.tell(Notice{About: aboutNode(seat.Node), Warning: true, Reason: reasonDrainBlocked, Message: message, At: now}, message)
}

// remove deletes a Node that has no instance any more, and reports whether this is one.
func (p *pass) remove(node *pb.Node) bool {
	id := node.GetInstanceId()
	switch {
	case p.w.Ended[id] != nil:
		p.want(Remove{Node: node})
	case !p.fresh || !node.GetFinalizer() || p.w.Instances[id] != nil:
		return false
	case node.GetDeleting():
		p.want(Remove{Node: node})
	// A new node is not Ready either, and EC2 may not list its instance yet.
	case !node.GetReady() && p.reached(node.GetCreatedAt().AsTime().Add(p.settings.InitializationTimeout)):
		p.want(Remove{Node: node, UnlessAlive: true})
	default:
		return false
	}
	return true
}
