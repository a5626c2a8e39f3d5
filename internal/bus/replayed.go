package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

const (
	metadataReplayed = "joiner.sh/replayed"
	// headerTime carries a republished message's logged time. It counts only in a replayed log.
	headerTime = "Joiner-Time"
)

// ErrReplayed means that the log is a republished recording, so what it asks for must not be done.
var ErrReplayed = errors.New("the log was made by joiner replay --into, and is not to be acted on: use another --cluster or NATS")

// Republisher fills a replayed log.
type Republisher struct{ bus *Bus }

// CreateReplayed creates a log, marked as replayed, that continues a checkpoint. It refuses one that exists.
func (b *Bus) CreateReplayed(ctx context.Context, start *pb.Checkpoint) (*Republisher, error) {
	exists := fmt.Errorf("stream %s exists already: delete it, or use another --cluster or NATS", b.streamName())
	if _, err := b.Info(ctx); err == nil {
		return nil, exists
	} else if !errors.Is(err, ErrNoLog) {
		return nil, err
	}
	// Save the checkpoint before creating the log. Otherwise a reader that is waiting for the log would start without it.
	if start.GetSequence() > 0 {
		if err := b.SaveCheckpoint(ctx, start, 2); err != nil && !errors.Is(err, ErrNoLog) {
			return nil, err
		}
	}
	config := b.streamConfig(start.GetEpoch())
	// Creating a stream twice with the same settings succeeds. A random value makes the second of two replays fail.
	config.Metadata[metadataReplayed] = NewID()
	config.FirstSeq, config.MaxBytes = start.GetSequence()+1, -1
	if _, err := b.js.CreateStream(ctx, config); errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		return nil, exists
	} else if err != nil {
		return nil, fmt.Errorf("create stream %s: %w", b.streamName(), err)
	}
	return &Republisher{b}, nil
}

// Publish stores the next message. It fails if anyone else has published, as every later sequence would be wrong.
func (r *Republisher) Publish(ctx context.Context, entry pb.Entry) error {
	// A message with no batch of this epoch reads as damaged, as the original did.
	kind, batch := "", &pb.Batch{}
	if !entry.Damaged {
		batch.Epoch, batch.Events = entry.Epoch, entry.Events
	}
	if len(entry.Events) > 0 {
		kind = entry.Events[0].Type()
	}
	if kind == "" {
		kind = "event.unknown"
	}
	publisher := entry.Publisher
	if !clusterName.MatchString(string(publisher)) {
		publisher = "unknown"
	}
	data, err := proto.Marshal(batch)
	if err != nil {
		return fmt.Errorf("encode message #%d: %w", entry.Sequence, err)
	}
	msg := &nats.Msg{Subject: r.bus.Subject(publisher, kind), Data: data, Header: nats.Header{}}
	msg.Header.Set(headerTime, entry.Time.Format(time.RFC3339Nano))
	ctx, cancel := context.WithTimeout(ctx, r.bus.config.Timeout)
	defer cancel()
	if _, err := r.bus.js.PublishMsg(ctx, msg, jetstream.WithExpectLastSequence(entry.Sequence-1)); err != nil {
		return fmt.Errorf("republish message #%d: %w", entry.Sequence, err)
	}
	return nil
}

// loggedTime is when a message was first stored.
func loggedTime(msg jetstream.Msg, stored time.Time, replayed bool) time.Time {
	if replayed {
		if original, err := time.Parse(time.RFC3339Nano, msg.Headers().Get(headerTime)); err == nil {
			return original.UTC()
		}
	}
	return stored.UTC()
}
