package bus_test

import (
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
	for ticks := time.Tick(50 * time.Millisecond); ; <-ticks {
		if _, err := r.bus.Acquire(ctx, pb.Scheduler, "b", time.Second); !errors.Is(err, bus.ErrLeaseHeld) {
			r.must(err)
			break
		}
	}
	if silent.Renew(ctx) == nil {
		t.Error("an expired lease was renewed")
	}
}
