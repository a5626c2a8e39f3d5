package kubelet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"joiner.sh/joiner/e2e/stack/ec2sim/cloud"
	"joiner.sh/joiner/e2e/stack/ec2sim/control"
)

// A kubelet belongs to an instance that has registered its Node.
type kubelet struct {
	instanceID   string
	nodeName     string
	nodeUID      types.UID
	registeredAt time.Time

	// kubelets.mu guards these.
	ledger      *ledger
	taints      taintCache
	networkedAt time.Time // when its pod network came up; only syncInstance writes it

	// Only syncInstance uses these, and the queue runs it for one instance at a time.
	renewedAt                               time.Time
	initialized, taintLifted, csiRegistered bool
	darkness                                control.DarkZone
}

// ownedByNode names an object that goes with the Node.
func (k *kubelet) ownedByNode() metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: k.nodeName, OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: k.nodeName, UID: k.nodeUID}}}
}

// A turn is one run of syncInstance.
type turn struct {
	*kubelets
	self *kubelet
	i    cloud.Instance
	now  time.Time
}

// due reports whether a time has come, and otherwise books a turn for it.
func (t turn) due(at time.Time) bool {
	if at.After(t.now) {
		t.instanceQueue.AddAfter(t.i.ID, at.Sub(t.now))
	}
	return !at.After(t.now)
}

// syncInstance does whatever is due for an instance, and books its next turn.
func (k *kubelets) syncInstance(ctx context.Context, id string) error {
	t := turn{kubelets: k}
	t.i, t.now = k.instance(id)
	k.mu.Lock()
	t.self = k.byInstance[id]
	k.mu.Unlock()

	ending := !t.i.StopsAt.IsZero()
	switch {
	case ending && t.self == nil:
		return nil
	case ending && t.due(t.i.StopsAt):
		if !t.due(t.i.StopsAt.Add(k.settings.NodeDeleteDelay)) {
			return nil
		}
		return k.deleteNode(ctx, t.self)
	case t.i.Doomed:
		k.log.Warn("an instance will never join", "instance", id, "problem", t.i.JoinProblem)
		return nil
	case t.self != nil:
		return t.run(ctx)
	case t.due(t.i.BootsAt) && !t.i.Darkness.Silent:
		return k.register(ctx, t.i, t.now)
	}
	return nil
}

// run acts for an instance that has registered, and still runs.
func (t turn) run(ctx context.Context) error {
	self, i := t.self, t.i
	if self.darkness != i.Darkness {
		self.darkness = i.Darkness
		t.wakePods(self.nodeName)
	}
	if !self.initialized && t.due(self.registeredAt.Add(t.settings.CloudControllerDelay)) {
		if err := t.editNode(ctx, self, func(node *corev1.Node) { initialize(node, i) }); err != nil {
			return err
		}
		self.initialized = true
	}
	if i.Darkness.Silent {
		return nil
	}
	if t.due(self.renewedAt.Add(t.settings.LeaseRenewal)) {
		if err := t.renewLease(ctx, self, t.now); err != nil {
			return err
		}
		self.renewedAt = t.now
		t.due(t.now.Add(t.settings.LeaseRenewal))
	}
	if lasts := time.Duration(i.Quirks.TaintFor); lasts > 0 && !self.taintLifted && t.due(self.registeredAt.Add(lasts)) {
		lift := func(node *corev1.Node) { node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, quirkTaint(i)) }
		if err := t.editNode(ctx, self, lift); err != nil {
			return err
		}
		self.taintLifted = true
	}
	t.startNetwork()
	if err := t.postStatus(ctx, self, t.report(), t.now); err != nil {
		return err
	}
	if !self.csiRegistered && t.networkedFor(t.settings.DeviceDelay) {
		if err := t.registerDrivers(ctx, self, i); err != nil {
			return err
		}
		self.csiRegistered = true
	}
	return nil
}

// startNetwork brings up the pod network, once nothing keeps it down. It then stays up.
func (t turn) startNetwork() {
	self := t.self
	if !self.networkedAt.IsZero() || t.i.Quirks.NeverReady || t.i.Dark() || !t.due(self.registeredAt.Add(t.settings.ReadyDelay)) {
		return
	}
	if t.lacksCNI(self.nodeName) {
		t.due(t.now.Add(t.settings.Retry)) // The DaemonSet may be deleted.
		return
	}
	t.mu.Lock()
	self.networkedAt = t.now
	t.mu.Unlock()
	t.wakePods(self.nodeName)
}

func (t turn) networkedFor(d time.Duration) bool {
	return !t.self.networkedAt.IsZero() && t.due(t.self.networkedAt.Add(d))
}

