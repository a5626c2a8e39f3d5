package decide

import (
	"time"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Plan is the result of one round.
type Plan struct {
	// RoundID follows from the world's epoch and sequence, as do the IDs of launches and planned nodes.
	RoundID string

	Launches []*pb.Launch
	// Nodes describes each planned node of the launches, in their order.
	Nodes []Node
	// Assignments add pods to nodes that are still booting.
	Assignments []*pb.PlannedNode
	// Expected pods fit a node that is open, so kube-scheduler should place them.
	Expected    []Expectation
	Relaxations []*pb.Relaxation
	// Refusals lists every pod that nothing fits, whether or not its reason is new.
	Refusals    []*pb.Refusal
	Bans        []*pb.Ban
	PoolPauses  []*pb.PoolPause
	Retirements []*pb.Retirement
	// Move, if there is one, has the launches as its replacements.
	Move     *pb.Move
	MoveEnds []*pb.MoveEnd
	// Stays lists every node that stays, whether or not its reason is new.
	Stays []*pb.Stay
	// Limited says that the launches count on what limits had left, so they hold only if nothing was requested meanwhile.
	Limited bool

	// Order lists the pods that have a node, by UID, in an order in which every hard rule holds at each step.
	Order []string

	// Shadow is the report of a round in shadow mode, if it is news.
	Shadow *pb.Shadow

	// Wake is when time alone may change the answer, or, after a retirement round, when a move round is due. Zero: never.
	Wake time.Time
}

// Node is a planned node as it would be on its launch's first offering.
type Node struct {
	Launch  *pb.Launch
	Planned *pb.PlannedNode
	// Requested includes the DaemonSets that would run there.
	Requested   *pb.Resources
	Allocatable *pb.Resources
}

// Expectation is a pod and the open node that has room for it.
type Expectation struct{ PodUID, NodeName string }
