package service

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// unsteadyAfter is how many terms must be lost in a row for a replica not to be ready. An outage of NATS costs one.
const unsteadyAfter = 3

// candidacy is whether a replica can serve as the active one. It bears on /readyz only: each
// term starts afresh, so a restart would mend nothing, and would lose the counters that tell of it.
type candidacy struct {
	// Terms that are lost less than this apart are lost in a row.
	window time.Duration
	lost   prometheus.Counter

	mu sync.Mutex
	// obstacle is why it can neither take the lease nor see who has it.
	obstacle error
	inARow   int
	lostAt   time.Time
	cause    error
}

func (e *Env) newCandidacy() *candidacy {
	c := &candidacy{window: e.Options.StaleAfter, obstacle: errors.New("waiting for JetStream")}
	c.lost = prometheus.NewCounter(prometheus.CounterOpts{
		Name: "joiner_terms_lost_total", Help: "Terms as the active replica that ended other than by a stop.", ConstLabels: e.labels(nil),
	})
	e.Registry.MustRegister(c.lost)
	e.mu.Lock()
	defer e.mu.Unlock()
	// It goes first, as without it there is no log for the other conditions to wait for.
	e.checks = append([]func() error{c.check}, e.checks...)
	return c
}

func (c *candidacy) setObstacle(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.obstacle = err
}

func (c *candidacy) lose(cause error) {
	c.lost.Inc()
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.lostAt) >= c.window {
		c.inARow = 0
	}
	c.inARow, c.lostAt, c.cause = c.inARow+1, time.Now(), cause
}

func (c *candidacy) check() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.obstacle == nil && c.inARow >= unsteadyAfter && time.Since(c.lostAt) < c.window {
		return fmt.Errorf("lost %d terms in a row: %w", c.inARow, c.cause)
	}
	return c.obstacle
}
