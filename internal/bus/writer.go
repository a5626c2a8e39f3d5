package bus

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// ErrFenced means that another replica has published since, or the log was recreated.
var ErrFenced = errors.New("another replica has published, or the log was recreated")

const (
	// Events share a message up to this size, well under NATS' default limit of 1 MiB.
	batchBytes = 256 << 10
	attempts   = 3

	// A write under the same filter, possibly our own, is still being replicated.
	errCodeWriteInFlight jetstream.ErrorCode = 10164
)

// Writer publishes as one publisher, in one epoch. A replica can lose its lease without knowing it, so each
// message also states the sequence of the publisher's previous one. NATS refuses it if another replica has published since.
//
// After any error every later call fails, because the writer cannot know whether its message was stored.
type Writer struct {
	bus       *Bus
	stream    jetstream.Stream
	publisher pb.Publisher
	epoch     string
	id        string
	maxBytes  int

	mu   sync.Mutex
	last uint64
	sent int
	err  error
}

// Writer takes over from the replica that published last. Once the new Writer has published, the old one gets ErrFenced.
func (b *Bus) Writer(ctx context.Context, publisher pb.Publisher) (*Writer, error) {
	stream, info, err := b.stream(ctx)
	if err != nil {
		return nil, err
	}
	if info.Replayed {
		return nil, ErrReplayed
	}
	w := &Writer{bus: b, stream: stream, publisher: publisher, epoch: info.Epoch, id: NewID(), maxBytes: b.maxEventBytes()}
	w.last, _, err = w.newest(ctx)
	return w, err
}

// Epoch is the epoch of the log that it writes to.
func (w *Writer) Epoch() string { return w.epoch }

// Publish stores events in order, and returns the sequence of the last message.
// Neighbours of one type share a message. No other call's events come between them.
func (w *Writer) Publish(ctx context.Context, events ...*pb.Event) (uint64, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(events) > 0 && w.err == nil {
		n := batchLength(events, min(batchBytes, w.maxBytes/2))
		w.err = w.send(ctx, events[:n])
		events = events[n:]
	}
	return w.last, w.err
}

// BatchLength returns how many of the events go into the next message, with NATS' default limit.
func BatchLength(events []*pb.Event) int { return batchLength(events, batchBytes) }

func batchLength(events []*pb.Event, limit int) int {
	kind, size := events[0].Type(), 0
	for i, event := range events {
		size += proto.Size(event)
		if i > 0 && (size > limit || event.Type() != kind) {
			return i
		}
	}
	return len(events)
}

func (w *Writer) send(ctx context.Context, events []*pb.Event) error {
	kind := events[0].Type()
	if !w.publisher.Allows(events[0]) {
		return fmt.Errorf("the %s may not publish %q", w.publisher, kind)
	}
	data, err := proto.Marshal(&pb.Batch{Epoch: w.epoch, Events: events})
	if err != nil {
		return fmt.Errorf("encode %s: %w", kind, err)
	}
	w.sent++
	id := w.id + "-" + strconv.Itoa(w.sent)
	for attempt := 1; ; attempt++ {
		err = w.attempt(ctx, &nats.Msg{Subject: w.bus.Subject(w.publisher, kind), Data: data}, id)
		if err == nil {
			return nil
		}
		if attempt == attempts || errors.Is(err, ErrFenced) || errors.Is(err, nats.ErrMaxPayload) {
			return fmt.Errorf("publish %s: %w", kind, err)
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("publish %s: %w", kind, context.Cause(ctx))
		case <-time.After(w.bus.config.Poll / 4):
		}
	}
}

func (w *Writer) attempt(ctx context.Context, msg *nats.Msg, id string) error {
	ctx, cancel := context.WithTimeout(ctx, w.bus.config.Timeout)
	defer cancel()
	ack, err := w.bus.js.PublishMsg(ctx, msg,
		jetstream.WithMsgID(id), jetstream.WithExpectLastSequenceForSubject(w.last, w.filter()))
	if err == nil {
		w.last = ack.Sequence
		return nil
	}
	var refused *jetstream.APIError
	if !errors.As(err, &refused) ||
		refused.ErrorCode != jetstream.JSErrCodeStreamWrongLastSequence && refused.ErrorCode != errCodeWriteInFlight {
		return err
	}
	// The write in the way may be an earlier attempt whose acknowledgement was lost.
	sequence, newestID, readErr := w.newest(ctx)
	switch {
	case readErr != nil:
		return readErr
	case newestID == id:
		w.last = sequence
		return nil
	case sequence == w.last:
		return err
	default:
		return ErrFenced
	}
}

// filter is the same for all of a publisher's messages: a replicated stream
// excludes concurrent writers only if their filters are identical.
func (w *Writer) filter() string { return w.bus.Subject(w.publisher, ">") }

func (w *Writer) newest(ctx context.Context) (sequence uint64, id string, err error) {
	msg, err := w.stream.GetLastMsgForSubject(ctx, w.filter())
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return 0, "", nil
	}
	if err != nil {
		return 0, "", fmt.Errorf("read the %s's last message: %w", w.publisher, err)
	}
	return msg.Sequence, msg.Header.Get(jetstream.MsgIDHeader), nil
}
