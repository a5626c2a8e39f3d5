package scheduler

import (
	"time"

	"joiner.sh/joiner/internal/decide"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// A shadow round is followed by a rest of this many times its length, so that a large cluster does not keep a CPU busy.
const shadowRest = 4

// shadow gathers pending pods as for a launch, and starts a round that only reports.
func (c *Core) shadow(w *world.World, now time.Time, out *ready) {
	if c.searchRunning || c.stale(w, now) != "" {
		return // Its result, or the message that makes the world fresh, causes a step.
	}
	due := shadowDue(w, &c.batch, c.packAt)
	if due.Before(c.searches.earliest) {
		due = c.searches.earliest
	}
	if now.Before(due) {
		out.WakeBy(due)
		return
	}
	c.batch.taken()
	c.startSearch(w, c.shadowing, decide.Shadow, out)
}

// shadowDue returns when the next report is due. With no pod pending, now or in the last report, only the packing can be news.
func shadowDue(w *world.World, b *batch, packAt time.Time) time.Time {
	pending := w.Shadow.GetPending() != nil
	for range w.Pending() {
		pending = true
		break
	}
	if !pending {
		b.taken()
	}
	if due := b.due(); !due.IsZero() && due.Before(packAt) {
		return due
	}
	return packAt
}

// shadowEnded withdraws the last report of an earlier term in shadow mode.
func shadowEnded() *pb.Event {
	return &pb.Event{Body: &pb.Event_ShadowReported{ShadowReported: &pb.Shadow{Ended: true}}}
}
