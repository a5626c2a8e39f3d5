package e2e_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubewatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"joiner.sh/joiner/e2e/scenario"
)

// A write is one version of a pod or of a node. Both share one etcd, so their versions give one order.
type write struct {
	version uint64
	gone    bool
	pod     *corev1.Pod
	node    *corev1.Node
}

// A history holds every write to pods and nodes, so that no passing state escapes a test.
type history struct {
	mu     sync.Mutex
	writes []write
	err    error
}

func recordHistory(t *testing.T, ctx context.Context) *history {
	t.Helper()
	h, core := &history{}, shared.Kube.CoreV1()
	nodes, err := core.Nodes().List(ctx, metav1.ListOptions{})
	must(t, err)
	for _, open := range []cache.WatchFuncWithContext{core.Nodes().Watch, core.Pods(metav1.NamespaceDefault).Watch} {
		watcher, err := watchtools.NewRetryWatcherWithContext(ctx, nodes.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: open})
		must(t, err)
		go func() {
			for event := range watcher.ResultChan() {
				h.add(event)
			}
		}()
	}
	return h
}

func (h *history) add(event kubewatch.Event) {
	h.mu.Lock()
	defer h.mu.Unlock()
	w := write{gone: event.Type == kubewatch.Deleted}
	var version string
	switch object := event.Object.(type) {
	case *corev1.Pod:
		w.pod, version = object, object.ResourceVersion
	case *corev1.Node:
		w.node, version = object, object.ResourceVersion
	}
	var err error
	if w.version, err = strconv.ParseUint(version, 10, 64); err != nil {
		h.err = fmt.Errorf("the history lost its watch: %v", event.Object)
	}
	h.writes = append(h.writes, w)
}

// through waits until the history has these versions of some pods, and of their nodes as they are now. It returns it in order.
func (h *history) through(ctx context.Context, pods []corev1.Pod) (writes []write, err error) {
	var versions []string
	for _, pod := range pods {
		node, err := shared.Kube.CoreV1().Nodes().Get(ctx, pod.Spec.NodeName, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		versions = append(versions, pod.ResourceVersion, node.ResourceVersion)
	}
	err = scenario.Await(ctx, "the history to catch up", func(context.Context) error {
		h.mu.Lock()
		defer h.mu.Unlock()
		writes = slices.SortedFunc(slices.Values(h.writes), func(a, b write) int { return cmp.Compare(a.version, b.version) })
		for _, version := range versions {
			if h.err == nil && !slices.ContainsFunc(writes, func(w write) bool { return strconv.FormatUint(w.version, 10) == version }) {
				return fmt.Errorf("it lacks version %s", version)
			}
		}
		return h.err
	})
	return writes, err
}

// fewestServing is the least number of an app's pods that were Ready and not ending, from when all its replicas first were.
func fewestServing(writes []write, app string, replicas int) int {
	serving, fewest := map[string]bool{}, -1
	for _, w := range writes {
		if w.pod == nil || w.pod.Labels["app"] != app {
			continue
		}
		if serving[w.pod.Name] = true; w.gone || !serves(w.pod) {
			delete(serving, w.pod.Name)
		}
		if fewest < 0 && len(serving) == replicas || len(serving) < fewest {
			fewest = len(serving)
		}
	}
	return fewest
}

func serves(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func isReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// wasEvicted tells an eviction from a plain delete, which asks no budget.
func wasEvicted(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.DisruptionTarget && c.Reason == "EvictionByEvictionAPI"
	})
}
