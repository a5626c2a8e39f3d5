package world

import (
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func putNode(w *World, node *pb.Node) {
	// Names are unique in Kubernetes, so another node with this one is a delete that was missed.
	if other := w.nodeByName[node.GetName()]; other != nil && other.GetUid() != node.GetUid() {
		deleteNode(w, other.GetUid())
	}
	if old := w.Nodes[node.GetUid()]; old.GetName() != node.GetName() || old.GetInstanceId() != node.GetInstanceId() {
		unindexNode(w, old)
	}
	put(w, KindNode, w.Nodes, node.GetUid(), node)
	indexNode(w, node)
	addInfo(w, node)
	joinNode(w, node)
	refreshInstance(w, node.GetInstanceId())
}

func deleteNode(w *World, uid string) {
	node := w.Nodes[uid]
	if node == nil {
		return
	}
	unindexNode(w, node)
	drop(w, KindNode, w.Nodes, uid)
	if instance := w.Instances[node.GetInstanceId()]; instance != nil && w.NodeOf(node.GetInstanceId()) == nil {
		instance.EmptySince = nil
		endBoot(w, instance.GetPlannedId())
		w.changed(KindInstance, node.GetInstanceId())
	}
}

func indexNode(w *World, node *pb.Node) {
	w.nodeByName[node.GetName()] = node
	if id := node.GetInstanceId(); id != "" {
		w.nodeByInstance[id] = node
	}
}

func unindexNode(w *World, node *pb.Node) {
	if node == nil {
		return
	}
	delete(w.nodeByName, node.GetName())
	if w.nodeByInstance[node.GetInstanceId()] == node {
		delete(w.nodeByInstance, node.GetInstanceId())
	}
	removeInfo(w, node)
	refreshInstance(w, node.GetInstanceId())
}

// joinNode brings an instance up to date with its node. Either may be heard of first.
func joinNode(w *World, node *pb.Node) {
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
	checkEmpty(w, node)
	if node.GetReady() {
		clearFailedBoots(w, instance)
	}
	measure(w, instance, node)
}

func checkEmpty(w *World, node *pb.Node) {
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
