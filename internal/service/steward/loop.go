package steward

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"joiner.sh/joiner/internal/kube"
	"joiner.sh/joiner/internal/service"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// options are the steward's own flags.
type options struct {
	Settings
	kube          kube.Options
	workers       int64
	timeout       time.Duration
	passInterval  time.Duration
	sweepInterval time.Duration
}

func (o *options) flags(f *pflag.FlagSet) {
	o.Settings.flags(f)
	o.kube.Flags(f)
	f.Int64Var(&o.workers, "workers", 32, "how many calls of one kind (to nodes, binds, evictions) run at once")
	f.DurationVar(&o.timeout, "kube-timeout", 15*time.Second, "how long to wait for one action's calls to the API server")
	f.DurationVar(&o.passInterval, "pass-interval", 10*time.Millisecond, "the least time between two looks at the world")
	f.DurationVar(&o.sweepInterval, "sweep-interval", 30*time.Second, "how often nodes are listed for cordons past their deadlines")
}

// Definition returns the steward as a service.
func Definition() service.Definition {
	o := &options{Settings: DefaultSettings()}
	return service.Definition{
		Name:    "steward",
		Summary: "The steward admits new nodes, places planned pods, drains retired nodes, and writes Events and status.",
		Flags:   o.flags,
		Run:     o.run,
	}
}

func (o *options) run(ctx context.Context, env *service.Env) error {
	o.StaleAfter = env.Options.StaleAfter
	if err := o.validate(); err != nil {
		return err
	}
	if o.workers <= 0 || o.timeout <= 0 || o.sweepInterval <= 0 {
		return errors.New("--workers, --kube-timeout and --sweep-interval must be above zero")
	}
	config, err := o.kube.Config(env.Name)
	if err != nil {
		return err
	}
	kube.LogTo(env.Log)
	calls, err := NewPerformer(config, o.timeout)
	if err != nil {
		return err
	}
	probe, err := kube.Probe(config)
	if err != nil {
		return err
	}
	env.Needs("the API server", probe)
	l := &loop{options: o, log: env.Log, calls: calls, core: NewCore(o.Settings), finished: make(chan struct{}, 1)}
	l.actions = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "joiner_steward_actions_total", Help: "The steward's actions on Kubernetes, by outcome: ok, outdated, refused or failed.",
	}, []string{"action", "outcome"})
	env.Registry.MustRegister(l.actions)
	l.follower = env.Follow(l.observe)

	var sweeping sync.WaitGroup
	sweeping.Go(func() { l.sweep(ctx) })
	env.Lead(ctx, pb.Steward, l.follower, l.lead)
	sweeping.Wait()
	return nil
}

// loop owns the clients, the clock and the goroutines.
type loop struct {
	*options
	log      *slog.Logger
	calls    Performer
	follower *service.Follower
	actions  *prometheus.CounterVec
	finished chan struct{} // an action has ended

	mu   sync.Mutex // taken after the follower's lock
	core *Core
}

func (l *loop) observe(w *world.World, update service.Update) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if update.Reset {
		l.core.Reset(w)
	} else {
		l.core.Observe(w, update.Entry, update.Changes)
	}
}

func (l *loop) lead(ctx context.Context, term *service.Term) error {
	l.mu.Lock()
	l.core.Begin()
	l.mu.Unlock()
	group, ctx := errgroup.WithContext(ctx)
	lanes := newLanes(l.workers)
	group.Go(func() error { return term.Beat(ctx) })
	group.Go(func() error {
		for ctx.Err() == nil {
			began := time.Now()
			out, changed := l.step(term.Epoch(), began)
			// Resting for as long as the pass took leaves the follower at least half the time.
			rested := time.After(max(l.passInterval, time.Since(began)))
			for _, action := range out.Actions {
				group.Go(func() error {
					l.perform(ctx, action, lanes.of(action))
					return nil
				})
			}
			if err := term.Publish(ctx, out.Events...); err != nil {
				return err
			}
			l.logSteps(out.Events)
			select {
			case <-ctx.Done():
			case <-changed:
			case <-l.finished:
			case <-time.After(time.Until(out.Wake)):
			}
			select {
			case <-ctx.Done():
			case <-rested:
			}
		}
		return context.Cause(ctx)
	})
	return group.Wait()
}

