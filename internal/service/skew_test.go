package service_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"joiner.sh/joiner/internal/bus"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// withField gives a message a field that only a newer release knows.
func withField[M proto.Message](message M, number protowire.Number) M {
	message.ProtoReflect().SetUnknown(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), "\x0a\x03new"))
	return message
}

func TestNewerReleasesEventsAreSkipped(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.sync(pod("gone"))
	p := r.reader(nil)
	p.awaitPods("gone")

	wider := pod("wider")
	withField(wider.GetPodUpdated(), 9000)
	r.send("forecaster", "demand.expected", withField(&pb.Event{}, 500))
	r.send(pb.Scheduler, "node.hibernated", withField(&pb.Event{}, 299))
	r.sync(pod("plain"), withField(&pb.Event{}, 199), withField(wider, 9))

	// Only a sync that counts as whole deletes what it did not mention.
	p.awaitPods("plain", "wider")
	if got := p.metric("joiner_log_damaged_messages_total"); got != 0 {
		t.Errorf("counted %v damaged messages, want none", got)
	}
	// An older scheduler's checkpoints must not cost newer readers the fields of their objects.
	p.follower.View(func(w *world.World) {
		if len(w.Checkpoint().GetPods()[1].GetPod().ProtoReflect().GetUnknown()) == 0 {
			t.Error("the checkpoint dropped a pod's unknown field")
		}
	})
}

func TestNewerCheckpointIsPassedOverForAnOlderOne(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	older := r.sync(pod("logged"))
	r.checkpoint(world.CheckpointVersion, older, "older")
	r.checkpoint(world.CheckpointVersion+1, r.send(pb.Watcher, "pod.updated", pod("tail")), "newer")
	damaged := &pb.Checkpoint{Epoch: r.info().Epoch, Sequence: r.send(pb.Watcher, "pod.updated", pod("tail"))}
	damaged.ProtoReflect().SetUnknown([]byte("\xff not protobuf"))
	r.must(r.bus.SaveCheckpoint(t.Context(), damaged, 10))
	r.dropThrough(older)

	p := r.reader(nil)
	p.awaitPods("older", "tail")
	for _, want := range []string{"is damaged", fmt.Sprint("format version ", world.CheckpointVersion+1)} {
		if logs := p.logs.String(); !strings.Contains(logs, want) {
			t.Errorf("the logs do not say %q:\n%s", want, logs)
		}
	}
}

func TestNewerCheckpointIsPassedOverForAFreshSync(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	watcher := r.source("logged")
	r.reader(nil).awaitPods("logged")
	synced := r.info().Last
	r.await("a heartbeat", func() bool { return r.info().Last > synced })
	r.checkpoint(world.CheckpointVersion+1, synced, "newer")
	r.dropThrough(synced)

	watcher.list("fresh")
	r.reader(nil).awaitPods("fresh")
}

func TestNewerStreamIsLeftAlone(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	last := r.sync(pod("a"))
	setVersion := func(version int) {
		r.reconfigure(func(c *jetstream.StreamConfig) { c.Metadata["joiner.sh/version"] = strconv.Itoa(version) })
	}
	setVersion(bus.Version + 1)
	p := r.replica()
	p.follower = p.Follow(nil)
	p.start(func(ctx context.Context) {
		p.Lead(ctx, pb.Scheduler, p.follower, idle(p.Env))
	})

	reason := fmt.Sprintf("format version %d, and this release reads up to %d", bus.Version+1, bus.Version)
	r.await("both the reader and the writer to say why they wait", func() bool { return strings.Count(p.logs.String(), reason) == 2 })
	stream, err := r.raw.Stream(t.Context(), streamName)
	r.must(err)
	p.follower.View(func(w *world.World) {
		if stored := stream.CachedInfo().State.LastSeq; w.Sequence != 0 || stored != last || p.Ready() == nil {
			t.Errorf("it read to %d, the log grew from %d to %d, and Ready gave %v", w.Sequence, last, stored, p.Ready())
		}
	})

	setVersion(bus.Version)
	p.awaitPods("a")
}
