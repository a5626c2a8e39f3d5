package service

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"joiner.sh/joiner/internal/bus"
	"joiner.sh/joiner/internal/model"
)

// Env is what the skeleton gives a running service.
type Env struct {
	Name     string
	Options  Options
	Log      *slog.Logger
	Bus      *bus.Bus
	Registry *prometheus.Registry // served at /metrics

	mu     sync.Mutex
	checks []func() error
	own    http.ServeMux
	need   *need
	guard  *sizeGuard

	metrics atomic.Pointer[http.Handler]
}

// NewEnv starts connecting to NATS. The caller closes Bus.
func NewEnv(name string, options Options, log *slog.Logger) (*Env, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	options.Bus.Name = "joiner-" + name
	b, err := bus.Connect(options.Bus, log)
	if err != nil {
		return nil, err
	}
	e := &Env{Name: name, Options: options, Log: log, Bus: b, Registry: prometheus.NewRegistry()}
	e.Registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	e.gauge("joiner_build_info", "Always 1, with the service's version.",
		prometheus.Labels{"version": model.Build()}, func() float64 { return 1 })
	e.gauge("joiner_bus_connected", "Whether the service can reach NATS.", nil, func() float64 { return one(b.Connected()) })
	return e, nil
}

// ReadyWhen adds a condition to /readyz. The check returns what is being waited for, and must not block.
func (e *Env) ReadyWhen(check func() error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.checks = append(e.checks, check)
}

// Ready returns what the service is waiting for, or nil.
func (e *Env) Ready() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := e.Bus.Unreachable(); err != nil {
		return err
	}
	if len(e.checks) == 0 {
		return errors.New("starting")
	}
	for _, check := range e.checks {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

func (e *Env) gauge(name, help string, labels prometheus.Labels, value func() float64) {
	e.Registry.MustRegister(prometheus.NewGaugeFunc(
		prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: e.labels(labels)}, value))
}

func (e *Env) labels(more prometheus.Labels) prometheus.Labels {
	labels := prometheus.Labels{"component": e.Name}
	for name, value := range more {
		labels[name] = value
	}
	return labels
}

func one(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// Retry calls attempt until it returns nil or ctx ends, and logs each new reason once.
func (e *Env) Retry(ctx context.Context, what string, attempt func() error) {
	var logged string
	for {
		err := attempt()
		if err == nil || ctx.Err() != nil {
			return
		}
		if err.Error() != logged {
			logged = err.Error()
			e.Log.Warn(what, "reason", logged)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(e.Options.RetryInterval):
		}
	}
}
