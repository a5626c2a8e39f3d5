package world

import (
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func (w *World) putNode(s *Source, node *pb.Node) {
	// Names are unique in Kubernetes, so another holder of this one is a delete that was missed.
	if other := w.nodeByName[node.GetName()]; other != nil && other.GetUid() != node.GetUid() {
		w.deleteNode(other.GetUid())
	}
	w.unindexNode(w.Nodes[node.GetUid()])
	put(w, s, KindNode, w.Nodes, node.GetUid(), node)
	w.indexNode(node)
	w.joinNode(node)
}

func (w *World) deleteNode(uid string) {
	node := w.Nodes[uid]
	if node == nil {
		return
	}
	w.unindexNode(node)
	drop(w, KindNode, w.Nodes, uid)
	if instance := w.Instances[node.GetInstanceId()]; instance != nil && w.NodeOf(node.GetInstanceId()) == nil {
		instance.EmptySince = nil
		w.endBoot(instance.GetPlannedId())
		w.changed(KindInstance, node.GetInstanceId())
	}
}

func (w *World) indexNode(node *pb.Node) {
	w.nodeByName[node.GetName()] = node
	if id := node.GetInstanceId(); id != "" {
		w.nodeByInstance[id] = node
	}
}

func (w *World) unindexNode(node *pb.Node) {
	if node == nil {
		return
	}
	delete(w.nodeByName, node.GetName())
	if w.nodeByInstance[node.GetInstanceId()] == node {
		delete(w.nodeByInstance, node.GetInstanceId())
	}
}

// joinNode brings an instance up to date with its node. Either may be heard of first.
func (w *World) joinNode(node *pb.Node) {
	instance := w.Instances[node.GetInstanceId()]
	if node == nil || instance == nil {
		return
	}
	if !instance.GetRegistered() {
		instance.Registered, instance.PodsChangedAt, instance.RoomFreedAt = true, w.now(), w.now()
		w.changed(KindInstance, node.GetInstanceId())
	}
	offering := instance.GetInstance().GetOffering()
	if price := model.ListedPrice(w.Types[offering.GetInstanceType()], offering); price > 0 {
		instance.LastPriceMicros = price
	}
	w.checkEmpty(node)
	if node.GetReady() {
		w.clearFailedBoots(instance)
	}
	w.measure(instance, node)
}

func (w *World) checkEmpty(node *pb.Node) {
	instance := w.Instances[node.GetInstanceId()]
	if node == nil || instance == nil {
		return
	}
	empty := true
	for state := range w.PodsOn(node.GetName()) {
		if !model.Overhead(state.GetPod()) {
			empty = false
			break
		}
	}
	if !empty {
		instance.Unused, instance.Useless = false, ""
	}
	if !empty && w.Moves[instance.GetBoughtFor()] == nil {
		instance.BoughtFor = ""
	}
	if empty == (instance.GetEmptySince() != nil) {
		return
	}
	instance.EmptySince = nil
	if empty {
		instance.EmptySince = w.now()
	}
	w.changed(KindInstance, node.GetInstanceId())
}
