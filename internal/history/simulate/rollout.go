package simulate

import (
	"cmp"
	"math/bits"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"
)

// reconcile makes and deletes a controller's pods, as far as its strategy allows now.
func reconcile(c *cluster, x *controller) {
	x.pods = slices.DeleteFunc(x.pods, func(p *pod) bool { return p.record.gone })
	var current, old []*pod
	terminating, oldTerminating := 0, false
	for _, p := range x.pods {
		switch {
		case p.stopping():
			terminating, oldTerminating = terminating+1, oldTerminating || p.revision != x.revision
		case p.revision == x.revision:
			current = append(current, p)
		default:
			old = append(old, p)
		}
	}
	current = scaleDown(c, current, len(current)-x.Replicas)
	missing := x.Replicas - len(current)
	switch {
	case x.Recreate && (len(old) > 0 || oldTerminating):
		scaleDown(c, old, len(old))
		missing = 0
	case len(old) > 0:
		surge, unavailable := x.bounds()
		leastReady, readyNow := x.Replicas-unavailable, countReadyPods(current)
		// Old pods that are not Ready go first, and then as many as leave enough that are.
		spare := max(len(old)+readyNow-leastReady, 0)
		old = scaleDown(c, old, min(spare, len(old)-countReadyPods(old)+max(countReadyPods(old)+readyNow-leastReady, 0)))
		missing = min(missing, x.Replicas+surge-len(current)-len(old))
	}
	if x.Kind == "StatefulSet" { // It makes a pod again only once the old one has gone.
		missing = min(missing, x.Replicas-len(current)-len(old)-terminating)
	}
	for range missing {
		create(c, x)
	}
}

// bounds returns a rolling update's maxSurge and maxUnavailable in pods.
func (x *controller) bounds() (surge, unavailable int) {
	// A bound that cannot be read is zero.
	surge, _ = intstr.GetScaledValueFromIntOrPercent(&x.MaxSurge, x.Replicas, true)
	unavailable, _ = intstr.GetScaledValueFromIntOrPercent(&x.MaxUnavailable, x.Replicas, false)
	if surge == 0 {
		unavailable = max(unavailable, 1)
	}
	return surge, unavailable
}

func countReadyPods(pods []*pod) (n int) {
	for _, p := range pods {
		if p.ready {
			n++
		}
	}
	return n
}

// scaleDown deletes n of some pods in a ReplicaSet's order, and returns the rest. First go those with no node, then those
// that are not Ready, those with most replicas beside them, and those that became Ready most lately on a logarithmic scale.
func scaleDown(c *cluster, pods []*pod, n int) []*pod {
	n = min(n, len(pods))
	if n <= 0 {
		return pods
	}
	beside := map[string]int{}
	for _, p := range pods[0].controller.pods {
		if !p.stopping() {
			beside[p.record.Node]++
		}
	}
	rank := func(p *pod) []int {
		switch {
		case p.record.Bound == nil:
			return []int{0}
		case !p.ready:
			return []int{1, -beside[p.record.Node]}
		}
		return []int{2, -beside[p.record.Node], bits.Len64(uint64((c.seconds() - *p.record.Ready) * float64(time.Second)))}
	}
	ranks := make(map[*pod][]int, len(pods))
	for _, p := range pods {
		ranks[p] = rank(p)
	}
	slices.SortFunc(pods, func(a, b *pod) int { return cmp.Or(slices.Compare(ranks[a], ranks[b]), cmp.Compare(a.uid, b.uid)) })
	for _, p := range pods[:n] {
		stop(c, p)
	}
	return pods[n:]
}
