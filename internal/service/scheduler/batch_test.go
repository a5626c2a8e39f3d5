package scheduler

import (
	"strconv"
	"testing"
	"time"

	"joiner.sh/joiner/internal/service"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

type batching struct {
	batch
	world *world.World
}

var start = time.Date(2026, 1, 5, 14, 0, 0, 0, time.UTC)

func newBatching() *batching { return &batching{batch{Batching: DefaultSettings().Batch}, world.New()} }

func (b *batching) say(after time.Duration, publisher pb.Publisher, event *pb.Event) {
	entry := pb.Entry{Sequence: b.world.Sequence + 1, Time: start.Add(after), Publisher: publisher, Events: []*pb.Event{event}}
	b.observe(b.world, service.Update{Entry: entry, Changes: b.world.Apply(entry)}, entry.Time)
}

func (b *batching) pending(after time.Duration, uid string) {
	b.say(after, pb.Watcher, &pb.Event{Body: &pb.Event_PodUnschedulable{PodUnschedulable: &pb.Pod{Uid: uid, Unschedulable: true}}})
}

func TestBatchGrowsWithTheBurst(t *testing.T) {
	for _, test := range []struct {
		name       string
		pods       int
		apart, due time.Duration
	}{
		{"a lone pod goes almost at once", 1, 0, 100 * time.Millisecond},
		{"a few wait a little longer", 3, 10 * time.Millisecond, 320 * time.Millisecond},
		{"a burst waits for a quiet second", 101, 10 * time.Millisecond, 2 * time.Second},
		{"a long burst is cut off", 1000, 10 * time.Millisecond, 10 * time.Second},
	} {
		b := newBatching()
		for i := range test.pods {
			b.pending(time.Duration(i)*test.apart, strconv.Itoa(i))
		}
		if got := b.due().Sub(start); got != test.due {
			t.Errorf("%s: due after %s, want %s", test.name, got, test.due)
		}
	}
}

func TestTrickleFromControllersIsGathered(t *testing.T) {
	for owned, want := range map[bool]time.Duration{true: 1500 * time.Millisecond, false: 600 * time.Millisecond} {
		b := newBatching()
		b.add(true, start)
		b.taken()
		b.add(owned, start.Add(500*time.Millisecond))
		if got := b.due().Sub(start); got != want {
			t.Errorf("with a controller: %t: due after %s, want %s", owned, got, want)
		}
	}
}

func TestFailedLaunchIsPlannedAgainAtOnce(t *testing.T) {
	b := newBatching()
	b.pending(0, "a")
	launch := &pb.Launch{Id: "x", Nodes: []*pb.PlannedNode{{Id: "x-1", PodUids: []string{"a"}}}}
	b.say(time.Second, pb.Scheduler, &pb.Event{Body: &pb.Event_LaunchRequested{LaunchRequested: launch}})
	b.taken()
	b.say(2*time.Second, pb.Launcher, &pb.Event{Body: &pb.Event_LaunchFailed{LaunchFailed: &pb.LaunchFailure{LaunchId: "x"}}})
	if got := b.due().Sub(start); got != 2*time.Second {
		t.Errorf("due after %s, want 2s", got)
	}
}

func TestOwnRefusalCallsForNoRound(t *testing.T) {
	b := newBatching()
	b.pending(0, "a")
	b.taken()
	b.say(time.Second, pb.Scheduler, &pb.Event{Body: &pb.Event_PodRefused{PodRefused: &pb.Refusal{PodUids: []string{"a"}, Reason: "no"}}})
	if due := b.due(); !due.IsZero() {
		t.Errorf("a round is due at %s", due)
	}
}
