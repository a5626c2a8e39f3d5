package kubelet

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"joiner.sh/joiner/e2e/ec2sim/cloud"
	"joiner.sh/joiner/e2e/ec2sim/control"
)

func nodeOfPod(obj any) ([]string, error) {
	if pod, ok := obj.(*corev1.Pod); ok {
		return []string{pod.Spec.NodeName}, nil
	}
	return nil, nil
}

func dropManagedFields(obj any) (any, error) {
	if pod, ok := obj.(*corev1.Pod); ok {
		pod.ManagedFields = nil
	}
	return obj, nil
}

// The handlers free a pod's room themselves. They run in the order of events,
// so the room is free before a pod that was bound into it is judged.

func (k *kubelets) podChanged(obj any) {
	if pod, ok := obj.(*corev1.Pod); ok {
		if finished(pod) {
			k.release(pod)
		}
		k.podQueue.Add(cache.MetaObjectToName(pod))
	}
}

func (k *kubelets) podUpdated(before, after any) {
	old, wasPod := before.(*corev1.Pod)
	if pod, ok := after.(*corev1.Pod); ok && wasPod && old.UID != pod.UID {
		k.release(old) // A new listing shows a replaced pod as an update.
	}
	k.podChanged(after)
}

func (k *kubelets) podDeleted(obj any) {
	if missed, ok := obj.(cache.DeletedFinalStateUnknown); ok {
		obj = missed.Obj
	}
	if pod, ok := obj.(*corev1.Pod); ok {
		k.release(pod)
	}
}

func (k *kubelets) release(pod *corev1.Pod) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if self := k.byNode[pod.Spec.NodeName]; self != nil {
		self.ledger.release(pod.UID)
	}
}

func (k *kubelets) syncPod(ctx context.Context, name cache.ObjectName) error {
	pod, err := k.pods.Pods(name.Namespace).Get(name.Name)
	if err != nil {
		return ignoreNotFound(err)
	}
	k.mu.Lock()
	self := k.byNode[pod.Spec.NodeName]
	k.mu.Unlock()
	if self == nil {
		return nil
	}
	i, now := k.instance(self.instanceID)
	switch {
	case !i.TerminatedAt.IsZero():
		return nil
	case pod.DeletionTimestamp != nil:
		return ignoreNotFound(k.end(ctx, pod, now))
	case finished(pod):
		return nil
	}
	return ignoreNotFound(k.start(ctx, self, pod, now))
}

func (k *kubelets) start(ctx context.Context, self *kubelet, pod *corev1.Pod, now time.Time) error {
	// The cached Node may lag a label or taint that the pod's binder saw, so only the live one can refuse.
	var refused *refusal
	node, err := k.nodes.Get(self.nodeName)
	if err != nil || k.admit(self, pod, node) != nil {
		if node, err = k.client.CoreV1().Nodes().Get(ctx, self.nodeName, metav1.GetOptions{}); err != nil {
			return err
		}
		refused = k.admit(self, pod, node)
	}
	pods := k.client.CoreV1().Pods(pod.Namespace)
	if refused == nil {
		if wait := warmup(pod, now); wait > 0 {
			k.podQueue.AddAfter(cache.MetaObjectToName(pod), wait)
		}
		if !upToDate(pod, now) {
			_, err = pods.UpdateStatus(ctx, running(pod, now), metav1.UpdateOptions{})
		}
		return err
	}

	refused.message = "Pod was rejected: " + refused.message
	if _, err := pods.UpdateStatus(ctx, failed(pod, *refused, now), metav1.UpdateOptions{}); err != nil {
		return err
	}
	name := cache.MetaObjectToName(pod).String()
	k.log.Warn("a kubelet rejected a pod", "pod", name, "node", self.nodeName, "reason", refused.reason)
	k.cloud(func(c *cloud.Cloud, now time.Time) {
		c.RecordRejection(control.Rejection{Time: now, Pod: name, Node: self.nodeName, Reason: refused.reason, Message: refused.message})
	})
	return nil
}

func (k *kubelets) admit(self *kubelet, pod *corev1.Pod, node *corev1.Node) *refusal {
	k.mu.Lock()
	defer k.mu.Unlock()
	refused := self.ledger.admit(pod, node)
	// If the pod ended since it was read, its handler has already been, and will not free this entry.
	if latest, err := k.pods.Pods(pod.Namespace).Get(pod.Name); err != nil || latest.UID != pod.UID || finished(latest) {
		self.ledger.release(pod.UID)
	}
	return refused
}

// stopsAt is when a deleted pod's containers have stopped: at once, unless it says otherwise.
func stopsAt(pod *corev1.Pod) time.Time {
	takes, err := time.ParseDuration(pod.Annotations[control.StopAfter])
	if err != nil || pod.DeletionGracePeriodSeconds == nil {
		return time.Time{}
	}
	grace := time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second
	return pod.DeletionTimestamp.Add(min(takes, grace) - grace)
}

// end finishes a deletion.
func (k *kubelets) end(ctx context.Context, pod *corev1.Pod, now time.Time) error {
	if wait := stopsAt(pod).Sub(now); wait > 0 && !finished(pod) {
		k.podQueue.AddAfter(cache.MetaObjectToName(pod), wait)
		return nil
	}
	pods := k.client.CoreV1().Pods(pod.Namespace)
	// Whoever holds a finalizer, as the Job controller does, waits for a last phase.
	if len(pod.Finalizers) > 0 && !finished(pod) {
		_, err := pods.UpdateStatus(ctx, failed(pod, refusal{}, now), metav1.UpdateOptions{})
		return err
	}
	if grace := pod.DeletionGracePeriodSeconds; grace != nil && *grace == 0 {
		return nil
	}
	return pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &pod.UID}})
}
