package simulate

import (
	"cmp"
	"slices"
	"time"

	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/decide/snapshot"
	"joiner.sh/joiner/internal/history/actors"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// retryTime is kube-scheduler's first backoff, after which it tries an unschedulable pod again if the cluster has changed.
const retryTime = time.Second

// kubeScheduler holds the pods that have no node, in the order in which they came.
type kubeScheduler struct {
	active, unschedulable []*pod
	retrying              bool
}

func retryUnschedulable(c *cluster) {
	k := &c.kubeScheduler
	if k.retrying || len(k.unschedulable) == 0 {
		return
	}
	k.retrying = true
	c.after(retryTime, func() { k.active, k.unschedulable, k.retrying = append(k.unschedulable, k.active...), nil, false })
}

// schedule gives kube-scheduler its turn.
func schedule(c *cluster) {
	k := &c.kubeScheduler
	queue := slices.DeleteFunc(k.active, func(p *pod) bool { return p.record.gone || p.record.Bound != nil })
	k.active = nil
	if len(queue) == 0 {
		return
	}
	priority := func(p *pod) int32 { return p.controller.Template.GetSpec().GetPriority() }
	slices.SortStableFunc(queue, func(a, b *pod) int { return cmp.Compare(priority(b), priority(a)) })
	s, pods := snapshot.New(c.world), make([]fit.Pod, len(queue))
	for i, p := range queue {
		pods[i] = s.Pod(c.world.Pods[p.uid].GetPod())
	}
	bound := false
	for i, name := range actors.Choose(s, pods, c.random.IntN) {
		if name != "" {
			bind(c, queue[i], name)
			bound = bound || len(pods[i].GetSpec().GetSpreads()) > 0
			continue
		}
		k.unschedulable = append(k.unschedulable, queue[i])
		if !pods[i].GetUnschedulable() {
			c.editPod(queue[i].uid, func(pod *pb.Pod) { pod.Unschedulable = true })
		}
	}
	if bound { // A spread may now allow what it did not.
		retryUnschedulable(c)
	}
}
