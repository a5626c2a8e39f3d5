package steward

import (
	"fmt"
	"slices"

	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// ending describes the nodes whose pods are about to die without an eviction, so that their PodDisruptionBudgets do not know yet.
type ending struct {
	nodes map[string]bool
	// drained has the Ready nodes that are drained or stopping, with or without pods.
	drained map[string]bool
	// budgets has, for each PodDisruptionBudget that may count a pod on those nodes, the first such node.
	budgets map[string]string
}

// staleBudget says why a pod's PodDisruptionBudget cannot be trusted now, or "". Kubernetes counts a pod as healthy
// until well after its instance has died, and would grant an eviction that the workload cannot spare.
func (d draining) staleBudget(pod *pb.Pod) string {
	for _, budget := range d.podBudgets().Covering(pod) {
		// If the pod's own node is ending, the pod dies anyway, so its eviction need not wait.
		if e := d.ending(); !e.nodes[d.node.GetName()] && e.budgets[budget.GetUid()] != "" {
			return staleBudgetMessage(budget, e.budgets[budget.GetUid()])
		}
	}
	return ""
}

func staleBudgetMessage(budget *pb.PodBudget, nodeName string) string {
	return fmt.Sprintf("its PodDisruptionBudget %s may still count a pod on node %s, which is ending", budget.GetName(), nodeName)
}

// eviction returns the action that evicts a pod. Pods that tolerate the drain's taint can land on
// any drained node, and be Ready there before the log shows it, so for those the API server is asked.
func (d draining) eviction(pod *pb.Pod) Evict {
	action := Evict{PodOnNode: d.on(pod)}
	if slices.ContainsFunc(d.latest.Pods, func(r Resident) bool { return r.Pod == pod && r.Tolerates }) {
		if e := d.ending(); len(e.drained) > 0 && !e.nodes[d.node.GetName()] {
			action.Budgets, action.Ending = d.podBudgets().Covering(pod), e.drained
		}
	}
	return action
}

func (p *pass) findEnding() ending {
	e := ending{nodes: map[string]bool{}, drained: map[string]bool{}, budgets: map[string]string{}}
	note := func(budgetUID, nodeName string) {
		if first := e.budgets[budgetUID]; first == "" || nodeName < first {
			e.budgets[budgetUID] = nodeName
		}
	}
	count := func(pod *pb.Pod) {
		e.nodes[pod.GetNodeName()] = true
		// A pod that is not Ready counts too while its node is Ready, because it may still become Ready.
		if !pod.GetDeleting() && !model.Overhead(pod) && (pod.GetReady() || p.w.NodeNamed(pod.GetNodeName()).GetReady()) {
			for _, budget := range p.podBudgets().Covering(pod) {
				note(budget.GetUid(), pod.GetNodeName())
			}
		}
	}
	for pod := range p.w.PodsLosingTheirNodes() {
		count(pod)
	}
	for _, info := range p.w.NodeInfos() {
		m := info.Machine
		node, drained := m.Node, info.Phase == world.Drained
		if info.Phase <= world.Open || info.Superseded || !drained && !m.Stopping() {
			continue
		}
		if node.GetReady() {
			e.drained[node.GetName()] = true
		}
		for state := range p.w.PodsOn(node.GetName()) {
			count(state.GetPod())
		}
		// The log may not show yet that a pod has come back to the node.
		if d := p.drains[node.GetUid()]; d != nil && drained {
			for uid := range d.budgets {
				note(uid, node.GetName())
			}
		}
	}
	return e
}
