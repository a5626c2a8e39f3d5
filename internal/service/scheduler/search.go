package scheduler

import (
	"context"
	"time"

	"joiner.sh/joiner/internal/decide"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// A search that found nothing is followed by a pause of at least this many times its length, which bounds its share of a CPU.
const searchRest = 10

// A search is a round that may be slow: for a move, or in shadow mode. It runs
// on a copy of the world, so that neither the fold nor a launch waits for it.
type search struct {
	decider *decider
	decides planner
	copied  func() *world.World
	rounds  rounds
	// requests is how many launches had been requested when the world was copied.
	requests int

	plan   decide.Plan
	events []*pb.Event
	took   time.Duration
}

func (c *Core) startSearch(w *world.World, r rounds, decides planner, out *ready) {
	c.searchWanted, c.searchRunning = false, true
	out.Calls = append(out.Calls, &search{decider: c.decider, decides: decides, copied: w.Copy(), rounds: r, requests: c.requests})
}

func (s *search) do(_ context.Context, clients Clients) error {
	w := s.copied()
	started := clients.Now()
	s.plan, s.events = s.decider.round(w, &s.rounds, s.decides, started)
	s.took = clients.Now().Sub(started)
	setTook(s.events, s.took)
	if s.rounds.failures > 0 {
		s.rounds.retryAt = s.rounds.retryAt.Add(s.took) // The pause after a panic starts when the search ends.
	}
	return nil
}

// done is where a search's plan is checked against what has happened since the world was copied.
func (s *search) done(c *Core, _ error, at time.Time) {
	c.searchRunning = false
	if c.settings.Shadow {
		c.shadowing, c.packAt, c.outbox = s.rounds, s.plan.Wake, s.events
		c.searchAt = at.Add(max(shadowRest*s.took, c.settings.Batch.Recheck))
		return
	}
	c.searching, c.searchAt = s.rounds, at.Add(max(c.settings.MoveInterval, searchRest*s.took))
	if s.plan.Limited && s.requests != c.requests {
		c.decider.logger.Info("dropping a move, as pending pods may have used up the limits meanwhile", "round", s.plan.RoundID)
		return
	}
	c.outbox = s.events
}
