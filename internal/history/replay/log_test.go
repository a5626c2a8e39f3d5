package replay_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"joiner.sh/joiner/internal/bus"
	"joiner.sh/joiner/internal/bus/bustest"
	"joiner.sh/joiner/internal/history/replay"
	"joiner.sh/joiner/internal/history/replay/replaytest"
	"joiner.sh/joiner/internal/history/story"
	"joiner.sh/joiner/internal/service"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// connect does not create the log.
func connect(t *testing.T, server *bustest.Server) *bus.Bus {
	t.Helper()
	b, err := bus.Connect(server.Config(), slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(b.Close)
	return b
}

func republish(t *testing.T, l *replaytest.Log, since uint64) (*bustest.Server, *bus.Bus) {
	t.Helper()
	server := bustest.Start(t)
	b := connect(t, server)
	_, err := open(t, l.File()).Into(t.Context(), replay.Range{Since: replay.Point{Sequence: since}}, b, 0)
	must(t, err)
	return server, b
}

func TestARepublishedLogFoldsAndDecidesTheSame(t *testing.T) {
	l := incident(t)
	for _, since := range []uint64{0, 12} {
		_, b := republish(t, l, since)
		s := replay.Log(b, replaytest.Cluster)
		if !proto.Equal(end(t, s), stripped(l.World)) {
			t.Errorf("from #%d it ends in another world", since)
		}
		if v := verify(t, s); v.Matched != 3 || v.Divergence != nil {
			t.Errorf("from #%d: %+v", since, v)
		}
	}
}

func TestIntoRefusesAStreamThatExists(t *testing.T) {
	b := bustest.Start(t).Connect()
	_, err := open(t, incident(t).File()).Into(t.Context(), replay.Range{}, b, 0)
	info, infoErr := b.Info(t.Context())
	if err == nil || !strings.Contains(err.Error(), "exists") || infoErr != nil || info.Last != 0 || info.Replayed {
		t.Errorf("got %v, and left %+v (%v)", err, info, infoErr)
	}
}

func TestIntoKeepsThePace(t *testing.T) {
	const speed = 200
	s, b, began := open(t, incident(t).File()), connect(t, bustest.Start(t)), time.Now()
	extent, err := s.Into(t.Context(), replay.Range{}, b, speed)
	if least := extent.LastTime.Sub(extent.FirstTime) / speed; err != nil || least == 0 || time.Since(began) < least {
		t.Errorf("it took %s, want at least %s (error: %v)", time.Since(began), least, err)
	}
}

// refusals counts down as a service logs that the log is a replayed one.
type refusals chan struct{}

func (r refusals) Write(line []byte) (int, error) {
	if strings.Contains(string(line), bus.ErrReplayed.Error()) {
		r <- struct{}{}
	}
	return len(line), nil
}

func TestNothingActsOnAReplayedLog(t *testing.T) {
	server, b := republish(t, incident(t), 0)
	for _, publisher := range []pb.Publisher{pb.Launcher, pb.Steward} {
		if _, err := b.Writer(t.Context(), publisher); !errors.Is(err, bus.ErrReplayed) {
			t.Errorf("the %s got a writer: %v", publisher, err)
		}
		options, refused := service.DefaultOptions(), make(refusals, 16)
		options.Bus = server.Config()
		env, err := service.NewEnv(string(publisher), options, slog.New(slog.NewTextHandler(refused, nil)))
		must(t, err)
		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() {
			follower := env.Follow(func(*world.World, service.Update) {
				t.Errorf("the %s folded the log", publisher)
				cancel()
			})
			env.Lead(ctx, publisher, follower, func(context.Context, *service.Term) error {
				t.Errorf("the %s began a term", publisher)
				cancel()
				return nil
			})
		})
		for range 2 { // its follower and its lease
			select {
			case <-refused:
			case <-ctx.Done():
			}
		}
		if env.Ready() == nil {
			t.Errorf("the %s is ready", publisher)
		}
		cancel()
		running.Wait()
		env.Bus.Close()
	}
}

func purge(t *testing.T, server *bustest.Server, before uint64) {
	t.Helper()
	conn, err := nats.Connect(server.URL())
	must(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	must(t, err)
	stream, err := js.Stream(t.Context(), "joiner-test")
	must(t, err)
	must(t, stream.Purge(t.Context(), jetstream.WithPurgeSequence(before)))
}

func checkpoint(t *testing.T, b *bus.Bus, l *replaytest.Log, sequence uint64) {
	t.Helper()
	w := world.New()
	for _, entry := range l.Entries[:sequence] {
		w.Apply(entry)
	}
	must(t, b.SaveCheckpoint(t.Context(), w.Checkpoint(), 10))
}

func TestALogWhoseStartHasExpired(t *testing.T) {
	l := incident(t)
	server, b := republish(t, l, 0)
	s := replay.Log(b, replaytest.Cluster)
	purge(t, server, 8)
	if _, err := cut(t, s, replay.Range{}).Verify(t.Context(), replay.Range{}); err == nil {
		t.Error("rounds were repeated on a world that lacks its start")
	}

	checkpoint(t, b, l, 12)
	checkpoint(t, b, l, l.World.Sequence)
	if reach, err := s.Reach(t.Context()); err != nil || reach.Sequence != 13 || !reach.Time.Equal(l.Entries[12].Time) {
		t.Errorf("it reaches %+v (error: %v), want #13", reach, err)
	}
	if v := verify(t, s); v.Matched != 3 || v.Divergence != nil {
		t.Errorf("got %+v", v)
	}
	if class := end(t, s).GetNodeClasses()[0]; class.GetUserData() != "" {
		t.Error("a checkpoint's user data came through")
	}
	// The newest checkpoint no longer has the pod.
	if told, err := s.Why(t.Context(), replay.Question{Kind: story.KindPod, Name: replaytest.Web}); err != nil || told.Choice == nil {
		t.Errorf("got %+v, %v", told, err)
	}
}

func TestFollowWaitsForMoreAndHidesUserData(t *testing.T) {
	b := bustest.Start(t).Connect()
	c, err := replay.Log(b, replaytest.Cluster).Open(t.Context(), replay.Range{Follow: true})
	must(t, err)
	defer c.Close()
	writer, err := b.Writer(t.Context(), pb.Watcher)
	must(t, err)
	_, err = writer.Publish(t.Context(), &pb.Event{Body: &pb.Event_NodeclassUpdated{NodeclassUpdated: &pb.NodeClass{Name: "c", UserData: replaytest.Secret}}})
	must(t, err)
	entry, err := c.Next(t.Context())
	must(t, err)
	if class := entry.Events[0].GetNodeclassUpdated(); class.GetName() != "c" || class.GetUserData() != "" {
		t.Errorf("got %v", class)
	}
}
