package sim

import (
	"slices"
	"time"

	"joiner.sh/joiner/e2e/stack/ec2sim/cloud"
	"joiner.sh/joiner/internal/model"
)

// A machine is an instance with its kubelet, and what the judge knows of it.
type machine struct {
	cloud.Instance
	node *node // nil before it registers, and once the Node has gone
	// ended says that it has begun to shut down. Its kubelet runs on until it has stopped.
	ended, stopped bool
	unreadyUntil   time.Time
	// cacheLag is how far its kubelet's cached Node is behind.
	cacheLag time.Duration
	target   target

	// harmed says that a fault or a user, and not Joiner, has put it out of service.
	harmed bool
	// ailed says that it has stopped being Ready at some time.
	ailed bool
	// forgotten says that NATS lost its launch before it had a pod, and unlisted that this was before EC2 listed it.
	forgotten, unlisted bool
	// used says that it has had a pod other than a daemon, and draining that Joiner is evicting them.
	used, draining bool
	// due says that AWS has scheduled maintenance for it.
	due bool
	// terminated says that it was Joiner that ended it.
	terminated bool
	// taintedAt is when Joiner last tainted it, and inspector is the thread that last read its pods.
	taintedAt time.Time
	inspector *thread
}

func (m *machine) foreign() bool { return m.Tags[model.TagCluster] != clusterName }

func (m *machine) zone() string { return m.Subnet.Zone.Name }

func (m *machine) pool() string {
	if m.foreign() {
		return ""
	}
	return m.Tags[model.TagPool]
}

func (a *account) live() []*machine {
	return slices.DeleteFunc(slices.Clone(a.machines), func(m *machine) bool { return m.ended })
}

// catchUp acts on what has changed in the cloud, and returns the new machines.
func (a *account) catchUp() (launched []*machine) {
	a.cloud.Reclaim(a.now)
	changed := a.cloud.TakeChanged()
	for _, id := range changed {
		if at := slices.IndexFunc(a.machines, func(m *machine) bool { return m.ID == id }); at >= 0 {
			a.shutDown(a.machines[at])
			continue
		}
		instance, _ := a.cloud.Instance(a.now, id)
		m := &machine{Instance: instance, cacheLag: pick(a.sim, 0, 100*time.Millisecond, time.Second)}
		m.ailed = a.kube.dark(m)
		m.harmed = m.ailed || m.Doomed
		a.machines, launched = append(a.machines, m), append(launched, m)
		a.note("EC2", "launches %s: %s %s in %s, for pool %q", id, m.CapacityType, m.Type.Name, m.zone(), m.pool())
		if !m.Doomed {
			a.at(m.BootsAt, func() { a.kube.register(m) })
		} else if !m.foreign() {
			a.count("never joined")
			a.note("EC2", "%s will never join: %s", id, m.JoinProblem)
		}
	}
	if a.cloud.Forget(a.now); len(changed) > 0 {
		a.notifyAll()
	}
	return launched
}

// shutDown has the cloud controller delete the Node, some time after the instance has stopped.
func (a *account) shutDown(m *machine) {
	m.ended, m.draining = true, false
	a.note("EC2", "terminates %s", m.ID)
	a.judge.shared.Ended(a.now, m.ID)
	a.kube.loseRequests(m)
	a.after(a.settings.ShutdownTime, func() { m.stopped = true })
	a.after(a.settings.ShutdownTime+a.between(5*time.Second, 40*time.Second), func() {
		if n := m.node; n != nil {
			a.kube.checkHealth(n)
			a.kube.deleteNode(n)
		}
	})
}
