package decide

import (
	"fmt"
	"slices"
	"strings"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// writePlacements records the pods that go to nodes that were there already, and what all the pods gave up.
func (r *round) writePlacements() {
	for _, h := range r.hosts {
		if h.plannedID == "" {
			continue
		}
		for uids := range slices.Chunk(podUIDs(h.placements), maxEventPods) {
			r.plan.Assignments = append(r.plan.Assignments, &pb.PlannedNode{Id: h.plannedID, PodUids: uids})
		}
	}
	type reason struct{ path, what, cause string }
	relaxations := map[reason]*pb.Relaxation{}
	for _, p := range r.placements {
		r.plan.Order = append(r.plan.Order, p.pod.GetUid())
		if p.host.isOpen() {
			r.expect(p)
			continue
		}
		for _, list := range [][]relaxation{p.relaxed, r.relaxedOnHost(p)} {
			for _, x := range list {
				key := reason{x.path, x.what, x.cause}
				if len(relaxations[key].GetPodUids())%maxEventPods == 0 {
					relaxations[key] = &pb.Relaxation{Constraint: x.path, Kind: x.kind, Reason: "wanted " + model.Clip(x.what, maxQuote) + ", but " + x.cause}
					r.plan.Relaxations = append(r.plan.Relaxations, relaxations[key])
				}
				relaxations[key].PodUids = append(relaxations[key].PodUids, p.pod.GetUid())
			}
		}
	}
}

func (r *round) relaxedOnHost(p *placement) []relaxation {
	var relaxed []relaxation
	for _, soft := range p.crowded {
		relaxed = append(relaxed, relaxation{soft, fmt.Sprintf(
			"a preference buys nodes only until its pods are on %s", model.Count(r.settings.GetSoftHosts(), "host"))})
	}
	for _, soft := range p.class.perHost {
		self := one(p.class.subject.In(soft.group))
		if soft.most == 0 && r.tally.Members(soft.group, p.host.node) == self && (self == 0 || r.tally.Total(soft.group) > 1) {
			relaxed = append(relaxed, relaxation{soft, "no node that has them has room for it"})
		}
	}
	return relaxed
}

// expect leaves a pod to kube-scheduler. If that does not place it, a new node would not help either, so it is reported.
func (r *round) expect(p *placement) {
	uid, name := p.pod.GetUid(), p.host.node.Name
	r.plan.Expected = append(r.plan.Expected, Expectation{uid, strings.TrimPrefix(name, "?")})
	if r.world.Pods[uid].GetDisplaced() {
		return // kube-scheduler has not seen its successor yet
	}
	since := r.world.Pods[uid].GetPendingSince().AsTime()
	if r.world.NodeNamed(name) != nil && !r.until(since.Add(r.settings.GetExpectedWait().AsDuration())) {
		// Which node can change with each round, and the reason must not.
		r.refuse(&pb.Refusal{
			Reason: "an open node has room for it, so none is bought: see the pod's FailedScheduling Event for what its scheduler objects to",
		}, []string{uid})
	}
}
