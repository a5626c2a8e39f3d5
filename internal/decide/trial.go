package decide

import (
	"cmp"
	"fmt"
	"slices"

	"joiner.sh/joiner/internal/decide/disruption"
	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/decide/snapshot"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// A unit of work is about what one pod costs a trial. These keep a round within a second or so, and a move within one message.
const (
	moveWork     = 24_000
	trialWork    = 60
	maxMoveNodes = 200
	maxMovePods  = 2000
)

// tenant is a pod that would have a successor if it were evicted.
type tenant struct {
	pod      fit.Pod
	class    *class // the survey's
	standing standing
}

// look surveys the free candidates, with a round that has their pods waiting and is never solved.
func (m *mover) look() {
	hosts := m.snapshot.Hosts()
	byInstance := make(map[string]*fit.Node, len(hosts))
	for _, h := range hosts {
		byInstance[h.InstanceID] = h.Node
	}
	var pods []fit.Pod
	owners := map[*pb.Pod]*candidate{}
	for _, c := range m.candidates {
		if !c.free {
			continue
		}
		c.host, c.evictions = byInstance[c.id()], countEvictions(m.world, c.node.GetName())
		c.price, c.guarded = m.priceOf(c.state), map[*pb.PodBudget]int{}
		first := len(pods)
		// A protected pod needs a place only if it will be forced out while its move lasts.
		grace := m.Grace(c.state, c.reason)
		forced := grace != nil && grace.AsDuration() <= m.settings.GetMoveTimeout().AsDuration()
		for _, pod := range c.host.Pods {
			if pod.GetNodeName() != "" && pod.GetOwner() != nil && !model.Overhead(pod.Pod) && !pod.GetDeleting() && (forced || !model.Protected(pod.Pod, m.now)) {
				pods, owners[pod.Pod] = append(pods, pod), c
			}
		}
		slices.SortFunc(pods[first:], func(a, b fit.Pod) int { return cmp.Compare(a.GetUid(), b.GetUid()) })
	}
	r := newRound(m.snapshot, m.settings, m.now, hosts, pods)
	r.trial, r.plan.RoundID, m.survey = true, m.plan.RoundID, r
	for _, class := range r.classes {
		for _, pod := range class.pods {
			c := owners[pod.Pod]
			delete(owners, pod.Pod)
			for _, budget := range m.PodBudgets(pod.Pod) {
				c.guarded[budget]++
			}
			c.tenants = append(c.tenants, tenant{pod, class, class.standingOn(r.before, c.host, m.snapshot.Pool(c.pool()).GetWeight())})
		}
	}
	for _, c := range owners { // the round has put these pods off
		c.free, c.stay = false, disruption.Stay{Rule: disruption.RuleTurn, Reason: "pending pods are placed first"}
	}
	m.keepOpenHosts()
}

// keepOpenHosts leaves the survey only the room that pods could have for good.
func (m *mover) keepOpenHosts() {
	r, doomed, seated := m.survey, map[string]bool{}, seatsOnOpenNodes(m.world)
	for _, c := range m.candidates {
		doomed[c.id()] = disruption.Certain(c.reason)
	}
	r.hosts = slices.DeleteFunc(r.hosts, func(h *host) bool {
		return !h.isOpen() || m.world.NodeNamed(h.node.Name) == nil || doomed[h.instanceID] || m.Replacing(m.world.Instances[h.instanceID])
	})
	for _, h := range r.hosts {
		if room := seated[h.node.Name]; room != nil {
			h.empty = h.empty.Clone()
			h.node = h.empty
			model.Add(h.node.Requested, room)
		}
		h.load = load(h.node)
	}
}

func (m *mover) priceOf(state *pb.InstanceState) int64 {
	return snapshot.InstancePrice(m.world, state) + m.settings.GetNodeCostMicros()
}

// trial is a launch round for the pods of some nodes, as if they had been evicted.
type trial struct {
	*round
	nodes  []*candidate
	reason pb.RetirementReason
}

func (m *mover) try(nodes []*candidate, reason pb.RetirementReason) *trial {
	return m.tryOn(m.survey, nodes, reason)
}

func (m *mover) tryOn(survey *round, nodes []*candidate, reason pb.RetirementReason) *trial {
	r := new(*survey)
	t := &trial{r, nodes, reason}
	r.before, r.classes, r.hosts, r.limits = r.before.Clone(), nil, nil, nil
	for _, l := range survey.limits {
		r.limits = append(r.limits, new(*l))
	}
	leaving := map[string]bool{}
	for _, c := range nodes {
		leaving[c.id()] = true
	}
	for _, h := range survey.hosts {
		if !leaving[h.instanceID] && (reason != disruption.Underused || !m.Restless(m.world.Instances[h.instanceID])) {
			r.hosts = append(r.hosts, new(*h))
		}
	}
	pods := m.evict(t)
	m.work -= trialWork + pods + len(r.hosts)*(len(r.classes)+20)/400
	r.tally = r.before.Clone()
	// kube-scheduler takes pods in no set order, so assume the worst: small pods get the open nodes' room first.
	slices.Reverse(r.classes)
	r.assign(useOpenNodes)
	slices.Reverse(r.classes)
	r.solve()
	return t
}

// evict gives a trial its classes, and returns how many pods they have.
func (m *mover) evict(t *trial) (pods int) {
	type key struct {
		class *class
		standing
	}
	classes := map[key]*class{}
	for _, node := range t.nodes {
		if disruption.Abandoned(node.state, t.reason) {
			continue
		}
		for _, x := range node.tenants {
			k := key{class: x.class}
			if disruption.Optional(t.reason) {
				k.standing = x.standing
			}
			if classes[k] == nil {
				c := new(*x.class)
				c.pods, c.keeping = nil, t.keeping(x)
				classes[k], t.classes = c, append(t.classes, c)
			}
			classes[k].pods = append(classes[k].pods, x.pod)
			t.before.Remove(x.class.subject, node.host)
			pods++
		}
	}
	sortClasses(t.classes)
	return pods
}

func (t *trial) keeping(x tenant) *standing {
	keep := x.standing
	switch {
	case t.reason == disruption.Preference:
		keep = t.aim(x.class, x.standing, x.class.usable.and(t.affordable))
	case t.reason != disruption.Underused:
		return nil
	}
	if keep.weight == x.standing.weight {
		keep.weight = 0 // kube-scheduler knows nothing of pools, so any open node will do
	}
	return &keep
}

// emptiest returns the open node that kube-scheduler would likely choose.
func (a *assigner) emptiest(p *placement, tally *fit.Tally) *host {
	if a.next == 0 {
		for _, h := range a.round.hosts {
			if h.node.Lacks(p.pod.GetSpec().GetRequests()) == "" {
				a.maybe = append(a.maybe, h)
			}
		}
		a.next = len(a.round.hosts)
	}
	var best *host
	a.maybe = slices.DeleteFunc(a.maybe, func(h *host) bool {
		if best != nil && h.load >= best.load {
			return false
		}
		fault := h.node.Check(p.pod)
		if fault.OK() {
			fault = tally.On(h.node).Check(a.class.subject)
		}
		if fault.OK() && a.class.keptOn(tally.On(h.node), a.round) {
			best = h
		}
		return !fault.OK() && fault.Lasting()
	})
	return best
}

// load is the sum of a node's used shares of CPU and memory, in thousandths.
func load(n *fit.Node) int64 {
	return n.Requested.GetCpuMilli()*1000/max(n.Allocatable.GetCpuMilli(), 1) +
		n.Requested.GetMemoryBytes()/max(n.Allocatable.GetMemoryBytes()/1000, 1)
}

// culprits returns the nodes that spoil the trial. A stay is empty where there is nothing to tell.
func (t *trial) culprits() map[*candidate]disruption.Stay {
	hosts := make(map[*pb.Pod]*host, len(t.placements))
	for _, p := range t.placements {
		hosts[p.pod.Pod] = p.host
	}
	culprits := map[*candidate]disruption.Stay{}
	for _, node := range t.nodes {
		if stay, guilty := t.judge(node, hosts); guilty {
			culprits[node] = stay
		}
	}
	return culprits
}

func (t *trial) judge(node *candidate, hosts map[*pb.Pod]*host) (stay disruption.Stay, guilty bool) {
	gains := false
	for _, x := range node.tenants {
		h := hosts[x.pod.Pod]
		if h == nil {
			reason := fmt.Sprintf("pod %s would have nowhere to go: %s", model.PodName(x.pod.Pod), t.refusal(x.class, t.market.offers).GetReason())
			return disruption.Stay{Rule: disruption.RuleNoPlace, Reason: reason}, true
		}
		if !disruption.Optional(t.reason) {
			continue
		}
		after := x.class.standingOn(t.tally, h.node, t.weightOf(h.node))
		// An open node's pool does not matter, unless it is a fallback: a return from that would undo this move.
		if h.isOpen() && !t.world.NodeNamed(h.node.Name).GetFallback() {
			after.weight = max(after.weight, x.standing.weight)
		}
		order := after.compare(x.standing, x.class)
		if order < 0 {
			reason := fmt.Sprintf("pod %s would lose %s", model.PodName(x.pod.Pod), after.lost(x.standing, x.class))
			return disruption.Stay{Rule: disruption.RulePreference, Reason: reason}, true
		}
		gains = gains || order > 0
	}
	return disruption.Stay{}, t.reason == disruption.Preference && !gains
}

// cost is what the trial's nodes cost now, and what would be paid in their place.
func (m *mover) cost(t *trial) (before, after int64) {
	for _, node := range t.nodes {
		before += node.price
	}
	for _, h := range t.hosts {
		switch state := m.world.Instances[h.instanceID]; {
		case h.isNew():
			after += t.market.price(h.offers[0]) + m.settings.GetNodeCostMicros()
		case len(h.placements) > 0 && state.GetEmptySince() != nil: // it would have gone
			after += m.priceOf(state)
		}
	}
	return before, after
}

func (t *trial) evictions() (n int) {
	for _, node := range t.nodes {
		n += node.evictions
	}
	return n
}
