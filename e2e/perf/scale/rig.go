package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"joiner.sh/joiner/e2e/perf/scale/cluster"
	"joiner.sh/joiner/e2e/stack"
	"joiner.sh/joiner/internal/bus"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

const (
	clusterName = "scale"
	replicas    = 3
	// patience bounds each wait. It is far past every target, so that a miss gives a figure and not an error.
	patience = 3 * time.Minute
)

// rig is three NATS servers and a scheduler, each a process. It stands in for the watcher and the launcher.
type rig struct {
	nodes   int
	tenth   bool // It is the smaller of the two sizes.
	dir     string
	loose   *stack.Loose
	cluster *cluster.Cluster

	urls      []string
	servers   []process
	scheduler scheduler
	bus       *bus.Bus
	writers   map[pb.Publisher]*bus.Writer
	beatAt    time.Time
	ear       *ear

	figures []figure
}

func newRig(nodes int) (*rig, error) {
	root, err := stack.Root()
	if err != nil {
		return nil, err
	}
	// The system's temporary directory may be in memory, where a sync costs nothing.
	r := &rig{nodes: nodes, dir: filepath.Join(root, "bin", "scale", strconv.Itoa(nodes)), writers: map[pb.Publisher]*bus.Writer{}}
	if err := os.RemoveAll(r.dir); err != nil {
		return nil, err
	}
	if r.cluster, err = cluster.New(nodes, time.Now()); err != nil {
		return nil, err
	}
	r.loose, err = stack.NewLoose(r.dir)
	return r, err
}

func (r *rig) close() {
	if r.ear != nil {
		r.ear.conn.Close()
	}
	if r.bus != nil {
		r.bus.Close()
	}
	for _, server := range r.servers {
		server.kill()
	}
	r.loose.Close()
	_ = os.RemoveAll(filepath.Join(r.dir, "data")) // The next run removes what is left.
}

// scaled returns the share of a load that goes with the rig's size.
func (r *rig) scaled(atLargest int) int { return atLargest * r.nodes / largest }

func (r *rig) record(figures ...figure) { r.figures = append(r.figures, figures...) }

// setUp ends when the scheduler has read both syncs, saved a checkpoint and planned a move.
func setUp(ctx context.Context, r *rig) (err error) {
	if err := r.startNATS(ctx); err != nil {
		return err
	}
	config := bus.DefaultConfig()
	config.URL, config.Cluster, config.Replicas = strings.Join(r.urls, ","), clusterName, replicas
	if r.bus, err = bus.Connect(config, slog.New(slog.DiscardHandler)); err != nil {
		return err
	}
	if err := stack.Await(ctx, patience, "the log", func(ctx context.Context) error { return errors.Join(r.bus.Ensure(ctx), r.openWriters(ctx)) }); err != nil {
		return err
	}
	if r.ear, err = listen(config.URL); err != nil {
		return err
	}
	for _, source := range []pb.Publisher{pb.Launcher, pb.Watcher} {
		if _, err := r.publish(ctx, source, r.cluster.Sync(source)...); err != nil {
			return err
		}
	}
	if r.scheduler.address, err = r.loose.FreeAddress(ctx); err != nil {
		return err
	}
	if err := r.startScheduler(ctx); err != nil {
		return err
	}
	return r.awaitBusy(ctx)
}

// startNATS follows the chart's settings, but for passwords.
func (r *rig) startNATS(ctx context.Context) (err error) {
	var addresses [replicas]struct{ client, monitor, route string }
	var routes []string
	for i := range addresses {
		for _, address := range []*string{&addresses[i].client, &addresses[i].monitor, &addresses[i].route} {
			if *address, err = r.loose.FreeAddress(ctx); err != nil {
				return err
			}
		}
		r.urls, routes = append(r.urls, "nats://"+addresses[i].client), append(routes, strconv.Quote("nats://"+addresses[i].route))
	}
	for i, a := range addresses {
		name := fmt.Sprint("nats-", i)
		path := filepath.Join(r.dir, name+".conf")
		config := fmt.Sprintf("server_name: %s\njetstream {max_memory_store: 64Mi, sync_interval: always}\n"+
			"cluster {name: joiner, listen: %q, no_advertise: true, routes: [%s]}\n", name, a.route, strings.Join(routes, ", "))
		if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
			return err
		}
		server, err := r.start(stack.NATS, name, "--listen="+a.client, "--monitor="+a.monitor, "--config="+path, "--store="+filepath.Join(r.dir, "data", name))
		if err != nil {
			return err
		}
		r.servers = append(r.servers, server)
	}
	return nil
}

func (r *rig) openWriters(ctx context.Context) (err error) {
	for _, source := range []pb.Publisher{pb.Watcher, pb.Launcher} {
		if r.writers[source], err = r.bus.Writer(ctx, source); err != nil {
			return err
		}
	}
	return nil
}

// publish returns the sequence of its last message. It also sends the sources' heartbeats when they are due.
func (r *rig) publish(ctx context.Context, source pb.Publisher, events ...*pb.Event) (uint64, error) {
	if time.Since(r.beatAt) > 5*time.Second {
		for _, writer := range r.writers {
			if _, err := writer.Publish(ctx, &pb.Event{Body: &pb.Event_HeartbeatSent{HeartbeatSent: &pb.Heartbeat{}}}); err != nil {
				return 0, err
			}
		}
		r.beatAt = time.Now()
	}
	return r.writers[source].Publish(ctx, events...)
}

// await keeps the world fresh until check has no complaint.
func (r *rig) await(ctx context.Context, what string, check func() error) error {
	return stack.Await(ctx, patience, what, func(ctx context.Context) error {
		if _, err := r.publish(ctx, pb.Watcher); err != nil {
			return err
		}
		return check()
	})
}
