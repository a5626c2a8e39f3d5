package service_test

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"joiner.sh/joiner/internal/bus"
	"joiner.sh/joiner/internal/bus/bustest"
	"joiner.sh/joiner/internal/service"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

const streamName = "joiner-test"

// A rig is a log, and a plain NATS client that can do to it what this release never would.
type rig struct {
	*testing.T
	server *bustest.Server
	bus    *bus.Bus
	raw    jetstream.JetStream
}

func newRig(t *testing.T) *rig {
	t.Helper()
	r := &rig{T: t, server: bustest.Start(t)}
	r.bus = r.server.Connect()
	conn, err := nats.Connect(r.server.URL())
	r.must(err)
	t.Cleanup(conn.Close)
	r.raw, err = jetstream.New(conn)
	r.must(err)
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) await(what string, done func() bool) {
	r.Helper()
	deadline := time.Now().Add(time.Minute)
	for ticks := time.Tick(10 * time.Millisecond); !done(); <-ticks {
		if time.Now().After(deadline) {
			r.Fatalf("gave up waiting for %s", what)
		}
	}
}

// output is a buffer that a test reads while a service writes.
type output struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}

// A replica is one process of a service, as far as the log can tell.
type replica struct {
	*service.Env
	rig      *rig
	logs     output
	follower *service.Follower
	stop     func()
}

func (r *rig) replica(changes ...func(*service.Options)) *replica {
	r.Helper()
	options := service.DefaultOptions()
	options.Bus, options.RetryInterval = r.server.Config(), 20*time.Millisecond
	for _, change := range changes {
		change(&options)
	}
	p := &replica{rig: r}
	var err error
	p.Env, err = service.NewEnv("test", options, slog.New(slog.NewTextHandler(io.MultiWriter(&p.logs, r.Output()), nil)))
	r.must(err)
	r.Cleanup(p.Bus.Close)
	return p
}

func (p *replica) start(run func(context.Context)) *replica {
	ctx, cancel := context.WithCancel(p.rig.Context())
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	p.stop = func() {
		cancel()
		running.Wait()
	}
	p.rig.Cleanup(p.stop)
	return p
}

// reader starts a replica that only follows the log.
func (r *rig) reader(observe func(*world.World, service.Update)) *replica {
	p := r.replica()
	p.follower = p.Follow(observe)
	return p.start(p.follower.Run)
}

// awaitPods waits until the world has read a whole sync, and holds just these pods.
func (p *replica) awaitPods(uids ...string) {
	p.rig.Helper()
	p.rig.await("a synced world with pods "+strings.Join(uids, ", "), func() (done bool) {
		p.follower.View(func(w *world.World) {
			source := w.Sources[pb.Watcher]
			done = source != nil && source.Synced && !source.Syncing() && slices.Equal(slices.Sorted(maps.Keys(w.Pods)), uids)
		})
		return done
	})
}

func (p *replica) metric(name string) float64 {
	p.rig.Helper()
	families, err := p.Registry.Gather()
	p.rig.must(err)
	for _, family := range families {
		if family.GetName() == name {
			return family.GetMetric()[0].GetCounter().GetValue() + family.GetMetric()[0].GetGauge().GetValue()
		}
	}
	p.rig.Fatalf("there is no metric %s", name)
	return 0
}

// A source is a watcher of pods that a test makes up. Only a sync reveals them.
type source struct {
	mu   sync.Mutex
	pods []*pb.Event
}

func (s *source) list(uids ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pods = nil
	for _, uid := range uids {
		s.pods = append(s.pods, pod(uid))
	}
}

func (r *rig) source(uids ...string) *source {
	s := &source{}
	s.list(uids...)
	p := r.replica()
	p.start(func(ctx context.Context) { p.Lead(ctx, pb.Watcher, nil, s.act) })
	return s
}

func (s *source) act(ctx context.Context, term *service.Term) error {
	publish := func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		return term.Sync(ctx, s.pods)
	}
	err := publish()
	for beats := time.Tick(50 * time.Millisecond); err == nil; {
		select {
		case <-ctx.Done():
			err = ctx.Err()
		case <-term.SyncWanted():
			err = publish()
		case <-beats:
			err = term.Publish(ctx, service.Heartbeat())
		}
	}
	return err
}

func (r *rig) info() bus.Info {
	r.Helper()
	info, err := r.bus.Info(r.Context())
	r.must(err)
	return info
}

// send stores one message as it is, with no fence and no check.
func (r *rig) send(publisher pb.Publisher, eventType string, events ...*pb.Event) uint64 {
	r.Helper()
	data, err := proto.Marshal(&pb.Batch{Epoch: r.info().Epoch, Events: events})
	r.must(err)
	ack, err := r.raw.Publish(r.Context(), r.bus.Subject(publisher, eventType), data, jetstream.WithMsgID(bus.NewID()))
	r.must(err)
	return ack.Sequence
}

// sync stores a watcher's sync, and returns the sequence of its end.
func (r *rig) sync(listing ...*pb.Event) uint64 {
	r.Helper()
	r.send(pb.Watcher, "sync.started", &pb.Event{Body: &pb.Event_SyncStarted{SyncStarted: &pb.Sync{Id: "s"}}})
	for _, event := range listing {
		r.send(pb.Watcher, "thing.updated", event)
	}
	finish := &pb.Sync{Id: "s", Count: int64(len(listing))}
	return r.send(pb.Watcher, "sync.finished", &pb.Event{Body: &pb.Event_SyncFinished{SyncFinished: finish}})
}

// checkpoint saves a synced world that holds one pod, whatever the log says.
func (r *rig) checkpoint(version int32, sequence uint64, uid string) {
	r.Helper()
	r.must(r.bus.SaveCheckpoint(r.Context(), &pb.Checkpoint{
		Version: version, Epoch: r.info().Epoch, Sequence: sequence,
		Sources: []*pb.SourceState{{Publisher: string(pb.Watcher), Synced: true}},
		Pods:    []*pb.PodState{{Pod: &pb.Pod{Uid: uid}}},
	}, 10))
}

func (r *rig) reconfigure(change func(*jetstream.StreamConfig)) {
	r.Helper()
	stream, err := r.raw.Stream(r.Context(), streamName)
	r.must(err)
	config := stream.CachedInfo().Config
	change(&config)
	_, err = r.raw.UpdateStream(r.Context(), config)
	r.must(err)
}

// dropThrough removes the log's start, as retention does.
func (r *rig) dropThrough(sequence uint64) {
	r.Helper()
	stream, err := r.raw.Stream(r.Context(), streamName)
	r.must(err)
	r.must(stream.Purge(r.Context(), jetstream.WithPurgeSequence(sequence+1)))
}

func pod(uid string) *pb.Event {
	return &pb.Event{Body: &pb.Event_PodUpdated{PodUpdated: &pb.Pod{Uid: uid}}}
}
