package judge

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	"k8s.io/kubernetes/pkg/apis/core"
	_ "k8s.io/kubernetes/pkg/apis/core/install"    // defaults and conversions
	_ "k8s.io/kubernetes/pkg/apis/storage/install" // defaults
	"k8s.io/kubernetes/pkg/controller/daemon"
	podregistry "k8s.io/kubernetes/pkg/registry/core/pod"
	"k8s.io/kubernetes/plugin/pkg/admission/limitranger"
)

// admit returns a pod as the API server would store it: defaulted, limited, prepared and validated.
// It keeps the status and the deletion that came later in the pod's life.
func admit(ctx context.Context, written *corev1.Pod, limitRanges []*corev1.LimitRange) (*corev1.Pod, error) {
	name := written.Namespace + "/" + written.Name
	status, deletion := written.Status, written.DeletionTimestamp
	written.DeletionTimestamp, written.UID = nil, types.UID(name)
	legacyscheme.Scheme.Default(written)
	var internal core.Pod
	if err := legacyscheme.Scheme.Convert(written, &internal, nil); err != nil {
		return nil, fmt.Errorf("pod %s: %w", name, err)
	}
	for _, limitRange := range limitRanges {
		if limitRange.Namespace != written.Namespace {
			continue
		}
		if err := limitranger.PodMutateLimitFunc(limitRange, &internal); err != nil {
			return nil, fmt.Errorf("pod %s: %w", name, err)
		}
	}
	podregistry.Strategy.PrepareForCreate(ctx, &internal)
	if errs := podregistry.Strategy.Validate(ctx, &internal); len(errs) > 0 {
		return nil, fmt.Errorf("pod %s is invalid: %w", name, errs.ToAggregate())
	}
	stored := &corev1.Pod{}
	if err := legacyscheme.Scheme.Convert(&internal, stored, nil); err != nil {
		return nil, fmt.Errorf("pod %s: %w", name, err)
	}
	legacyscheme.Scheme.Default(stored)
	stored.Status, stored.DeletionTimestamp = status, deletion
	return stored, nil
}

// daemonPod returns the pod that the controller makes for a DaemonSet, without its node.
func daemonPod(ctx context.Context, set *appsv1.DaemonSet, limitRanges []*corev1.LimitRange) (*corev1.Pod, error) {
	pod := daemon.NewPod(set.DeepCopy(), "")
	pod.Name = set.Name
	return admit(ctx, pod, limitRanges)
}

// ephemeralClaims returns the claims that the ephemeral volume controller makes for a pod.
func ephemeralClaims(pod *corev1.Pod) []*corev1.PersistentVolumeClaim {
	var claims []*corev1.PersistentVolumeClaim
	for i := range pod.Spec.Volumes {
		if volume := &pod.Spec.Volumes[i]; volume.Ephemeral != nil {
			claims = append(claims, &corev1.PersistentVolumeClaim{
				ObjectMeta: metav1.ObjectMeta{
					Namespace: pod.Namespace, Name: ephemeral.VolumeClaimName(pod, volume),
					OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(pod, corev1.SchemeGroupVersion.WithKind("Pod"))},
				},
				Spec: volume.Ephemeral.VolumeClaimTemplate.Spec,
			})
		}
	}
	return claims
}
