package simulate

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/decide/snapshot"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Kubelets registers the instances that boot. Each Node is Ready, and admitted by the steward, from the start.
type Kubelets struct {
	// Edit, if set, changes a Node before it is published.
	Edit func(*pb.Node, *pb.Offering)
	// NoDaemons leaves the DaemonSets' pods out.
	NoDaemons bool
}

// Register publishes a Node for each booting instance. It publishes one again if its boot goes on, except for a move's replacement.
func (k *Kubelets) Register(c *Cluster) {
	for _, boot := range world.Sorted(c.World.Boots) {
		m := c.World.PlannedMachine(boot.GetPlannedId())
		if m.State == nil || m.Node != nil && boot.GetMoveId() != "" {
			continue
		}
		k.register(c, m)
	}
}

func (k *Kubelets) register(c *Cluster, m world.Machine) {
	s, template, offering := snapshot.New(c.World), m.Boot.GetTemplate(), m.State.GetInstance().GetOffering()
	pool, t, name := s.Pool(m.Pool()), c.World.Types[offering.GetInstanceType()], "node-"+m.ID()
	size := pool.Supply.Size(t)
	node := &pb.Node{
		Uid: m.ID(), Name: name, InstanceId: m.ID(), Ready: true, Cordoned: true, Hold: &pb.Hold{Owner: model.HoldAdmission},
		Labels: map[string]string{model.LabelHostname: name}, Taints: slices.Clone(template.GetTaints()),
		Capacity: proto.CloneOf(size.Capacity), Allocatable: proto.CloneOf(size.Allocatable),
		CreatedAt: timestamppb.New(c.Now), Finalizer: true, Digests: template.GetDigests(), Fallback: template.GetFallback(),
	}
	for _, labels := range []map[string]string{template.GetLabels(), t.GetLabels(), pool.Supply.ZoneLabels(offering.GetZone())} {
		maps.Copy(node.GetLabels(), labels)
	}
	if k.Edit != nil {
		k.Edit(node, offering)
	}
	c.Publish(pb.Watcher, &pb.Event{Body: &pb.Event_NodeUpdated{NodeUpdated: node}})
	if k.NoDaemons {
		return
	}
	settled := fit.Node{Name: name, Labels: fit.Labels{node.GetLabels()}, Taints: template.GetTaints()}
	for _, daemon := range s.Daemons() {
		if settled.Admits(daemon.GetSpec()).OK() {
			pod := proto.CloneOf(daemon.Pod)
			pod.Uid = pod.GetName() + "-" + name
			c.start(pod, name)
		}
	}
}
