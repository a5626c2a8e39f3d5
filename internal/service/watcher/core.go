package watcher

import (
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"joiner.sh/joiner/internal/service"
	"joiner.sh/joiner/internal/world"
)

// Core is the watcher's service.Core. Its inputs come from the informers and the probe, through
// Loop.Tell, and in a standby too. It reads no log, and makes no calls of its own.
type Core struct {
	state    *state
	standIns standIns
	// healthy says that every watch is open and past its listing, and that the latest probe was answered.
	healthy    bool
	answeredAt time.Time
	syncWanted bool
}

// NoCall is the type of the calls that the watcher's core never makes.
type NoCall struct{}

// NewCore returns a core that has seen nothing.
func NewCore(log *slog.Logger) *Core {
	count := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "joiner_watcher_stand_ins", Help: "Objects that are too large to publish, or hold text that is not UTF-8.",
	})
	return &Core{state: newState(), standIns: standIns{log: log, limit: maxEventBytes, replaced: map[identity]struct{}{}, count: count}}
}

// NewLoop returns the watcher's loop around a core. After a publish, changes gather for the batch interval.
func NewLoop(core *Core, heartbeat, batch time.Duration) *service.Loop[NoCall, error] {
	return &service.Loop[NoCall, error]{
		Core: core, HeartbeatInterval: heartbeat,
		Stepped: func(ready service.Ready[NoCall], _ time.Duration) time.Duration {
			if len(ready.Events) == 0 {
				return 0
			}
			return batch
		},
	}
}

// Observe is never called, as the watcher reads no log.
func (*Core) Observe(*world.World, service.Update) bool { return false }

// Done is never called, as the core makes no calls.
func (*Core) Done(NoCall, error, time.Time) {}

// Begin starts a term, which publishes nothing before its first sync.
func (c *Core) Begin() {
	c.standBy()
	c.WantSync()
}

// standBy stops tracking changes, so that a standby keeps no history.
func (c *Core) standBy() {
	c.state.pause()
	c.standIns.listing(nil)
}

// WantSync has the full listing published again.
func (c *Core) WantSync() { c.syncWanted = true }

// SetHealthy says whether the core's objects are up to date, as far as the watches and the probe can tell.
func (c *Core) SetHealthy(healthy bool) { c.healthy = healthy }

// Answered says that the API server has just answered a probe.
func (c *Core) Answered(at time.Time) { c.answeredAt = at }

// Step publishes what has changed. Syncs and heartbeats vouch for all objects, so both wait until the core is healthy.
func (c *Core) Step(*world.World, time.Time) service.Ready[NoCall] {
	var ready service.Ready[NoCall]
	if c.healthy {
		ready.AnsweredAt = c.answeredAt
	}
	if c.healthy && c.syncWanted {
		c.syncWanted = false
		ready.Events, ready.Sync = c.standIns.listing(c.state.listing()), true
		return ready
	}
	ready.Events = c.standIns.changes(c.state.flush())
	return ready
}

// Set records an object's latest form, or that it has gone, for a caller that has no informers.
func (c *Core) Set(namespace, name string, resource Resource, exists bool) {
	k, event := updated(resource)
	if !exists {
		event = nil
	}
	c.state.set(key{k, namespace, name}, object{resource.GetUid(), event})
}