func (l *loop) step(epoch string, now time.Time) (out Output, changed <-chan struct{}) {
	out.Wake = now.Add(l.StatusInterval)
	changed = l.follower.View(func(w *world.World) {
		// In another epoch someone else may hold the lease, and this term ends at its next heartbeat.
		if w.Epoch == epoch {
			l.mu.Lock()
			defer l.mu.Unlock()
			out = l.core.Step(w, now)
		}
	})
	return out, changed
}

func (l *loop) perform(ctx context.Context, action Action, lane *semaphore.Weighted) {
	if lane.Acquire(ctx, 1) != nil {
		return
	}
	result := l.calls.Perform(ctx, action)
	lane.Release(1)
	if ctx.Err() != nil {
		return
	}
	l.mu.Lock()
	l.core.Done(action, result, time.Now())
	l.mu.Unlock()
	select {
	case l.finished <- struct{}{}:
	default:
	}

	t, ended := action.task(), outcome(result.Err)
	l.actions.WithLabelValues(t.verb, ended).Inc()
	if ended == "failed" {
		l.log.Warn("a call to Kubernetes failed, and will be tried again", "action", t.verb, "object", t.name, "error", result.Err)
	} else {
		l.log.Debug("called Kubernetes", "action", t.verb, "object", t.name, "outcome", ended)
	}
}

func outcome(err error) string {
	switch refused := (*RefusedError)(nil); {
	case err == nil:
		return "ok"
	case errors.Is(err, ErrOutdated):
		return "outdated"
	case errors.As(err, &refused):
		return "refused" // the node gets an Event that says why
	default:
		return "failed"
	}
}

func (l *loop) logSteps(events []*pb.Event) {
	for _, event := range events {
		if opening := event.GetNodeOpened(); opening != nil {
			l.log.Info("published", "event", event.Type(), "node", opening.GetNodeName(), "message", opening.GetMessage())
		}
		for _, s := range []*pb.Step{event.GetNodeAdmitted(), event.GetNodeDrained(), event.GetNodeKept()} {
			if s != nil {
				l.log.Info("published", "event", event.Type(), "node", s.GetNodeName(), "message", s.GetMessage())
			}
		}
	}
}

// sweep runs in every replica, active or not.
func (l *loop) sweep(ctx context.Context) {
	ticker := time.NewTicker(l.sweepInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-ticker.C:
			if err := l.calls.Sweep(ctx, now); err != nil && ctx.Err() == nil {
				l.log.Warn("could not lift the cordons that are past their deadlines", "error", err)
			}
		}
	}
}

// lanes bound concurrency by kind, so that thousands of one kind never stand in front of another.
type lanes struct{ nodes, binds, evictions, status, events, nodeClaims *semaphore.Weighted }

func newLanes(workers int64) lanes {
	few := max(workers/8, 1)
	return lanes{
		nodes: semaphore.NewWeighted(workers), binds: semaphore.NewWeighted(workers), evictions: semaphore.NewWeighted(workers),
		status: semaphore.NewWeighted(few), events: semaphore.NewWeighted(few), nodeClaims: semaphore.NewWeighted(few),
	}
}

func (l lanes) of(action Action) *semaphore.Weighted {
	switch action.(type) {
	case Bind, Nominate:
		return l.binds
	case Evict:
		return l.evictions
	case Report:
		return l.status
	case Mirror:
		return l.nodeClaims
	case Notice:
		return l.events
	default:
		return l.nodes
	}
}
