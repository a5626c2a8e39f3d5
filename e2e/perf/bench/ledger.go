package main

import (
	"maps"

	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// A ledger folds a log, and keeps what its moves planned.
type ledger struct {
	counts
	world *world.World

	entries int
	// plans has the latest plan for each pod that a move was to evict, by the pod's UID.
	plans map[string]podPlan
	// These say how each launch and each instance came to be, by its ID.
	launches, origins map[string]origin
	// instances has the ID of each node's instance, by the node's name, and became that of each planned node's.
	instances, became map[string]string
}

type counts struct {
	moves, calledOff       int
	forMoves, outsideMoves int // instances
	regrets                int
}

type podPlan struct {
	moveID      string
	entry       int // that planned the move
	destination *pb.Destination
}

type origin struct {
	moveID string
	entry  int // that requested its launch
}

func newLedger() *ledger {
	return &ledger{
		world: world.New(), plans: map[string]podPlan{}, launches: map[string]origin{}, origins: map[string]origin{},
		instances: map[string]string{}, became: map[string]string{},
	}
}

// read folds the entries that it has not seen yet.
func (l *ledger) read(entries []pb.Entry) {
	for _, entry := range entries[l.entries:] {
		for _, event := range entry.Events {
			l.count(event)
		}
		l.world.Apply(entry)
		for _, move := range l.world.Moves {
			maps.Copy(l.became, move.GetReplacements())
		}
		l.entries++
	}
}

func (l *ledger) count(event *pb.Event) {
	switch body := event.GetBody().(type) {
	case *pb.Event_LaunchRequested:
		l.launches[body.LaunchRequested.GetId()] = origin{moveID: body.LaunchRequested.GetMoveId(), entry: l.entries}
	case *pb.Event_LaunchSucceeded:
		launch := l.launches[body.LaunchSucceeded.GetLaunchId()]
		for _, instance := range body.LaunchSucceeded.GetInstances() {
			l.origins[instance.GetId()] = launch
			if launch.moveID != "" {
				l.forMoves++
			} else {
				l.outsideMoves++
			}
		}
	case *pb.Event_NodeUpdated:
		l.instances[body.NodeUpdated.GetName()] = body.NodeUpdated.GetInstanceId()
	case *pb.Event_MovePlanned:
		l.moves++
		for _, destination := range body.MovePlanned.GetDestinations() {
			for _, uid := range destination.GetPodUids() {
				l.plans[uid] = podPlan{body.MovePlanned.GetId(), l.entries, destination}
			}
		}
	case *pb.Event_MoveEnded:
		if body.MoveEnded.GetCalledOff() {
			l.calledOff++
		}
	case *pb.Event_PoolRegretted:
		l.regrets++
	}
}

// planned reports whether a node is the very one that was planned for an evicted pod's successor.
func (l *ledger) planned(podUID, node string) bool {
	destination := l.plans[podUID].destination
	if id := destination.GetPlannedId(); id != "" {
		return l.became[id] == l.instances[node]
	}
	return destination.GetNodeName() == node
}

// countedOn reports whether a node was there or on its way when a pod's move was planned, or is one of that move's replacements.
func (l *ledger) countedOn(podUID, node string) bool {
	plan, moved := l.plans[podUID]
	from := l.origins[l.instances[node]]
	return moved && (from.entry < plan.entry || from.moveID == plan.moveID)
}

func (l *ledger) busy() bool { return len(l.world.Moves)+len(l.world.Launches) > 0 }
