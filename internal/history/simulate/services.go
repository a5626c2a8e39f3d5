package simulate

import (
	"context"
	"log/slog"
	"time"

	"joiner.sh/joiner/internal/bus"
	"joiner.sh/joiner/internal/service"
	"joiner.sh/joiner/internal/service/scheduler"
	"joiner.sh/joiner/internal/service/steward"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

const (
	// stepTime is how long a scheduler's step takes. It is above zero so that the clock moves on whatever the scheduler does.
	stepTime = time.Millisecond
	// heartbeatInterval keeps the world fresh. Heartbeats are published only when a service is about to look.
	heartbeatInterval = 10 * time.Second
	// never turns off work that changes no bill: checkpoints, status and NodeClaims.
	never = 100 * 365 * 24 * time.Hour
)

// services holds the real cores.
type services struct {
	scheduler *driver[scheduler.Call, error]
	steward   *driver[steward.Action, steward.Result]
	beatAt    time.Time
}

// driver does for one core what a service.Loop would, but its calls take no time.
type driver[Call, Result any] struct {
	cluster   *cluster
	publisher pb.Publisher
	core      service.Core[Call, Result]
	perform   func(Call) Result
	// rest is the least time between two steps.
	rest time.Duration
	// due is when the next step is, or zero. Last is when the latest was.
	due, last time.Time
}

func startServices(ctx context.Context, c *cluster) {
	c.Scheduler.LogInterval, c.Steward.StatusInterval, c.Steward.NodeClaims = never, never, false
	core := scheduler.NewCore(c.Scheduler, slog.New(slog.DiscardHandler))
	loop := scheduler.NewLoop(core, never, scheduler.Clients{Log: noLog{}, Now: func() time.Time { return c.now }})
	c.services.scheduler = &driver[scheduler.Call, error]{
		cluster: c, publisher: pb.Scheduler, core: core, rest: stepTime,
		perform: func(call scheduler.Call) error { return loop.Perform(ctx, call) },
	}
	c.services.steward = &driver[steward.Action, steward.Result]{
		cluster: c, publisher: pb.Steward, core: steward.NewCore(c.Steward), rest: max(c.Steward.PassInterval, stepTime),
		perform: func(action steward.Action) steward.Result { return perform(c, action) },
	}
	c.services.observe(c.world, service.Update{Reset: true, At: c.now})
	core.Begin()
	c.publish(pb.Scheduler, service.Heartbeat())
	c.publish(pb.Steward, service.Heartbeat())
}

func (s *services) observe(w *world.World, update service.Update) {
	s.scheduler.observe(w, update)
	s.steward.observe(w, update)
}

func (d *driver[Call, Result]) observe(w *world.World, update service.Update) {
	if d.core.Observe(w, update) && (update.Reset || len(update.Changes) > 0 || update.Entry.Publisher == d.publisher) {
		d.stepBy(d.cluster.now)
	}
}

func (d *driver[Call, Result]) stepBy(t time.Time) {
	if rested := d.last.Add(d.rest); t.Before(rested) {
		t = rested
	}
	if !d.due.IsZero() && !t.Before(d.due) {
		return
	}
	d.due = t
	d.cluster.after(t.Sub(d.cluster.now), func() {
		if d.due.Equal(t) {
			d.step()
		}
	})
}

func (d *driver[Call, Result]) step() {
	c := d.cluster
	if c.now.Sub(c.services.beatAt) >= heartbeatInterval {
		c.services.beatAt = c.now
		c.publish(pb.Watcher, service.Heartbeat())
		c.publish(pb.Launcher, service.Heartbeat())
		c.publish(pb.Scheduler, service.Heartbeat())
	}
	d.due, d.last = time.Time{}, c.now
	ready := d.core.Step(c.world, c.now)
	c.publish(d.publisher, ready.Events...)
	for _, call := range ready.Calls {
		d.core.Done(call, d.perform(call), c.now)
		ready.WakeBy(c.now)
	}
	if !ready.Wake.IsZero() {
		d.stepBy(ready.Wake)
	}
}

// noLog is a scheduler.Log that keeps no checkpoint.
type noLog struct{}

func (noLog) Info(context.Context) (bus.Info, error)                    { return bus.Info{}, nil }
func (noLog) SaveCheckpoint(context.Context, *pb.Checkpoint, int) error { return nil }
