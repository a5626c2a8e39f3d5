package kubelet

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"joiner.sh/joiner/e2e/stack/ec2sim/cloud"
	"joiner.sh/joiner/e2e/stack/ec2sim/control"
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

func (k *kubelets) podsOn(node string) (pods []*corev1.Pod) {
	objects, _ := k.podIndex.ByIndex(byNode, node) // It fails only for an unknown index.
	for _, obj := range objects {
		if pod, ok := obj.(*corev1.Pod); ok {
			pods = append(pods, pod)
		}
	}
	return pods
}

func (k *kubelets) wakePods(node string) {
	for _, pod := range k.podsOn(node) {
		k.podQueue.Add(cache.MetaObjectToName(pod))
	}
}

// podChanged frees a pod's room itself. It runs in the order of events,
// so the room is free before a pod that was bound into it is judged.
func (k *kubelets) podChanged(before, after *corev1.Pod) {
	// A new listing shows a replaced pod as an update.
	if before != nil && (after == nil || after.UID != before.UID) {
		k.release(before)
	}
	if after != nil {
		if finished(after) {
			k.release(after)
		}
		k.podQueue.Add(cache.MetaObjectToName(after))
	}
}

func (k *kubelets) release(pod *corev1.Pod) {
	now := k.now()
	k.mu.Lock()
	defer k.mu.Unlock()
	if self := k.byNode[pod.Spec.NodeName]; self != nil {
		self.ledger.release(pod.UID, now)
		k.instanceQueue.Add(self.instanceID)
	}
}

// A visit is one run of syncPod.
type visit struct {
	*kubelets
	self *kubelet
	pod  *corev1.Pod
	dark bool
	now  time.Time
}

// due reports whether a time has come, and otherwise books a visit for it.
func (v visit) due(at time.Time) bool {
	if at.After(v.now) {
		v.podQueue.AddAfter(cache.MetaObjectToName(v.pod), at.Sub(v.now))
	}
	return !at.After(v.now)
}

func (v visit) post(ctx context.Context, pod *corev1.Pod) error {
	_, err := v.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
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
	v := visit{kubelets: k, self: self, pod: pod, dark: i.Dark(), now: now}
	switch {
	case i.State == control.Terminated || i.Darkness.Silent:
		return nil
	case pod.DeletionTimestamp != nil:
		return ignoreNotFound(v.end(ctx))
	case finished(pod):
		return nil
	}
	return ignoreNotFound(v.run(ctx))
}

// run takes a pod one step from its bind towards its end.
func (v visit) run(ctx context.Context) error {
	pod := v.pod
	refused, err := v.judge(ctx)
	if err != nil {
		return err
	}
	if refused != nil {
		return v.reject(ctx, *refused)
	}
	mounted := v.mount()
	if pod.Status.StartTime == nil {
		return v.post(ctx, taken(pod, v.now))
	}
	if pod.Status.Phase != corev1.PodRunning {
		if !v.mayStart() || !mounted {
			return nil
		}
		return v.post(ctx, running(pod, true, v.now))
	}
	if isCNI(pod.ObjectMeta) {
		v.instanceQueue.Add(v.self.instanceID)
	}
	if runs, ok := annotated(pod, control.FinishAfter); ok && !restarts(pod) && v.due(startedAt(pod, v.now).Add(runs)) {
		return v.post(ctx, ended(pod, corev1.PodSucceeded, v.now))
	}
	v.due(v.now.Add(warmup(pod, v.now)))
	if !upToDate(pod, !v.dark, v.now) {
		return v.post(ctx, running(pod, !v.dark, v.now))
	}
	return nil
}

