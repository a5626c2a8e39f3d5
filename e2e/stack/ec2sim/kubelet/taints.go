package kubelet

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// A taintCache holds a Node's recent taints, oldest first. A real kubelet watches its Node and its
// pods apart, so it can learn of a bind before it learns that a taint has gone.
type taintCache []taintsSeen

type taintsSeen struct {
	taints []corev1.Taint
	at     time.Time
}

func (c *taintCache) see(taints []corev1.Taint, now time.Time) {
	*c = append(*c, taintsSeen{taints, now})
}

// forget drops the versions that had been replaced by a time.
func (c *taintCache) forget(at time.Time) {
	for len(*c) > 1 && !(*c)[1].at.After(at) {
		*c = (*c)[1:]
	}
}

// asOf returns the taints at a time, or else the first that were seen. The times asked for must not go back.
func (c *taintCache) asOf(at time.Time) []corev1.Taint {
	c.forget(at)
	return (*c)[0].taints
}
