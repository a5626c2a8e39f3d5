package scheduler

import (
	"context"
	"time"

	"joiner.sh/joiner/internal/service"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// retirementRounds has a loop of its own, so that it never holds up a launch.
// Move rounds share it, so that the two never spend one disruption budget twice.
func (s *scheduler) retirementRounds(ctx context.Context, term *service.Term) error {
	ticker := time.NewTicker(s.settings.RetireInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ticker.C:
		}
		var search bool
		var events []*pb.Event
		s.follower.View(func(w *world.World) { events, search = s.Retirements(w) })
		if err := term.Publish(ctx, events...); err != nil {
			return err
		}
		if search {
			if err := s.moveRound(ctx, term); err != nil {
				return err
			}
		}
	}
}

// moveRound decides on a copy of the world, as the fold must not wait for a search.
func (s *scheduler) moveRound(ctx context.Context, term *service.Term) error {
	var finish func() *world.World
	s.requesting.Lock()
	requests := s.Requests()
	s.requesting.Unlock()
	s.follower.View(func(w *world.World) { finish = w.Copy() })
	plan, events := s.Search(finish())
	if plan.Limited {
		s.requesting.Lock()
		defer s.requesting.Unlock()
		if s.Overtaken(plan, requests) {
			return nil
		}
	}
	return term.Publish(ctx, events...)
}
