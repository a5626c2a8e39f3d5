package sim

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"joiner.sh/joiner/internal/model"
)

// A Check is one way to break a promise, and starts with the promise's number.
type Check string

// The checks.
const (
	LaunchedTwice Check = "1: a planned node was launched twice"
	Surplus       Check = "1: a surplus node was bought"
	Leaked        Check = "1: an instance was leaked"
	OverLimit     Check = "2: a limit was broken"
	OverBudget    Check = "2: a disruption budget was broken"
	Unprotected   Check = "2: a pod's protection was overridden"
	Misplaced     Check = "2: a hard scheduling rule was broken"
	StaleView     Check = "3: a node was retired on a stale view"
	Undrained     Check = "3: a node was ended under its pods"
	Trespass      Check = "3: an instance that is not Joiner's was touched"
	Stranded      Check = "4: a pod that can run does not"
	LeftOver      Check = "4: a cordon, taint or finalizer was left over"
)

// Violation is a broken promise.
type Violation struct {
	Check  Check
	Detail string
}

func (v *Violation) String() string { return fmt.Sprintf("promise %s: %s", v.Check, v.Detail) }

// judge holds Joiner to its promises by what the API server and EC2 see. It never reads the log or a world.
type judge struct {
	*sim
	// launches counts instances by their launch's tag.
	launches map[string]int
	// When the watcher and the launcher last had an answer.
	kubernetesAnswered, ec2Answered time.Time
}

func (j *judge) fail(check Check, format string, args ...any) {
	if !j.over {
		j.result.Violation = &Violation{check, fmt.Sprintf(format, args...)}
		j.note("JUDGE", "%s", j.result.Violation)
		j.over = true
	}
}

func (j *judge) inPool(name string) []*machine {
	return where(j.aws.machines, func(m *machine) bool { return m.pool() == name })
}

// loseLog notes the instances whose purpose is now lost. Promise 1 lets Joiner buy each again.
func (j *judge) loseLog() {
	for _, m := range j.aws.live() {
		m.unlisted = m.unlisted || j.now.Before(m.LaunchedAt.Add(j.aws.settings.VisibilityDelay))
		m.forgotten = m.forgotten || m.unlisted || !m.used
	}
}

func (j *judge) launched(by *thread, machines []*machine, wanted int) {
	for _, m := range machines {
		m.unlisted = by.term.epoch != j.log.epoch
		m.forgotten = m.unlisted
	}
	for _, m := range machines {
		id := m.Tags[model.TagLaunch]
		if j.launches[id]++; j.launches[id] > wanted {
			j.fail(LaunchedTwice, "launch %s is for %d nodes, and has %d instances", id, wanted, j.launches[id])
		}
		if p := j.kube.poolNamed(m.pool()); p.cpuLimit > 0 && j.cpus(p, false) > p.cpuLimit {
			j.fail(OverLimit, "pool %s has %d CPUs, and a limit of %d", p.name, j.cpus(p, false), p.cpuLimit)
		}
		if m.pool() == solo {
			pods := first(j.kube.sets, func(set *replicaSet) bool { return set.name == solo }).replicas
			forgotten := where(j.inPool(solo), func(m *machine) bool { return m.forgotten })
			if sound := where(j.inPool(solo), func(m *machine) bool { return !m.harmed }); len(sound) > pods+len(forgotten) {
				j.fail(Surplus, "%d sound instances were launched for %d pods", len(sound), pods)
			}
		}
	}
}

func (j *judge) cpus(p *pool, unlistedToo bool) (sum int64) {
	for _, m := range j.inPool(p.name) {
		if !m.ended && (unlistedToo || !m.unlisted) {
			sum += m.Type.VCPU
		}
	}
	return sum
}

func (j *judge) registered(m *machine) {
	if p := j.kube.poolNamed(m.pool()); p != nil {
		p.peak = max(p.peak, len(where(j.inPool(p.name), func(m *machine) bool { return m.node != nil })))
	}
}

// bound passes over what the steward could not have known yet, as kube-scheduler could not: that
// the node has just stopped being Ready, or that a spread has just lost a pod or gained a zone.
func (j *judge) bound(by *thread, p *pod, n *node) {
	j.count("bind")
	j.own(n.machine, "bound a pod to")
	broken := repels(n, p.set, corev1.TaintNodeNotReady) + j.kube.crowds(n, p.set, false)
	if broken == "" && later(p.set.shrankAt, j.kube.zonesChangedAt).Before(by.knewUntil) {
		broken = j.kube.skews(n, p.set, false)
	}
	if broken != "" {
		j.fail(Misplaced, "%s was bound to %s, but %s", p.Name, n.Name, broken)
	}
}

// scheduled catches a bind of the steward's that came between kube-scheduler's choice and its own bind.
func (j *judge) scheduled(p *pod, n *node) {
	if broken := j.kube.crowds(n, p.set, false); broken != "" {
		j.fail(Misplaced, "kube-scheduler chose %s for %s, and by its bind %s", n.Name, p.Name, broken)
	}
}

func (j *judge) own(m *machine, did string) {
	if m.foreign() {
		j.fail(Trespass, "Joiner %s %s", did, m.ID)
	}
}

