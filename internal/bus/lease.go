package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// ErrLeaseHeld means that another replica is the active one.
var ErrLeaseHeld = errors.New("another replica holds the lease")

// Lease makes one replica of a publisher the active one. It only saves wasted
// work: what keeps two replicas from both acting is the Writer's fence.
type Lease struct {
	// TTL is how long it lasts without a renewal.
	TTL time.Duration

	bucket   jetstream.KeyValue
	key      string
	holder   []byte
	revision uint64
}

// Acquire takes a publisher's lease, or returns ErrLeaseHeld. The first caller's ttl becomes the cluster's.
func (b *Bus) Acquire(ctx context.Context, publisher pb.Publisher, holder string, ttl time.Duration) (*Lease, error) {
	name := b.streamName() + "-leases"
	bucket, ttl, err := b.leases(ctx, name, ttl)
	if err != nil {
		return nil, fmt.Errorf("open bucket %s: %w", name, err)
	}
	lease := &Lease{TTL: ttl, bucket: bucket, key: string(publisher), holder: []byte(holder)}
	lease.revision, err = bucket.Create(ctx, lease.key, lease.holder)
	if errors.Is(err, jetstream.ErrKeyExists) {
		// It may be our own, from before a lost connection.
		entry, getErr := bucket.Get(ctx, lease.key)
		if getErr != nil || string(entry.Value()) != holder {
			return nil, ErrLeaseHeld
		}
		lease.revision = entry.Revision()
		err = lease.Renew(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("take the %s's lease: %w", publisher, err)
	}
	return lease, nil
}

// leases opens the bucket, and returns its TTL. It creates the stream itself, because CreateKeyValue would
// allow rollups, which erase others' leases, and direct reads, which send a lease's bytes to any subject.
func (b *Bus) leases(ctx context.Context, name string, ttl time.Duration) (jetstream.KeyValue, time.Duration, error) {
	subjects := "$KV." + name + ".>"
	stream, err := b.js.Stream(ctx, "KV_"+name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = b.js.CreateStream(ctx, jetstream.StreamConfig{
			Name: "KV_" + name, Subjects: []string{subjects}, Replicas: b.config.Replicas,
			MaxMsgsPerSubject: 1, Discard: jetstream.DiscardNew, DenyDelete: true,
			MaxAge: ttl, // the bucket's, because an update would make a key's own TTL permanent
		})
	}
	if err != nil {
		return nil, 0, err
	}
	config := stream.CachedInfo().Config
	if err := checkPlain(config, subjects); err != nil {
		return nil, 0, err
	}
	bucket, err := b.js.KeyValue(ctx, name)
	return bucket, config.MaxAge, err
}

// Renew extends the lease. After an error it must be taken as lost.
func (l *Lease) Renew(ctx context.Context) error {
	revision, err := l.bucket.Update(ctx, l.key, l.holder, l.revision)
	if err != nil {
		return fmt.Errorf("renew the %s's lease: %w", l.key, err)
	}
	l.revision = revision
	return nil
}

// Release lets a standby take over without waiting for the lease to expire.
func (l *Lease) Release(ctx context.Context) error {
	if err := l.bucket.Delete(ctx, l.key, jetstream.LastRevision(l.revision)); err != nil {
		return fmt.Errorf("release the %s's lease: %w", l.key, err)
	}
	return nil
}
