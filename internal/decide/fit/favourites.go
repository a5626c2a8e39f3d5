package fit

import (
	"math"
	"slices"

	"joiner.sh/joiner/internal/model"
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

// Siblings counts the pods of one controller on a node, and in its zone.
type Siblings func(*Node) (onNode, inZone int)

// Favourites returns those of some nodes that kube-scheduler scores highest for a pod. It picks one of them at random.
func (y *Tally) Favourites(pod Pod, subject Subject, siblings Siblings, nodes []*Node) (best []*Node) {
	if len(nodes) < 2 {
		return nodes
	}
	if i := slices.IndexFunc(nodes, func(n *Node) bool { return n.Name == pod.GetNominatedNodeName() }); i >= 0 {
		return nodes[i : i+1]
	}
	totals, scores := make([]int, len(nodes)), make([]int, len(nodes))
	plugin := func(weight int, raw func(*Node) int, normalise func(raw, least, most int) int) {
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
	plugin(1, func(n *Node) int { return resourceScore(pod, n) }, func(raw, _, _ int) int { return raw })
	plugin(weightTaints, func(n *Node) int { return unwelcome(pod, n) }, func(raw, _, most int) int { return fullScore - fullScore*raw/most })
	plugin(weightAffinity, func(n *Node) int { return preferredTerms(pod, n) }, func(raw, _, most int) int { return fullScore * raw / most })
	plugin(weightAffinity, func(n *Node) int { return preferredCompany(pod, subject, y.On(n)) },
		func(raw, least, most int) int { return fullScore * (raw - least) / (most - least) })
	plugin(weightSpread, y.crowding(pod, subject, siblings, nodes), func(raw, least, most int) int { return fullScore * (most + least - raw) / most })
	highest := slices.Max(totals)
	for i, n := range nodes {
		if totals[i] == highest {
			best = append(best, n)
		}
	}
	return best
}

// resourceScore is the sum of the plugins NodeResourcesFit, which prefers an empty node, and NodeResourcesBalancedAllocation.
func resourceScore(pod Pod, n *Node) int {
	const whole = 1 << 20
	share := func(amount func(*pb.Resources) int64) int {
		requested := max(amount(n.Requested), 0) + min(max(amount(pod.GetSpec().GetRequests()), 0), math.MaxInt64-max(amount(n.Requested), 0))
		return int(min(model.MulDiv(requested, whole, max(amount(n.Allocatable), 1)), whole))
	}
	cpu, memory := share((*pb.Resources).GetCpuMilli), share((*pb.Resources).GetMemoryBytes)
	return fullScore*(2*whole-cpu-memory)/(2*whole) + fullScore*(2*whole-max(cpu-memory, memory-cpu))/(2*whole)
}

// unwelcome counts the PreferNoSchedule taints that a pod does not tolerate.
func unwelcome(pod Pod, n *Node) (count int) {
	for i := range n.Taints {
		if Discourages(n.Taints[i:i+1], pod.GetSpec()) != nil {
			count++
		}
	}
	return count
}

func preferredTerms(pod Pod, n *Node) (weight int) {
	for _, preferred := range pod.GetSpec().GetPreferredNodeTerms() {
		if n.MeetsTerm(preferred.GetTerm()) {
			weight += int(preferred.GetWeight())
		}
	}
	return weight
}

func preferredCompany(pod Pod, subject Subject, view View) (weight int) {
	for i, g := range subject.PreferredAffinity {
		weight += view.Members(g) * int(pod.GetSpec().GetPreferredAffinity()[i].GetWeight())
	}
	for i, g := range subject.PreferredAntiAffinity {
		weight -= view.Members(g) * int(pod.GetSpec().GetPreferredAntiAffinity()[i].GetWeight())
	}
	return weight
}

// crowding returns the raw score of the plugin PodTopologySpread. A replica with no spreads of its own gets the default ones.
func (y *Tally) crowding(pod Pod, subject Subject, siblings Siblings, nodes []*Node) func(*Node) int {
	var zones []string
	for _, n := range nodes {
		if zone, _ := n.label(model.LabelZone); !slices.Contains(zones, zone) {
			zones = append(zones, zone)
		}
	}
	perHost, perZone := logarithm(len(nodes)+2), logarithm(len(zones)+2)
	if len(subject.Spreads) == 0 && model.Replica(pod.Pod) {
		return func(n *Node) int {
			onNode, inZone := siblings(n)
			return (onNode*perHost+inZone*perZone+logUnit/2)/logUnit + hostSkew - 1 + zoneSkew - 1
		}
	}
	return func(n *Node) int {
		score := logUnit / 2
		for _, spread := range subject.Spreads {
			weight := perZone
			if spread.Group.PerHost() {
				weight = perHost
			}
			if spread.GetSoft() {
				score += y.Members(spread.Group, n)*weight + max(int(spread.GetMaxSkew())-1, 0)*logUnit
			}
		}
		return score / logUnit
	}
}

const logUnit = 100

// logarithm returns the natural logarithm in hundredths. Rounded so far, it is the same on every machine.
func logarithm(n int) int { return int(math.Round(math.Log(float64(n)) * logUnit)) }
