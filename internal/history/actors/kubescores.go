package actors

import (
	"math"
	"slices"

	"joiner.sh/joiner/internal/decide/fit"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// These are the weights of kube-scheduler's default profile. Each plugin scores a node from 0 to fullScore.
const (
	fullScore      = 100
	weightTaints   = 3
	weightAffinity = 2
	weightSpread   = 2
	// Its default spreads have these skews.
	hostSkew = 3
	zoneSkew = 5
)

// best returns those of some nodes that kube-scheduler scores highest for a pod.
func (k *kubeScheduler) best(pod fit.Pod, subject fit.Subject, nodes []*fit.Node) (best []*fit.Node) {
	if i := slices.IndexFunc(nodes, func(n *fit.Node) bool { return n.Name == pod.GetNominatedNodeName() }); i >= 0 {
		return nodes[i : i+1]
	}
	totals := make([]int, len(nodes))
	plugin := func(weight int, raw func(*fit.Node) int, normalise func(raw, least, most int) int) {
		scores := make([]int, len(nodes))
		for i, n := range nodes {
			scores[i] = raw(n)
		}
		least, most := slices.Min(scores), slices.Max(scores)
		for i, score := range scores {
			if least < most {
				totals[i] += weight * normalise(score, least, most)
			}
		}
	}
	plugin(1, func(n *fit.Node) int { return resourceScore(pod, n) }, func(raw, _, _ int) int { return raw })
	plugin(weightTaints, func(n *fit.Node) int { return unwelcome(pod, n) }, func(raw, _, most int) int { return fullScore - fullScore*raw/most })
	plugin(weightAffinity, func(n *fit.Node) int { return preferredTerms(pod, n) }, func(raw, _, most int) int { return fullScore * raw / most })
	plugin(weightAffinity, func(n *fit.Node) int { return preferredCompany(pod, subject, k.tally.On(n)) },
		func(raw, least, most int) int { return fullScore * (raw - least) / (most - least) })
	plugin(weightSpread, k.crowding(pod, subject, nodes), func(raw, least, most int) int { return fullScore * (most + least - raw) / most })
	highest := slices.Max(totals)
	for i, n := range nodes {
		if totals[i] == highest {
			best = append(best, n)
		}
	}
	return best
}

// resourceScore is the sum of the plugins NodeResourcesFit, which prefers an empty node, and NodeResourcesBalancedAllocation.
func resourceScore(pod fit.Pod, n *fit.Node) int {
	share := func(amount func(*pb.Resources) int64) float64 {
		return min(float64(amount(n.Requested)+amount(pod.GetSpec().GetRequests()))/float64(max(amount(n.Allocatable), 1)), 1)
	}
	cpu, memory := share((*pb.Resources).GetCpuMilli), share((*pb.Resources).GetMemoryBytes)
	return int(fullScore*(1-(cpu+memory)/2)) + int(fullScore*(1-math.Abs(cpu-memory)/2))
}

// unwelcome counts the PreferNoSchedule taints that a pod does not tolerate.
func unwelcome(pod fit.Pod, n *fit.Node) (count int) {
	for i := range n.Taints {
		if fit.Discourages(n.Taints[i:i+1], pod.GetSpec()) != nil {
			count++
		}
	}
	return count
}

func preferredTerms(pod fit.Pod, n *fit.Node) (weight int) {
	for _, preferred := range pod.GetSpec().GetPreferredNodeTerms() {
		if n.MeetsTerm(preferred.GetTerm()) {
			weight += int(preferred.GetWeight())
		}
	}
	return weight
}

func preferredCompany(pod fit.Pod, subject fit.Subject, view fit.View) (weight int) {
	for i, g := range subject.PreferredAffinity {
		weight += view.Members(g) * int(pod.GetSpec().GetPreferredAffinity()[i].GetWeight())
	}
	for i, g := range subject.PreferredAntiAffinity {
		weight -= view.Members(g) * int(pod.GetSpec().GetPreferredAntiAffinity()[i].GetWeight())
	}
	return weight
}

// crowding returns the raw score of the plugin PodTopologySpread. A replica with no spreads of its own gets the default ones.
func (k *kubeScheduler) crowding(pod fit.Pod, subject fit.Subject, nodes []*fit.Node) func(*fit.Node) int {
	zones := map[string]bool{}
	for _, n := range nodes {
		zones[n.Zone] = true
	}
	perHost, perZone := math.Log(float64(len(nodes)+2)), math.Log(float64(len(zones)+2))
	if kind := pod.GetOwner().GetKind(); len(subject.Spreads) == 0 && (kind == "ReplicaSet" || kind == "StatefulSet") {
		r := k.replicasOf(pod)
		return func(n *fit.Node) int {
			return int(math.Round(float64(r.onNode[n.Name])*perHost+float64(r.inZone[n.Zone])*perZone)) + hostSkew - 1 + zoneSkew - 1
		}
	}
	return func(n *fit.Node) int {
		var score float64
		for _, spread := range subject.Spreads {
			weight := perZone
			if spread.Group.PerHost() {
				weight = perHost
			}
			if spread.GetSoft() {
				score += float64(k.tally.Members(spread.Group, n))*weight + float64(spread.GetMaxSkew()-1)
			}
		}
		return int(math.Round(score))
	}
}
