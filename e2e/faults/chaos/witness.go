package main

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// A write is one version of an object.
type write struct {
	version uint64
	seenAt  time.Time
	gone    bool
	object  metav1.Object
}

func (w write) node() *corev1.Node {
	node, _ := w.object.(*corev1.Node)
	return node
}

func (w write) pod() *corev1.Pod {
	pod, _ := w.object.(*corev1.Pod)
	return pod
}

// scheduled is the reason of the Event that kube-scheduler writes for each of its binds.
const scheduled = "Scheduled"

// watches returns what the witness needs beyond the audit's pods and nodes.
func watches(kube kubernetes.Interface) []cache.WatchFuncWithContext {
	const all = metav1.NamespaceAll
	events := func(selector string) cache.WatchFuncWithContext {
		return func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = selector
			return kube.CoreV1().Events(all).Watch(ctx, options)
		}
	}
	return []cache.WatchFuncWithContext{
		kube.CoreV1().PersistentVolumes().Watch, kube.CoreV1().PersistentVolumeClaims(all).Watch, kube.PolicyV1().PodDisruptionBudgets(all).Watch,
		events("type=" + corev1.EventTypeWarning), events("reason=" + scheduled),
	}
}

// A witness keeps every write that the audit's watches see.
type witness struct {
	mu     sync.Mutex
	writes []write
	pods   map[string]*corev1.Pod // the latest version, by name
	hasRun map[string]bool
}

func newWitness() *witness {
	return &witness{pods: map[string]*corev1.Pod{}, hasRun: map[string]bool{}}
}

func (w *witness) observe(event watch.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	object, ok := event.Object.(metav1.Object)
	if !ok {
		return // The audit reports a lost watch, and a version that is no number.
	}
	seen := write{seenAt: time.Now(), gone: event.Type == watch.Deleted, object: object}
	if pod := seen.pod(); pod != nil {
		w.pods[pod.Name], w.hasRun[pod.Name] = pod, w.hasRun[pod.Name] || running(pod)
		if seen.gone {
			delete(w.pods, pod.Name)
		}
	}
	seen.version, _ = strconv.ParseUint(object.GetResourceVersion(), 10, 64)
	w.writes = append(w.writes, seen)
}

// history returns the writes in etcd's order. It stops where the watch of nodes or of pods has got to, unless all is quiet.
func (w *witness) history(quiet bool) []write {
	w.mu.Lock()
	defer w.mu.Unlock()
	var nodes, pods uint64
	for _, seen := range w.writes {
		if seen.node() != nil {
			nodes = seen.version
		} else if seen.pod() != nil {
			pods = seen.version
		}
	}
	writes := slices.SortedFunc(slices.Values(w.writes), func(a, b write) int { return cmp.Compare(a.version, b.version) })
	// A write that a slow watch brought was made before any later one was seen.
	for i := len(writes) - 2; i >= 0; i-- {
		if next := writes[i+1].seenAt; next.Before(writes[i].seenAt) {
			writes[i].seenAt = next
		}
	}
	return slices.DeleteFunc(writes, func(seen write) bool { return !quiet && seen.version > min(nodes, pods) })
}

func (w *witness) pod(name string) *corev1.Pod {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.pods[name]
}

func (w *witness) ran(name string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.hasRun[name]
}

func running(pod *corev1.Pod) bool {
	return pod != nil && pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil
}
