// Package audit checks, from what the API server saw, that each bind kept the pod's hard rules
// at the moment it was made. It shares no code with the product.
package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
)

// A change is one write to a node or to a bound pod.
type change struct {
	version uint64
	gone    bool
	node    *corev1.Node
	pod     *corev1.Pod
}

// Progress counts the pods that exist, DaemonSets' aside.
type Progress struct{ Pods, Unschedulable, Running int }

// A Recorder watches every write to pods and nodes.
type Recorder struct {
	stop     context.CancelFunc
	watching sync.WaitGroup

	mu      sync.Mutex
	err     error
	changes []change
	bound   map[types.UID]bool
	pods    map[types.UID]Progress
}

// Record starts watching a cluster that has no nodes yet, until Stop. The observers see each write too.
func Record(ctx context.Context, client kubernetes.Interface, observers ...func(watch.Event)) (*Recorder, error) {
	return RecordWith(ctx, client, nil, observers...)
}

// RecordWith is Record with more watches, whose writes only the observers see.
func RecordWith(ctx context.Context, client kubernetes.Interface, more []cache.WatchFuncWithContext, observers ...func(watch.Event)) (*Recorder, error) {
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	if len(nodes.Items) > 0 {
		return nil, errors.New("the cluster has nodes already: start the audit before any")
	}
	r := &Recorder{bound: map[types.UID]bool{}, pods: map[types.UID]Progress{}}
	ctx, r.stop = context.WithCancel(ctx)
	// An informer could skip versions. This resumes where it was, or fails.
	for _, open := range slices.Concat(more, []cache.WatchFuncWithContext{client.CoreV1().Nodes().Watch, client.CoreV1().Pods(metav1.NamespaceAll).Watch}) {
		watcher, err := watchtools.NewRetryWatcherWithContext(ctx, nodes.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: open})
		if err != nil {
			r.Stop()
			return nil, err
		}
		r.watching.Go(func() {
			for event := range watcher.ResultChan() {
				r.observe(event)
				for _, observe := range observers {
					observe(event)
				}
			}
		})
	}
	return r, nil
}

// Stop ends the watches.
func (r *Recorder) Stop() {
	r.stop()
	r.watching.Wait()
}

func (r *Recorder) observe(event watch.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	gone := event.Type == watch.Deleted
	switch object := event.Object.(type) {
	case *corev1.Node:
		r.add(object.ResourceVersion, change{node: object, gone: gone})
	case *corev1.Pod:
		gone = gone || object.Status.Phase == corev1.PodFailed || object.Status.Phase == corev1.PodSucceeded
		if holds := !gone && object.Spec.NodeName != ""; holds != r.bound[object.UID] {
			r.bound[object.UID] = holds
			r.add(object.ResourceVersion, change{pod: object, gone: gone})
		}
		if owner := metav1.GetControllerOf(object); gone || owner != nil && owner.Kind == "DaemonSet" {
			delete(r.pods, object.UID)
		} else {
			r.pods[object.UID] = progressOf(object)
		}
	case metav1.Object: // of a watch for the observers
	default:
		r.err = fmt.Errorf("the audit lost its watch: %w", apierrors.FromObject(object))
	}
}

func (r *Recorder) add(version string, c change) {
	var err error
	if c.version, err = strconv.ParseUint(version, 10, 64); err != nil {
		r.err = err
	}
	r.changes = append(r.changes, c)
}

func progressOf(pod *corev1.Pod) Progress {
	p := Progress{Pods: 1}
	if pod.Status.Phase == corev1.PodRunning {
		p.Running = 1
	}
	if slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable }) {
		p.Unschedulable = 1
	}
	return p
}

// Progress returns the counts as last seen.
func (r *Recorder) Progress() (Progress, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var sum Progress
	for _, p := range r.pods {
		sum = Progress{sum.Pods + p.Pods, sum.Unschedulable + p.Unschedulable, sum.Running + p.Running}
	}
	return sum, r.err
}

// Judge replays what was seen so far. Pods and nodes share one etcd, so their versions give one order.
func (r *Recorder) Judge() (Report, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	slices.SortFunc(r.changes, func(a, b change) int { return cmp.Compare(a.version, b.version) })
	return replay(r.changes), r.err
}
