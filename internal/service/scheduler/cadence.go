package scheduler

import (
	"slices"
	"time"

	"joiner.sh/joiner/internal/decide"
	"joiner.sh/joiner/internal/decide/disruption"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

const (
	// One pod's coming or going matters less in a large cluster, and a search costs more there.
	// So while only consolidation is at stake, searches are this far apart for each pod, up to a limit.
	routinePerPod  = 50 * time.Millisecond
	longestRoutine = 5 * time.Minute
	// A search that found nothing is followed by a pause of at least this many times its length, which bounds its share of a CPU.
	searchRest = 10
)

// cadence says when one kind of round is next worth running. An idle cluster needs almost none.
type cadence struct {
	// earliest ends the rest after the latest round, and routine the longer one that holds unless something is pressing.
	earliest, routine time.Time
	// holds is until when the latest round's plan is good, if the world has not changed.
	holds             time.Time
	changed, pressing bool
}

func (c *cadence) due() time.Time {
	switch {
	case c.pressing:
		return c.earliest
	case c.changed:
		return later(c.earliest, c.routine)
	}
	return later(later(c.earliest, c.routine), c.holds)
}

// start is called when a round reads the world.
func (c *cadence) start() { c.changed, c.pressing = false, false }

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// presses reports whether a change may call for a move for more than price, or may let one go ahead.
func presses(w *world.World, change world.Change) bool {
	switch change.Kind {
	case world.KindPool, world.KindNodeClass, world.KindResolution, world.KindSource, world.KindNamespace, world.KindOutage:
		return true
	case world.KindNode:
		return w.Nodes[change.Key].GetAilment() != nil
	default:
		return false
	}
}

// routineRest is how long the next search may wait after one that had some plan.
func routineRest(plan decide.Plan, pods int) time.Duration {
	wanted := func(stay *pb.Stay) bool {
		return stay.GetWanted() != pb.RetirementReason_RETIREMENT_REASON_UNSPECIFIED && stay.GetWanted() != disruption.Empty &&
			stay.GetWanted() != disruption.Underused && (stay.GetRule() == string(disruption.RuleBudget) || stay.GetRule() == string(disruption.RuleTurn))
	}
	if plan.Move != nil || slices.ContainsFunc(plan.Stays, wanted) {
		return 0
	}
	return min(time.Duration(pods)*routinePerPod, longestRoutine)
}
