package sim

import (
	"slices"
	"time"

	"joiner.sh/joiner/e2e/stack/ec2sim/cloud"
	"joiner.sh/joiner/e2e/stack/ec2sim/control"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

const (
	longestFault = 90 * time.Second
	// slowTaint is one that no pool declares, and that goes by itself.
	slowTaint = "example.com/slow-agent"
)

// odds are the chances of a fault at each step of each service.
type odds struct{ crash, pause, lostRequest, lostAnswer, slow, duplicate, lateBind, shortFleet float64 }

// routine calls are many and alike, so they get fewer of the faults.
var routine = []string{"heartbeat.sent", "probe", "checkpoint", "DescribeInstances", "ReceiveMessage", "DescribeImages", "pod.updated", "node.updated"}

// planFaults gives each seed a few kinds of fault, so that one kind does not always hide another.
func (s *sim) planFaults() {
	some := func(most float64) float64 { return pick(s, 0, most/4, most) }
	s.odds = odds{
		crash: some(0.02), pause: some(0.01), lostRequest: some(0.03), lostAnswer: some(0.08), slow: some(0.04), duplicate: some(0.5),
		lateBind: pick(s, 0, 0, 0, 0.2), shortFleet: pick(s, 0, 0, 0, 0.5),
	}
	for _, fault := range []func(){
		s.partition, s.partition, s.lag, s.freeze, s.expireLog, s.outage, s.refuse, s.spoilLaunches, s.interrupt, s.harmNode, s.breakImage,
	} {
		for range pick(s, 0, 0, 0, 1, 1, 2) {
			s.after(s.between(0, storm), fault)
		}
	}
	for range pick(s, 0, 0, 0, 0, 0, 1, 1, 2) { // rarer, as little is retired after it
		s.after(s.between(0, storm), s.loseLog)
	}
	if s.chance(0.15) {
		s.after(s.between(0, storm), func() { s.kube.darken(s.anyZone(), s.now.Add(s.between(10*time.Second, longestFault))) })
	}
	s.after(storm, s.calm)
}

// calm also ends what would keep nodes turning over, or rightly hold a drain up, for ever.
func (s *sim) calm() {
	s.note("fault", "no new faults from here on")
	s.odds = odds{}
	s.aws.cloud.ClearFaults()
	for _, p := range s.kube.pools {
		if p.expireAfter > 0 {
			p.expireAfter = 0
			s.kube.applyPool(p)
		}
	}
	s.kube.dropBudgets(func(set *podSet) bool { return set.budget.desired(set.replicas) >= set.replicas })
	// The others block a drain only while a pod cannot run, as in a pool at its limit.
	s.after(5*time.Minute, func() { s.kube.dropBudgets(func(*podSet) bool { return true }) })
	s.after(longestFault+time.Second, s.kube.reconcileSoon)
}

func (s *sim) fault(kind, format string, args ...any) {
	s.count(kind)
	s.note("fault", kind+": "+format, args...)
}

func (s *sim) mishap(p float64, kind, what string) bool {
	if p == 0 || !s.chance(p) || slices.Contains(routine, what) && !s.chance(0.15) {
		return false
	}
	s.fault(kind, "%s", what)
	return true
}

// risk is a step at which the process may crash or pause. It reports whether the thread goes on.
func (t *thread) risk(when, what string) bool {
	switch {
	case !t.alive():
	case t.mishap(t.odds.crash, "crash", what):
		t.count("crash " + when + " " + what)
		t.note(t.name, "crashes %s %s", when, what)
		t.crash()
	case t.mishap(t.odds.pause, "pause", what):
		t.pause()
		t.sleep(time.Nanosecond)
	}
	return t.alive()
}

// lapse lets a lease run out that is no longer renewed.
func (p *process) lapse() {
	if term := p.current; term != nil {
		p.after(p.between(leaseTTL*2/3, leaseTTL), func() { p.log.release(term) })
	}
}

func (p *process) crash() {
	p.dead = true
	p.lapse()
	p.notify()
	p.after(p.between(time.Second, 20*time.Second), func() { p.boot(slices.Index(p.processes, p), p.publisher, p.chance(0.25)) })
}

// pause outlasts the lease. The process then goes on as a second leader, until it notices.
func (p *process) pause() { p.pauseFor(p.between(leaseTTL+time.Second, time.Minute)) }

func (p *process) pauseFor(d time.Duration) {
	p.pausedUntil = later(p.pausedUntil, p.now.Add(d))
	p.note(p.name, "is paused for %s", p.pausedUntil.Sub(p.now).Round(time.Millisecond))
	if term := p.current; term != nil {
		p.lapse()
		p.at(p.pausedUntil.Add(p.between(0, 200*time.Millisecond)), func() { p.end(term) })
	}
}

// riskLateBind may freeze a steward that is about to send a bind, while its successor is given a reason to drain that node.
func (t *thread) riskLateBind(n *node) {
	if n == nil || n.machine.pool() == solo || !t.alive() || !t.mishap(t.odds.lateBind, "late bind", n.Name) {
		return
	}
	t.pauseFor(t.between(2*leaseTTL, 40*time.Second))
	if m := n.machine; m.CapacityType == control.Spot {
		t.warn(m, control.SpotWarning, longestFault)
	} else {
		t.deleteNode(n)
	}
	t.sleep(time.Nanosecond)
}

func (s *sim) anyStarted() *process {
	return pick(s, where(s.processes, func(p *process) bool { return p.started && !p.dead })...)
}

func (s *sim) freeze() {
	if p := s.anyStarted(); p != nil {
		s.count("pause")
		p.pause()
	}
}

// partition cuts one or both of a service's replicas off from a peer.
func (s *sim) partition() {
	target := s.anyStarted()
	if target == nil {
		return
	}
	own := map[pb.Publisher]peer{pb.Watcher: peerKubernetes, pb.Steward: peerKubernetes, pb.Launcher: peerEC2}[target.publisher]
	from, length, both := pick(s, peerLog, own), s.between(10*time.Second, longestFault), s.chance(0.6)
	for _, p := range where(s.processes, func(p *process) bool { return p == target || both && p.publisher == target.publisher }) {
		s.fault("partition", "%s from %s for %s", p.name, from, length.Round(time.Second))
		p.cutUntil[from] = later(p.cutUntil[from], s.now.Add(length))
		if term := p.current; term != nil && from == peerLog {
			p.lapse()
			s.after(s.between(2*time.Second, 7*time.Second), func() { p.end(term) })
		}
	}
	s.after(length, s.notifyAll)
}

// lag holds a reader of the log back, or one of the watcher's watches.
func (s *sim) lag() {
	p := s.anyStarted()
	if p == nil {
		return
	}
	length := s.between(time.Second, time.Minute)
	if p.publisher == pb.Watcher {
		length /= 4
	}
	s.fault("lag", "%s for %s", p.name, length.Round(time.Second))
	p.behindUntil = s.now.Add(length)
}

func (s *sim) loseLog() {
	s.fault("log lost", "NATS starts again with nothing")
	s.judge.loseLog()
	s.log = newLog(s)
	for _, p := range s.processes {
		if term := p.current; term != nil {
			s.at(later(s.now, p.pausedUntil).Add(s.between(0, leaseTTL/3)), func() { p.end(term) })
		}
	}
	s.notifyAll()
}

func (s *sim) expireLog() {
	s.log.expired = s.log.checkpoint.sequence
	s.fault("retention", "the log up to #%d has gone", s.log.expired)
}

func (s *sim) outage() {
	s.takeCapacity(control.Outage{
		CapacityType: pick(s, control.Spot, control.Spot, ""), Zone: pick(s, "", s.anyZone()), InstanceType: pick(s, "", "", "c5.*", "*.large"),
		Code: pick(s, "", "", "", "InsufficientFreeAddressesInSubnet", "VcpuLimitExceeded"), Remaining: pick(s, 0, 0, 1, 2),
	})
}

// riskShortFleet may start an outage in the middle of a call for several instances. One at a random time seldom falls there.
func (s *sim) riskShortFleet(capacityType string, wanted int) {
	if wanted > 1 && s.mishap(s.odds.shortFleet, "short fleet", capacityType) {
		s.takeCapacity(control.Outage{CapacityType: capacityType, Remaining: 1 + s.rng.IntN(wanted-1)})
	}
}

func (s *sim) takeCapacity(o control.Outage) {
	s.fault("outage", "%+v", o)
	check(s.aws.cloud.TakeCapacity(o))
	s.after(s.between(10*time.Second, longestFault), func() {
		s.note("EC2", "has all its capacity back")
		check(s.aws.cloud.ReturnCapacity(control.Outage{}))
	})
}

func (s *sim) refuse() {
	f := control.Fault{
		Action: pick(s, "CreateFleet", "CreateFleet", "CreateFleet", "TerminateInstances", "DescribeInstances", "CreateLaunchTemplate"),
		Code:   pick(s, cloud.Throttled, cloud.Throttled, "InternalError", "Unavailable", "UnauthorizedOperation"), Count: 1 + s.rng.IntN(8),
	}
	f.Inside200 = f.Action == "CreateFleet" && s.chance(0.3)
	s.fault("EC2 errors", "%d of %s to %s, inside a 200: %t", f.Count, f.Code, f.Action, f.Inside200)
	check(s.aws.cloud.Inject(f))
}

func (s *sim) spoilLaunches() {
	q := pick(s, control.Quirks{NeverJoin: true}, control.Quirks{NeverJoin: true}, control.Quirks{MemoryShortPercent: 15}, control.Quirks{ReuseAddress: true},
		control.Quirks{Taint: slowTaint + ":NoSchedule", TaintFor: control.Duration(s.between(time.Second, longestFault))})
	s.fault("quirks", "%+v", q)
	check(s.aws.cloud.SetQuirks(q))
	s.after(s.between(10*time.Second, longestFault), func() { check(s.aws.cloud.SetQuirks(control.Quirks{})) })
}

func (s *sim) breakImage() {
	s.kube.brokenImageUntil = s.now.Add(s.between(10*time.Second, longestFault))
}

func (s *sim) interrupt() {
	switch m := pick(s, s.aws.live()...); {
	case m == nil:
	case m.CapacityType == control.Spot:
		s.warn(m, pick(s, control.SpotWarning, control.SpotWarning, control.Rebalance), s.between(time.Second, longestFault))
	default:
		m.due = true
		s.warn(m, control.ScheduledChange, 0)
	}
}

func (s *sim) warn(m *machine, kind control.NoticeKind, reclaimAfter time.Duration) {
	if m.ended {
		return
	}
	s.fault("interruption", "%s for %s", kind, m.ID)
	if m.harmed = m.harmed || kind != control.Rebalance; kind == control.SpotWarning {
		s.judge.shared.Interrupted(s.now, m.ID)
		s.after(reclaimAfter, func() { s.aws.catchUp() })
	}
	check(s.aws.cloud.Notify(s.now, control.Notice{InstanceID: m.ID, Kind: kind, ReclaimAfter: control.Duration(reclaimAfter)}))
	s.notifyAll()
}

func (s *sim) deleteNode(n *node) {
	s.fault("node deleted", "%s, by a user", n.Name)
	n.machine.harmed = true
	s.judge.shared.Excuse(n.machine.ID)
	s.kube.deleteNode(n)
}

func (s *sim) harmNode() {
	n := pick(s, where(s.kube.nodes, func(n *node) bool { return !n.machine.foreign() && !n.machine.ended && n.machine.pool() != solo })...)
	if n == nil {
		return
	}
	switch m := n.machine; s.rng.IntN(3) {
	case 0:
		s.deleteNode(n)
	case 1:
		s.fault("node unready", "%s", n.Name)
		m.harmed, m.ailed, m.unreadyUntil = true, true, later(m.unreadyUntil, s.now.Add(s.between(time.Second, longestFault)))
		s.kube.checkHealth(n)
		s.at(m.unreadyUntil, func() { s.kube.checkHealth(n) })
	default:
		if _, err := s.aws.cloud.TerminateInstances(s.now, []string{m.ID}, false); err == nil { // EC2 may not know it yet
			s.fault("instance killed", "%s, by a user", m.ID)
			m.harmed = true
			s.judge.shared.Excuse(m.ID)
			s.aws.catchUp()
		}
	}
}
