package world

import (
	"slices"
	"strings"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// judge decides, as a boot ends, whether its instance was bought in vain: it never registered,
// or its node is open and of no use to the pods that still wait for it.
func (w *World) judge(boot *pb.BootState, instance *pb.InstanceState) {
	// An instance that stops by itself, as with a disk key that it may not use, does count.
	reclaimed := Interrupted(instance) && instance.GetInterruption().GetKind() != pb.InterruptionKind_INTERRUPTION_KIND_STOPPED &&
		instance.GetInterruption().GetKind() != pb.InterruptionKind_INTERRUPTION_KIND_TERMINATED
	if instance == nil || reclaimed || instance.GetRegistered() && !instance.GetOpened() {
		return
	}
	node, stranded := w.NodeOf(boot.GetInstanceId()), w.stranded(boot)
	if instance.GetUnused() && instance.GetOpened() && (len(stranded) > 0 || boot.GetLacked() != "") {
		instance.Useless = boot.GetLacked()
		if instance.GetUseless() == "" {
			instance.Useless = "the pods that it was bought for were not placed on it"
		}
	}
	for _, pod := range stranded {
		if name := model.MissingDevice(pod, node); name != "" && node.GetReady() {
			instance.MissingDevice = name
		}
	}
	// It is no fault of a node that lacked nothing if other pods got its room.
	taken := boot.GetLacked() == "" && instance.GetEmptySince() == nil
	if w.Pools[boot.GetTemplate().GetPoolUid()] == nil || instance.GetRegistered() && taken {
		return
	}
	if !node.GetReady() {
		w.failBoot(boot, instance)
	}
	if instance.GetRegistered() && len(stranded) == 0 {
		return
	}
	w.countAgainstClasses(boot, instance, stranded)
	if unfit(node, boot.GetTemplate()) && (len(stranded) == 0 || slices.ContainsFunc(stranded, ordinary)) {
		w.countAgainstPool(boot, instance)
	}
}

// stranded returns the pods that still wait for a planned node.
// One that is nominated to the node is on its way, as when its volume is slow to be made.
func (w *World) stranded(boot *pb.BootState) (pods []*pb.Pod) {
	for _, state := range w.Assigned(boot.GetPlannedId()) {
		if name := state.GetPod().GetNominatedNodeName(); name == "" || name != w.NodeOf(boot.GetInstanceId()).GetName() {
			pods = append(pods, state.GetPod())
		}
	}
	return pods
}

// unfit reports whether a node could serve none of its pool's pods: it is missing, not Ready, or has a taint that they do not expect.
func unfit(node *pb.Node, template *pb.Template) bool {
	return !node.GetReady() || slices.ContainsFunc(node.GetTaints(), func(taint *pb.Taint) bool {
		same := func(t *pb.Taint) bool { return t.GetKey() == taint.GetKey() }
		return taint.GetEffect() != pb.Effect_EFFECT_PREFER_NO_SCHEDULE && !slices.ContainsFunc(template.GetTaints(), same)
	})
}

// ordinary reports whether a pod leaves the choice of hardware and zone to its pool. Only then does
// the failure of its node say anything about the nodes that the pool would buy for other pods.
func ordinary(pod *pb.Pod) bool {
	spec := pod.GetSpec()
	if spec.GetSchedulerName() != "" || len(spec.GetRequests().GetExtended()) > 0 || len(pod.GetClaims()) > 0 {
		return false
	}
	var keys []string
	for _, r := range spec.GetNodeSelector() {
		keys = append(keys, r.GetKey())
	}
	for _, term := range spec.GetNodeAffinity().GetTerms() {
		for _, r := range term.GetLabels() {
			keys = append(keys, r.GetKey())
		}
	}
	for _, term := range slices.Concat(spec.GetAffinity(), spec.GetAntiAffinity()) {
		keys = append(keys, term.GetTopologyKey())
	}
	for _, spread := range spec.GetSpreads() {
		if !spread.GetSoft() {
			keys = append(keys, spread.GetTopologyKey())
		}
	}
	return !slices.ContainsFunc(keys, choosesOffering)
}

func choosesOffering(key string) bool {
	switch key {
	case model.LabelZone, model.LabelBetaZone, model.LabelZoneID, model.LabelEBSZone,
		model.LabelArch, model.LabelBetaArch, model.LabelInstanceType, model.LabelBetaInstanceType:
		return true
	}
	return strings.HasPrefix(key, model.LabelPrefixInstance)
}
