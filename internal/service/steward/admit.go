package steward

import (
	"maps"
	"slices"
	"time"

	"joiner.sh/joiner/internal/decide/snapshot"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// arrival is what the log has said of a node, from its registration until it is open.
type arrival struct {
	// The sequences of the messages that said so.
	registered, admitted uint64
	// announced says that node.admitted is in the log or on its way.
	announced bool
	// starting is what its agents had yet to do when it was last Ready. ToldSlow says that the SlowStart Event has been queued.
	starting string
	toldSlow bool
	// node is its latest version, and cached has the earlier ones that its kubelet may still have in its cache.
	node   *pb.Node
	cached []cachedNode
}

func (c *Core) observeInstance(w *world.World, id string) {
	switch instance := w.Instances[id]; {
	case !instance.GetRegistered() || instance.GetOpened():
		delete(c.arrivals, id)
	case c.arrivals[id] == nil:
		c.arrivals[id] = &arrival{registered: w.Sequence, node: w.NodeOf(id)}
	}
}

// announce publishes node.admitted once, even if an earlier term made the write and then died.
func (c *Core) announce(node *pb.Node, warning string) {
	a := c.arrivals[node.GetInstanceId()]
	// The log can show the write before the call returns. Wait for the call then, as only its result has the warning.
	call := c.attempts[nodeTask("admit", node).key]
	if a == nil || a.announced || warning == "" && call != nil && call.running {
		return
	}
	a.announced = true
	c.publish(&pb.Event{Causes: causes(a.registered), Body: &pb.Event_NodeAdmitted{NodeAdmitted: step(node, warning)}})
}

func admitted(node *pb.Node) bool {
	return node.GetFinalizer() && node.GetLabels()[model.LabelRegistered] == "true" &&
		!slices.ContainsFunc(node.GetTaints(), func(t *pb.Taint) bool { return t.GetKey() == model.TaintUnregistered })
}

func (p *pass) admit(instance *pb.InstanceState, node *pb.Node) {
	planned := p.w.Boots[instance.GetPlannedId()] != nil
	if !planned && p.w.Launches[instance.GetInstance().GetLaunchId()] != nil {
		return // the launch's outcome will say which planned node it is
	}
	template := snapshot.New(p.w).Template(instance)
	offering := instance.GetInstance().GetOffering()
	labels := map[string]string{}
	maps.Copy(labels, template.GetLabels())
	maps.Copy(labels, p.w.Types[offering.GetInstanceType()].GetLabels())
	if zone := offering.GetZone(); zone != "" {
		maps.Copy(labels, model.ZoneLabels(zone, zoneID(p.w.Resolutions[template.GetNodeClassUid()], zone)))
	}
	admit := Admit{
		Node: node, Labels: labels, Annotations: template.GetAnnotations(),
		Taints: template.GetTaints(), StartupTaints: template.GetStartupTaints(), Digests: template.GetDigests(), Fallback: template.GetFallback(),
	}
	if !planned {
		admit.Digests = snapshot.LateDigests(p.w, instance.GetInstance().GetPool(), node)
	}
	deadline := registeredAt(instance, node).Add(p.settings.CordonTimeout)
	if move := p.cordoningMove(instance); move != nil {
		deadline = move.GetDeadline().AsTime()
	}
	if planned && p.settings.Placement == PlacementBind && deadline.After(p.now) {
		admit.CordonUntil = deadline
	}
	p.want(admit)
}

func registeredAt(instance *pb.InstanceState, node *pb.Node) time.Time {
	if node.GetCreatedAt() == nil {
		return instance.GetSince().AsTime()
	}
	return node.GetCreatedAt().AsTime()
}

func zoneID(resolution *pb.Resolution, zone string) string {
	for _, subnet := range resolution.GetSubnets() {
		if subnet.GetZone() == zone {
			return subnet.GetZoneId()
		}
	}
	return ""
}

func labelledInitialised(node *pb.Node) bool {
	return node.GetLabels()[model.LabelInitialized] == "true"
}

// initialiseLate labels a node that became initialised after the steward had stopped waiting for it.
// It also adds today's digests to a node that lacks one, because it was adopted or launched by an older release.
func (p *pass) initialiseLate(instance *pb.InstanceState, node *pb.Node) {
	if !labelledInitialised(node) && snapshot.Uninitialised(node, snapshot.New(p.w).Template(instance)) == "" {
		p.want(Release{Node: node, Initialised: true})
	} else if pool := p.w.PoolNamed(instance.GetInstance().GetPool()); lacksAny(node, pool.GetDigests()) ||
		lacksAny(node, p.w.NodeClassNamed(pool.GetNodeClass()).GetDigests()) || snapshot.OwedRequirements(pool, node) {
		p.admit(instance, node)
	}
}

func lacksAny(node *pb.Node, digests map[string]string) bool {
	for name := range digests {
		if node.GetDigests()[name] == "" {
			return true
		}
	}
	return false
}
