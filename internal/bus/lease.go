package bus

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// ErrLeaseHeld means that another replica is the active one.
var ErrLeaseHeld = errors.New("another replica holds the lease")

// Lease makes one replica of a publisher the active one. It only saves wasted work. What keeps two
// replicas from both acting is that a Writer fails once another replica has published.
//
// No service may update the bucket, so it keeps the TTL that it was created with. A lease's value is
// therefore "HOLDER TTL", and a standby waits for the holder's TTL, whatever its own --lease-ttl is.
type Lease struct {
	// Interval is how often it must be renewed.
	Interval time.Duration

	bucket    jetstream.KeyValue
	key       string
	value     []byte
	ttl       time.Duration
	revision  uint64
	renewedAt time.Time
}

// A sighting is another replica's latest renewal, and when this one first saw it.
type sighting struct {
	stored time.Time // by NATS' clock, and only to tell renewals apart
	at     time.Time
	ttl    time.Duration // zero if the holder states none
}

func (s sighting) lapsed() bool { return s.ttl > 0 && time.Since(s.at) >= s.ttl }

// Acquire takes a publisher's lease, or returns ErrLeaseHeld. A standby must call it again and again to see a lease lapse.
func (b *Bus) Acquire(ctx context.Context, publisher pb.Publisher, holder string, ttl time.Duration) (*Lease, error) {
	name := b.streamName() + "-leases"
	stream, bucket, err := b.leases(ctx, name, ttl)
	if err != nil {
		return nil, fmt.Errorf("open bucket %s: %w", name, err)
	}
	bucketTTL := stream.CachedInfo().Config.MaxAge
	lease := &Lease{
		Interval: min(ttl, bucketTTL) / 3, bucket: bucket, key: string(publisher), value: []byte(holder + " " + ttl.String()), ttl: ttl,
	}
	// The bucket's own Get does not tell a lease that was released from one that it has dropped.
	last, err := stream.GetLastMsgForSubject(ctx, "$KV."+name+"."+lease.key)
	switch {
	case err == nil:
		lease.revision = last.Sequence
	case !errors.Is(err, jetstream.ErrMsgNotFound):
		return nil, fmt.Errorf("read the %s's lease: %w", publisher, err)
	}
	if !b.free(lease, last, bucketTTL) {
		return nil, ErrLeaseHeld
	}
	if err := lease.write(ctx, lease.revision); errors.Is(err, jetstream.ErrKeyRevisionMismatch) {
		return nil, ErrLeaseHeld
	} else if err != nil {
		return nil, fmt.Errorf("take the %s's lease: %w", publisher, err)
	}
	return lease, nil
}

// free reports whether a lease may be taken. last is the bucket's latest message for the lease, or nil.
func (b *Bus) free(lease *Lease, last *jetstream.RawStreamMsg, bucketTTL time.Duration) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	seen := b.sightings[lease.key]
	switch {
	case last == nil:
		return seen.ttl <= bucketTTL || seen.lapsed()
	case len(last.Data) == 0, string(last.Data) == string(lease.value): // released, or our own from before a lost connection
		delete(b.sightings, lease.key)
		return true
	case !last.Time.Equal(seen.stored):
		seen = sighting{stored: last.Time, at: time.Now()}
		value := string(last.Data)
		seen.ttl, _ = time.ParseDuration(value[strings.LastIndexByte(value, ' ')+1:])
		b.sightings[lease.key] = seen
	}
	return seen.lapsed()
}

// leases opens the bucket. It creates the stream itself, because CreateKeyValue would allow rollups,
// which erase others' leases, and direct reads, which send a lease's bytes to any subject.
func (b *Bus) leases(ctx context.Context, name string, ttl time.Duration) (jetstream.Stream, jetstream.KeyValue, error) {
	subjects := "$KV." + name + ".>"
	stream, err := b.js.Stream(ctx, "KV_"+name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = b.js.CreateStream(ctx, jetstream.StreamConfig{
			Name: "KV_" + name, Subjects: []string{subjects}, Replicas: b.config.Replicas,
			MaxMsgsPerSubject: 1, Discard: jetstream.DiscardNew, DenyDelete: true,
			MaxAge: ttl, // for a holder or a standby of a release that does not measure it itself
		})
	}
	if err != nil {
		return nil, nil, err
	}
	if err := checkPlain(stream.CachedInfo().Config, subjects); err != nil {
		return nil, nil, err
	}
	bucket, err := b.js.KeyValue(ctx, name)
	return stream, bucket, err
}

// Renew extends the lease. After an error it must be taken as lost.
func (l *Lease) Renew(ctx context.Context) error {
	err := l.write(ctx, l.revision)
	if errors.Is(err, jetstream.ErrKeyRevisionMismatch) && time.Since(l.renewedAt) < l.ttl {
		err = l.write(ctx, 0) // A bucket with a shorter TTL may have dropped it. This fails if anyone has it.
	}
	if err != nil {
		return fmt.Errorf("renew the %s's lease: %w", l.key, err)
	}
	return nil
}

func (l *Lease) write(ctx context.Context, expected uint64) error {
	began := time.Now()
	revision, err := l.bucket.Update(ctx, l.key, l.value, expected)
	if err == nil {
		l.revision, l.renewedAt = revision, began
	}
	return err
}

// Release lets a standby take over without waiting for the lease to expire.
func (l *Lease) Release(ctx context.Context) error {
	if err := l.bucket.Delete(ctx, l.key, jetstream.LastRevision(l.revision)); err != nil {
		return fmt.Errorf("release the %s's lease: %w", l.key, err)
	}
	return nil
}
