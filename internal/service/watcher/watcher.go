// Package watcher publishes what Kubernetes says. It only reads from the cluster.
package watcher

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/watchlist"

	"joiner.sh/joiner/internal/kube"
	"joiner.sh/joiner/internal/service"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Options are the watcher's own settings.
type Options struct {
	// BatchInterval is the least time between two publishes. A change after a quiet spell goes out at once.
	BatchInterval   time.Duration
	CRDPollInterval time.Duration
	ProbeTimeout    time.Duration
}

// Clients are what the watcher reads with.
type Clients struct {
	Typed   kubernetes.Interface
	Dynamic dynamic.Interface
}

// Definition returns the watcher as a service.
func Definition() service.Definition {
	var (
		options    Options
		connection kube.Options
	)
	return service.Definition{
		Name:    string(pb.Watcher),
		Summary: "The watcher publishes Kubernetes' pods, nodes, pools and storage to Joiner's log.",
		Flags: func(f *pflag.FlagSet) {
			connection.Flags(f)
			f.DurationVar(&options.BatchInterval, "batch-interval", 10*time.Millisecond, "how long changes gather after a publish; a lone change goes out at once")
			f.DurationVar(&options.CRDPollInterval, "crd-poll-interval", 2*time.Second, "how often to look for a CRD that is not installed")
			f.DurationVar(&options.ProbeTimeout, "probe-timeout", 10*time.Second, "how long the API server may take to answer before a heartbeat is withheld")
		},
		Run: func(ctx context.Context, env *service.Env) error {
			kube.LogTo(env.Log)
			clients, err := connect(connection, env)
			if err != nil {
				return err
			}
			return Run(ctx, env, clients, options)
		},
	}
}

func connect(connection kube.Options, env *service.Env) (clients Clients, err error) {
	config, err := connection.Config(env.Name)
	if err != nil {
		return clients, err
	}
	probe, err := kube.Probe(config)
	if err != nil {
		return clients, err
	}
	env.Needs("the API server", probe)
	if clients.Dynamic, err = dynamic.NewForConfig(config); err != nil {
		return clients, err
	}
	config.ContentType = runtime.ContentTypeProtobuf
	clients.Typed, err = kubernetes.NewForConfig(config)
	return clients, err
}

// signal wakes a receiver. Signals that it has not yet taken merge into one.
type signal chan struct{}

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

type watcher struct {
	env     *service.Env
	clients Clients
	options Options
	streams bool
	feeds   []*feed
	specs   specs

	standIns atomic.Int64

	wake       signal // the state or the health has changed
	answered   signal // the API server has just answered a probe
	unanswered atomic.Pointer[error]

	mu    sync.Mutex
	state *state
}

// Run watches until ctx ends. A standby watches too, so that it can take over at once.
func Run(ctx context.Context, env *service.Env, clients Clients, options Options) error {
	if options.CRDPollInterval <= 0 || options.ProbeTimeout <= 0 {
		return errors.New("--crd-poll-interval and --probe-timeout must be above zero")
	}
	w := &watcher{
		env: env, clients: clients, options: options, streams: !watchlist.DoesClientNotSupportWatchListSemantics(clients.Typed),
		wake: make(signal, 1), answered: make(signal, 1), state: newState(),
	}
	w.informAll()
	env.ReadyWhen(w.health)
	env.Registry.MustRegister(w.countStandIns())
	group, ctx := errgroup.WithContext(ctx)
	for _, f := range w.feeds {
		group.Go(func() error { return f.run(ctx) })
	}
	group.Go(func() error {
		w.probe(ctx)
		return nil
	})
	env.Lead(ctx, pb.Watcher, nil, w.publish)
	return group.Wait()
}

// update changes the state, and wakes the publisher if that gave it work.
func (w *watcher) update(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if change(); w.state.changed() {
		w.wake.send()
	}
}

// take returns events from the state, to be published without its lock.
func (w *watcher) take(events func() []*pb.Event) []*pb.Event {
	w.mu.Lock()
	defer w.mu.Unlock()
	return events()
}

// probe asks the API server for something, as a silent watch may be a quiet cluster or a dead connection.
func (w *watcher) probe(ctx context.Context) {
	for {
		w.env.Retry(ctx, "waiting for the API server", func() error {
			ctx, cancel := context.WithTimeout(ctx, w.options.ProbeTimeout)
			defer cancel()
			_, err := w.clients.Typed.CoreV1().Namespaces().List(ctx, metav1.ListOptions{Limit: 1})
			w.unanswered.Store(&err)
			return err
		})
		w.answered.send()
		if !sleep(ctx, w.env.Options.HeartbeatInterval) {
			return
		}
	}
}

// health returns why the state may be out of date, or nil.
func (w *watcher) health() error {
	switch err := w.unanswered.Load(); {
	case err == nil:
		return errors.New("waiting for the API server")
	case *err != nil:
		return fmt.Errorf("the API server does not answer: %w", *err)
	}
	for _, f := range w.feeds {
		if err := f.health(); err != nil {
			return err
		}
	}
	return nil
}

// publish serves one term. Syncs and heartbeats vouch for the state, so both wait until it is healthy.
func (w *watcher) publish(ctx context.Context, term *service.Term) error {
	defer w.update(w.state.pause)
	defer w.standIns.Store(0)
	screen := w.newScreen(term)
	syncDue, beatDue := true, false
	for {
		healthy := w.health() == nil
		if syncDue && healthy {
			if err := term.Sync(ctx, screen.listing(w.take(w.state.listing))); err != nil {
				return err
			}
			syncDue, beatDue = false, true
			continue // a large sync takes time, so the health is read again
		}
		changes := screen.changes(w.take(w.state.flush))
		if err := term.Publish(ctx, changes...); err != nil {
			return err
		}
		if beatDue && healthy {
			if err := term.Heartbeat(ctx); err != nil {
				return err
			}
			beatDue = false
		}
		if len(changes) > 0 {
			sleep(ctx, w.options.BatchInterval)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-w.wake:
		case <-w.answered:
			beatDue = true
		case <-term.SyncWanted():
			syncDue = true
		}
	}
}
