package bus_test

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"joiner.sh/joiner/internal/bus"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestSecondWriterFencesTheFirst(t *testing.T) {
	ctx, r := newRig(t)
	first := r.writer(ctx, pb.Watcher)
	r.publish(ctx, first, pod("a"))
	r.publish(ctx, r.writer(ctx, pb.Scheduler), launch("of another publisher"))
	r.publish(ctx, first, pod("b"))

	// Its subject differs from the first writer's, so only a fence over the whole publisher holds.
	second := r.writer(ctx, pb.Watcher)
	r.publish(ctx, second, &pb.Event{Body: &pb.Event_HeartbeatSent{HeartbeatSent: &pb.Heartbeat{}}})
	for range 2 {
		if _, err := first.Publish(ctx, pod("late")); !errors.Is(err, bus.ErrFenced) {
			t.Fatalf("the first writer got %v, want ErrFenced", err)
		}
	}
	r.publish(ctx, second, pod("c"))
	if got, want := podUIDs(r.entries(ctx)), []string{"a", "b", "c"}; !slices.Equal(got, want) {
		t.Errorf("the log holds %q, want %q", got, want)
	}
}

func TestRecreatedLogFencesAWriter(t *testing.T) {
	ctx, r := newRig(t)
	w := r.writer(ctx, pb.Watcher)
	r.publish(ctx, w, pod("a"))
	r.recreate(ctx)
	if _, err := w.Publish(ctx, pod("b")); !errors.Is(err, bus.ErrFenced) {
		t.Errorf("got %v, want ErrFenced", err)
	}
}

func TestLostAcknowledgementIsSettledByMessageID(t *testing.T) {
	for name, window := range map[string]time.Duration{
		"while NATS remembers the ID": time.Minute,
		"after NATS has forgotten it": 100 * time.Millisecond,
	} {
		t.Run(name, func(t *testing.T) {
			ctx, r := newRig(t)
			r.reconfigure(ctx, func(c *jetstream.StreamConfig) { c.Duplicates = window })
			var lose atomic.Bool
			config := r.server.Config()
			config.Timeout = 3 * time.Second
			config.URL = r.server.Proxy(func(data []byte) []byte {
				if bytes.Contains(data, []byte(`"seq":`)) && lose.CompareAndSwap(true, false) {
					return nil
				}
				return data
			})
			w, err := r.connect(config).Writer(ctx, pb.Watcher)
			r.must(err)

			r.publish(ctx, w, pod("a"))
			lose.Store(true)
			if sequence := r.publish(ctx, w, pod("b")); sequence != 2 || lose.Load() {
				t.Errorf("got sequence %d, want 2; the acknowledgement was lost: %t", sequence, !lose.Load())
			}
			r.publish(ctx, w, pod("c"))
			if got, want := podUIDs(r.entries(ctx)), []string{"a", "b", "c"}; !slices.Equal(got, want) {
				t.Errorf("the log holds %q, want %q", got, want)
			}
		})
	}
}

func TestLargePublishIsSplit(t *testing.T) {
	ctx, r := newRig(t)
	var events []*pb.Event
	var want []string
	for i := range 3000 { // three times what NATS takes in one message
		want = append(want, strconv.Itoa(i)+strings.Repeat("x", 1000))
		events = append(events, pod(want[i]))
	}
	last := r.publish(ctx, r.writer(ctx, pb.Watcher), events...)
	entries := r.entries(ctx)
	if !slices.Equal(podUIDs(entries), want) {
		t.Error("the events did not come back whole and in order")
	}
	if last != uint64(len(entries)) || last < 4 || last > 20 {
		t.Errorf("Publish returned %d for %d messages, want the same number, from 4 to 20", last, len(entries))
	}
}

func TestEachMessageHoldsOneType(t *testing.T) {
	ctx, r := newRig(t)
	deleted := &pb.Event{Body: &pb.Event_PodDeleted{PodDeleted: &pb.Deletion{Uid: "a"}}}
	r.publish(ctx, r.writer(ctx, pb.Watcher), pod("a"), pod("b"), deleted, pod("c"))
	var got []string
	for _, entry := range r.entries(ctx) {
		message, err := r.stream(ctx).GetMsg(ctx, entry.Sequence)
		r.must(err)
		got = append(got, message.Subject+" x"+strconv.Itoa(len(entry.Events)))
	}
	want := []string{"joiner.test.watcher.pod.updated x2", "joiner.test.watcher.pod.deleted x1", "joiner.test.watcher.pod.updated x1"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEventOverTheLimitIsAnError(t *testing.T) {
	ctx, r := newRig(t)
	if _, err := r.writer(ctx, pb.Watcher).Publish(ctx, pod(strings.Repeat("x", 2<<20))); !errors.Is(err, nats.ErrMaxPayload) {
		t.Errorf("got %v, want ErrMaxPayload", err)
	}
}

func TestWriterRefusesAnotherPublishersEvent(t *testing.T) {
	ctx, r := newRig(t)
	_, err := r.writer(ctx, pb.Watcher).Publish(ctx, launch("l"))
	if err == nil || !strings.Contains(err.Error(), `the watcher may not publish "launch.requested"`) {
		t.Errorf("got %v", err)
	}
	if last := r.info(ctx).Last; last != 0 {
		t.Errorf("the log has %d messages, want none", last)
	}
}
