package watcher

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"joiner.sh/joiner/internal/kube/apis"
	"joiner.sh/joiner/internal/kube/translate"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Core is the watcher's state without its informers, for a simulation. It knows
// pods, nodes, storage, DaemonSets, PodDisruptionBudgets, NodePools and EC2NodeClasses.
type Core struct{ state *state }

// NewCore returns a core that has seen nothing, and is not publishing.
func NewCore() Core { return Core{newState()} }

// Set records an object's latest form, or that it has gone.
func (c Core) Set(from metav1.Object, exists bool) {
	k, o := reduce(from)
	if !exists {
		o = object{}
	}
	c.state.set(key{k, from.GetNamespace(), from.GetName()}, o)
}

func reduce(from metav1.Object) (kind, object) {
	switch o := from.(type) {
	case *corev1.Pod:
		return kindPod, podObject(translate.Pod(o))
	case *corev1.Node:
		return kindNode, nodeObject(translate.Node(o))
	case *corev1.PersistentVolumeClaim:
		return kindClaim, claimObject(translate.Claim(o))
	case *corev1.PersistentVolume:
		return kindVolume, volumeObject(translate.Volume(o))
	case *storagev1.StorageClass:
		return kindStorageClass, storageClassObject(translate.StorageClass(o))
	case *storagev1.CSINode:
		return kindAttachLimits, attachLimitsObject(translate.AttachLimits(o))
	case *appsv1.DaemonSet:
		return kindDaemonSet, daemonSetObject(translate.DaemonSet(o, nil))
	case *policyv1.PodDisruptionBudget:
		return kindPodBudget, podBudgetObject(translate.PodBudget(o))
	case *unstructured.Unstructured:
		if o.GetKind() == apis.EC2NodeClassKind.Kind {
			return kindNodeClass, nodeClassObject(translate.LiveNodeClass(o))
		}
		return kindNodePool, poolObject(translate.LiveNodePool(o))
	}
	panic("the watcher's core does not know the kind of " + from.GetName())
}

// Listing returns every object, for a sync. Changes are tracked from here on.
func (c Core) Listing() []*pb.Event { return c.state.listing() }

// Changed reports whether Flush has anything to return.
func (c Core) Changed() bool { return c.state.changed() }

// Flush returns the events that bring the log up to date.
func (c Core) Flush() []*pb.Event { return c.state.flush() }

// Pause stops tracking changes until the next listing.
func (c Core) Pause() { c.state.pause() }
