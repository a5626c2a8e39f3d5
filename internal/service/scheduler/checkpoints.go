package scheduler

import (
	"context"
	"time"

	"joiner.sh/joiner/internal/bus"
	"joiner.sh/joiner/internal/world"
)

// checkpoints saves the world at the start of a term, and then as each falls due.
// A failure is retried and stops nothing: readers can do without.
func (s *scheduler) checkpoints(ctx context.Context) error {
	ticker := time.NewTicker(s.env.Options.HeartbeatInterval)
	defer ticker.Stop()
	var last bus.Checkpoint
	for {
		var err error
		if last, err = s.saveIfDue(ctx, last); err != nil && ctx.Err() == nil {
			s.env.Log.Warn("could not save a checkpoint", "error", err)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ticker.C:
		}
	}
}

// checkpointDue goes by time and by messages. In a full log it also stays ahead of retention:
// a reader with no checkpoint forgets the nodes that are on their way, and buys them again.
func (s Settings) checkpointDue(last bus.Checkpoint, log bus.Info, now time.Time) bool {
	return now.Sub(last.SavedAt) >= s.CheckpointInterval || log.Last >= last.Sequence+s.CheckpointMessages ||
		log.First > 1 && last.Sequence < (log.First+log.Last)/2
}

// saveIfDue returns the latest checkpoint. It encodes a copy of the world, as the fold must not wait for that.
func (s *scheduler) saveIfDue(ctx context.Context, last bus.Checkpoint) (bus.Checkpoint, error) {
	log, err := s.env.Bus.Info(ctx)
	if err != nil || !s.settings.checkpointDue(last, log, time.Now()) {
		return last, err
	}
	var finish func() *world.World
	s.follower.View(func(w *world.World) {
		if w.Sequence > last.Sequence {
			finish = w.Copy()
		}
	})
	if finish == nil {
		return last, nil
	}
	at, saved := time.Now(), finish().Checkpoint()
	if err := s.env.Bus.SaveCheckpoint(ctx, saved, s.settings.Checkpoints); err != nil {
		return last, err
	}
	return bus.Checkpoint{Epoch: saved.GetEpoch(), Sequence: saved.GetSequence(), SavedAt: at}, nil
}
