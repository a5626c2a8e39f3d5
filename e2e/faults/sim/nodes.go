package sim

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.sh/joiner/e2e/stack/ec2sim/kubelet"
)

// What brings a Node from its registration to being of use: the cloud controller, the CNI, a pool's agent and the GPU driver.

const uninitializedTaint = "node.cloudprovider.kubernetes.io/uninitialized"

func (k *cluster) register(m *machine) {
	if m.stopped {
		return
	}
	if k.nodeNamed(m.PrivateDNSName()) != nil || k.dark(m) && k.darkness.silent {
		k.after(5*time.Second, func() { k.register(m) })
		return
	}
	object := must(kubelet.NewNode(m.Instance, k.now))
	fromCloud := map[string]string{
		corev1.LabelTopologyZone: m.zone(), corev1.LabelFailureDomainBetaZone: m.zone(), "topology.k8s.aws/zone-id": m.Subnet.Zone.ID,
		corev1.LabelInstanceTypeStable: m.Type.Name, corev1.LabelInstanceType: m.Type.Name,
	}
	maps.DeleteFunc(object.Labels, func(key, _ string) bool { return fromCloud[key] != "" })
	object.Spec.Taints = append(object.Spec.Taints, corev1.Taint{Key: uninitializedTaint, Value: "true", Effect: corev1.TaintEffectNoSchedule})
	k.setReady(object, false)
	n := k.addNode(m, object)

	k.after(k.between(100*time.Millisecond, 8*time.Second), func() {
		k.editNode(n, func(n *corev1.Node) {
			n.Labels, n.Spec.Taints = maps.Clone(n.Labels), without(n.Spec.Taints, uninitializedTaint)
			maps.Copy(n.Labels, fromCloud)
		})
	})
	if !slices.ContainsFunc(k.sets, func(set *podSet) bool { return set.cni }) {
		k.after(k.between(time.Second, 10*time.Second), func() { k.connect(n) })
	}
	if m.QuirkTaint != nil {
		k.lift(n, m.QuirkTaint.Key, time.Duration(m.Quirks.TaintFor))
	}
	if n.tainted(startupTaint) {
		k.lift(n, startupTaint, k.startupTime(m, "startup taint", k.poolNamed(m.pool()).liftAfter))
	}
	if m.Type.GPUCount > 0 {
		k.loadDriver(n)
	}
}

// startupTime returns how long a step of a node's start takes, which a fault may have changed.
func (k *cluster) startupTime(m *machine, step string, usual time.Duration) time.Duration {
	if k.now.Before(k.brokenImageUntil) && usual != noStart {
		usual = pick(k.sim, slowStart, noStart)
	}
	switch usual {
	case slowStart:
		k.fault(step+" late", "on %s", m.ID)
	case noStart:
		k.fault(step+" stuck", "on %s", m.ID)
	}
	return usual
}

func (k *cluster) lift(n *node, taint string, after time.Duration) {
	if after != noStart {
		k.after(after, func() { k.editNode(n, func(n *corev1.Node) { n.Spec.Taints = without(n.Spec.Taints, taint) }) })
	}
}

// loadDriver advertises a node's GPUs. A driver that is stuck may still list them, as sick.
func (k *cluster) loadDriver(n *node) {
	after, healthy := k.startupTime(n.machine, "GPU driver", k.driverTime), n.machine.Type.GPUCount
	if after == noStart {
		if k.chance(0.5) {
			return
		}
		k.fault("sick device", "on %s", n.machine.ID)
		after, healthy = 5*time.Second, healthy-1
	}
	k.after(after, func() {
		k.editNode(n, func(object *corev1.Node) {
			status := &object.Status
			status.Capacity, status.Allocatable = maps.Clone(status.Capacity), maps.Clone(status.Allocatable)
			status.Capacity[gpu] = *resource.NewQuantity(n.machine.Type.GPUCount, resource.DecimalSI)
			status.Allocatable[gpu] = *resource.NewQuantity(healthy, resource.DecimalSI)
		})
	})
}

// connect is the CNI's start on a node.
func (k *cluster) connect(n *node) {
	if !n.connected {
		n.connected = true
		k.checkHealth(n)
		k.after(k.between(time.Second, 5*time.Second), func() { k.addCSINode(n) })
	}
}

// checkHealth brings a Node's Ready condition up to date, and with it those of its pods.
func (k *cluster) checkHealth(n *node) {
	m := n.machine
	ready := n.connected && !m.stopped && !k.dark(m) && !k.now.Before(m.unreadyUntil)
	if ready == n.ready() || n.gone {
		return
	}
	k.editNode(n, func(n *corev1.Node) { k.setReady(n, ready) })
	for _, p := range k.podsOn(n, false) {
		if p.probed && !p.set.cni {
			k.reportPod(p, n, corev1.PodRunning)
		}
	}
}

func (k *cluster) setReady(n *corev1.Node, ready bool) {
	condition := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(k.now)}
	if n.Spec.Taints = without(n.Spec.Taints, corev1.TaintNodeNotReady); !ready {
		condition.Status = corev1.ConditionFalse
		n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule})
	}
	n.Status.Conditions = []corev1.NodeCondition{condition}
}

func without(taints []corev1.Taint, key string) []corev1.Taint {
	return where(taints, func(t corev1.Taint) bool { return t.Key != key })
}

// darkness is a zone whose network has failed. EC2 still launches there, and its nodes are not Ready.
type darkness struct {
	zone  string
	until time.Time
	// silent says that new instances cannot even register.
	silent bool
}

func (k *cluster) dark(m *machine) bool {
	return k.now.Before(k.darkness.until) && m.zone() == k.darkness.zone
}

func (k *cluster) darken(zone string, until time.Time) {
	if k.now.Before(k.darkness.until) {
		return
	}
	k.darkness = darkness{zone, until, k.chance(0.3)}
	k.fault("dark zone", "%s for %s, silent: %t", zone, until.Sub(k.now).Round(time.Second), k.darkness.silent)
	for _, m := range where(k.aws.live(), k.dark) {
		m.harmed, m.ailed = true, true
	}
	checkAll := func() {
		for _, n := range k.nodes {
			k.checkHealth(n)
		}
	}
	checkAll()
	k.at(until, checkAll)
}
