package world

import (
	"maps"

	"google.golang.org/protobuf/proto"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Replicas hold one copy of what they have in common. That saves memory, and lets a round find it in the CPU's cache.

type sharedSpec struct {
	spec  *pb.PodSpec
	users int
}

type sharedOwner struct {
	owner  *pb.Owner
	labels map[string]string // those of its first pod
	users  int
}

// share replaces parts of a pod with equal ones that the world has already. unshare must follow when the pod goes.
func (w *World) share(pod *pb.Pod) {
	if hash := pod.GetSpec().GetHash(); hash != "" {
		if w.specs[hash] == nil {
			w.specs[hash] = &sharedSpec{spec: pod.GetSpec()}
		}
		shared := w.specs[hash]
		if shared.users++; pod.GetSpec() != shared.spec {
			pod.Spec = shared.spec
		}
	}
	if uid := pod.GetOwner().GetUid(); uid != "" {
		if w.owners[uid] == nil {
			w.owners[uid] = &sharedOwner{owner: pod.GetOwner(), labels: pod.GetLabels()}
		}
		shared := w.owners[uid]
		if shared.users++; pod.GetOwner() != shared.owner && proto.Equal(pod.GetOwner(), shared.owner) {
			pod.Owner = shared.owner
			if maps.Equal(pod.GetLabels(), shared.labels) {
				pod.Labels = shared.labels
			}
		}
	}
}

func (w *World) unshare(pod *pb.Pod) {
	if shared := w.specs[pod.GetSpec().GetHash()]; shared != nil {
		if shared.users--; shared.users == 0 {
			delete(w.specs, pod.GetSpec().GetHash())
		}
	}
	if shared := w.owners[pod.GetOwner().GetUid()]; shared != nil {
		if shared.users--; shared.users == 0 {
			delete(w.owners, pod.GetOwner().GetUid())
		}
	}
}
