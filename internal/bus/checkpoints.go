package bus

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Checkpoint names a stored checkpoint: a gzipped pb.Checkpoint in the object EPOCH-SEQUENCE.
type Checkpoint struct {
	Epoch    string
	Sequence uint64
	SavedAt  time.Time
}

func (c Checkpoint) object() string { return fmt.Sprintf("%s-%020d", c.Epoch, c.Sequence) }

// continues reports whether the log still holds every message after the checkpoint.
func (c Checkpoint) continues(log Info) bool {
	return c.Epoch == log.Epoch && c.Sequence+1 >= log.First && c.Sequence <= log.Last
}

func (b *Bus) checkpointBucket() string { return b.streamName() + "-checkpoints" }

// Checkpoints lists those that the log continues, oldest first.
func (b *Bus) Checkpoints(ctx context.Context, log Info) ([]Checkpoint, error) {
	_, err := b.js.ObjectStore(ctx, b.checkpointBucket())
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("open bucket %s: %w", b.checkpointBucket(), err)
	}
	all, err := b.list(ctx)
	return slices.DeleteFunc(all, func(c Checkpoint) bool { return !c.continues(log) }), err
}

// list reads the objects' descriptions itself. The store's own List never returns if the latest is not JSON.
func (b *Bus) list(ctx context.Context) ([]Checkpoint, error) {
	ctx, cancel := context.WithTimeout(ctx, b.config.Timeout)
	defer cancel()
	inbox, err := b.conn.SubscribeSync(b.conn.NewInbox())
	if err != nil {
		return nil, fmt.Errorf("list checkpoints: %w", err)
	}
	defer func() { _ = inbox.Unsubscribe() }() // NATS then removes the consumer.
	prefix := "$O." + b.checkpointBucket() + ".M."
	consumer, err := b.js.CreatePushConsumer(ctx, "OBJ_"+b.checkpointBucket(), jetstream.ConsumerConfig{
		Name: NewID(), DeliverSubject: inbox.Subject, FilterSubject: prefix + ">", DeliverPolicy: jetstream.DeliverLastPerSubjectPolicy,
		AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1,
	})
	if err != nil {
		return nil, fmt.Errorf("list checkpoints: %w", err)
	}
	var all []Checkpoint
	for left := consumer.CachedInfo().NumPending + consumer.CachedInfo().Delivered.Consumer; left > 0; {
		msg, err := inbox.NextMsgWithContext(ctx)
		if err != nil {
			return nil, fmt.Errorf("list checkpoints: %w", err)
		}
		meta, err := msg.Metadata()
		if err != nil {
			return nil, fmt.Errorf("list checkpoints: %w", err)
		}
		left = meta.NumPending
		var object jetstream.ObjectInfo
		if json.Unmarshal(msg.Data, &object) != nil || object.Deleted || msg.Subject != prefix+base64.URLEncoding.EncodeToString([]byte(object.Name)) {
			continue
		}
		epoch, digits, _ := strings.Cut(object.Name, "-")
		if sequence, err := strconv.ParseUint(digits, 10, 64); err == nil {
			all = append(all, Checkpoint{Epoch: epoch, Sequence: sequence, SavedAt: meta.Timestamp})
		}
	}
	slices.SortFunc(all, func(a, b Checkpoint) int { return cmp.Compare(a.Sequence, b.Sequence) })
	return all, nil
}

// transfer sets the timeout for saving or loading one checkpoint, which takes many requests.
func (b *Bus) transfer(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, 20*b.config.Timeout)
}

// LoadCheckpoint reads one that Checkpoints listed.
func (b *Bus) LoadCheckpoint(ctx context.Context, c Checkpoint) (*pb.Checkpoint, error) {
	ctx, cancel := b.transfer(ctx)
	defer cancel()
	store, err := b.js.ObjectStore(ctx, b.checkpointBucket())
	if err != nil {
		return nil, fmt.Errorf("open bucket %s: %w", b.checkpointBucket(), err)
	}
	packed, err := store.GetBytes(ctx, c.object())
	if err != nil {
		return nil, fmt.Errorf("read checkpoint %s: %w", c.object(), err)
	}
	saved, err := unpack(packed, maxCheckpointBytes)
	if err == nil && (saved.GetEpoch() != c.Epoch || saved.GetSequence() != c.Sequence) {
		err = errors.New("its content does not match its name")
	}
	if err != nil {
		return nil, fmt.Errorf("checkpoint %s is damaged: %w", c.object(), err)
	}
	return saved, nil
}

// SaveCheckpoint stores a checkpoint, which nothing else may be using. It then deletes the checkpoints
// whose later messages have expired from the log, and as many others as it takes to leave keep.
func (b *Bus) SaveCheckpoint(ctx context.Context, saved *pb.Checkpoint, keep int) error {
	c := Checkpoint{Epoch: saved.GetEpoch(), Sequence: saved.GetSequence()}
	packed, err := pack(saved)
	if err != nil {
		return fmt.Errorf("encode checkpoint %s: %w", c.object(), err)
	}
	ctx, cancel := b.transfer(ctx)
	defer cancel()
	store, err := b.js.ObjectStore(ctx, b.checkpointBucket())
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		store, err = b.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{
			Bucket: b.checkpointBucket(), TTL: b.config.MaxAge, Replicas: b.config.Replicas,
		})
	}
	if err != nil {
		return fmt.Errorf("open bucket %s: %w", b.checkpointBucket(), err)
	}
	if _, err := store.PutBytes(ctx, c.object(), packed); err != nil {
		return fmt.Errorf("store checkpoint %s: %w", c.object(), err)
	}
	log, err := b.Info(ctx)
	if err != nil {
		return err
	}
	all, err := b.list(ctx)
	for _, old := range surplus(all, log, keep) {
		err = errors.Join(err, store.Delete(ctx, old.object()))
	}
	return err
}

// surplus picks checkpoints to delete. It keeps the oldest and the newest. Of the others it deletes
// those that are closest together, so that every moment of the log has a checkpoint not long before it.
func surplus(all []Checkpoint, log Info, keep int) []Checkpoint {
	var kept, gone []Checkpoint
	for _, c := range all {
		if c.continues(log) {
			kept = append(kept, c)
		} else {
			gone = append(gone, c)
		}
	}
	for len(kept) > max(keep, 2) {
		closest := 1
		for i := 2; i < len(kept)-1; i++ {
			if kept[i+1].Sequence-kept[i-1].Sequence < kept[closest+1].Sequence-kept[closest-1].Sequence {
				closest = i
			}
		}
		gone = append(gone, kept[closest])
		kept = slices.Delete(kept, closest, closest+1)
	}
	return gone
}
