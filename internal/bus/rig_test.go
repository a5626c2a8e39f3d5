package bus_test

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"joiner.sh/joiner/internal/bus"
	"joiner.sh/joiner/internal/bus/bustest"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

const streamName = "joiner-test"

// A rig is a log, and a plain NATS client that can do to it what Joiner never would.
type rig struct {
	*testing.T
	server *bustest.Server
	bus    *bus.Bus
	raw    jetstream.JetStream
}

func newRig(t *testing.T) (context.Context, *rig) {
	t.Helper()
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	r := &rig{T: t, server: bustest.Start(t)}
	r.bus = r.server.Connect()
	conn, err := nats.Connect(r.server.URL())
	r.must(err)
	t.Cleanup(conn.Close)
	r.raw, err = jetstream.New(conn)
	r.must(err)
	return ctx, r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) connect(config bus.Config) *bus.Bus {
	r.Helper()
	b, err := bus.Connect(config, slog.New(slog.DiscardHandler))
	r.must(err)
	r.Cleanup(b.Close)
	return b
}

func (r *rig) info(ctx context.Context) bus.Info {
	r.Helper()
	info, err := r.bus.Info(ctx)
	r.must(err)
	return info
}

func (r *rig) writer(ctx context.Context, publisher pb.Publisher) *bus.Writer {
	r.Helper()
	w, err := r.bus.Writer(ctx, publisher)
	r.must(err)
	return w
}

func (r *rig) publish(ctx context.Context, w *bus.Writer, events ...*pb.Event) uint64 {
	r.Helper()
	sequence, err := w.Publish(ctx, events...)
	r.must(err)
	return sequence
}

// entries returns all that the log holds.
func (r *rig) entries(ctx context.Context) []pb.Entry {
	r.Helper()
	info := r.info(ctx)
	reader := r.bus.Reader(info.Epoch, info.First-1)
	defer reader.Close()
	var entries []pb.Entry
	for sequence := info.First; sequence <= info.Last; sequence++ {
		entry, err := reader.Next(ctx)
		r.must(err)
		entries = append(entries, entry)
	}
	return entries
}

func (r *rig) stream(ctx context.Context) jetstream.Stream {
	r.Helper()
	stream, err := r.raw.Stream(ctx, streamName)
	r.must(err)
	return stream
}

func (r *rig) reconfigure(ctx context.Context, change func(*jetstream.StreamConfig)) {
	r.Helper()
	config := r.stream(ctx).CachedInfo().Config
	change(&config)
	_, err := r.raw.UpdateStream(ctx, config)
	r.must(err)
}

// retain has retention drop all but the newest messages.
func (r *rig) retain(ctx context.Context, messages int64) {
	r.Helper()
	r.reconfigure(ctx, func(c *jetstream.StreamConfig) { c.MaxMsgs = messages })
}

func (r *rig) recreate(ctx context.Context) {
	r.Helper()
	r.must(r.raw.DeleteStream(ctx, streamName))
	r.must(r.bus.Ensure(ctx))
}

func pod(uid string) *pb.Event {
	return &pb.Event{Body: &pb.Event_PodUpdated{PodUpdated: &pb.Pod{Uid: uid}}}
}

func launch(id string) *pb.Event {
	return &pb.Event{Body: &pb.Event_LaunchRequested{LaunchRequested: &pb.Launch{Id: id}}}
}

func podUIDs(entries []pb.Entry) []string {
	var uids []string
	for _, entry := range entries {
		for _, event := range entry.Events {
			if pod := event.GetPodUpdated(); pod != nil {
				uids = append(uids, pod.GetUid())
			}
		}
	}
	return uids
}
