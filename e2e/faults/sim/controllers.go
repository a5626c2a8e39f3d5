package sim

import (
	"cmp"
	"slices"
	"strconv"
	"time"
)

// The controllers of workloads. Like the other models, they share no code with Joiner, and know only the rules that the workloads use.

// controllerLag is the longest that a controller takes to see a change.
const controllerLag = 400 * time.Millisecond

func (k *cluster) reconcileSoon() {
	if k.reconciling {
		return
	}
	k.reconciling = true
	k.after(k.between(10*time.Millisecond, controllerLag), func() {
		k.reconciling = false
		for _, p := range slices.Clone(k.pods) {
			if p.Spec.NodeName != "" && k.nodeNamed(p.Spec.NodeName) == nil {
				k.removePod(p)
			}
		}
		for _, set := range k.sets {
			switch set.controller {
			case daemonSet:
				k.runDaemonSet(set)
			case statefulSet:
				k.runStatefulSet(set)
			default:
				k.runDeployment(set)
			}
			k.writeBudget(set)
		}
		k.moveVolumes()
		for _, p := range k.pods {
			if p.Spec.NodeName == "" && p.assumed == nil {
				k.schedule(p)
			}
		}
	})
}

// members returns the pods that a set's spread and its PodDisruptionBudget count.
func (k *cluster) members(set *podSet) []*pod {
	return where(k.pods, func(p *pod) bool { return p.set == set && !p.ending() })
}

// controlled returns the pods that count towards a set's replicas.
func (k *cluster) controlled(set *podSet) []*pod {
	return where(k.members(set), func(p *pod) bool { return !p.released() })
}

// runDeployment runs a Job too, which is a set whose replicas go down as its pods succeed.
func (k *cluster) runDeployment(set *podSet) {
	members := k.controlled(set)
	current, old := where(members, func(p *pod) bool { return !p.outdated() }), where(members, (*pod).outdated)
	most, leastReady := set.replicas, set.replicas-1
	if set.surges {
		most, leastReady = most+1, leastReady+1
	}
	for range min(set.replicas-len(current), most-len(members)) {
		k.addPod(set, k.newID(set.name), nil)
	}
	for range len(current) - set.replicas {
		current = where(current, func(p *pod) bool { return !p.gone && !p.ending() })
		k.deletePod(cmp.Or(first(current, func(p *pod) bool { return !p.ready() }), pick(k.sim, current...)), gracePeriod)
	}
	for _, p := range old {
		if !p.ready() || len(where(k.controlled(set), (*pod).ready)) > leastReady {
			k.deletePod(p, gracePeriod)
		}
	}
}

// runStatefulSet makes a pod again only once the last of its name has gone. It takes pods away one at a time, from the highest.
func (k *cluster) runStatefulSet(set *podSet) {
	settled := true
	var surplus, outdated *pod
	for ordinal := range maxOrdinals {
		name := set.name + "-" + strconv.Itoa(ordinal)
		p := k.podNamed(name)
		switch {
		case p == nil && ordinal >= set.replicas:
			k.dropUnusedClaim(name)
			continue
		case p == nil:
			if settled || set.parallel {
				k.recreate(set, name, ordinal)
			}
		case p.finished():
			k.removePod(p)
		case ordinal >= set.replicas:
			surplus = p
			continue
		case p.outdated():
			outdated = p
		}
		settled = settled && p != nil && p.ready()
	}
	switch {
	case surplus != nil:
		k.deletePod(surplus, gracePeriod)
	case outdated != nil && settled:
		k.deletePod(outdated, gracePeriod)
	}
}

// maxOrdinals is more than any StatefulSet's replicas.
const maxOrdinals = 4

// recreate leaves a gap, in which the pod's node has no sign of it.
func (k *cluster) recreate(set *podSet, name string, ordinal int) {
	if k.recreating[name] {
		return
	}
	k.recreating[name] = true
	k.after(k.between(0, 3*time.Second), func() {
		if delete(k.recreating, name); ordinal < set.replicas {
			k.addPod(set, name, k.claimFor(set, name))
		}
	})
}

func (k *cluster) runDaemonSet(set *podSet) {
	for _, n := range k.nodes {
		switch p := first(k.pods, func(p *pod) bool { return p.set == set && p.Spec.NodeName == n.Name }); {
		case p == nil && repels(n.Node, set) == "" && crowds(n.Node, set, k.podsOn(n, true)) == "":
			k.bind(k.addPod(set, k.newID(set.name), nil), n.Name)
		case p != nil && p.finished():
			k.removePod(p)
		}
	}
}