// fresh allows for the time from a source's last answer to its heartbeat.
func (j *judge) fresh(by *thread, did string) {
	if age := by.decidedAt.Sub(j.kubernetesAnswered); age > staleAfter+2*heartbeatInterval {
		j.fail(StaleView, "Joiner %s %s after Kubernetes last answered its watcher", did, age)
	}
	if age := by.decidedAt.Sub(j.ec2Answered); age > 2*staleAfter+pollInterval+heartbeatInterval {
		j.fail(StaleView, "Joiner %s %s after EC2 last listed its instances", did, age)
	}
}

func (j *judge) patched(by *thread, n *node, wasTainted bool) {
	j.own(n.machine, "wrote to the Node of")
	if !n.tainted(model.TaintDisrupted) {
		n.machine.draining = false
	} else if !wasTainted {
		j.fresh(by, "tainted "+n.Name)
	}
}

func (j *judge) deletedNode(n *node) {
	j.own(n.machine, "deleted the Node of")
	if !n.machine.ended {
		j.drained(n.machine, "deleted its Node")
	}
}

// forced reports whether a pod's protections may be overridden: its pool says so, or its node has been unhealthy.
func (j *judge) forced(m *machine) bool {
	return m.foreign() || j.kube.poolNamed(m.pool()).grace > 0 || m.ailed
}

func (j *judge) evicted(by *thread, p *pod, deleted bool) {
	n := j.kube.nodeNamed(p.Spec.NodeName)
	if n == nil || p.DeletionTimestamp != nil {
		return
	}
	j.count("eviction")
	j.own(n.machine, "evicted a pod from")
	j.fresh(by, "evicted "+p.Name)
	switch {
	case j.forced(n.machine):
	case deleted:
		j.fail(Unprotected, "%s was deleted without asking the eviction API", p.Name)
	case p.Annotations[model.AnnotationDoNotDisrupt] != "":
		j.fail(Unprotected, "%s was evicted, though it has %s", p.Name, model.AnnotationDoNotDisrupt)
	}
	if n.tainted(model.TaintDisrupted) {
		j.disrupt(n.machine)
	}
}

func (j *judge) terminated(by *thread, m *machine) {
	j.count("termination")
	j.own(m, "terminated")
	j.fresh(by, "terminated "+m.ID)
	j.drained(m, "terminated it")
	j.disrupt(m)
}

func (j *judge) drained(m *machine, did string) {
	for _, p := range j.kube.pods {
		if m.node != nil && p.on(m.node, false) && !p.set.daemon && p.DeletionTimestamp == nil && !j.forced(m) {
			j.fail(Undrained, "%s was on %s when Joiner %s", p.Name, m.ID, did)
		}
	}
}

// disrupt counts a node against its pool's budget, from its first eviction until it ends or is let go.
func (j *judge) disrupt(m *machine) {
	p := j.kube.poolNamed(m.pool())
	if p == nil || m.harmed || m.ended || !m.used {
		return
	}
	m.draining = true
	allowed := p.budget
	if p.percent {
		allowed = (p.peak*p.budget + 99) / 100
	}
	if going := where(j.inPool(p.name), func(m *machine) bool { return m.draining && !m.harmed }); len(going) > allowed {
		j.fail(OverBudget, "%d nodes of pool %s are going at once, and %d may", len(going), p.name, allowed)
	}
}

// awaitRest ends the run once the cluster has been at rest for a while, or else when patience runs out.
func (j *judge) awaitRest() {
	const interval, looks = 10 * time.Second, 3
	deadline, calm := j.now.Add(patience), 0
	var look func()
	look = func() {
		unrest := j.unrest()
		if calm++; unrest != nil {
			calm = 0
		}
		switch {
		case calm == looks:
			j.note("JUDGE", "the cluster is at rest")
			j.over = true
		case unrest != nil && j.now.After(deadline):
			j.fail(unrest.Check, "%s", unrest.Detail)
		default:
			j.after(interval, look)
		}
	}
	look()
}

// unrest returns what would be a violation if it lasted.
func (j *judge) unrest() *Violation {
	for _, m := range j.aws.live() {
		if !m.foreign() && m.node == nil {
			return &Violation{Leaked, m.ID + " has no Node"}
		}
	}
	for _, n := range j.kube.nodes {
		marked := n.Spec.Unschedulable || n.DeletionTimestamp != nil || n.machine.ended || n.Annotations[model.AnnotationHoldOwner] != "" ||
			slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key != solo })
		// A pod that may not be evicted rightly keeps an interrupted node draining.
		if marked && (n.machine.ended || !n.machine.harmed || n.machine.pool() != solo) {
			return &Violation{LeftOver, n.Name + " has " + describeNode(n.Node)}
		}
	}
	for _, p := range j.kube.pods {
		if !p.running() && (p.Spec.NodeName != "" || j.affordable(p)) {
			return &Violation{Stranded, p.Name + " is not running"}
		}
	}
	for _, n := range j.kube.nodes {
		if !n.machine.foreign() && !slices.ContainsFunc(j.kube.pods, func(p *pod) bool { return p.on(n, false) && !p.set.daemon }) {
			return &Violation{Leaked, n.machine.ID + " stands empty"}
		}
	}
	return nil
}

// affordable reports whether a pool that a pod can use has room for the smallest instance.
func (j *judge) affordable(pending *pod) bool {
	return slices.ContainsFunc(j.kube.pools, func(p *pool) bool {
		return (p.name == solo) == (pending.set.name == solo) && (p.cpuLimit == 0 || j.cpus(p, true)+2 <= p.cpuLimit)
	})
}
