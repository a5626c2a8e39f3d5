package bus_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"joiner.sh/joiner/internal/bus"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestLeaseHasOneHolder(t *testing.T) {
	ctx, r := newRig(t)
	acquire := func(publisher pb.Publisher, holder string, want error) *bus.Lease {
		t.Helper()
		lease, err := r.bus.Acquire(ctx, publisher, holder, time.Hour)
		if !errors.Is(err, want) {
			t.Fatalf("%s taking the %s's lease gave %v, want %v", holder, publisher, err, want)
		}
		return lease
	}
	acquire(pb.Scheduler, "a", nil)
	acquire(pb.Scheduler, "b", bus.ErrLeaseHeld)
	acquire(pb.Launcher, "b", nil)
	again := acquire(pb.Scheduler, "a", nil) // as after a lost connection
	r.must(again.Renew(ctx))
	r.must(again.Release(ctx))
	acquire(pb.Scheduler, "b", nil)
	if again.Renew(ctx) == nil || again.Release(ctx) == nil {
		t.Error("the earlier holder could renew or release its successor's lease")
	}
}

func TestSilentHoldersLeaseExpires(t *testing.T) {
	ctx, r := newRig(t)
	silent, err := r.bus.Acquire(ctx, pb.Scheduler, "a", time.Second)
	r.must(err)
	r.must(silent.Renew(ctx))
	r.takeOver(ctx, time.Second)
	if silent.Renew(ctx) == nil {
		t.Error("an expired lease was renewed")
	}
}

// takeOver returns once a standby has the scheduler's lease.
func (r *rig) takeOver(ctx context.Context, ttl time.Duration) {
	r.Helper()
	for ticks := time.Tick(50 * time.Millisecond); ; <-ticks {
		if _, err := r.bus.Acquire(ctx, pb.Scheduler, "standby", ttl); !errors.Is(err, bus.ErrLeaseHeld) {
			r.must(err)
			return
		}
	}
}

// awaitExpiry waits until the bucket has dropped every lease.
func (r *rig) awaitExpiry(ctx context.Context) {
	r.Helper()
	for ticks := time.Tick(50 * time.Millisecond); ; <-ticks {
		stream, err := r.raw.Stream(ctx, "KV_"+streamName+"-leases")
		if r.must(err); stream.CachedInfo().State.Msgs == 0 {
			return
		}
	}
}

func TestAChangedTTLTakesEffect(t *testing.T) {
	for name, test := range map[string]struct{ first, holder, standby time.Duration }{
		"shorter":                      {time.Hour, time.Second, time.Second},
		"longer":                       {time.Second, 3 * time.Second, 3 * time.Second},
		"shorter, in the holder only":  {time.Hour, time.Second, time.Hour},
		"longer, in the holder only":   {time.Second, 3 * time.Second, time.Second},
		"shorter, in the standby only": {3 * time.Second, 3 * time.Second, time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, r := newRig(t)
			_, err := r.bus.Acquire(ctx, pb.Watcher, "the first ever", test.first)
			r.must(err)
			began := time.Now()
			silent, err := r.connect(r.server.Config()).Acquire(ctx, pb.Scheduler, "holder", test.holder)
			r.must(err)
			r.takeOver(ctx, test.standby)
			if waited := time.Since(began); waited < test.holder {
				t.Errorf("the standby waited %s for a lease of %s", waited, test.holder)
			}
			if silent.Renew(ctx) == nil {
				t.Error("the lease was renewed after the standby took it")
			}
		})
	}
}

func TestALongLeaseOutlastsItsBucketsTTL(t *testing.T) {
	ctx, r := newRig(t)
	_, err := r.bus.Acquire(ctx, pb.Watcher, "the first ever", time.Second)
	r.must(err)
	lease, err := r.bus.Acquire(ctx, pb.Scheduler, "holder", time.Hour)
	r.must(err)
	r.awaitExpiry(ctx)
	r.must(lease.Renew(ctx))
}

func TestAReleasedLongLeaseIsFreeAtOnce(t *testing.T) {
	ctx, r := newRig(t)
	_, err := r.bus.Acquire(ctx, pb.Watcher, "the first ever", time.Minute)
	r.must(err)
	lease, err := r.bus.Acquire(ctx, pb.Scheduler, "holder", time.Hour)
	r.must(err)
	if _, err := r.bus.Acquire(ctx, pb.Scheduler, "standby", time.Hour); !errors.Is(err, bus.ErrLeaseHeld) {
		t.Fatalf("got %v, want ErrLeaseHeld", err)
	}
	r.must(lease.Release(ctx))
	_, err = r.bus.Acquire(ctx, pb.Scheduler, "standby", time.Hour)
	r.must(err)
}

// The first release writes only its name, and renews at the pace of the bucket's TTL.
func TestALeaseThatStatesNoTTLHasTheBuckets(t *testing.T) {
	ctx, r := newRig(t)
	const bucketTTL = 3 * time.Second
	_, err := r.bus.Acquire(ctx, pb.Watcher, "the first ever", bucketTTL)
	r.must(err)
	began := time.Now()
	_, err = r.raw.Publish(ctx, "$KV."+streamName+"-leases.scheduler", []byte("host/abcdefghij"))
	r.must(err)
	r.takeOver(ctx, time.Second)
	if waited := time.Since(began); waited < bucketTTL {
		t.Errorf("the standby waited only %s", waited)
	}
}
