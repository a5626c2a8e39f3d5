package story

import (
	"cmp"
	"fmt"

	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// part is a subject's part in a move. It outlives the world's record of the move.
type part struct {
	move *pb.Move
	// retirement is that of the node, or of the pod's node. It is nil for a node that only takes pods.
	retirement *pb.Retirement
	// destination words where a pod's successor is planned. It is empty if the move planned none.
	destination string
	started     bool
	ended       bool
}

// nodeMove tells a node's part in a move that has just been planned.
func (t *Teller) nodeMove(entry pb.Entry, event *pb.Event) {
	move := event.GetMovePlanned()
	retirement, destination := retirementIn(move, t.instanceID), destinationOn(move, t.plannedID, t.node.GetName())
	switch {
	case retirement != nil:
		t.retell(entry, event, DescribeMove(move, retirement))
	case destination != nil:
		t.retell(entry, event, fmt.Sprintf("%s; it plans %s here", describeMove(move), model.Count(len(destination.GetPodUids()), "successor")))
		if t.purchase != nil && t.purchase.Launch.GetMoveId() == move.GetId() {
			t.purchase.Move, t.purchase.Planned = move, &pb.PlannedNode{Id: t.plannedID, PodUids: destination.GetPodUids()}
		}
	default:
		return
	}
	t.part = part{move: move, retirement: retirement}
}

// joinMove reports whether a move takes the pod's node, and if so notes the pod's part in it.
func (t *Teller) joinMove(w *world.World, move *pb.Move) bool {
	retirement := retirementIn(move, w.NodeNamed(t.pod.GetNodeName()).GetInstanceId())
	if retirement == nil || !t.gone.IsZero() || t.pod.GetDeleting() || model.Finished(t.pod) {
		return false
	}
	t.part = part{move: move, retirement: retirement}
	t.followMove(w)
	return true
}

// followMove keeps a pod's part up to date. A drain can outlast its move.
func (t *Teller) followMove(w *world.World) {
	if t.part.move == nil {
		return
	}
	// A pod that went before its node was retired, or after it was kept, was not evicted.
	if t.gone.IsZero() && !t.pod.GetDeleting() {
		if instance := w.Instances[t.part.retirement.GetInstanceId()]; instance != nil {
			t.part.started = instance.GetRetirement().GetMoveId() == t.part.move.GetId()
		}
	}
	state := w.Moves[t.part.move.GetId()]
	if d := destinationOf(state.GetMove(), t.subject.ID); d != nil {
		id := state.GetReplacements()[d.GetPlannedId()]
		t.part.destination = cmp.Or(d.GetNodeName(), w.NodeOf(id).GetName(), id, "a new node")
	}
}

func (p part) successor(verb string) string {
	if p.destination == "" {
		return ""
	}
	return "; its successor " + verb + " planned for " + p.destination
}

// moveEnded tells the end of the subject's move.
func (t *Teller) moveEnded(entry pb.Entry, event *pb.Event) {
	if t.part.move != nil && event.GetMoveEnded().GetMoveId() == t.part.move.GetId() {
		t.part.ended = true
		t.tell(nil, entry, event)
	}
}

// moveLapsed tells of a move that the world ended at its deadline, which no event states.
func (t *Teller) moveLapsed(w *world.World, entry pb.Entry) {
	if t.part.move != nil && !t.part.ended && w.Moves[t.part.move.GetId()] == nil {
		t.part.ended = true
		t.infer(entry, "move.ended", "move "+t.part.move.GetId()+" ended: its time ran out")
	}
}

// podMove is the clause that ends the summary of a pod in a move.
func (t *Teller) podMove(w *world.World) string {
	p, state := t.part, w.Moves[t.part.move.GetId()]
	switch going := !t.gone.IsZero() || t.pod.GetDeleting(); {
	case p.move == nil || model.Overhead(t.pod):
		return ""
	case going && p.started:
		return because("; it was evicted by "+moveName(p.move), p.retirement.GetMessage()) + p.successor("was")
	case !going && state != nil && w.Instances[p.retirement.GetInstanceId()].GetMoveId() == p.move.GetId():
		return fmt.Sprintf("; it is to be evicted by %s, which waits for %s", moveName(p.move), moveWaits(w, state)) + p.successor("is")
	default:
		return ""
	}
}
