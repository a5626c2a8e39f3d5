package main

import (
	"cmp"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// A write is one version of a node or a pod.
type write struct {
	version uint64
	seenAt  time.Time
	gone    bool
	node    *corev1.Node
	pod     *corev1.Pod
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
	seen := write{seenAt: time.Now(), gone: event.Type == watch.Deleted}
	var version string
	switch object := event.Object.(type) {
	case *corev1.Node:
		seen.node, version = object, object.ResourceVersion
	case *corev1.Pod:
		seen.pod, version = object, object.ResourceVersion
		w.pods[object.Name], w.hasRun[object.Name] = object, w.hasRun[object.Name] || running(object)
		if seen.gone {
			delete(w.pods, object.Name)
		}
	default:
		return // The audit reports a lost watch, and a version that is no number.
	}
	seen.version, _ = strconv.ParseUint(version, 10, 64)
	w.writes = append(w.writes, seen)
}

// history returns the writes in etcd's order. It stops where either watch has got to, unless all is quiet.
func (w *witness) history(quiet bool) []write {
	w.mu.Lock()
	defer w.mu.Unlock()
	var nodes, pods uint64
	for _, seen := range w.writes {
		if seen.node != nil {
			nodes = seen.version
		} else {
			pods = seen.version
		}
	}
	writes := slices.SortedFunc(slices.Values(w.writes), func(a, b write) int { return cmp.Compare(a.version, b.version) })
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
