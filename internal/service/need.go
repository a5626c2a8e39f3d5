package service

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// A need is what a replica must reach, besides NATS, to be of any use as the active one.
type need struct {
	name  string
	probe func(context.Context) error
	// lost says why the last term ended, until a probe is answered again.
	lost atomic.Pointer[error]
}

// Needs makes an active replica give way once something has been silent for a lease's TTL, as the standby may
// still reach it. The probe returns nil for any answer, a refusal too. Call it before Lead.
func (e *Env) Needs(name string, probe func(context.Context) error) {
	n := &need{name: name, probe: probe}
	e.need = n
	e.ReadyWhen(func() error {
		if lost := n.lost.Load(); lost != nil {
			return *lost
		}
		return nil
	})
}

func (n *need) lose(cause error) error {
	err := fmt.Errorf("%s does not answer: %w", n.name, cause)
	n.lost.Store(&err)
	return err
}

// regain returns nil unless the need was lost and still is. So a replica that gave way leaves the lease alone.
func (n *need) regain(ctx context.Context, ttl time.Duration) error {
	if n == nil || n.lost.Load() == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, ttl/3)
	defer cancel()
	if n.probe(ctx) != nil {
		return *n.lost.Load()
	}
	n.lost.Store(nil)
	return nil
}

// watch closes reached at the first answer, and returns when there has been none for ttl or ctx ends.
// Probes overlap, so that slow answers end no term.
func (n *need) watch(ctx context.Context, ttl time.Duration, reached chan<- struct{}) error {
	var probing sync.WaitGroup
	defer probing.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	outcomes := make(chan error)
	probe := func() {
		bounded, cancel := context.WithTimeout(ctx, ttl)
		defer cancel()
		select {
		case outcomes <- n.probe(bounded):
		case <-ctx.Done():
		}
	}
	ticker, silence := time.NewTicker(ttl/3), time.NewTimer(ttl)
	defer ticker.Stop()
	defer silence.Stop()
	unanswered := fmt.Errorf("nothing came back for %s", ttl)
	cause, answered := unanswered, sync.OnceFunc(func() { close(reached) })
	for probing.Go(probe); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
			probing.Go(probe)
		case <-silence.C:
			return n.lose(cause)
		case cause = <-outcomes:
			if cause == nil {
				cause = unanswered
				silence.Reset(ttl)
				answered()
			}
		}
	}
}
