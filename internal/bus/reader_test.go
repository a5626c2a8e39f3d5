package bus_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"joiner.sh/joiner/internal/bus"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestUnreadableMessagesAreMarkedAndPassed(t *testing.T) {
	ctx, r := newRig(t)
	stale, err := proto.Marshal(&pb.Batch{Epoch: "earlier", Events: []*pb.Event{pod("stale")}})
	r.must(err)
	for _, data := range [][]byte{[]byte("\xff not protobuf"), nil, stale} {
		_, err := r.raw.Publish(ctx, r.bus.Subject(pb.Watcher, "pod.updated"), data, jetstream.WithMsgID(bus.NewID()))
		r.must(err)
	}
	r.publish(ctx, r.writer(ctx, pb.Watcher), pod("a"))

	entries := r.entries(ctx)
	for i, entry := range entries {
		if entry.Damaged != (i < 3) || entry.Publisher != pb.Watcher {
			t.Errorf("entry %d is %+v", i, entry)
		}
	}
	if got := podUIDs(entries); !slices.Equal(got, []string{"a"}) {
		t.Errorf("read %q, want only a", got)
	}
}

func TestReaderNoticesARecreatedLog(t *testing.T) {
	ctx, r := newRig(t)
	r.publish(ctx, r.writer(ctx, pb.Watcher), pod("old"))
	reader := r.bus.Reader(r.info(ctx).Epoch, 0)
	defer reader.Close()
	_, err := reader.Next(ctx)
	r.must(err)

	// The new log has the very sequence that the reader wants next.
	r.recreate(ctx)
	w := r.writer(ctx, pb.Watcher)
	r.publish(ctx, w, pod("new-1"))
	r.publish(ctx, w, pod("new-2"))
	for !errors.Is(err, bus.ErrNewEpoch) {
		var entry pb.Entry
		if entry, err = reader.Next(ctx); err == nil || ctx.Err() != nil {
			t.Fatalf("got %+v and %v, want ErrNewEpoch", entry, err)
		}
	}
}

func TestReaderNoticesAGap(t *testing.T) {
	ctx, r := newRig(t)
	w := r.writer(ctx, pb.Watcher)
	for i := range 5 {
		r.publish(ctx, w, pod(strconv.Itoa(i+1)))
	}
	r.retain(ctx, 2)
	for after, want := range map[uint64]error{2: bus.ErrGap, 3: nil} {
		reader := r.bus.Reader(w.Epoch(), after)
		if _, err := reader.Next(ctx); !errors.Is(err, want) {
			t.Errorf("reading after %d gave %v, want %v", after, err, want)
		}
		reader.Close()
	}
}

// A busy machine can stop a reader just after it has asked for more. A wait that has ended does the same.
func TestAStalledReaderLosesNoMessage(t *testing.T) {
	ctx, r := newRig(t)
	const messages = 4000
	w := r.writer(ctx, pb.Watcher)
	for i := range messages {
		r.publish(ctx, w, pod(strconv.Itoa(i)))
	}
	reader := r.bus.Reader(w.Epoch(), 0)
	defer reader.Close()
	_, err := reader.Next(ctx)
	r.must(err)
	ended, cancel := context.WithCancel(ctx)
	cancel()
	for want := uint64(2); want <= messages; want++ {
		entry, err := reader.Next(ended)
		if errors.Is(err, context.Canceled) {
			r.awaitDeliveries(ctx)
			entry, err = reader.Next(ctx)
		}
		if err != nil || entry.Sequence != want {
			t.Fatalf("got message %d and %v, want %d", entry.Sequence, err, want)
		}
	}
	if consumers := r.stream(ctx).CachedInfo().State.Consumers; consumers != 1 {
		t.Errorf("it took %d consumers, so deliveries were lost", consumers)
	}
}

// awaitDeliveries waits until NATS has sent all that was asked for, and the bus has taken it in.
func (r *rig) awaitDeliveries(ctx context.Context) {
	r.Helper()
	for owed := true; owed; {
		r.info(ctx)
		owed = false
		consumers := r.stream(ctx).ListConsumers(ctx)
		for consumer := range consumers.Info() {
			owed = owed || consumer.NumWaiting > 0 && consumer.NumPending > 0
		}
		r.must(consumers.Err())
	}
	r.info(ctx)
}

func TestReaderReadsOnAfterALostDelivery(t *testing.T) {
	ctx, r := newRig(t)
	w := r.writer(ctx, pb.Watcher)
	for i := range 5 {
		r.publish(ctx, w, pod(strconv.Itoa(i+1)))
	}
	// A client drops a message for a subscription that it does not have.
	third := regexp.MustCompile(`(HMSG \S+ )\d+( \$JS\.ACK\.[^.]+\.[^.]+\.1\.3\.)`)
	var lost atomic.Bool
	config := r.server.Config()
	config.URL = r.server.Proxy(func(data []byte) []byte {
		if third.Match(data) && lost.CompareAndSwap(false, true) {
			return third.ReplaceAll(data, []byte("${1}9999${2}"))
		}
		return data
	})
	reader := r.connect(config).Reader(w.Epoch(), 0)
	defer reader.Close()
	for want := uint64(1); want <= 5; want++ {
		if entry, err := reader.Next(ctx); err != nil || entry.Sequence != want {
			t.Fatalf("got message %d and %v, want %d", entry.Sequence, err, want)
		}
	}
	if !lost.Load() {
		t.Error("no delivery was lost")
	}
}

func TestNewerOrForeignStreamIsRefused(t *testing.T) {
	for version, want := range map[string]string{
		strconv.Itoa(bus.Version + 1): fmt.Sprintf("format version %d, and this release reads up to %d", bus.Version+1, bus.Version),
		"":                            "is not Joiner's",
	} {
		t.Run("version "+version, func(t *testing.T) {
			ctx, r := newRig(t)
			reader := r.bus.Reader(r.info(ctx).Epoch, 0)
			defer reader.Close()
			r.reconfigure(ctx, func(c *jetstream.StreamConfig) { c.Metadata["joiner.sh/version"] = version })

			_, infoErr := r.bus.Info(ctx)
			_, writeErr := r.bus.Writer(ctx, pb.Watcher)
			_, readErr := reader.Next(ctx)
			for call, err := range map[string]error{"Info": infoErr, "Ensure": r.bus.Ensure(ctx), "Writer": writeErr, "Next": readErr} {
				if err == nil || !strings.Contains(err.Error(), want) {
					t.Errorf("%s gave %v, want %q", call, err, want)
				}
			}
			if got := r.stream(ctx).CachedInfo().Config.Metadata["joiner.sh/version"]; got != version {
				t.Errorf("the stream's version became %q", got)
			}
		})
	}
}

func TestClustersShareAServer(t *testing.T) {
	ctx, r := newRig(t)
	config := r.server.Config()
	config.Cluster = "test-2"
	other := r.connect(config)
	if _, err := other.Info(ctx); !errors.Is(err, bus.ErrNoLog) {
		t.Fatalf("got %v, want ErrNoLog", err)
	}
	r.must(other.Ensure(ctx))
	theirs, err := other.Writer(ctx, pb.Watcher)
	r.must(err)
	ours := r.writer(ctx, pb.Watcher)
	r.publish(ctx, theirs, pod("theirs"))
	r.publish(ctx, ours, pod("ours"))
	if got := podUIDs(r.entries(ctx)); !slices.Equal(got, []string{"ours"}) {
		t.Errorf("the log holds %q", got)
	}
}
