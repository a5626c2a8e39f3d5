package service

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"joiner.sh/joiner/internal/bus"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Update is one step of a follower's world.
type Update struct {
	// Reset says that the world is a new one, empty or from a checkpoint. There is then no entry.
	Reset   bool
	Entry   pb.Entry
	Changes []world.Change
	// Live says that the entry was published after this follower began to read, and so is news.
	Live bool
	// At is when this replica made the update, by its own clock.
	At time.Time
}

// Follower keeps a world up to date with the log.
type Follower struct {
	env     *Env
	observe func(*world.World, Update)
	damaged prometheus.Counter
	// acts says that the world drives Kubernetes or EC2, so it must never be a replayed one.
	acts bool

	caughtUp atomic.Bool
	read     atomic.Uint64
	behind   atomic.Uint64
	lag      atomic.Int64
	// stalled is when reading began to fail, or nil.
	stalled atomic.Pointer[time.Time]

	mu      sync.RWMutex
	world   *world.World
	changed chan struct{}

	// Where the log ended when Run first saw it.
	firstEpoch string
	firstLast  uint64
}

// Follow returns a follower for the caller to Run. If observe is not nil, it is
// called after each update with the world locked, so it must be quick.
func (e *Env) Follow(observe func(*world.World, Update)) *Follower {
	f := &Follower{env: e, observe: observe, world: world.New(), changed: make(chan struct{})}
	f.damaged = prometheus.NewCounter(prometheus.CounterOpts{
		Name: "joiner_log_damaged_messages_total", Help: "Messages skipped because they could not be decoded.",
		ConstLabels: e.labels(nil),
	})
	e.Registry.MustRegister(f.damaged)
	e.gauge("joiner_log_read_sequence", "The sequence of the latest message in the service's world.", nil,
		func() float64 { return float64(f.read.Load()) })
	e.gauge("joiner_log_lag_messages", "Messages in the log that the service has not read.", nil,
		func() float64 { return float64(f.behind.Load()) })
	e.gauge("joiner_log_lag_seconds", "How old the latest message was when the service read it, or how long reading has failed.", nil,
		func() float64 {
			if since := f.stalled.Load(); since != nil {
				return time.Since(*since).Seconds()
			}
			return time.Duration(f.lag.Load()).Seconds()
		})
	e.ReadyWhen(func() error {
		if !f.caughtUp.Load() {
			return errors.New("reading the log")
		}
		return nil
	})
	return f
}

// View calls read with the world, which does not change meanwhile. The channel
// that it returns is closed at the first update after that.
func (f *Follower) View(read func(*world.World)) <-chan struct{} {
	f.mu.RLock()
	defer f.mu.RUnlock()
	read(f.world)
	return f.changed
}

// Await waits until the world has folded a message.
func (f *Follower) Await(ctx context.Context, epoch string, sequence uint64) error {
	for {
		var reached bool
		changed := f.View(func(w *world.World) { reached = w.Epoch == epoch && w.Sequence >= sequence })
		if reached {
			return nil
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-changed:
		}
	}
}

// Run follows the log until ctx ends, through outages, gaps and new epochs.
func (f *Follower) Run(ctx context.Context) {
	f.env.Retry(ctx, "waiting for the log", func() error { return f.follow(ctx) })
}

// follow returns when the world must be built again.
func (f *Follower) follow(ctx context.Context) error {
	f.caughtUp.Store(false)
	log, err := f.env.Bus.Info(ctx)
	if err != nil {
		return err
	}
	if log.Replayed && f.acts {
		return bus.ErrReplayed
	}
	w, err := f.restore(ctx, log)
	if err != nil {
		return err
	}
	if f.firstEpoch == "" {
		f.firstEpoch, f.firstLast = log.Epoch, log.Last
	}
	f.update(func() Update {
		f.world = w
		return Update{Reset: true}
	})
	f.caughtUp.Store(w.Sequence >= log.Last)

	reader := f.env.Bus.Reader(log.Epoch, w.Sequence)
	defer reader.Close()
	var lost error
	f.env.Retry(ctx, "reading the log is interrupted", func() error {
		for {
			entry, err := reader.Next(ctx)
			if errors.Is(err, bus.ErrNewEpoch) || errors.Is(err, bus.ErrGap) {
				lost = err
				return nil
			}
			if err != nil {
				f.stalled.CompareAndSwap(nil, new(time.Now()))
				return err
			}
			f.stalled.Store(nil)
			f.behind.Store(reader.Behind())
			f.fold(entry, entry.Sequence >= log.Last)
		}
	})
	// Nothing may act on the old world meanwhile, and an empty one is stale.
	if lost != nil {
		f.update(func() Update {
			if f.world.Epoch != f.firstEpoch {
				f.firstEpoch, f.firstLast = f.world.Epoch, 0
			}
			f.firstLast = max(f.world.Sequence, f.firstLast)
			f.world = world.New()
			return Update{Reset: true}
		})
	}
	return lost
}

// restore returns the newest readable checkpoint's world, or else an empty one at the start of the log.
func (f *Follower) restore(ctx context.Context, log bus.Info) (*world.World, error) {
	checkpoints, err := f.env.Bus.Checkpoints(ctx, log)
	if err != nil {
		return nil, err
	}
	for i := len(checkpoints) - 1; i >= 0; i-- {
		saved, err := f.env.Bus.LoadCheckpoint(ctx, checkpoints[i])
		var w *world.World
		if err == nil {
			w, err = world.Restore(saved)
		}
		if err == nil {
			return w, nil
		}
		// An outage is no fault of the checkpoint's, and this world would differ from every other reader's.
		if _, err := f.env.Bus.Info(ctx); err != nil {
			return nil, err
		}
		f.env.Log.Warn("passing over a checkpoint", "sequence", checkpoints[i].Sequence, "error", err)
	}
	w := world.New()
	w.Epoch, w.Sequence = log.Epoch, log.First-1
	return w, nil
}

func (f *Follower) fold(entry pb.Entry, caughtUp bool) {
	if entry.Damaged {
		f.damaged.Inc()
		f.env.Log.Warn("skipped a message that could not be decoded", "sequence", entry.Sequence, "publisher", entry.Publisher)
	}
	f.update(func() Update {
		live := entry.Epoch != f.firstEpoch || entry.Sequence > f.firstLast
		return Update{Entry: entry, Changes: f.world.Apply(entry), Live: live}
	})
	f.lag.Store(int64(max(time.Since(entry.Time), 0)))
	if caughtUp {
		f.caughtUp.Store(true)
		f.askForSync(entry.Publisher)
	}
}

// askForSync asks a source that is speaking, but whose sync this world has not read whole.
func (f *Follower) askForSync(publisher pb.Publisher) {
	source := f.world.Sources[publisher]
	if !publisher.IsSource() || source.Synced || source.Syncing() || f.behind.Load() > 0 {
		return
	}
	if err := f.env.Bus.RequestSync(publisher); err != nil {
		f.env.Log.Warn("could not ask for a sync", "error", err)
	}
}

func (f *Follower) update(change func() Update) {
	f.mu.Lock()
	defer f.mu.Unlock()
	update := change()
	update.At = time.Now()
	f.read.Store(f.world.Sequence)
	if f.observe != nil {
		f.observe(f.world, update)
	}
	close(f.changed)
	f.changed = make(chan struct{})
}
