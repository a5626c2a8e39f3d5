package scheduler

import (
	"context"
	"time"

	"joiner.sh/joiner/internal/service"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func (s *scheduler) launchRounds(ctx context.Context, term *service.Term) error {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		var due time.Time
		var events []*pb.Event
		s.requesting.Lock()
		changed := s.follower.View(func(w *world.World) { events, due = s.Launches(w) })
		// Publish returns once the world has the events, so the next round counts this one's nodes.
		err := term.Publish(ctx, events...)
		s.requesting.Unlock()
		if err != nil {
			return err
		}
		if timer.Stop(); !due.IsZero() {
			timer.Reset(time.Until(due))
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-changed:
		case <-timer.C:
		}
	}
}
