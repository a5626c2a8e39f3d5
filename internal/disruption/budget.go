// Package disruption says which nodes may be retired, and how many at once.
package disruption

import (
	"slices"
	"time"

	"github.com/robfig/cron/v3"

	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// ReasonEmpty is how budgets name the retirement of an empty node.
const ReasonEmpty = "Empty"

// Allowed is how many more of a pool's nodes its budgets let go now, for a reason as budgets name it.
// Nodes that are already leaving, or not Ready, use the budget up.
func Allowed(w *world.World, pool *pb.Pool, reason string, now time.Time) int {
	a := Allowance(w, pool, reason, now)
	return max(a.left-a.unready, 0)
}

// Room is what is left of a pool's budgets.
type Room struct{ left, unready int }

// Take reports whether one more node may go, and counts it. A node that is not Ready is disrupted
// already, so others like it do not hold it back: it would otherwise use the budget up for ever.
func (r *Room) Take(node *pb.Node) bool {
	if r.left <= 0 || node.GetReady() && r.left <= r.unready {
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
		if instance.GetInstance().GetPool() != pool.GetName() || node == nil || !settled(instance, node) {
			continue
		}
		total++
		if instance.GetRetirement() != nil || node.GetDeleting() {
			leaving++
		} else if !node.GetReady() {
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
			nodes = (total*nodes + 99) / 100
		}
		allowed = min(allowed, nodes)
	}
	return &Room{allowed - leaving, unready}
}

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
