package snapshot

import (
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Usage is what a pool counts against its limits.
type Usage struct {
	Nodes      int64
	Capacity   *pb.Resources
	CostMicros int64
}

// PoolUsage returns usage by pool name. It counts every node with a pool's
// label, instances that have no node yet, and requested nodes at their largest and dearest.
// It leaves out the nodes of another controller's pools.
func PoolUsage(w *world.World) map[string]Usage {
	s := New(w)
	usage := map[string]Usage{}
	add := func(pool string, capacity *pb.Resources, price int64) {
		u := usage[pool]
		if u.Capacity == nil {
			u.Capacity = &pb.Resources{}
		}
		model.Add(u.Capacity, capacity)
		usage[pool] = Usage{u.Nodes + 1, u.Capacity, u.CostMicros + price}
	}
	for _, node := range w.Nodes {
		pool := node.GetLabels()[model.LabelPool]
		if id := node.GetInstanceId(); w.Instances[id] == nil && w.Ended[id] == nil && pool != "" && !s.Pool(pool).GetForeign() {
			add(pool, node.GetCapacity(), nodePrice(w, node))
		}
	}
	for id, state := range w.Instances {
		if s.countedByLaunch(state) {
			continue
		}
		instance, capacity := state.GetInstance(), &pb.Resources{}
		if t := w.Types[instance.GetOffering().GetInstanceType()]; t != nil {
			capacity = s.Pool(instance.GetPool()).Largest(t)
		}
		for name, amount := range model.Amounts(w.NodeOf(id).GetCapacity()) {
			model.SetAmount(capacity, name, amount)
		}
		add(instance.GetPool(), capacity, InstancePrice(w, state))
	}
	for _, state := range w.Launches {
		launch := state.GetLaunch()
		pool, largest, dearest := launch.GetTemplate().GetPool(), &pb.Resources{}, int64(0)
		for _, offering := range launch.GetOfferings() {
			raise(largest, s.Pool(pool).Largest(w.Types[offering.GetInstanceType()]))
			dearest = max(dearest, offering.GetPriceMicros())
		}
		for _, planned := range launch.GetNodes() {
			if boot := w.Boots[planned.GetId()]; boot != nil && boot.GetInstanceId() == "" {
				add(pool, largest, dearest)
			}
		}
	}
	return usage
}

// NodeOffering reads an offering from a node's labels.
func NodeOffering(node *pb.Node) *pb.Offering {
	labels := node.GetLabels()
	offering := &pb.Offering{
		InstanceType: labels[model.LabelInstanceType], Zone: labels[model.LabelZone],
		CapacityType: pb.CapacityType_CAPACITY_TYPE_ON_DEMAND,
	}
	if labels[model.LabelCapacityType] == model.CapacityTypeName(pb.CapacityType_CAPACITY_TYPE_SPOT) {
		offering.CapacityType = pb.CapacityType_CAPACITY_TYPE_SPOT
	}
	return offering
}
