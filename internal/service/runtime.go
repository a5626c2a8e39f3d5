package service

import (
	"context"
	"sync"
	"time"

	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Serve runs the loop for one term, on goroutines, timers and NATS. Give it to Env.Lead.
// It returns only when the term's calls have ended, so that they never overlap the next term's.
func (l *Loop[Call, Result]) Serve(ctx context.Context, term *Term) error {
	rt := &liveRuntime{ctx: ctx, term: term, woken: make(chan struct{}, 1)}
	if source, ok := l.Core.(Source); ok {
		rt.running.Go(func() {
			for {
				select {
				case <-ctx.Done():
					return
				case <-term.SyncWanted():
					l.Tell(source.WantSync)
				}
			}
		})
	}
	err := l.Run(rt)
	term.end(err)
	rt.running.Wait()
	return err
}

// liveRuntime is the Runtime of a real service.
type liveRuntime struct {
	ctx     context.Context // ends with the term
	term    *Term
	woken   chan struct{}
	running sync.WaitGroup
}

func (*liveRuntime) Now() time.Time { return time.Now() }

func (r *liveRuntime) Spawn(run func(context.Context)) func() {
	return func() {
		if r.ctx.Err() == nil {
			r.running.Go(func() { run(r.ctx) })
		}
	}
}

func (r *liveRuntime) Wait(until time.Time) error {
	var timer <-chan time.Time
	if !until.IsZero() {
		timer = time.After(time.Until(until))
	}
	select {
	case <-r.ctx.Done():
	case <-r.woken:
	case <-timer:
	}
	return context.Cause(r.ctx)
}

func (r *liveRuntime) Wake() {
	select {
	case r.woken <- struct{}{}:
	default:
	}
}

func (r *liveRuntime) Epoch() string { return r.term.Epoch() }

func (r *liveRuntime) View(read func(*world.World)) {
	if r.term.follower == nil {
		read(nil)
		return
	}
	r.term.follower.View(read)
}

func (r *liveRuntime) Publish(events ...*pb.Event) error { return r.term.Publish(r.ctx, events...) }

func (r *liveRuntime) Sync(listing []*pb.Event) error { return r.term.Sync(r.ctx, listing) }
