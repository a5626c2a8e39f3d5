package steward

import (
	"cmp"
	"slices"
	"time"

	"joiner.sh/joiner/internal/decide/snapshot"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

const (
	// daemonWait is how long a replacement stays cordoned for DaemonSet pods, which tolerate a cordon but not Joiner's taint.
	// They normally come within a second. One that does not may be out of quota, and can start once the node is open.
	daemonWait = 10 * time.Second
	// seatWait is how long a seat is kept once no pod is left that it could be for. A controller makes a successor well within that.
	seatWait = 30 * time.Second
)

// noteSeats finds the replacements that successors may still come to.
func (p *pass) noteSeats(booting []*boot) {
	leaving := map[*pb.MoveState]map[string]bool{}
	for _, b := range booting {
		if p.closingMove(b.machine) == nil {
			continue
		}
		move, plannedID := p.w.Moves[b.machine.State.GetBoughtFor()], b.machine.State.GetPlannedId()
		if leaving[move] == nil {
			leaving[move] = p.leavingOwners(move)
		}
		var seated, awaited bool
		for _, seat := range move.GetSeats() {
			if seat.GetPlannedId() == plannedID {
				seated, awaited = true, awaited || leaving[move][seat.GetOwnerUid()]
			}
		}
		a := cmp.Or(p.arrivals[b.node.GetInstanceId()], &arrival{})
		if awaited || a.awaitedAt.IsZero() {
			a.awaitedAt = p.now
		}
		// A seat is taken when its pod is assigned, which is before the bind.
		b.expecting = !move.GetStarted() || len(p.w.Bindable(plannedID)) > 0 || seated && !p.reached(a.awaitedAt.Add(seatWait))
	}
}

// leavingOwners returns the UIDs of the controllers that have a pod on a node that the move is still to drain.
func (p *pass) leavingOwners(move *pb.MoveState) map[string]bool {
	owners := map[string]bool{}
	for _, retirement := range move.GetMove().GetRetirements() {
		old := p.w.Machine(retirement.GetInstanceId())
		if old.State.GetMoveId() != move.GetMove().GetId() {
			continue
		}
		for state := range p.w.PodsOn(old.Node.GetName()) {
			owners[state.GetPod().GetOwner().GetUid()] = true
		}
	}
	return owners
}

// reserve swaps a replacement's cordon for a taint, because other controllers take a cordon for a drain and move pods off the node.
// No bind waits for it, as either keeps kube-scheduler away.
func (p *pass) reserve(b *boot) {
	if b.node.GetReserved() || !p.usable(b) {
		return
	}
	a := cmp.Or(p.arrivals[b.node.GetInstanceId()], &arrival{})
	if a.usableAt.IsZero() {
		a.usableAt = p.now
	}
	if !snapshot.LacksDaemon(p.snapshot(), b.node) || p.reached(a.usableAt.Add(daemonWait)) {
		p.want(Reserve{Node: b.node})
	}
}

// usable reports whether a replacement could take its successors now. Until then it may need more DaemonSets, such as a device plugin.
func (p *pass) usable(b *boot) bool {
	move := p.w.Moves[b.machine.State.GetBoughtFor()]
	if move.GetStarted() {
		return true
	}
	return slices.ContainsFunc(move.GetMove().GetDestinations(), func(d *pb.Destination) bool {
		return d.GetPlannedId() == b.machine.State.GetPlannedId() &&
			snapshot.Replaces(p.snapshot(), b.machine, d.GetPodUids()).Action == snapshot.Bind
	})
}

// hasStrayReservation reports whether a node has the taint where it does not stand for the steward's cordon.
// Either someone has cordoned the node as well, or an older steward has ended the hold and left the taint.
func hasStrayReservation(node *pb.Node) bool {
	return slices.ContainsFunc(node.GetTaints(), func(t *pb.Taint) bool { return t.GetKey() == model.TaintReserved })
}
