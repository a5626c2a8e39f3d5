package kubelet

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"joiner.sh/joiner/e2e/ec2sim/cloud"
	"joiner.sh/joiner/e2e/ec2sim/control"
)

// A kubelet belongs to an instance that has registered its Node.
type kubelet struct {
	instanceID   string
	nodeName     string
	nodeUID      types.UID
	registeredAt time.Time

	ledger *ledger // guarded by kubelets.mu

	// Only syncInstance uses these, and the queue runs it for one instance at a time.
	renewedAt   time.Time
	taintLifted bool
}

// syncInstance does whatever is due for an instance, and books its next turn.
func (k *kubelets) syncInstance(ctx context.Context, id string) error {
	i, now := k.instance(id)
	k.mu.Lock()
	self := k.byInstance[id]
	k.mu.Unlock()
	due := func(at time.Time) bool {
		if at.After(now) {
			k.instanceQueue.AddAfter(id, at.Sub(now))
		}
		return !at.After(now)
	}

	switch {
	case !i.TerminatedAt.IsZero():
		if self == nil || !due(i.TerminatedAt.Add(k.settings.NodeDeleteDelay)) {
			return nil
		}
		return k.deleteNode(ctx, self)
	case i.Doomed:
		k.log.Warn("an instance will never join", "instance", id, "problem", i.JoinProblem)
		return nil
	case !due(i.BootsAt):
		return nil
	case self == nil:
		return k.register(ctx, i, now)
	}

	if due(self.renewedAt.Add(k.settings.LeaseRenewal)) {
		if err := k.renewLease(ctx, self, now); err != nil {
			return err
		}
		self.renewedAt = now
		due(now.Add(k.settings.LeaseRenewal))
	}
	if lasts := time.Duration(i.Quirks.TaintFor); lasts > 0 && !self.taintLifted && due(self.registeredAt.Add(lasts)) {
		if err := k.liftTaint(ctx, self, i); err != nil {
			return err
		}
		self.taintLifted = true
	}
	advertised := devices(i)
	if len(advertised) > 0 && !due(self.registeredAt.Add(k.settings.DeviceDelay)) {
		advertised = nil
	}
	return k.postStatus(ctx, self, advertised, now)
}

// register creates the Node, once: like a real kubelet, this one does not bring back a deleted Node.
func (k *kubelets) register(ctx context.Context, i cloud.Instance, now time.Time) error {
	node, err := NewNode(i, now)
	if err == nil {
		node, err = k.createNode(ctx, node)
	}
	k.cloud(func(c *cloud.Cloud, _ time.Time) { c.ReportJoin(i.ID, err) })
	if err != nil {
		return err
	}
	self := &kubelet{instanceID: i.ID, nodeName: node.Name, nodeUID: node.UID, registeredAt: now, ledger: newLedger()}
	k.mu.Lock()
	k.byInstance[i.ID], k.byNode[node.Name] = self, self
	k.mu.Unlock()
	k.instanceQueue.Add(i.ID)

	waiting, err := k.podIndex.ByIndex(byNode, node.Name)
	for _, pod := range waiting {
		k.podChanged(pod)
	}
	return err
}

func (k *kubelets) createNode(ctx context.Context, node *corev1.Node) (*corev1.Node, error) {
	created, err := k.client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	if !apierrors.IsAlreadyExists(err) {
		return created, err
	}
	// An earlier attempt may have worked, and its answer been lost.
	existing, err := k.client.CoreV1().Nodes().Get(ctx, node.Name, metav1.GetOptions{})
	if err == nil && existing.Spec.ProviderID != node.Spec.ProviderID {
		return nil, fmt.Errorf("the name %s is taken by the Node of %s", node.Name, existing.Spec.ProviderID)
	}
	return existing, err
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

func (k *kubelets) renewLease(ctx context.Context, self *kubelet, now time.Time) error {
	leases := k.client.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	renewed := now.UTC().Format(metav1.RFC3339Micro)
	_, err := leases.Patch(ctx, self.nodeName, types.MergePatchType, fmt.Appendf(nil, `{"spec":{"renewTime":%q}}`, renewed), metav1.PatchOptions{})
	if !apierrors.IsNotFound(err) {
		return err
	}
	_, err = leases.Create(ctx, &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{
			Name:            self.nodeName,
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: self.nodeName, UID: self.nodeUID}},
		},
		Spec: coordinationv1.LeaseSpec{HolderIdentity: &self.nodeName, LeaseDurationSeconds: new(int32(40)), RenewTime: &metav1.MicroTime{Time: now}},
	}, metav1.CreateOptions{})
	return err
}

func (k *kubelets) liftTaint(ctx context.Context, self *kubelet, i cloud.Instance) error {
	node, err := k.client.CoreV1().Nodes().Get(ctx, self.nodeName, metav1.GetOptions{})
	if err == nil {
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, quirkTaint(i))
		_, err = k.client.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
	}
	return ignoreNotFound(err)
}

// postStatus advertises devices, and keeps the Ready condition true to the Node, taking back the Unknown that a missed renewal earns it.
func (k *kubelets) postStatus(ctx context.Context, self *kubelet, devices corev1.ResourceList, now time.Time) error {
	stale := func(node *corev1.Node) bool {
		for name := range devices {
			if _, ok := node.Status.Allocatable[name]; !ok {
				return true
			}
		}
		return misreported(node) >= 0
	}
	if cached, err := k.nodes.Get(self.nodeName); err == nil && !stale(cached) {
		return nil
	}
	node, err := k.client.CoreV1().Nodes().Get(ctx, self.nodeName, metav1.GetOptions{})
	if err != nil || node.UID != self.nodeUID || !stale(node) {
		return ignoreNotFound(err)
	}
	maps.Copy(node.Status.Capacity, devices)
	maps.Copy(node.Status.Allocatable, devices)
	if at := misreported(node); at >= 0 {
		if node.Status.Conditions[at].Status == corev1.ConditionUnknown {
			node.Status.Conditions = healthy(now)
		}
		if at = misreported(node); at >= 0 {
			c := &node.Status.Conditions[at]
			c.Status, c.Reason = readiness(node)
			c.LastHeartbeatTime, c.LastTransitionTime = metav1.NewTime(now), metav1.NewTime(now)
		}
	}
	_, err = k.client.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{})
	return ignoreNotFound(err)
}

const reasonUnready = "KubeletNotReady"

func readiness(node *corev1.Node) (status corev1.ConditionStatus, reason string) {
	if node.Annotations[control.Unready] == "true" {
		return corev1.ConditionFalse, reasonUnready
	}
	return corev1.ConditionTrue, "KubeletReady"
}

// misreported returns the index of a Ready condition that the kubelet would correct, or -1. A False that a test wrote itself stays.
func misreported(node *corev1.Node) int {
	status, _ := readiness(node)
	return slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status != status && (c.Status != corev1.ConditionFalse || c.Reason == reasonUnready)
	})
}

func (k *kubelets) nodeUpdated(_, after any) {
	if node, ok := after.(*corev1.Node); ok && misreported(node) >= 0 {
		k.mu.Lock()
		defer k.mu.Unlock()
		if self := k.byNode[node.Name]; self != nil {
			k.instanceQueue.Add(self.instanceID)
		}
	}
}
