package sim

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"joiner.sh/joiner/e2e/stack/ec2sim/control"
)

// A trouble is one thing that stays wrong for long after the storm, as it would until a person mended it.
// Promise 7 is judged by the bystanders that come meanwhile, and promise 8 by what is bought for it.
type trouble struct {
	begin func(*cluster) (mend func())
	until time.Time
	// within is how long a bystander may wait for its node.
	within time.Duration
	// frozen is how long it may use up the pools' disruption budgets, which then keep even empty nodes.
	frozen time.Duration
}

const (
	bystander = "bystander"
	// By this time the marks, pauses and useless nodes that the storm left have gone.
	aftermath = 11 * time.Minute
	// promptly allows for a batch, a boot, the CNI and a startup taint.
	promptly = 2 * time.Minute
)

// pickTrouble returns nil for most seeds, as one with a trouble runs for three times as long.
func (s *sim) pickTrouble() *trouble {
	if s.tamper.trouble != nil {
		return &trouble{begin: s.tamper.trouble, until: start.Add(90 * time.Minute), within: promptly}
	}
	if !s.chance(0.2) {
		return nil
	}
	return &trouble{
		begin: pick(s, (*cluster).addHugePod, (*cluster).addQueuedPods, (*cluster).breakDriver, (*cluster).addStuckPool, (*cluster).loseZone),
		until: start.Add(s.between(aftermath+promptly+time.Minute, 30*time.Minute)), within: promptly,
	}
}

func (s *sim) planTrouble() {
	if s.trouble == nil {
		return
	}
	k := s.kube
	s.after(s.between(0, storm), func() { s.at(s.trouble.until, s.trouble.begin(k)) })
	for at := start.Add(aftermath); at.Add(promptly).Before(s.trouble.until); at = at.Add(s.between(2*time.Minute, 6*time.Minute)) {
		s.at(at, k.addBystander)
	}
	s.at(start.Add(aftermath), func() {
		if m := pick(s, where(s.aws.live(), func(m *machine) bool { return m.CapacityType == control.Spot && m.pool() == mainPool })...); m != nil {
			s.warn(m, control.SpotWarning, 2*promptly)
		}
	})
}

// addBystander adds a Job whose pod needs a new node of the main pool, and nothing else.
func (k *cluster) addBystander() {
	k.count(bystander)
	set := k.newSet(k.newID(bystander), job, 1500, 256)
	set.require(teamLabel, set.name)
	k.setReplicas(set, 1)
}

// Each kind of trouble returns its mend.

// addHugePod adds a pod of 150 KiB that nothing fits, and so many pools that quoting it for each would not fit a message. It stays.
func (k *cluster) addHugePod() (mend func()) {
	k.fault("huge pod", "nothing fits it")
	for i := range 7 {
		k.addPool(dedicatedPool(fmt.Sprintf("idle%d", i)))
	}
	terms := make([]corev1.NodeSelectorTerm, 2)
	for i := range pick(k.sim, 256, 256, 280) { // at the limit on expressions, or past it
		name := fmt.Sprintf("%s%03d", strings.Repeat("x", 60), i)
		term := &terms[i%len(terms)]
		term.MatchExpressions = append(term.MatchExpressions, having(strings.Repeat(name[4:]+".", 4)+"com/"+name, name, name, name, name).MatchExpressions...)
	}
	set := k.newSet("huge", replicaSet, 100, 64)
	set.hopeless = true
	set.tolerateEverything()
	set.template.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: terms},
	}}
	k.setReplicas(set, 1)
	return func() {}
}

func (k *cluster) addQueuedPods() (mend func()) {
	k.fault("another scheduler's pods", "they wait in its queue")
	set := k.newSet("queued", replicaSet, 1500, 512)
	set.queued, set.template.Spec.SchedulerName = true, "gang-scheduler"
	k.setReplicas(set, 3)
	return func() {
		k.note("Kubernetes", "the other scheduler takes its pods from the queue")
		set.queued = false
		k.reconcileSoon()
	}
}

func (k *cluster) breakDriver() (mend func()) {
	k.fault("broken GPU driver", "in the pool of the ordinary pods")
	set := k.newSet("training", replicaSet, 1000, 1024)
	set.wantGPU()
	k.setReplicas(set, 1)
	k.driverTime = noStart
	return func() {
		k.note("user", "mends the GPU driver")
		k.driverTime = 5 * time.Second
	}
}

func (k *cluster) addStuckPool() (mend func()) {
	k.fault("stuck pool", "its startup taint never lifts")
	p := dedicatedPool("stuck")
	p.startupEffect, p.liftAfter = corev1.TaintEffectNoSchedule, noStart
	set := k.newSet(p.name, replicaSet, 1500, 512)
	set.runIn(k.addPool(p))
	k.setReplicas(set, 1+k.rng.IntN(2))
	return func() {
		k.note("user", "mends the agent of pool %s", p.name)
		p.liftAfter = 5 * time.Second
	}
}

func (k *cluster) loseZone() (mend func()) {
	k.count("lasting dark zone")
	// Only a node that fails shows that the zone is dark, and a bystander may get that one.
	k.trouble.within += registrationTimeout + time.Minute
	k.trouble.frozen, k.darkness.until = k.trouble.until.Sub(k.now), k.now
	k.darken(k.anyZone(), k.trouble.until)
	return func() { k.note("EC2", "zone %s is back", k.darkness.zone) }
}
