package main

import (
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

// successorWait is how long a controller has to replace an evicted pod. One that does not was scaled down meanwhile.
const successorWait = 10 * time.Second

// evictions follows evicted pods and their successors, from what the API server saw.
type evictions struct {
	mu sync.Mutex
	// evicted has the evicted pods that still exist.
	evicted            map[types.UID]bool
	total, mostUnready int
	spells             []*spell
	open               map[types.UID]*spell // by controller
}

// A spell lasts from the eviction of one of a controller's pods until all their successors are Ready.
// The pods of a controller are alike, so any successor of a spell may stand for any of its evicted pods.
type spell struct {
	evicted []string // UIDs
	// vacant has the times of the evictions that have no successor yet.
	vacant  []time.Time
	unready map[types.UID]bool
	nodes   []string // of the successors that became Ready
}

func newEvictions() *evictions {
	return &evictions{evicted: map[types.UID]bool{}, open: map[types.UID]*spell{}}
}

// reset starts the counts again.
func (e *evictions) reset() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.total, e.mostUnready, e.spells, e.open = 0, 0, nil, map[types.UID]*spell{}
}

func (e *evictions) counts() (total, mostUnready int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.total, e.mostUnready
}

func (e *evictions) observe(event watch.Event) {
	pod, isPod := event.Object.(*corev1.Pod)
	if !isPod {
		return
	}
	owner := metav1.GetControllerOf(pod)
	if owner == nil || owner.Kind == "DaemonSet" {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.closeSpells()
	s := e.open[owner.UID]
	if !e.evicted[pod.UID] && wasEvicted(pod) {
		if s == nil {
			s = &spell{unready: map[types.UID]bool{}}
			e.open[owner.UID], e.spells = s, append(e.spells, s)
		}
		s.evicted, s.vacant = append(s.evicted, string(pod.UID)), append(s.vacant, time.Now())
		e.evicted[pod.UID] = true
		e.total++
	}
	if event.Type == watch.Deleted {
		delete(e.evicted, pod.UID)
	}
	switch {
	case s == nil:
	case event.Type == watch.Added && len(s.vacant) > 0:
		s.vacant, s.unready[pod.UID] = s.vacant[1:], true
	case event.Type == watch.Deleted || pod.DeletionTimestamp != nil || e.evicted[pod.UID]:
		delete(s.unready, pod.UID)
	case s.unready[pod.UID] && isReady(pod):
		delete(s.unready, pod.UID)
		s.nodes = append(s.nodes, pod.Spec.NodeName)
	}
	e.mostUnready = max(e.mostUnready, e.closeSpells())
}

// closeSpells ends those that are over, and returns how many pods are unready in the rest.
func (e *evictions) closeSpells() (unready int) {
	for owner, s := range e.open {
		s.vacant = slices.DeleteFunc(s.vacant, func(at time.Time) bool { return time.Since(at) > successorWait })
		if len(s.vacant)+len(s.unready) == 0 {
			delete(e.open, owner)
		}
		unready += len(s.vacant) + len(s.unready)
	}
	return unready
}

func wasEvicted(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.DisruptionTarget && c.Reason == "EvictionByEvictionAPI"
	})
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// landings counts successors by where they became Ready.
type landings struct{ successors, asPlanned, countedOn int }

func (l landings) share(count int) string {
	if l.successors == 0 {
		return "none"
	}
	return fixed(100*float64(count)/float64(l.successors), 1) + "%"
}

func (e *evictions) landings(plans *ledger) (l landings) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, s := range e.spells {
		l.successors += len(s.nodes)
		l.asPlanned += s.pairs(plans.planned)
		l.countedOn += s.pairs(plans.countedOn)
	}
	return l
}

// pairs counts the successors whose nodes match an evicted pod. Each evicted pod matches once.
func (s *spell) pairs(matches func(podUID, node string) bool) int {
	left := slices.Clone(s.evicted)
	for _, node := range s.nodes {
		if i := slices.IndexFunc(left, func(uid string) bool { return matches(uid, node) }); i >= 0 {
			left = slices.Delete(left, i, i+1)
		}
	}
	return len(s.evicted) - len(left)
}
