package sim

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// A load balancer has every Ready node as an instance target, and sends each a request a second.

const (
	// A target's first health checks take this long, and so do those that find it dead.
	healthCheckTime = 10 * time.Second
	// The service controller and the load balancer take at most this long to stop sending to a target.
	deregistrationTime = 10 * time.Second
)

// A target is a node as the load balancer has it.
type target struct {
	// wanted says that it is to get requests, from settledAt on. serving says that it gets them now.
	wanted, serving bool
	settledAt       time.Time
}

// balance follows a change to a Node.
func (k *cluster) balance(n *node) {
	_, excluded := n.Labels[corev1.LabelNodeExcludeBalancers]
	t, wanted := &n.machine.target, n.ready() && !excluded && n.DeletionTimestamp == nil && !n.machine.ended
	if wanted == t.wanted {
		return
	}
	delay := healthCheckTime
	if !wanted {
		delay = k.between(time.Second, deregistrationTime)
	}
	settledAt := k.now.Add(delay)
	t.wanted, t.settledAt = wanted, settledAt
	k.at(settledAt, func() {
		if t.settledAt.Equal(settledAt) {
			t.serving = wanted
		}
	})
}

// loseRequests counts the requests that an instance is sent once it has begun to shut down.
func (k *cluster) loseRequests(m *machine) {
	t, until := &m.target, k.now.Add(healthCheckTime)
	if !t.wanted && t.settledAt.Before(until) {
		until = t.settledAt
	}
	if t.serving {
		lost := 1 + int(until.Sub(k.now)/time.Second)
		k.result.Seen["request sent to a dead node"] += lost
		k.judge.lostRequests(m, lost)
	}
	*t = target{}
}
