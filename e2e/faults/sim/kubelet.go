package sim

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// kubeletDoes takes a step for a pod after a delay, or as soon after that as it can. A kubelet
// runs until its instance has stopped, and one in a dark zone cannot reach the API server.
func (k *cluster) kubeletDoes(p *pod, n *node, after time.Duration, can func() bool, step func()) {
	k.after(after, func() {
		switch {
		case p.gone || n.machine.stopped:
		case k.dark(n.machine) || can != nil && !can():
			k.kubeletDoes(p, n, time.Second, can, step)
		default:
			step()
		}
	})
}

// takes returns how long a step of a pod's takes.
func (k *cluster) takes(p *pod, quick, slow time.Duration) time.Duration {
	if p.set.slow {
		return k.between(quick, slow)
	}
	return k.between(quick/10, quick)
}

// admitPod is the kubelet's answer to a bind.
func (k *cluster) admitPod(p *pod, n *node) {
	k.kubeletDoes(p, n, k.between(10*time.Millisecond, 300*time.Millisecond), nil, func() {
		if p.ending() {
			return
		}
		if reason := k.rejects(n, p); reason != "" {
			k.note("kubelet", "rejects %s: %s", p.Name, reason)
			k.finishPod(p, corev1.PodFailed)
			return
		}
		p.admitted = true
		// A quick pod's first status already says that it runs.
		if p.set.slow || p.claim != nil {
			k.reportPod(p, n, corev1.PodPending)
		}
		k.startPod(p, n)
	})
}

// rejects says why a kubelet will not run a pod, or "". It goes by its cached Node, which may be behind.
func (k *cluster) rejects(n *node, p *pod) string {
	cached := n.asOf(k.now.Add(-n.machine.cacheLag))
	stale := mismatches(cached, p.set)
	for _, taint := range cached.Spec.Taints {
		if taint.Effect == corev1.TaintEffectNoExecute && !tolerates(p.set, taint.Key) {
			stale = "the node has the taint " + taint.Key
		}
	}
	if stale != "" {
		k.count("rejected by a cached Node")
		k.judge.rejected(p, stale)
		return stale
	}
	return overfills(cached, p.set, where(k.podsOn(n, false), func(other *pod) bool { return other.admitted }))
}

func (k *cluster) startPod(p *pod, n *node) {
	able := func() bool {
		return (n.ready() || p.set.cni) && (p.claim == nil || p.claim.class == local || p.claim.attached == n)
	}
	k.kubeletDoes(p, n, k.takes(p, 3*time.Second, 20*time.Second), able, func() {
		if p.ending() {
			return
		}
		p.probed = !p.set.slow
		k.reportPod(p, n, corev1.PodRunning)
		switch {
		case p.set.cni:
			k.connect(n)
		case p.set.controller == job:
			k.kubeletDoes(p, n, k.between(5*time.Second, time.Minute), nil, func() { k.finishPod(p, corev1.PodSucceeded) })
		case p.set.slow:
			k.kubeletDoes(p, n, k.between(time.Second, 20*time.Second), nil, func() {
				p.probed = true
				k.reportPod(p, n, corev1.PodRunning)
			})
		}
	})
}

func (k *cluster) reportPod(p *pod, n *node, phase corev1.PodPhase) {
	ready := p.probed && (n.ready() || p.set.cni)
	k.editPod(p, func(p *corev1.Pod) {
		now := metav1.NewTime(k.now)
		if p.Status.Phase = phase; p.Status.StartTime == nil {
			p.Status.StartTime = &now
		}
		p.Status.Conditions = slices.Clip(p.Status.Conditions[:1]) // it was scheduled
		if ready {
			p.Status.Conditions = append(p.Status.Conditions, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: now})
		}
	})
}

// finishPod leaves the pod on its node, where it takes no room.
func (k *cluster) finishPod(p *pod, phase corev1.PodPhase) {
	if p.ending() {
		return
	}
	k.freeRoom(p)
	if p.set.shrankAt = k.now; phase == corev1.PodSucceeded {
		k.count("Job finished")
		k.note("kubelet", "%s succeeds", p.Name)
		p.set.replicas--
	}
	k.editPod(p, func(p *corev1.Pod) { p.Status = corev1.PodStatus{Phase: phase} })
}

// stopPod is the kubelet's answer to a delete.
func (k *cluster) stopPod(p *pod, n *node, grace time.Duration) {
	took := min(k.takes(p, 5*time.Second, gracePeriod+10*time.Second), grace)
	if took == gracePeriod {
		k.count("grace period used up")
	}
	k.kubeletDoes(p, n, took, nil, func() { k.removePod(p) })
}
