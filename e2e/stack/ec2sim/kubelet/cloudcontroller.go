package kubelet

import (
	"context"
	"maps"
	"path"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.sh/joiner/e2e/stack/ec2sim/cloud"
)

var uninitialized = corev1.Taint{Key: "node.cloudprovider.kubernetes.io/uninitialized", Value: "true", Effect: corev1.TaintEffectNoSchedule}

// cloudLabels are those that only the cloud controller knows.
func cloudLabels(i cloud.Instance) map[string]string {
	zone := i.Subnet.Zone
	return map[string]string{
		corev1.LabelInstanceTypeStable: i.Type.Name, corev1.LabelInstanceType: i.Type.Name,
		corev1.LabelTopologyRegion: cloud.Region, corev1.LabelFailureDomainBetaRegion: cloud.Region,
		corev1.LabelTopologyZone: zone.Name, corev1.LabelFailureDomainBetaZone: zone.Name, "topology.k8s.aws/zone-id": zone.ID,
	}
}

func isUninitialized(t corev1.Taint) bool { return t.MatchTaint(&uninitialized) }

// initialize leaves the taint if it is also a quirk's, which lifts in its own time.
func initialize(node *corev1.Node, i cloud.Instance) {
	maps.Copy(node.Labels, cloudLabels(i))
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return isUninitialized(t) && !quirkTaint(i)(t) })
}

func (k *kubelets) deleteNode(ctx context.Context, self *kubelet) error {
	err := k.client.CoreV1().Nodes().Delete(ctx, self.nodeName, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &self.nodeUID}})
	if ignoreNotFound(err) != nil && !apierrors.IsConflict(err) {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.byInstance, self.instanceID)
	if k.byNode[self.nodeName] == self {
		delete(k.byNode, self.nodeName)
	}
	return nil
}

// updateTarget makes an instance a target of the load balancer for as long as it has a Node that is not excluded.
func (k *kubelets) updateTarget(before, after *corev1.Node) {
	k.cloud(func(c *cloud.Cloud, now time.Time) {
		if before != nil && (after == nil || after.UID != before.UID) {
			c.DeregisterTarget(now, path.Base(before.Spec.ProviderID))
		}
		if after == nil {
			return
		}
		if id := path.Base(after.Spec.ProviderID); metav1.HasLabel(after.ObjectMeta, corev1.LabelNodeExcludeBalancers) {
			c.DeregisterTarget(now, id)
		} else {
			c.RegisterTarget(id)
		}
	})
}
