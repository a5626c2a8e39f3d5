package sim

import (
	"context"
	"time"

	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// termRuntime is a service.Runtime with threads for goroutines. Its own thread runs the loop.
type termRuntime struct {
	thread *thread
	woken  bool

	// Only the watcher sets these. KnewAtStep is how far its news of Kubernetes reached at the latest step.
	beforeStep func()
	knewAtStep time.Time
	synced     bool
}

func (r *termRuntime) Now() time.Time { return r.thread.now }

func (r *termRuntime) Epoch() string { return r.thread.term.epoch }

// Spawn notes what the service knew when it decided on the call, which may wait in its lane before it starts.
func (r *termRuntime) Spawn(run func(context.Context)) func() {
	p := r.thread.process
	decidedAt, knewUntil := p.now, p.knewUntil
	return func() {
		if r.thread.alive() {
			p.spawn(r.thread.term, func(t *thread) {
				t.decidedAt, t.knewUntil = decidedAt, knewUntil
				run(context.Background())
			})
		}
	}
}

func (r *termRuntime) Wait(until time.Time) error {
	alive := r.thread.await(until, func() bool { return r.woken })
	r.woken = false
	return unlessAlive(alive)
}

func (r *termRuntime) Wake() {
	r.woken = true
	r.thread.notify()
}

func (r *termRuntime) View(read func(*world.World)) {
	if r.thread.publisher != pb.Watcher {
		read(r.thread.world)
		return
	}
	r.beforeStep()
	read(nil)
}

// Publish lets the watcher's later messages vouch for all that it knew, once that is in the log.
func (r *termRuntime) Publish(events ...*pb.Event) error {
	alive := r.thread.publish(events...)
	if r.synced {
		r.thread.term.vouched = r.knewAtStep
	}
	return unlessAlive(alive)
}

func (r *termRuntime) Sync(listing []*pb.Event) error {
	r.synced = true
	return unlessAlive(r.thread.sync(listing))
}

func unlessAlive(alive bool) error {
	if !alive {
		return errEnded
	}
	return nil
}
