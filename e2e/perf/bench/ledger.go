package main

import (
	"fmt"
	"slices"

	"joiner.sh/joiner/internal/decide/disruption"
	"joiner.sh/joiner/internal/history/story"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// A ledger folds a log, and counts what its moves did.
type ledger struct {
	counts
	world *world.World

	entries int
	bound   map[string]bool // by pod UID
	started map[string]bool // by move ID
	// planned holds the nodes of the latest move of each controller's pods, by the controller's UID.
	planned map[string][]string
	// regretted is how many regrets the world has now.
	regretted int
}

type counts struct {
	moves, calledOff       int
	forMoves, outsideMoves int // instances
	// An eviction counts once the pod's successor is bound.
	evictions, asPlanned int
	regrets              int
}

func (c counts) plannedShare() string {
	if c.evictions == 0 {
		return "none"
	}
	return fixed(100*float64(c.asPlanned)/float64(c.evictions), 1) + "%"
}

func newLedger() *ledger {
	return &ledger{world: world.New(), bound: map[string]bool{}, started: map[string]bool{}, planned: map[string][]string{}}
}

// read folds the entries that it has not seen yet.
func (l *ledger) read(entries []pb.Entry) {
	for _, entry := range entries[l.entries:] {
		for _, event := range entry.Events {
			l.count(event)
		}
		l.world.Apply(entry)
		regretted := 0
		for _, regret := range l.world.Regrets {
			regretted += int(regret.GetRegrets())
		}
		l.regrets, l.regretted = l.regrets+max(regretted-l.regretted, 0), regretted
	}
	l.entries = len(entries)
}

// count sees the world as it was before the event's message.
func (l *ledger) count(event *pb.Event) {
	switch body := event.GetBody().(type) {
	case *pb.Event_LaunchSucceeded:
		into := &l.outsideMoves
		if l.world.Launches[body.LaunchSucceeded.GetLaunchId()].GetLaunch().GetMoveId() != "" {
			into = &l.forMoves
		}
		*into += len(body.LaunchSucceeded.GetInstances())
	case *pb.Event_NodeRetired:
		if id := body.NodeRetired.GetMoveId(); id != "" && !l.started[id] {
			l.started[id] = true
			l.start(id)
		}
	case *pb.Event_MoveEnded:
		if body.MoveEnded.GetCalledOff() {
			l.calledOff++
		}
	case *pb.Event_PodUpdated:
		pod := body.PodUpdated
		if pod.GetNodeName() == "" || model.Overhead(pod) || l.bound[pod.GetUid()] {
			return
		}
		l.bound[pod.GetUid()] = true
		if nodes, moved := l.planned[pod.GetOwner().GetUid()]; moved {
			l.evictions++
			if slices.Contains(nodes, pod.GetNodeName()) {
				l.asPlanned++
			}
		}
	}
}

func (l *ledger) start(moveID string) {
	l.moves++
	planned := map[string][]string{}
	for _, seat := range l.world.Moves[moveID].GetSeats() {
		name := seat.GetNodeName()
		if seat.GetPlannedId() != "" {
			name = l.world.Replacement(moveID, seat.GetPlannedId()).Node.GetName()
		}
		planned[seat.GetOwnerUid()] = append(planned[seat.GetOwnerUid()], name)
	}
	for owner, nodes := range planned {
		l.planned[owner] = nodes
	}
}

// busy says what is under way or only waiting its turn, or "".
func (l *ledger) busy() string {
	if len(l.world.Moves)+len(l.world.Launches) > 0 {
		return "a move or a launch is under way"
	}
	for id, state := range l.world.Instances {
		if state.GetRetirement() != nil || state.GetStay() == nil {
			return id + " is coming or going"
		}
		passing := []disruption.Rule{
			disruption.RuleBooting, disruption.RuleConsolidateAfter, disruption.RuleRegret, disruption.RuleBackoff, disruption.RuleTurn,
		}
		if slices.Contains(passing, disruption.Rule(state.GetStay().GetRule())) {
			return id + " waits: " + state.GetStay().GetReason()
		}
	}
	return ""
}

func (l *ledger) String() string {
	return fmt.Sprintf("%d instances at %s an hour, after %d moves and %d evictions (%s as planned).",
		len(l.world.Instances), model.Dollars(story.CostMicros(l.world)), l.moves, l.evictions, l.plannedShare())
}
