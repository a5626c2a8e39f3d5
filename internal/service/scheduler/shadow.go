package scheduler

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"joiner.sh/joiner/internal/decide"
	"joiner.sh/joiner/internal/service"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// After a round the loop rests this many times as long, so that a large cluster does not keep a core busy.
const shadowRest = 4

// shadowTerm runs no round that could launch, move or retire anything.
func (s *scheduler) shadowTerm(ctx context.Context, term *service.Term) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return term.Beat(ctx) })
	group.Go(func() error { return s.shadowRounds(ctx, term) })
	group.Go(func() error { return s.checkpoints(ctx) })
	return group.Wait()
}

// shadowRounds gathers pending pods as for a launch, and decides on a copy of the world.
func (s *scheduler) shadowRounds(ctx context.Context, term *service.Term) error {
	timer := time.NewTimer(0)
	defer timer.Stop()
	var packAt, restUntil time.Time
	for {
		var due time.Time
		var finish func() *world.World
		changed := s.follower.View(func(w *world.World) {
			if w.Stale(time.Now(), s.env.Options.StaleAfter) != "" {
				return // the message that makes the world fresh wakes this loop
			}
			s.withBatch(func(b *batch) {
				if due = shadowDue(w, b, packAt); due.Before(restUntil) {
					due = restUntil
				}
				if !time.Now().Before(due) {
					b.taken()
					finish = w.Copy()
				}
			})
		})
		if finish != nil {
			started := time.Now()
			plan, events := s.round(finish(), &s.shadowing, decide.Shadow)
			packAt, restUntil = plan.Wake, time.Now().Add(max(shadowRest*time.Since(started), s.settings.Batch.Recheck))
			if err := term.Publish(ctx, events...); err != nil {
				return err
			}
			continue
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

// endShadow withdraws the last report of an earlier term in shadow mode, if there is one.
func (s *scheduler) endShadow(ctx context.Context, term *service.Term) error {
	var events []*pb.Event
	s.follower.View(func(w *world.World) {
		if w.Shadow != nil {
			events = append(events, &pb.Event{Body: &pb.Event_ShadowReported{ShadowReported: &pb.Shadow{Ended: true}}})
		}
	})
	return term.Publish(ctx, events...)
}
