package adopt

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
)

// What Karpenter puts on its nodes, NodeClaims and instances.
const (
	karpenterFinalizer = "karpenter.sh/termination"
	karpenterPoolTag   = "karpenter.sh/nodepool"
)

// karpenterTags are those by which its garbage collector lists instances, and its IAM policy lets it terminate them.
var karpenterTags = []string{karpenterPoolTag, "karpenter.sh/nodeclaim", "karpenter.k8s.aws/ec2nodeclass"}

const stopAdvice = "scale its Deployment to 0, wait for its pods to go, and run adopt again"

// leaseHeld fails while a replica of Karpenter leads, in any namespace.
func (a *adopter) leaseHeld(ctx context.Context) error {
	leases, err := list[coordinationv1.Lease](ctx, a.kube, coordinationv1.SchemeGroupVersion.WithResource("leases"),
		metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", a.Lease).String()})
	if err != nil {
		return fmt.Errorf("cannot tell whether Karpenter is running: %w", err)
	}
	for _, lease := range leases {
		if held(lease.Spec, time.Now()) {
			return fmt.Errorf("the Karpenter controller is running (%s holds the Lease %s/%s): %s", *lease.Spec.HolderIdentity, lease.Namespace, lease.Name, stopAdvice)
		}
	}
	return nil
}

func held(lease coordinationv1.LeaseSpec, now time.Time) bool {
	if lease.HolderIdentity == nil || *lease.HolderIdentity == "" {
		return false
	}
	return lease.RenewTime == nil || lease.LeaseDurationSeconds == nil ||
		now.Before(lease.RenewTime.Add(time.Duration(*lease.LeaseDurationSeconds)*time.Second))
}

// karpenterStopped also looks for its pods: one that is restarting, or runs without an election, holds no Lease.
func (a *adopter) karpenterStopped(ctx context.Context) error {
	if err := a.leaseHeld(ctx); err != nil {
		return err
	}
	pods, err := list[corev1.Pod](ctx, a.kube, corev1.SchemeGroupVersion.WithResource("pods"), metav1.ListOptions{
		LabelSelector: "app.kubernetes.io/name=karpenter", FieldSelector: "status.phase!=Succeeded,status.phase!=Failed",
	})
	if err != nil {
		return fmt.Errorf("cannot tell whether Karpenter is running: %w", err)
	}
	if len(pods) > 0 {
		return fmt.Errorf("the Karpenter controller is running (as pod %s/%s): %s", pods[0].Namespace, pods[0].Name, stopAdvice)
	}
	return nil
}
