package sim

import (
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/service/steward"
)

// A kind has one watch.
type kind int

const (
	kindPod kind = iota
	kindNode
	kindStorage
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
	sets      []*podSet
	claims    []*claim
	hasEBS    bool

	// driverTime is how long a new node takes to advertise its GPUs.
	driverTime time.Duration
	// Until brokenImageUntil, new nodes get over their startup taints and GPU drivers late or never.
	brokenImageUntil time.Time
	darkness         darkness

	history     [kinds][]change
	watchers    []func(kind)
	reconciling bool
	// recreating holds the names of the pods that a StatefulSet is about to make.
	recreating map[string]bool
	// zonesChangedAt is when a zone last got its first node, or lost its last.
	zonesChangedAt time.Time
}

func newCluster(s *sim) *cluster {
	return &cluster{sim: s, driverTime: 5 * time.Second, recreating: map[string]bool{}}
}

type change struct {
	at     time.Time
	object metav1.Object
	exists bool
}

type pod struct {
	*corev1.Pod
	set      *podSet
	revision int
	claim    *claim // nil if it has none of its own
	// assumed is the node to which kube-scheduler's bind is on its way.
	assumed *node
	// It takes room on its node from boundAt until leftAt.
	boundAt, leftAt time.Time
	// byJoiner says that it was the steward that bound it.
	byJoiner bool
	// admitted says that its kubelet has taken it, and probed that it has passed its readiness probe.
	admitted, probed bool
	gone             bool
}

func (p *pod) finished() bool {
	return p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed
}

func (p *pod) ending() bool { return p.DeletionTimestamp != nil || p.finished() }

func (p *pod) outdated() bool { return p.revision != p.set.revision }

func (p *pod) ready() bool {
	return !p.ending() && slices.ContainsFunc(p.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady })
}

type node struct {
	*corev1.Node
	machine *machine
	csiNode *storagev1.CSINode
	// connected says that its CNI has started.
	connected bool
	versions  []nodeVersion
	// left has the pods that once took room on it.
	left []*pod
	gone bool
}

type nodeVersion struct {
	at time.Time
	*corev1.Node
}

// asOf returns the Node as it was at a time, or else as it registered.
func (n *node) asOf(t time.Time) *corev1.Node {
	for _, version := range slices.Backward(n.versions) {
		if !version.at.After(t) {
			return version.Node
		}
	}
	return n.versions[0].Node
}

// zone is empty until the node has its label.
func (n *node) zone() string { return n.Labels[corev1.LabelTopologyZone] }

func (n *node) ready() bool { return n.Status.Conditions[0].Status == corev1.ConditionTrue }

func (n *node) tainted(key string) bool {
	return slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}

func (n *node) steered(effect corev1.TaintEffect) bool {
	return slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == model.TaintEmptying && t.Effect == effect })
}

func (k *cluster) watch(changed func(kind)) { k.watchers = append(k.watchers, changed) }

func (k *cluster) record(of kind, object metav1.Object, exists bool) {
	k.history[of] = append(k.history[of], change{k.now, object, exists})
	k.judge.shared.Saw(k.now, object, exists)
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
func (k *cluster) apply(object metav1.Object) { k.store(object, true) }

func (k *cluster) erase(object metav1.Object) { k.store(object, false) }

func (k *cluster) store(object metav1.Object, exists bool) {
	if k.others = slices.DeleteFunc(k.others, func(o metav1.Object) bool { return o.GetUID() == object.GetUID() }); exists {
		k.others = append(k.others, object)
	}
	switch object.(type) {
	case *corev1.PersistentVolumeClaim, *corev1.PersistentVolume:
		k.record(kindStorage, object, exists)
	default:
		k.record(kindOther, object, exists)
	}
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

func where[T any](list []T, matches func(T) bool) (found []T) {
	for _, item := range list {
		if matches(item) {
			found = append(found, item)
		}
	}
	return found
}

func (k *cluster) addPod(set *podSet, name string, c *claim) *pod {
	p := &pod{set: set, revision: set.revision, claim: c, Pod: &corev1.Pod{
		ObjectMeta: set.template.ObjectMeta, Spec: set.template.Spec, Status: corev1.PodStatus{Phase: corev1.PodPending},
	}}
	p.Name, p.UID, p.CreationTimestamp = name, types.UID(k.newID("pod")), metav1.NewTime(k.now)
	if c != nil {
		p.Spec.Volumes = mounting(c.Name)
	}
	k.pods = append(k.pods, p)
	k.record(kindPod, p.Pod, true)
	return p
}

// editPod gives edit a shallow copy.
func (k *cluster) editPod(p *pod, edit func(*corev1.Pod)) {
	if !p.gone {
		p.Pod = new(*p.Pod)
		edit(p.Pod)
		p.ResourceVersion = strconv.Itoa(len(k.history[kindPod]))
		k.record(kindPod, p.Pod, true)
	}
}

func (k *cluster) bind(p *pod, name string) {
	p.assumed, p.boundAt = nil, k.now
	k.editPod(p, func(p *corev1.Pod) {
		p.Spec.NodeName, p.Status = name, corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{
			{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(k.now)},
		}}
	})
	if n := k.nodeNamed(name); n != nil {
		n.machine.used = n.machine.used || !p.set.daemon()
		k.admitPod(p, n)
	}
}

func (k *cluster) deletePod(p *pod, grace time.Duration) {
	switch n := k.nodeNamed(p.Spec.NodeName); {
	case n == nil || p.finished():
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
	k.freeRoom(p)
	p.gone, k.pods = true, where(k.pods, func(other *pod) bool { return other != p })
	k.record(kindPod, p.Pod, false)
}

func (k *cluster) freeRoom(p *pod) {
	if n := k.nodeNamed(p.Spec.NodeName); n != nil && p.leftAt.IsZero() {
		p.leftAt, n.left = k.now, append(n.left, p)
	}
}

func (k *cluster) addNode(m *machine, object *corev1.Node) *node {
	object.UID, object.CreationTimestamp, object.ResourceVersion = types.UID(k.newID("node")), metav1.NewTime(k.now), "0"
	m.node = &node{Node: object, machine: m, versions: []nodeVersion{{k.now, object}}}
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
	zone := n.zone()
	n.Node = new(*n.Node)
	if edit(n.Node); n.zone() != zone {
		k.noteZone(n)
	}
	n.versions = append(n.versions, nodeVersion{k.now, n.Node})
	n.ResourceVersion = strconv.Itoa(len(k.history[kindNode]))
	if n.gone = n.DeletionTimestamp != nil && len(n.Finalizers) == 0; n.gone {
		k.note("Kubernetes", "%s has gone", n.Name)
		k.noteZone(n)
		n.machine.node, k.nodes = nil, where(k.nodes, func(other *node) bool { return other != n })
		if n.csiNode != nil {
			k.erase(n.csiNode)
		}
	}
	k.balance(n)
	k.record(kindNode, n.Node, !n.gone)
}

func (k *cluster) deleteNode(n *node) {
	if n.DeletionTimestamp == nil {
		k.editNode(n, func(n *corev1.Node) { n.DeletionTimestamp = new(metav1.NewTime(k.now)) })
	}
}
