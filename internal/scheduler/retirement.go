package scheduler

import (
	"context"
	"time"

	"joiner.sh/joiner/internal/decide"
	"joiner.sh/joiner/internal/service"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// A search that found nothing is followed by a pause of at least this many times its length.
const searchRest = 10

// retirementRounds has a loop of its own, so that it never holds up a launch.
// Move rounds share it, so that the two never spend one disruption budget twice.
func (s *scheduler) retirementRounds(ctx context.Context, term *service.Term) error {
	ticker := time.NewTicker(s.settings.RetireInterval)
	defer ticker.Stop()
	var nextSearch time.Time
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ticker.C:
		}
		var plan decide.Plan
		var events []*pb.Event
		s.follower.View(func(w *world.World) { plan, events = s.round(w, pb.RoundKind_ROUND_KIND_RETIREMENT, decide.Retire) })
		if err := term.Publish(ctx, events...); err != nil {
			return err
		}
		if started := time.Now(); !plan.Wake.IsZero() || !started.Before(nextSearch) {
			if err := s.moveRound(ctx, term); err != nil {
				return err
			}
			nextSearch = time.Now().Add(max(s.settings.MoveInterval, searchRest*time.Since(started)))
		}
	}
}

// moveRound decides on a copy of the world, as the fold must not wait for a search.
func (s *scheduler) moveRound(ctx context.Context, term *service.Term) error {
	var finish func() *world.World
	s.requesting.Lock()
	requests := s.requests
	s.requesting.Unlock()
	s.follower.View(func(w *world.World) { finish = w.Copy() })
	plan, events := s.round(finish(), pb.RoundKind_ROUND_KIND_MOVE, decide.Move)
	if plan.Limited {
		s.requesting.Lock()
		defer s.requesting.Unlock()
		if s.requests != requests {
			s.env.Log.Info("dropping a move, as pending pods may have used up the limits meanwhile", "round", plan.RoundID)
			return nil
		}
	}
	return term.Publish(ctx, events...)
}
