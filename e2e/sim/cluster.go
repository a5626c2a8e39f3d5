package sim

import (
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"joiner.sh/joiner/internal/steward"
)

// A kind has one watch.
type kind int

const (
	kindPod kind = iota
	kindNode
	kindOther
	kinds
)

// cluster is what Kubernetes stores. An object is replaced, never edited, so that history and watchers can share it.
type cluster struct {
	*sim
	placement steward.Placement
	pods      []*pod
	nodes     []*node
	others    []metav1.Object
	pools     []*pool
	sets      []*replicaSet

	history     [kinds][]change
	watchers    []func(kind)
	reconciling bool
	// zonesChangedAt is when a zone last got its first node, or lost its last.
	zonesChangedAt time.Time
}

type change struct {
	at     time.Time
	object metav1.Object
	exists bool
}

type pod struct {
	*corev1.Pod
	set *replicaSet
	// assumed is the node to which kube-scheduler's bind is on its way.
	assumed *node
	gone    bool
}

func (p *pod) running() bool {
	return p.Status.Phase == corev1.PodRunning && p.DeletionTimestamp == nil
}

type node struct {
	*corev1.Node
	machine *machine
	gone    bool
}

func (n *node) zone() string { return n.machine.Subnet.Zone.Name }

func (n *node) tainted(key string) bool {
	return slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}

func (k *cluster) watch(changed func(kind)) { k.watchers = append(k.watchers, changed) }

func (k *cluster) record(of kind, object metav1.Object, exists bool) {
	k.history[of] = append(k.history[of], change{k.now, object, exists})
	for _, changed := range k.watchers {
		changed(of)
	}
	k.reconcileSoon()
}

func (k *cluster) objects() []metav1.Object {
	all := slices.Clone(k.others)
	for _, n := range k.nodes {
		all = append(all, n.Node)
	}
	for _, p := range k.pods {
		all = append(all, p.Pod)
	}
	return all
}

// apply stores an object that is neither a pod nor a node.
func (k *cluster) apply(object metav1.Object) {
	k.others = append(slices.DeleteFunc(k.others, func(o metav1.Object) bool { return o.GetUID() == object.GetUID() }), object)
	k.record(kindOther, object, true)
}

func (k *cluster) podNamed(name string) *pod {
	return first(k.pods, func(p *pod) bool { return p.Name == name })
}

func (k *cluster) nodeNamed(name string) *node {
	return first(k.nodes, func(n *node) bool { return n.Name == name })
}

func (k *cluster) poolNamed(name string) *pool {
	return first(k.pools, func(p *pool) bool { return p.name == name })
}

func first[T any](list []*T, matches func(*T) bool) *T {
	if at := slices.IndexFunc(list, matches); at >= 0 {
		return list[at]
	}
	return nil
}

func where[T any](list []T, matches func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), func(item T) bool { return !matches(item) })
}

func (k *cluster) addPod(set *replicaSet) *pod {
	name := k.newID(set.name)
	p := &pod{set: set, Pod: &corev1.Pod{ObjectMeta: set.template.ObjectMeta, Spec: set.template.Spec, Status: corev1.PodStatus{Phase: corev1.PodPending}}}
	p.Name, p.UID, p.CreationTimestamp = name, types.UID("uid-"+name), metav1.NewTime(k.now)
	k.pods = append(k.pods, p)
	k.record(kindPod, p.Pod, true)
	return p
}

// editPod gives edit a shallow copy.
func (k *cluster) editPod(p *pod, edit func(*corev1.Pod)) {
	if !p.gone {
		p.Pod = new(*p.Pod)
		edit(p.Pod)
		k.record(kindPod, p.Pod, true)
	}
}

func (k *cluster) bind(p *pod, name string) {
	p.assumed = nil
	k.editPod(p, func(p *corev1.Pod) {
		p.Spec.NodeName, p.Status = name, corev1.PodStatus{Phase: corev1.PodPending}
	})
	if n := k.nodeNamed(name); n != nil {
		n.machine.used = n.machine.used || !p.set.daemon
		k.startPod(p, n)
	}
}

const gracePeriod = 30 * time.Second

func (k *cluster) deletePod(p *pod, grace time.Duration) {
	switch n := k.nodeNamed(p.Spec.NodeName); {
	case n == nil:
		k.removePod(p)
	case p.DeletionTimestamp == nil:
		p.set.shrankAt = k.now
		k.editPod(p, func(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.NewTime(k.now.Add(grace))) })
		k.stopPod(p, n, grace)
	}
}

func (k *cluster) removePod(p *pod) {
	if p.gone {
		return
	}
	if p.DeletionTimestamp == nil && p.Spec.NodeName != "" {
		p.set.shrankAt = k.now
	}
	p.gone, k.pods = true, where(k.pods, func(other *pod) bool { return other != p })
	k.record(kindPod, p.Pod, false)
}

func (k *cluster) addNode(m *machine, object *corev1.Node) *node {
	object.UID, object.CreationTimestamp, object.ResourceVersion = types.UID(k.newID("node")), metav1.NewTime(k.now), "0"
	m.node = &node{Node: object, machine: m}
	k.noteZone(m.node)
	k.nodes = append(k.nodes, m.node)
	k.note("Kubernetes", "%s registers as %s", m.ID, object.Name)
	k.judge.registered(m)
	k.record(kindNode, object, true)
	return m.node
}

func (k *cluster) noteZone(n *node) {
	if !slices.ContainsFunc(k.nodes, func(other *node) bool { return other != n && other.zone() == n.zone() }) {
		k.zonesChangedAt = k.now
	}
}

// editNode gives edit a shallow copy. A Node that is being deleted goes with its last finalizer.
func (k *cluster) editNode(n *node, edit func(*corev1.Node)) {
	if n.gone {
		return
	}
	n.Node = new(*n.Node)
	edit(n.Node)
	n.ResourceVersion = strconv.Itoa(len(k.history[kindNode]))
	if n.gone = n.DeletionTimestamp != nil && len(n.Finalizers) == 0; n.gone {
		k.note("Kubernetes", "%s has gone", n.Name)
		k.noteZone(n)
		n.machine.node, k.nodes = nil, where(k.nodes, func(other *node) bool { return other != n })
	}
	k.record(kindNode, n.Node, !n.gone)
}

func (k *cluster) deleteNode(n *node) {
	if n.DeletionTimestamp == nil {
		k.editNode(n, func(n *corev1.Node) { n.DeletionTimestamp = new(metav1.NewTime(k.now)) })
	}
}
