package world

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unique"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// NodeInfo has side by side what a round reads of one node, as in kube-scheduler's cache.
// In a large cluster, looking each part up would take most of the round's time. It is good until the next Apply.
type NodeInfo struct {
	// Machine has no Node while only pods are known under this name.
	Machine Machine
	Phase   Phase
	// Superseded says that another Node has the same instance, as when a kubelet registers again under a new name.
	Superseded bool
	// Pool is Machine.Pool, and Zone the Node's label. Equal ones share their bytes, which keeps those in the CPU's cache.
	Pool, Zone   string
	AttachLimits *pb.AttachLimits
	BoundPods
}

// NodeInfos returns those of all the nodes, by name.
func (w *World) NodeInfos() []*NodeInfo { return w.sortedInfos }

// NodeInfo returns that of one node. It is never nil.
func (w *World) NodeInfo(name string) *NodeInfo { return cmp.Or(w.index.nodes[name], &noInfo) }

var noInfo NodeInfo

// Nodeless returns the machines that have an instance and no Node, by the instance's ID.
func (w *World) Nodeless() []Machine {
	machines := make([]Machine, 0, len(w.nodeless))
	for _, id := range slices.Sorted(maps.Keys(w.nodeless)) {
		machines = append(machines, w.Machine(id))
	}
	return machines
}

// infoFor returns a node's info, which it makes if there is none.
func (x podIndexes) infoFor(name string) *NodeInfo {
	if x.nodes[name] == nil {
		x.nodes[name] = &NodeInfo{}
	}
	return x.nodes[name]
}

func (x podIndexes) dropIfUnused(name string) {
	if info := x.nodes[name]; info.Machine.Node == nil && len(info.Pods) == 0 {
		delete(x.nodes, name)
	}
}

func placeOfInfo(w *World, name string) (int, bool) {
	return slices.BinarySearchFunc(w.sortedInfos, name, func(info *NodeInfo, name string) int { return strings.Compare(info.Machine.Node.GetName(), name) })
}

func addInfo(w *World, node *pb.Node) {
	if i, known := placeOfInfo(w, node.GetName()); !known {
		w.sortedInfos = slices.Insert(w.sortedInfos, i, w.index.infoFor(node.GetName()))
	}
	fileUnderInstance(w, node)
	refreshInfo(w, node)
}

func fileUnderInstance(w *World, node *pb.Node) {
	if id := node.GetInstanceId(); id != "" && !slices.Contains(w.nodeNames[id], node.GetName()) {
		w.nodeNames[id] = append(w.nodeNames[id], node.GetName())
	}
}

func removeInfo(w *World, node *pb.Node) {
	id := node.GetInstanceId()
	w.nodeNames[id] = slices.DeleteFunc(w.nodeNames[id], func(name string) bool { return name == node.GetName() })
	if len(w.nodeNames[id]) == 0 {
		delete(w.nodeNames, id)
	}
	if i, known := placeOfInfo(w, node.GetName()); known {
		info := w.sortedInfos[i]
		info.Machine, info.Phase, info.Pool, info.Zone, info.AttachLimits = Machine{}, Unknown, "", "", nil
		w.sortedInfos = slices.Delete(w.sortedInfos, i, i+1)
		w.index.dropIfUnused(node.GetName())
	}
}

func refreshInfo(w *World, node *pb.Node) {
	info, m := w.index.nodes[node.GetName()], w.MachineOfNode(node)
	info.Machine, info.Phase, info.AttachLimits = m, m.Phase(), w.attachLimitsByNode[node.GetName()]
	info.Superseded = m.State != nil && w.NodeOf(m.ID()) != node
	info.Pool, info.Zone = unique.Make(m.Pool()).Value(), unique.Make(node.GetLabels()[model.LabelZone]).Value()
}

// refreshInstance follows any change to an instance, or to its Node.
func refreshInstance(w *World, id string) {
	for _, name := range w.nodeNames[id] {
		refreshInfo(w, w.nodeByName[name])
	}
	delete(w.nodeless, id)
	if w.NodeOf(id) == nil && w.Instances[id] != nil {
		w.nodeless[id] = struct{}{}
	}
}

// indexInfos builds the infos of a world whose collections were filled in one go.
func indexInfos(w *World) {
	for _, limits := range w.AttachLimits {
		indexAttachLimits(w, limits)
	}
	for _, name := range slices.Sorted(maps.Keys(w.nodeByName)) {
		w.sortedInfos = append(w.sortedInfos, w.index.infoFor(name))
		fileUnderInstance(w, w.nodeByName[name])
		refreshInfo(w, w.nodeByName[name])
	}
	for id := range w.Instances {
		refreshInstance(w, id)
	}
}

func putAttachLimits(w *World, limits *pb.AttachLimits) {
	if old := w.AttachLimits[limits.GetUid()]; old.GetNodeName() != limits.GetNodeName() {
		deleteAttachLimits(w, limits.GetUid())
	}
	put(w, KindAttachLimits, w.AttachLimits, limits.GetUid(), limits)
	indexAttachLimits(w, limits)
	if node := w.nodeByName[limits.GetNodeName()]; node != nil {
		refreshInfo(w, node)
	}
}

// indexAttachLimits lets the greater UID win, if a name is reused before its delete is seen.
func indexAttachLimits(w *World, limits *pb.AttachLimits) {
	if name := limits.GetNodeName(); limits.GetUid() >= w.attachLimitsByNode[name].GetUid() {
		w.attachLimitsByNode[name] = limits
	}
}

func deleteAttachLimits(w *World, uid string) {
	old := w.AttachLimits[uid]
	if old == nil {
		return
	}
	drop(w, KindAttachLimits, w.AttachLimits, uid)
	reused := len(w.AttachLimits) >= len(w.attachLimitsByNode)
	delete(w.attachLimitsByNode, old.GetNodeName())
	if reused {
		for _, other := range w.AttachLimits {
			indexAttachLimits(w, other)
		}
	}
	if node := w.nodeByName[old.GetNodeName()]; node != nil {
		refreshInfo(w, node)
	}
}
