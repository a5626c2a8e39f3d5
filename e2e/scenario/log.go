package scenario

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"joiner.sh/joiner/e2e/stack"
	"joiner.sh/joiner/internal/bus"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// A Log holds what has been read of a stack's log so far. If the log is recreated, it starts again.
type Log struct {
	stop context.CancelFunc
	done chan struct{}

	mu      sync.Mutex
	entries []pb.Entry
}

// Follow reads a stack's log from its start until Close. It hands each entry to narrate, unless that is nil.
func Follow(ctx context.Context, addresses stack.Addresses, narrate func(pb.Entry)) (*Log, error) {
	connection, err := connect(addresses)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	l := &Log{stop: stop, done: make(chan struct{})}
	go func() {
		defer close(l.done)
		defer connection.Close()
		// NATS may be down or empty. If it stays so, whatever awaits an event says so.
		for ticks := time.Tick(100 * time.Millisecond); ctx.Err() == nil; <-ticks {
			if info, err := connection.Info(ctx); err == nil {
				l.read(ctx, connection, info.Epoch, narrate)
			}
		}
	}()
	return l, nil
}

// read goes on from the last entry until the first error.
func (l *Log) read(ctx context.Context, connection *bus.Bus, epoch string, narrate func(pb.Entry)) {
	l.mu.Lock()
	if len(l.entries) > 0 && l.entries[0].Epoch != epoch {
		l.entries = nil
	}
	reader := connection.Reader(epoch, uint64(len(l.entries))) // Sequences count from 1.
	l.mu.Unlock()
	defer reader.Close()
	for {
		entry, err := reader.Next(ctx)
		if err != nil {
			return
		}
		if narrate != nil {
			narrate(entry)
		}
		l.mu.Lock()
		l.entries = append(l.entries, entry)
		l.mu.Unlock()
	}
}

// Close stops reading. What was read stays.
func (l *Log) Close() {
	l.stop()
	<-l.done
}

// Entries returns the messages read so far.
func (l *Log) Entries() []pb.Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clip(l.entries)
}

// Events returns the events read so far.
func (l *Log) Events() []*pb.Event {
	var events []*pb.Event
	for _, entry := range l.Entries() {
		events = append(events, entry.Events...)
	}
	return events
}

// String outlines the log without its heartbeats, a line for each message.
func (l *Log) String() string {
	var outline strings.Builder
	for _, entry := range l.Entries() {
		if len(entry.Events) > 0 && entry.Events[0].GetHeartbeatSent() == nil {
			fmt.Fprintf(&outline, "%4d %s %s.%s x%d %.200s\n", entry.Sequence, entry.Time.Format("15:04:05.000"),
				entry.Publisher, entry.Events[0].Type(), len(entry.Events), entry.Events[0])
		}
	}
	return outline.String()
}

// An Expect describes an event.
type Expect struct {
	What  string
	Match func(*pb.Event) bool
}

// OfType expects any event of a type, such as "launch.failed".
func OfType(eventType string) Expect {
	return Expect{eventType, func(e *pb.Event) bool { return e.Type() == eventType }}
}

// AwaitInOrder waits until the log holds these events in this order, with any others between.
func (l *Log) AwaitInOrder(ctx context.Context, expected ...Expect) error {
	return Await(ctx, "events in the log", func(context.Context) error {
		events, after := l.Events(), "its start"
		for _, expect := range expected {
			i := slices.IndexFunc(events, expect.Match)
			if i < 0 {
				return fmt.Errorf("after %s it lacks %s", after, expect.What)
			}
			events, after = events[i+1:], expect.What
		}
		return nil
	})
}

// AwaitSettled waits until the scheduler has had time for another round on a fresh
// world, and every launch has its outcome. Then no more instances are on their way.
func (l *Log) AwaitSettled(ctx context.Context) error {
	const roundTime = 2 * time.Second
	since := time.Now().Add(roundTime)
	return Await(ctx, "the log to settle", func(context.Context) error {
		heard, open := map[pb.Publisher]bool{}, map[string]bool{}
		for _, entry := range l.Entries() {
			heard[entry.Publisher] = entry.Time.After(since)
			for _, event := range entry.Events {
				if launch := event.GetLaunchRequested(); launch != nil {
					open[launch.GetId()] = true
				}
				delete(open, event.GetLaunchSucceeded().GetLaunchId())
				delete(open, event.GetLaunchFailed().GetLaunchId())
			}
		}
		switch {
		case !heard[pb.Watcher] || !heard[pb.Launcher]:
			return errors.New("the watcher or the launcher is silent")
		case len(open) > 0:
			return fmt.Errorf("launches %v have no outcome", slices.Sorted(maps.Keys(open)))
		}
		return nil
	})
}

func connect(addresses stack.Addresses) (*bus.Bus, error) {
	config := bus.DefaultConfig()
	config.URL, config.Cluster, config.Name = addresses.NATSURL, addresses.Cluster, "scenario"
	config.Credentials = bus.Credentials{PasswordFile: addresses.NATSPasswordFile, CAFile: addresses.NATSCAFile}
	return bus.Connect(config, slog.New(slog.DiscardHandler))
}
