package service_test

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"joiner.sh/joiner/internal/service"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestUndecodableMessageIsCountedAndBringsASync(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.sync(pod("a"))
	var requests atomic.Int32
	stop, err := r.bus.OnSyncRequest(pb.Watcher, func() { requests.Add(1) })
	r.must(err)
	defer stop()
	p := r.reader(nil)
	p.awaitPods("a")

	ack, err := r.raw.Publish(t.Context(), r.bus.Subject(pb.Watcher, "pod.deleted"), []byte("\xff not protobuf"), jetstream.WithMsgID("m"))
	r.must(err)
	r.must(p.follower.Await(t.Context(), r.info().Epoch, ack.Sequence))
	p.follower.View(func(w *world.World) {
		if w.Sources[pb.Watcher].Synced {
			t.Error("the world still trusts a source whose message it lost")
		}
	})
	r.await("a request for a sync", func() bool { return requests.Load() > 0 })
	r.sync(pod("b"))
	p.awaitPods("b")
	if got := p.metric("joiner_log_damaged_messages_total"); got != 1 {
		t.Errorf("counted %v damaged messages, want 1", got)
	}
}

func TestPublisherCannotSmuggleAnothersEvent(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	p := r.reader(nil)
	launch := func(id string) *pb.Event {
		return &pb.Event{Body: &pb.Event_LaunchRequested{LaunchRequested: &pb.Launch{Id: id}}}
	}
	for _, publisher := range []pb.Publisher{pb.Watcher, pb.Launcher, pb.Steward, "console"} {
		r.send(publisher, "launch.requested", launch("from the "+string(publisher)))
	}
	r.send(pb.Scheduler, "pod.updated", pod("from the scheduler"))
	last := r.send(pb.Scheduler, "launch.requested", launch("genuine"))
	r.must(p.follower.Await(t.Context(), r.info().Epoch, last))
	p.follower.View(func(w *world.World) {
		if len(w.Launches) != 1 || w.Launches["genuine"] == nil || len(w.Pods) > 0 {
			t.Errorf("the world has launches %v and pods %v, want only the scheduler's launch", w.Launches, w.Pods)
		}
	})
}

func TestRecreatedLogResetsAFollower(t *testing.T) {
	t.Parallel()
	for name, checkpointed := range map[string]bool{"with a checkpoint of the old log": true, "without a checkpoint": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			watcher := r.source("old")
			var mixed atomic.Bool
			epoch := r.info().Epoch
			p := r.reader(func(w *world.World, _ service.Update) {
				if w.Epoch != epoch && w.Pods["old"] != nil {
					mixed.Store(true)
				}
			})
			p.awaitPods("old")
			if checkpointed {
				r.checkpoint(world.CheckpointVersion, 1, "old")
			}

			watcher.list("new")
			r.must(r.raw.DeleteStream(t.Context(), streamName))
			p.awaitPods("new")
			if r.info().Epoch == epoch || mixed.Load() {
				t.Errorf("the epoch went from %s to %s; a world mixed the two: %t", epoch, r.info().Epoch, mixed.Load())
			}
			r.await("readiness", func() bool { return p.Ready() == nil })
		})
	}
}

func TestRetentionGapResetsAFollower(t *testing.T) {
	t.Parallel()
	for name, want := range map[string][]string{"with a checkpoint": {"saved", "tail"}, "without a checkpoint": {"tail"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			checkpointed := slices.Contains(want, "saved")
			held := r.sync(pod("before"))
			// A reader takes 500 messages ahead, so one that stalls loses only what lies further on.
			stalled, resume := make(chan struct{}), make(chan struct{})
			release := sync.OnceFunc(func() { close(resume) })
			defer release()
			p := r.reader(func(_ *world.World, update service.Update) {
				if update.Entry.Sequence == held {
					close(stalled)
					<-resume
				}
			})
			<-stalled
			var lost uint64
			for range 1100 {
				lost = r.send(pb.Watcher, "pod.updated", pod("missed"))
			}
			if checkpointed {
				r.checkpoint(world.CheckpointVersion, lost, "saved")
			}
			last := r.send(pb.Watcher, "pod.updated", pod("tail"))
			r.dropThrough(lost)
			release()

			r.must(p.follower.Await(t.Context(), r.info().Epoch, last))
			p.follower.View(func(w *world.World) {
				var got []string
				for _, state := range world.Sorted(w.Pods) {
					got = append(got, state.GetPod().GetUid())
				}
				if synced := w.Sources[pb.Watcher].Synced; !slices.Equal(got, want) || synced != checkpointed {
					t.Errorf("the world has pods %q and is synced: %t; want %q and %t", got, synced, want, checkpointed)
				}
			})
			if logs := p.logs.String(); !strings.Contains(logs, "retention removed messages") {
				t.Errorf("the logs do not name the cause:\n%s", logs)
			}
		})
	}
}

func TestOnlyNewMessagesAreLive(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.sync(pod("a"))
	var live []uint64
	p := r.reader(func(_ *world.World, update service.Update) {
		if update.Live {
			live = append(live, update.Entry.Sequence)
		}
	})
	p.awaitPods("a")
	news := r.send(pb.Watcher, "pod.updated", pod("b"))
	p.awaitPods("a", "b")
	p.stop()
	if !slices.Equal(live, []uint64{news}) {
		t.Errorf("messages %v were live, want only %d", live, news)
	}
}
