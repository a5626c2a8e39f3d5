package decide

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"joiner.sh/joiner/internal/decide/disruption"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// write makes a trial the round's move.
func (m *mover) write(t *trial) {
	if t.plan.Launches == nil {
		t.writeLaunches()
	}
	before, after := m.cost(t)
	timeout := m.settings.GetMoveTimeout().AsDuration()
	readyBy := m.now.Add(timeout)
	if !disruption.Certain(t.reason) && t.startsSlowly() {
		readyBy = m.now.Add(slowStartTimeouts * timeout)
	}
	move := &pb.Move{
		Id: m.plan.RoundID, Reason: t.reason, Evictions: int32(t.evictions()), SavingMicros: before - after, Open: t.needsOpenNodes(),
		ReadyBy: timestamppb.New(readyBy), Deadline: timestamppb.New(readyBy.Add(timeout)),
	}
	for _, node := range t.nodes {
		message := node.message
		switch t.reason {
		case disruption.Underused:
			message = fmt.Sprintf("it is underused: %s saves %s an hour, for %s", t.describe(), model.Dollars(before-after), model.Count(t.evictions(), "eviction"))
		case disruption.Preference:
			message = "it was a fallback, and what its pods prefer can be had again"
		default:
		}
		move.Retirements = append(move.Retirements, newRetirement(m.world, node.state, t.reason, message))
	}
	for _, launch := range t.plan.Launches {
		if launch.MoveId = move.GetId(); disruption.Optional(t.reason) {
			launch.Classes = nil // a failed attempt must not ban anything for pods that come to need it
		}
		for _, planned := range launch.GetNodes() {
			move.Destinations = append(move.Destinations, &pb.Destination{PlannedId: planned.GetId(), PodUids: planned.GetPodUids()})
			planned.PodUids = nil
		}
	}
	for _, h := range t.hosts {
		if h.isOpen() && len(h.placements) > 0 {
			move.Destinations = append(move.Destinations, &pb.Destination{NodeName: h.node.Name, PodUids: podUIDs(h.placements)})
		}
	}
	m.plan.Move, m.plan.Launches, m.plan.Nodes = move, t.plan.Launches, t.plan.Nodes
	m.plan.Limited = len(t.limits) > 0 && len(t.plan.Launches) > 0
}

// A move waits this many times as long for replacements that have startup taints or devices.
const slowStartTimeouts = 3

// startsSlowly reports whether a replacement is of use only once an agent on it has lifted a taint or advertised a device.
func (t *trial) startsSlowly() bool {
	return slices.ContainsFunc(t.placements, func(p *placement) bool {
		return p.host.isNew() &&
			(len(t.market.place(p.host.offers[0]).template.GetStartupTaints()) > 0 || len(p.pod.GetSpec().GetRequests().GetExtended()) > 0)
	})
}

func (t *trial) describe() string {
	if len(t.plan.Nodes) == 0 {
		return "removing " + model.Count(len(t.nodes), "node")
	}
	return fmt.Sprintf("replacing %s with %d", model.Count(len(t.nodes), "node"), len(t.plan.Nodes))
}

// needsOpenNodes reports whether a pod is planned on a replacement though an open node could take it. That was for its
// preferences' sake, and kube-scheduler can heed them only if the replacement is open too.
func (t *trial) needsOpenNodes() bool {
	seen := map[*class]bool{}
	return slices.ContainsFunc(t.placements, func(p *placement) bool {
		if !p.host.isNew() || seen[p.class] || p.class.keeping == nil {
			return false
		}
		seen[p.class] = true
		return slices.ContainsFunc(t.hosts, func(h *host) bool {
			view := t.before.On(h.empty)
			return h.isOpen() && h.empty.Check(p.pod).OK() && view.Check(p.class.subject).OK() && !p.class.keptOn(view, t.round)
		})
	})
}
