package sim

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.sh/joiner/e2e/ec2sim/cloud"
	"joiner.sh/joiner/e2e/ec2sim/kubelet"
	"joiner.sh/joiner/internal/model"
)

// A machine is an instance with its kubelet, and what the judge knows of it.
type machine struct {
	cloud.Instance
	node  *node // nil before it registers, and once the Node has gone
	ended bool

	// harmed says that a fault or a user, and not Joiner, has put it out of service.
	harmed bool
	// ailed says that it has stopped being Ready at some time.
	ailed bool
	// forgotten says that NATS lost its launch before it had a pod, and unlisted that this was before EC2 listed it.
	forgotten, unlisted bool
	// used says that it has had a pod other than a daemon, and draining that Joiner is evicting them.
	used, draining bool
}

func (m *machine) foreign() bool { return m.Tags[model.TagCluster] != clusterName }

func (m *machine) pool() string {
	if m.foreign() {
		return ""
	}
	return m.Tags[model.TagPool]
}

func (a *account) live() []*machine {
	return slices.DeleteFunc(slices.Clone(a.machines), func(m *machine) bool { return m.ended })
}

// catchUp acts on what has changed in the cloud, and returns the new machines.
func (a *account) catchUp() (launched []*machine) {
	a.cloud.Reclaim(a.now)
	changed := a.cloud.TakeChanged()
	for _, id := range changed {
		if at := slices.IndexFunc(a.machines, func(m *machine) bool { return m.ID == id }); at >= 0 {
			a.shutDown(a.machines[at])
			continue
		}
		instance, _ := a.cloud.Instance(a.now, id)
		m := &machine{Instance: instance, harmed: instance.Doomed}
		a.machines, launched = append(a.machines, m), append(launched, m)
		a.note("EC2", "launches %s: %s %s in %s, for pool %q", id, m.CapacityType, m.Type.Name, m.Subnet.Zone.Name, m.pool())
		if !m.Doomed {
			a.at(m.BootsAt, func() { a.kube.register(m) })
		} else if !m.foreign() {
			a.count("never joined")
			a.note("EC2", "%s will never join: %s", id, m.JoinProblem)
		}
	}
	if a.cloud.Forget(a.now); len(changed) > 0 {
		a.notifyAll()
	}
	return launched
}

// shutDown has the cloud controller delete the Node, some time later.
func (a *account) shutDown(m *machine) {
	m.ended, m.draining = true, false
	a.note("EC2", "terminates %s", m.ID)
	a.after(a.between(5*time.Second, 40*time.Second), func() {
		if m.node != nil {
			a.kube.setReady(m.node, false)
			a.kube.deleteNode(m.node)
		}
	})
}

func (k *cluster) register(m *machine) {
	if m.ended {
		return
	}
	if k.nodeNamed(m.PrivateDNSName()) != nil {
		k.after(5*time.Second, func() { k.register(m) })
		return
	}
	n := k.addNode(m, must(kubelet.NewNode(m.Instance, k.now)))
	k.setReady(n, false)
	k.after(k.between(time.Second, 10*time.Second), func() { k.setReady(n, true) })
	if m.QuirkTaint != nil {
		k.after(time.Duration(m.Quirks.TaintFor), func() {
			k.editNode(n, func(n *corev1.Node) { n.Spec.Taints = without(n.Spec.Taints, m.QuirkTaint.Key) })
		})
	}
}

func (k *cluster) setReady(n *node, ready bool) {
	k.editNode(n, func(n *corev1.Node) {
		condition := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(k.now)}
		if n.Spec.Taints = without(n.Spec.Taints, corev1.TaintNodeNotReady); !ready {
			condition.Status = corev1.ConditionFalse
			n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule})
		}
		n.Status.Conditions = []corev1.NodeCondition{condition}
	})
}

func without(taints []corev1.Taint, key string) []corev1.Taint {
	return slices.DeleteFunc(slices.Clone(taints), func(t corev1.Taint) bool { return t.Key == key })
}

// startPod is the kubelet's answer to a bind.
func (k *cluster) startPod(p *pod, n *node) {
	k.after(k.between(200*time.Millisecond, 3*time.Second), func() {
		if !n.machine.ended && p.DeletionTimestamp == nil {
			k.editPod(p, func(p *corev1.Pod) {
				now := metav1.NewTime(k.now)
				p.Status = corev1.PodStatus{Phase: corev1.PodRunning, StartTime: &now, Conditions: []corev1.PodCondition{
					{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: now},
				}}
			})
		}
	})
}

// stopPod is the kubelet's answer to a delete. A dead one gives none.
func (k *cluster) stopPod(p *pod, n *node, grace time.Duration) {
	k.after(min(k.between(time.Second, 12*time.Second), grace), func() {
		if !n.machine.ended {
			k.removePod(p)
		}
	})
}