func isCNI(pod metav1.ObjectMeta) bool { return pod.Annotations[control.CNI] == "true" }

func (k *kubelets) lacksCNI(node string) bool {
	sets, _ := k.daemonSets.List(labels.Everything()) // A lister's List cannot fail.
	for _, set := range sets {
		if isCNI(set.Spec.Template.ObjectMeta) {
			return !slices.ContainsFunc(k.podsOn(node), func(pod *corev1.Pod) bool {
				return isCNI(pod.ObjectMeta) && pod.Status.Phase == corev1.PodRunning
			})
		}
	}
	return false
}

func (t turn) report() report {
	r := report{networked: !t.self.networkedAt.IsZero(), dark: t.i.Dark(), sick: t.i.Quirks.SickDevices}
	if !t.i.Quirks.NoDevices && t.networkedFor(cmp.Or(time.Duration(t.i.Quirks.DevicesAfter), t.settings.DeviceDelay)) {
		r.devices = devices(t.i)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	r.volumes = t.self.ledger.volumesInUse(func(freedAt time.Time) bool { return t.due(freedAt.Add(t.settings.UnmountTime)) })
	return r
}

// register creates the Node, once: like a real kubelet, this one does not bring back a deleted Node.
func (k *kubelets) register(ctx context.Context, i cloud.Instance, now time.Time) error {
	node, err := bareNode(i, now)
	if err == nil {
		node, err = k.createNode(ctx, node)
	}
	k.cloud(func(c *cloud.Cloud, _ time.Time) { c.ReportJoin(i.ID, err) })
	if err != nil {
		return err
	}
	self := &kubelet{instanceID: i.ID, nodeName: node.Name, nodeUID: node.UID, registeredAt: now, ledger: newLedger()}
	// After a restart of the simulator, the Node is one that has been up all along.
	if at := readyIndex(node); at >= 0 && node.Status.Conditions[at].Message != messageNoNetwork && !i.Quirks.NeverReady {
		self.networkedAt = node.CreationTimestamp.Time
	}
	k.mu.Lock()
	k.byInstance[i.ID], k.byNode[node.Name] = self, self
	self.taints.see(node.Spec.Taints, now)
	// Its handler found no kubelet to tell of any write since.
	if latest, err := k.nodes.Get(node.Name); err == nil && latest.UID == node.UID {
		self.taints.see(latest.Spec.Taints, now)
	}
	k.mu.Unlock()
	k.instanceQueue.Add(i.ID)
	k.wakePods(node.Name)
	return nil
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

// editNode changes the live Node's labels or spec, unless it is gone.
func (k *kubelets) editNode(ctx context.Context, self *kubelet, change func(*corev1.Node)) error {
	before, err := k.client.CoreV1().Nodes().Get(ctx, self.nodeName, metav1.GetOptions{})
	if err != nil || before.UID != self.nodeUID {
		return ignoreNotFound(err)
	}
	node := before.DeepCopy()
	if change(node); !equality.Semantic.DeepEqual(before, node) {
		_, err = k.client.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
	}
	return ignoreNotFound(err)
}

func (k *kubelets) renewLease(ctx context.Context, self *kubelet, now time.Time) error {
	leases := k.client.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	renewed := now.UTC().Format(metav1.RFC3339Micro)
	_, err := leases.Patch(ctx, self.nodeName, types.MergePatchType, fmt.Appendf(nil, `{"spec":{"renewTime":%q}}`, renewed), metav1.PatchOptions{})
	if !apierrors.IsNotFound(err) {
		return err
	}
	_, err = leases.Create(ctx, &coordinationv1.Lease{
		ObjectMeta: self.ownedByNode(),
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: &self.nodeName, LeaseDurationSeconds: new(int32(40)), RenewTime: &metav1.MicroTime{Time: now}},
	}, metav1.CreateOptions{})
	return err
}

func (k *kubelets) nodeChanged(before, after *corev1.Node) {
	k.updateTarget(before, after)
	if after == nil {
		return
	}
	now := k.now()
	k.mu.Lock()
	defer k.mu.Unlock()
	self := k.byNode[after.Name]
	if self == nil || self.nodeUID != after.UID {
		return
	}
	self.taints.forget(now.Add(-k.settings.CacheLag))
	self.taints.see(after.Spec.Taints, now)
	k.instanceQueue.Add(self.instanceID)
	if before != nil && !slices.Equal(before.Status.VolumesAttached, after.Status.VolumesAttached) {
		k.wakePods(after.Name)
	}
}
