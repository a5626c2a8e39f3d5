package watcher

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"joiner.sh/joiner/internal/kube/translate"
)

// daemons joins DaemonSets to the LimitRanges of their namespace, as a change to either resizes their pods.
type daemons struct {
	sets   byNamespace[appsv1.DaemonSet]
	ranges byNamespace[corev1.LimitRange]
	emit   func(key, object)
}

func newDaemons(emit func(key, object)) *daemons {
	return &daemons{sets: byNamespace[appsv1.DaemonSet]{}, ranges: byNamespace[corev1.LimitRange]{}, emit: emit}
}

// setDaemonSet takes nil for a delete.
func (d *daemons) setDaemonSet(name cache.ObjectName, set *appsv1.DaemonSet) {
	d.sets.set(name, set)
	var o object
	if set != nil {
		o = objectOf(translate.DaemonSet(set, slices.Collect(maps.Values(d.ranges[name.Namespace]))))
	}
	d.emit(key{kindDaemonSet, name.Namespace, name.Name}, o)
}

// setLimitRange takes nil for a delete.
func (d *daemons) setLimitRange(name cache.ObjectName, limitRange *corev1.LimitRange) {
	d.ranges.set(name, limitRange)
	for _, set := range d.sets[name.Namespace] {
		d.setDaemonSet(cache.MetaObjectToName(set), set)
	}
}

// byNamespace drops a namespace with its last object, so that it does not grow with churn.
type byNamespace[T any] map[string]map[string]*T

func (m byNamespace[T]) set(name cache.ObjectName, value *T) {
	if m[name.Namespace] == nil {
		m[name.Namespace] = map[string]*T{}
	}
	if value != nil {
		m[name.Namespace][name.Name] = value
		return
	}
	delete(m[name.Namespace], name.Name)
	if len(m[name.Namespace]) == 0 {
		delete(m, name.Namespace)
	}
}

func trimMeta(m *metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{UID: m.UID, Namespace: m.Namespace, Name: m.Name}
}

func trimDaemonSet(set *appsv1.DaemonSet) *appsv1.DaemonSet {
	return &appsv1.DaemonSet{ObjectMeta: trimMeta(&set.ObjectMeta), Spec: appsv1.DaemonSetSpec{Template: set.Spec.Template}}
}

func trimLimitRange(limitRange *corev1.LimitRange) *corev1.LimitRange {
	return &corev1.LimitRange{ObjectMeta: trimMeta(&limitRange.ObjectMeta), Spec: limitRange.Spec}
}
