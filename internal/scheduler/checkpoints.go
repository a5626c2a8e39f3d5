package scheduler

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"joiner.sh/joiner/internal/bus"
	"joiner.sh/joiner/internal/world"
)

// checkpoints saves the world at the start of a term, and then by time and by messages.
// A failure is retried and stops nothing: readers can do without.
func (s *scheduler) checkpoints(ctx context.Context) error {
	ticker := time.NewTicker(s.env.Options.HeartbeatInterval)
	defer ticker.Stop()
	var last bus.Checkpoint
	for {
		next, data, err := s.encodeIfDue(last)
		if data != nil {
			if err = s.env.Bus.SaveCheckpoint(ctx, next, data, s.settings.Checkpoints); err == nil {
				last = next
			}
		}
		if err != nil && ctx.Err() == nil {
			s.env.Log.Warn("could not save a checkpoint", "error", err)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ticker.C:
		}
	}
}

func (s *scheduler) encodeIfDue(last bus.Checkpoint) (next bus.Checkpoint, data []byte, err error) {
	s.follower.View(func(w *world.World) {
		if w.Sequence == 0 || time.Since(last.SavedAt) < s.settings.CheckpointInterval && w.Sequence-last.Sequence < s.settings.CheckpointMessages {
			return
		}
		next = bus.Checkpoint{Epoch: w.Epoch, Sequence: w.Sequence, SavedAt: time.Now()}
		if data, err = proto.Marshal(w.Checkpoint()); err != nil {
			data, err = nil, fmt.Errorf("encode the world: %w", err)
		}
	})
	return next, data, err
}
