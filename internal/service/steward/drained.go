package steward

import (
	"fmt"
	"slices"
	"strings"

	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// drained reports whether a node with nothing left to evict may be terminated, and any warning.
func (d draining) drained() (warning string, done bool) {
	// A bind that kube-scheduler began before it saw the taint can land after the first read.
	if d.inspections < 2 || d.hasUninspectedPod() {
		return "", false
	}
	for _, name := range d.binds.unseen {
		if name == d.node.GetName() {
			return "", false
		}
	}
	if d.emptyAt.IsZero() {
		d.emptyAt = d.now
	}
	if attached := d.detaching(); attached > 0 {
		if !d.reached(d.emptyAt.Add(d.settings.DetachTimeout)) {
			return "", false
		}
		warning = fmt.Sprintf("volumes still attached after %s: %d", d.settings.DetachTimeout, attached)
	}
	takesTraffic := d.node.GetReady() && !d.machine.Stopping()
	return warning, !takesTraffic || d.reached(d.excludedAt.Add(d.settings.LoadBalancerDrainTime))
}

// hasUninspectedPod reports whether the log shows a pod that was bound after the latest inspection. kube-scheduler binds
// late when it waits for a volume, and an inspection can be slow. Pods that tolerate the taint may keep coming,
// so they count only once a PodDisruptionBudget counts on them.
func (d draining) hasUninspectedPod() bool {
	taints := []*pb.Taint{{Key: model.TaintDisrupted, Effect: pb.Effect_EFFECT_NO_SCHEDULE}}
	for state := range d.w.PodsOn(d.node.GetName()) {
		pod := state.GetPod()
		inspected := d.original[pod.GetUid()] || slices.ContainsFunc(d.latest.Pods, func(r Resident) bool { return r.Pod.GetUid() == pod.GetUid() })
		if inspected || model.Overhead(pod) {
			continue
		}
		if fit.Repels(taints, pod.GetSpec()) != nil || pod.GetReady() && !pod.GetDeleting() && d.hasPodBudget(pod) {
			return true
		}
	}
	return false
}

// followVolumes has the next inspection look for the volumes of the pods that are to go. One that is
// still being attached can come onto the Node and leave it again between two inspections.
func (d draining) followVolumes() {
	names := slices.Clone(d.volumes[d.node.GetUid()])
	for _, resident := range d.latest.Pods {
		for _, claim := range resident.Pod.GetClaims() {
			volume := d.snapshot().Volume(resident.Pod, claim)
			name := csiVolume + volume.GetDriver() + "^" + volume.GetHandle()
			if volume.GetHandle() != "" && d.waitsFor(resident) && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	d.volumes[d.node.GetUid()] = names
}

// detaching returns how many of the node's attached volumes are used by no pod that stays on it.
func (d draining) detaching() int {
	attached := slices.Clone(d.latest.Volumes)
	for _, resident := range d.latest.Pods {
		for _, claim := range resident.Pod.GetClaims() {
			if len(attached) == 0 {
				return 0
			}
			volume := d.snapshot().Volume(resident.Pod, claim)
			prefix := csiVolume + volume.GetDriver() + "^"
			// An older watcher publishes no handle, and then any one of the driver's volumes is taken for it.
			if i := slices.IndexFunc(attached, func(name string) bool {
				return name == prefix+volume.GetHandle() || volume.GetHandle() == "" && strings.HasPrefix(name, prefix)
			}); i >= 0 {
				attached = slices.Delete(attached, i, i+1)
			}
		}
	}
	return len(attached)
}
