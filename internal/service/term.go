package service

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"joiner.sh/joiner/internal/bus"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Term is one unbroken spell as a publisher's active replica. It ends when the lease is lost,
// a publish fails or what the service needs is silent, and its context is then cancelled.
// Its methods are safe for concurrent use.
type Term struct {
	env       *Env
	publisher pb.Publisher
	writer    *bus.Writer
	follower  *Follower
	end       context.CancelCauseFunc

	syncs syncPacer
}

// Lead runs act for each term that this replica wins, until ctx ends. Each term
// starts afresh, so act keeps no state that the world or its source cannot give back.
//
// If follower is not nil, Lead runs it, as a standby too. Its world then holds all
// that earlier terms published before act starts.
func (e *Env) Lead(ctx context.Context, publisher pb.Publisher, follower *Follower, act func(context.Context, *Term) error) {
	if follower != nil {
		follower.acts = publisher != pb.Scheduler
		var following sync.WaitGroup
		following.Go(func() { follower.Run(ctx) })
		defer following.Wait()
	}
	var active atomic.Bool
	e.gauge("joiner_leader", "Whether this replica is the active one.", nil, func() float64 { return one(active.Load()) })
	candidacy := e.newCandidacy()
	e.guard = e.newSizeGuard()
	host, _ := os.Hostname()
	holder := host + "/" + bus.NewID()
	e.Retry(ctx, "not the active replica", func() error {
		if err := e.need.regain(ctx, e.Options.LeaseTTL); err != nil {
			return err
		}
		var lease *bus.Lease
		err := e.Bus.Ensure(ctx)
		if err == nil {
			lease, err = e.Bus.Acquire(ctx, publisher, holder, e.Options.LeaseTTL)
		}
		if err != nil && !errors.Is(err, bus.ErrLeaseHeld) {
			candidacy.setObstacle(fmt.Errorf("waiting for JetStream: %w", err))
			return err
		}
		if candidacy.setObstacle(nil); err != nil {
			return err
		}
		active.Store(true)
		defer active.Store(false)
		if err = e.serveTerm(ctx, publisher, lease, follower, act); ctx.Err() == nil {
			candidacy.lose(err)
		}
		return err
	})
}

// serveTerm returns why the term ended.
func (e *Env) serveTerm(
	parent context.Context, publisher pb.Publisher, lease *bus.Lease, follower *Follower, act func(context.Context, *Term) error,
) error {
	ctx, end := context.WithCancelCause(parent)
	var holding sync.WaitGroup
	holding.Go(func() { end(e.hold(ctx, lease)) })
	defer holding.Wait()
	defer end(nil)
	if e.need != nil {
		// A replica that is cut off must not vouch for what it last saw.
		reached := make(chan struct{})
		holding.Go(func() { end(e.need.watch(ctx, e.Options.LeaseTTL, reached)) })
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-reached:
		}
	}

	writer, err := e.Bus.Writer(ctx, publisher)
	if err != nil {
		return err
	}
	term := &Term{env: e, publisher: publisher, writer: writer, follower: follower, end: end}
	if publisher.IsSource() {
		// A source's heartbeat vouches for its view, so it fences with the start of a sync instead.
		err = term.Publish(ctx, &pb.Event{Body: &pb.Event_SyncStarted{SyncStarted: &pb.Sync{Id: bus.NewID()}}})
	} else {
		err = term.Publish(ctx, Heartbeat())
	}
	if err != nil {
		return err
	}
	term.syncs.init(e.Options.RetryInterval, e.Options.StaleAfter)
	defer term.syncs.stop()
	stop, err := e.Bus.OnSyncRequest(publisher, term.syncs.request)
	if err != nil {
		return err
	}
	defer stop()

	e.Log.Info("now the active replica", "epoch", writer.Epoch())
	end(act(ctx, term))
	return fmt.Errorf("the term ended: %w", context.Cause(ctx))
}

// hold renews the lease until ctx ends, and then releases it.
func (e *Env) hold(ctx context.Context, lease *bus.Lease) error {
	ticker := time.NewTicker(max(lease.Interval, e.Options.RetryInterval/2))
	defer ticker.Stop()
	// Cancelling a renewal would leave its revision unknown, and the lease could not be released.
	calls := context.WithoutCancel(ctx)
	for {
		select {
		case <-ctx.Done():
			if err := lease.Release(calls); err != nil {
				e.Log.Debug("the lease is left to expire", "error", err)
			}
			return nil
		case <-ticker.C:
			if err := lease.Renew(calls); err != nil {
				return err
			}
		}
	}
}

// Epoch is the epoch of the log that the term writes to.
func (t *Term) Epoch() string { return t.writer.Epoch() }

// MaxEventBytes is the size of the largest event that NATS takes.
func (t *Term) MaxEventBytes() int { return t.writer.MaxEventBytes() }

// Publish stores events in order. With a follower, it returns once the world has folded them.
// An event that NATS cannot take is shortened or dropped. An error ends the term.
func (t *Term) Publish(ctx context.Context, events ...*pb.Event) error {
	return t.store(ctx, t.env.guard.fit(events, t.MaxEventBytes()))
}

func (t *Term) store(ctx context.Context, events []*pb.Event) error {
	if len(events) == 0 {
		return nil
	}
	sequence, err := t.writer.Publish(ctx, events...)
	if err == nil && t.follower != nil {
		err = t.follower.Await(ctx, t.Epoch(), sequence)
	}
	if err != nil {
		t.end(err)
	}
	return err
}
