package promises

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type pod struct {
	*corev1.Pod
	host *instance // nil until it is bound
	gone bool

	// It finished or began to terminate at endedAt, and was removed at goneAt.
	endedAt, goneAt time.Time
	// It had no node from createdAt until waitedUntil, which is zero while it still waits.
	createdAt, waitedUntil time.Time
	// It last served from readyAt until lostAt, which is zero while it still does.
	readyAt, lostAt time.Time
	// takenByChoice says that Joiner's own choice ended that.
	takenByChoice bool
	// removed says that it will not serve again, though Kubernetes may still show it as Ready.
	removed bool
	// warned says that Joiner has written a Warning Event on it.
	warned bool
}

// serving reports whether the pod is Ready on a living instance, and is not terminating.
func (p *pod) serving() bool { return !p.readyAt.IsZero() && p.lostAt.IsZero() }

func (p *pod) stopServing(now time.Time, byChoice bool) {
	p.lostAt, p.takenByChoice, p.removed = now, byChoice, true
}

func (p *pod) daemon() bool {
	return slices.ContainsFunc(p.OwnerReferences, func(o metav1.OwnerReference) bool { return o.Kind == "DaemonSet" || o.Kind == "Node" })
}

func (j *Judge) sawPod(now time.Time, object *corev1.Pod, exists bool) {
	p := j.byUID[object.UID]
	if p == nil {
		p = &pod{Pod: object, createdAt: now}
		j.fillGap(now, p)
		j.byUID[object.UID], j.pods = p, append(j.pods, p)
	}
	p.Pod, p.gone = object, !exists
	if p.host == nil && p.Spec.NodeName != "" {
		if p.host = j.byNode[p.Spec.NodeName]; p.host != nil && !p.daemon() {
			p.host.served = true
		}
	}
	ending := p.gone || p.DeletionTimestamp != nil
	if p.endedAt.IsZero() && (ending || p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed) {
		p.endedAt = now
	}
	if p.gone {
		p.goneAt = now
	}
	// A node looks empty when its pod ends, which is when its volume is most at risk.
	if ending && p.host != nil && p.host.pool != "" && !j.judged[Irreplaceable] && !p.daemon() {
		j.judged[Irreplaceable] = len(j.tiedTo(p.host, now)) > 0
	}
	if p.waitedUntil.IsZero() && (ending || p.Spec.NodeName != "") {
		p.waitedUntil = now
	}
	switch serves := !ending && !p.removed && p.host != nil && !p.host.ended() && ready(object); {
	case serves && !p.serving():
		p.readyAt, p.lostAt = now, time.Time{}
	case !serves && p.serving():
		p.lostAt = now
	}
}

func ready(object *corev1.Pod) bool {
	return slices.ContainsFunc(object.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
