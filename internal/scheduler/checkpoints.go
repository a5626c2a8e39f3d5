package scheduler

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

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
		next, data, err := s.encodeIfDue(ctx, last)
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

// checkpointDue goes by time and by messages. In a full log it also stays ahead of retention:
// a reader with no checkpoint forgets the nodes that are on their way, and buys them again.
func (s Settings) checkpointDue(last bus.Checkpoint, log bus.Info, now time.Time) bool {
	return now.Sub(last.SavedAt) >= s.CheckpointInterval || log.Last >= last.Sequence+s.CheckpointMessages ||
		log.First > 1 && last.Sequence < (log.First+log.Last)/2
}

func (s *scheduler) encodeIfDue(ctx context.Context, last bus.Checkpoint) (next bus.Checkpoint, data []byte, err error) {
	log, err := s.env.Bus.Info(ctx)
	if err != nil || !s.settings.checkpointDue(last, log, time.Now()) {
		return next, nil, err
	}
	s.follower.View(func(w *world.World) {
		if w.Sequence <= last.Sequence {
			return
		}
		next = bus.Checkpoint{Epoch: w.Epoch, Sequence: w.Sequence, SavedAt: time.Now()}
		if data, err = proto.Marshal(w.Checkpoint()); err != nil {
			data, err = nil, fmt.Errorf("encode the world: %w", err)
		}
	})
	return next, data, err
}
