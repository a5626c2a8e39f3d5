package scheduler

import (
	"context"
	"time"

	"joiner.sh/joiner/internal/bus"
	"joiner.sh/joiner/internal/world"
)

// checkpoints is one term's saving of the world. The first is due at once.
// A failure is retried and stops nothing, as readers can do without.
type checkpoints struct {
	last bus.Checkpoint
	// running says that one of the two calls is, and due that the latest look at the log asked for a checkpoint.
	running, due bool
	lookAt       time.Time
}

func (c *Core) checkpoint(w *world.World, now time.Time, out *ready) {
	switch saving := &c.checkpoints; {
	case saving.running:
	case saving.due && len(out.Events) > 0:
		out.WakeBy(now) // Forking the world would delay these events.
	case saving.due && w.Sequence > saving.last.Sequence:
		saving.running, saving.due = true, false
		out.Calls = append(out.Calls, &saveCheckpoint{fork: w.Fork(), keep: c.settings.Checkpoints})
	case now.Before(saving.lookAt):
		saving.due = false
		out.WakeBy(saving.lookAt)
	default:
		saving.running, saving.due, saving.lookAt = true, false, now.Add(c.settings.LogInterval)
		out.Calls = append(out.Calls, &readLog{})
	}
}

// checkpointDue goes by time and by messages. In a full log it also stays ahead of retention:
// a reader with no checkpoint forgets the nodes that are on their way, and buys them again.
func (s Settings) checkpointDue(last bus.Checkpoint, log bus.Info, now time.Time) bool {
	return now.Sub(last.SavedAt) >= s.CheckpointInterval || log.Last >= last.Sequence+s.CheckpointMessages ||
		log.First > 1 && last.Sequence < (log.First+log.Last)/2
}

// checkpointCallEnded reports whether the call succeeded.
func (c *Core) checkpointCallEnded(err error) bool {
	c.checkpoints.running = false
	if err != nil {
		c.decider.logger.Warn("could not save a checkpoint", "error", err)
	}
	return err == nil
}

// readLog asks how far the log reaches.
type readLog struct{ log bus.Info }

func (r *readLog) do(ctx context.Context, clients Clients) (err error) {
	r.log, err = clients.Log.Info(ctx)
	return err
}

func (r *readLog) done(c *Core, err error, at time.Time) {
	c.checkpoints.due = c.checkpointCallEnded(err) && c.settings.checkpointDue(c.checkpoints.last, r.log, at)
}

// saveCheckpoint encodes a fork of the world, as the fold must not wait for that.
type saveCheckpoint struct {
	fork  func() *world.World
	keep  int
	saved bus.Checkpoint
}

func (s *saveCheckpoint) do(ctx context.Context, clients Clients) error {
	at, saved := clients.Now(), s.fork().Checkpoint()
	s.saved = bus.Checkpoint{Epoch: saved.GetEpoch(), Sequence: saved.GetSequence(), SavedAt: at}
	return clients.Log.SaveCheckpoint(ctx, saved, s.keep)
}

func (s *saveCheckpoint) done(c *Core, err error, _ time.Time) {
	if c.checkpointCallEnded(err) {
		c.checkpoints.last = s.saved
	}
}