// judge admits the pod, or refuses it. As in a real kubelet, only a taint is believed from the
// cached Node: it knows its own resources, and reads the Node afresh before it refuses for a label.
func (v visit) judge(ctx context.Context) (*refusal, error) {
	if node, err := v.nodes.Get(v.self.nodeName); err == nil && v.admit(*node) == nil {
		return nil, nil
	}
	node, err := v.client.CoreV1().Nodes().Get(ctx, v.self.nodeName, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return v.admit(*node), nil
}

func (v visit) admit(node corev1.Node) *refusal {
	v.mu.Lock()
	defer v.mu.Unlock()
	node.Spec.Taints = v.self.taints.asOf(v.now.Add(-v.settings.CacheLag))
	refused := v.self.ledger.admit(v.pod, &node, v.now)
	// If the pod ended since it was read, its handler has already been, and will not free this entry.
	if latest, err := v.pods.Pods(v.pod.Namespace).Get(v.pod.Name); err != nil || latest.UID != v.pod.UID || finished(latest) {
		v.self.ledger.release(v.pod.UID, v.now)
	}
	return refused
}

func (v visit) reject(ctx context.Context, r refusal) error {
	pod := ended(v.pod, corev1.PodFailed, v.now)
	pod.Status.Reason, pod.Status.Message = r.reason, "Pod was rejected: "+r.message
	if err := v.post(ctx, pod); err != nil {
		return err
	}
	name := cache.MetaObjectToName(pod).String()
	v.log.Warn("a kubelet rejected a pod", "pod", name, "node", v.self.nodeName, "reason", r.reason)
	v.cloud(func(c *cloud.Cloud, now time.Time) {
		c.RecordRejection(control.Rejection{Time: now, Pod: name, Node: v.self.nodeName, Reason: r.reason, Message: pod.Status.Message})
	})
	return nil
}

// mount marks the pod's EBS volumes as in use, and reports whether all its volumes are there.
func (v visit) mount() bool {
	volumes, bound := v.storage.attachable(v.pod)
	if !bound {
		return v.due(v.now.Add(v.settings.Retry))
	}
	if len(volumes) == 0 {
		return true
	}
	v.mu.Lock()
	v.self.ledger.use(v.pod.UID, volumes)
	v.mu.Unlock()
	v.instanceQueue.Add(v.self.instanceID)
	node, err := v.nodes.Get(v.self.nodeName)
	return err == nil && !slices.ContainsFunc(volumes, func(name corev1.UniqueVolumeName) bool {
		return !slices.ContainsFunc(node.Status.VolumesAttached, func(a corev1.AttachedVolume) bool { return a.Name == name })
	})
}

func (v visit) mayStart() bool {
	v.mu.Lock()
	networked, at := !v.self.networkedAt.IsZero(), v.self.ledger.pods[v.pod.UID].admittedAt.Add(v.settings.PodStartTime)
	v.mu.Unlock()
	if takes, ok := annotated(v.pod, control.StartAfter); ok {
		at = v.pod.Status.StartTime.Add(takes)
	}
	return !v.dark && (networked || v.pod.Spec.HostNetwork || isCNI(v.pod.ObjectMeta)) && v.due(at)
}

// stopsAt is when a deleted pod's containers have stopped. By default that is a fixed time after its kubelet noticed.
func stopsAt(pod *corev1.Pod, byDefault time.Time) time.Time {
	at := byDefault
	if takes, ok := annotated(pod, control.StopAfter); ok {
		grace := time.Duration(*cmp.Or(pod.DeletionGracePeriodSeconds, new(int64))) * time.Second
		at = pod.DeletionTimestamp.Add(takes - grace)
	}
	if at.After(pod.DeletionTimestamp.Time) {
		return pod.DeletionTimestamp.Time
	}
	return at
}

// end finishes a deletion. The pod gets its last phase first, and goes at the next visit.
func (v visit) end(ctx context.Context) error {
	pod := v.pod
	if !finished(pod) {
		v.mu.Lock()
		noticedAt := v.self.ledger.stop(pod.UID, v.now)
		v.mu.Unlock()
		if !v.due(stopsAt(pod, noticedAt.Add(v.settings.PodStopTime))) {
			return nil
		}
		// A server exits cleanly when it is told to. A Job's work is cut short.
		if restarts(pod) {
			return v.post(ctx, ended(pod, corev1.PodSucceeded, v.now))
		}
		return v.post(ctx, ended(pod, corev1.PodFailed, v.now))
	}
	if grace := pod.DeletionGracePeriodSeconds; grace != nil && *grace == 0 {
		return nil
	}
	return v.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &pod.UID},
	})
}
