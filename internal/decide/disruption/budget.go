// Package disruption says which nodes may be retired, and how many at once.
package disruption

import (
	"math"
	"slices"
	"time"

	"github.com/robfig/cron/v3"

	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// ReasonEmpty is how budgets name the retirement of an empty node.
const ReasonEmpty = "Empty"

// Budgets cannot name expiry, so only those for every reason apply to it.
var budgetReasons = map[pb.RetirementReason]string{Empty: ReasonEmpty, Underused: "Underutilized", Preference: "Underutilized", Drifted: "Drifted"}

type roomKey struct {
	pool   string
	reason pb.RetirementReason
}

// Room returns what the budgets of a node's pool leave for a reason. The result is shared.
func (j *Judge) Room(state *pb.InstanceState, reason pb.RetirementReason) *Room {
	key := roomKey{state.GetInstance().GetPool(), reason}
	if j.rooms[key] == nil {
		room := Allowance(j.world, j.pool(state).Pool, budgetReasons[reason], j.now)
		switch {
		case Certain(reason):
			room = &Room{most: math.MaxInt, left: math.MaxInt}
		case reason == Expired && room.most == 0: // a budget slows expiry, but must not stop it
			room.most, room.left = 1, room.left+1
		}
		j.rooms[key] = room
	}
	return j.rooms[key]
}

// Allowed is how many more of a pool's nodes its budgets let go now, for a reason as budgets name it.
// Nodes that are already leaving, or not Ready, use the budget up.
func Allowed(w *world.World, pool *pb.Pool, reason string, now time.Time) int {
	a := Allowance(w, pool, reason, now)
	return max(a.left-a.unready, 0)
}

// Room is what is left of a pool's budgets.
type Room struct{ most, left, unready int }

// Most is how many nodes may be leaving at once.
func (r *Room) Most() int { return r.most }

// Overdrawn reports whether more nodes are leaving or down than the budgets allow, given that this one is leaving.
func (r *Room) Overdrawn(node *pb.Node) bool {
	return r.left < 0 || node.GetReady() && r.left < r.unready
}

// Has reports whether one more node may go. A node that is not Ready is disrupted already,
// so others like it do not hold it back: it would otherwise use the budget up for ever.
func (r *Room) Has(node *pb.Node) bool { return r.left > 0 && (!node.GetReady() || r.left > r.unready) }

// Take is Has, and counts the node.
func (r *Room) Take(node *pb.Node) bool {
	if !r.Has(node) {
		return false
	}
	if r.left--; !node.GetReady() {
		r.unready--
	}
	return true
}

// Allowance returns a pool's room for one reason.
func Allowance(w *world.World, pool *pb.Pool, reason string, now time.Time) *Room {
	total, leaving, unready := 0, 0, 0
	for id, instance := range w.Instances {
		node := w.NodeOf(id)
		if instance.GetInstance().GetPool() != pool.GetName() || node == nil || !Settled(instance, node) {
			continue
		}
		// Its pods have gone, and EC2 may take minutes to end it.
		if instance.GetDrained() && instance.GetInstance().GetStopping() {
			continue
		}
		total++
		if instance.GetRetirement() != nil || instance.GetMoveId() != "" || node.GetDeleting() {
			leaving++
		} else if !node.GetReady() && !keptThoughBroken(instance) {
			unready++
		}
	}
	allowed := total
	for _, budget := range pool.GetDisruption().GetBudgets() {
		if len(budget.GetReasons()) > 0 && !slices.Contains(budget.GetReasons(), reason) || !active(budget, now) {
			continue
		}
		nodes := int(budget.GetNodes())
		if budget.GetPercent() {
			nodes = percentOf(total, nodes)
		}
		allowed = min(allowed, nodes)
	}
	return &Room{allowed, allowed - leaving, unready}
}

// keptThoughBroken reports whether a node would be replaced for its health or a stop, but for what users keep on it.
// It may stay for months, and must not use up its pool's budgets all that time.
func keptThoughBroken(state *pb.InstanceState) bool {
	rule, wanted := Rule(state.GetStay().GetRule()), state.GetStay().GetWanted()
	return (rule == RuleLocalVolume || rule == RuleDoNotDisrupt) && (wanted == Unhealthy || wanted == pb.RetirementReason_RETIREMENT_REASON_INTERRUPTED)
}

// percentOf rounds up, so that a small pool is not stuck at zero.
func percentOf(total, percent int) int { return (total*percent + 99) / 100 }

// active takes a schedule that it cannot read as always in force, which errs towards keeping nodes.
func active(budget *pb.Budget, now time.Time) bool {
	if budget.GetSchedule() == "" {
		return true
	}
	schedule, err := cron.ParseStandard("TZ=UTC " + budget.GetSchedule())
	if err != nil {
		return true
	}
	start := schedule.Next(now.UTC().Add(-budget.GetDuration().AsDuration()))
	return !start.IsZero() && !start.After(now)
}
