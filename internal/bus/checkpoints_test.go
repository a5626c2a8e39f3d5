package bus_test

import (
	"context"
	"slices"
	"testing"

	"joiner.sh/joiner/internal/bus"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// checkpoint publishes a message, and saves a checkpoint of it.
func (r *rig) checkpoint(ctx context.Context, w *bus.Writer, keep int) {
	r.Helper()
	r.must(r.bus.SaveCheckpoint(ctx, &pb.Checkpoint{Version: 1, Epoch: w.Epoch(), Sequence: r.publish(ctx, w, pod("a"))}, keep))
}

// checkpoints returns the sequences of those that can be used, and how many are stored.
func (r *rig) checkpoints(ctx context.Context) (sequences []uint64, stored int) {
	r.Helper()
	all, err := r.bus.Checkpoints(ctx, r.info(ctx))
	r.must(err)
	for _, c := range all {
		saved, err := r.bus.LoadCheckpoint(ctx, c)
		r.must(err)
		sequences = append(sequences, saved.GetSequence())
	}
	store, err := r.raw.ObjectStore(ctx, streamName+"-checkpoints")
	r.must(err)
	objects, err := store.List(ctx)
	r.must(err)
	return sequences, len(objects)
}

func TestCheckpointsAreThinnedEvenly(t *testing.T) {
	ctx, r := newRig(t)
	w := r.writer(ctx, pb.Watcher)
	for range 40 {
		r.checkpoint(ctx, w, 5)
	}
	kept, stored := r.checkpoints(ctx)
	if len(kept) != 5 || stored != 5 || kept[0] != 1 || kept[4] != 40 {
		t.Fatalf("kept %v of %d stored, want 5, from the first to the last", kept, stored)
	}
	for i := range 4 {
		if kept[i+1]-kept[i] > 20 {
			t.Errorf("kept %v, which leaves over half of the log between two", kept)
		}
	}
}

func TestCheckpointsEndWithTheirTails(t *testing.T) {
	ctx, r := newRig(t)
	w := r.writer(ctx, pb.Watcher)
	for range 5 {
		r.checkpoint(ctx, w, 10)
	}
	r.retain(ctx, 2)
	if kept, _ := r.checkpoints(ctx); !slices.Equal(kept, []uint64{3, 4, 5}) {
		t.Errorf("with messages 4 and 5 left, listed %v", kept)
	}

	r.recreate(ctx)
	w = r.writer(ctx, pb.Watcher)
	for range 5 {
		r.publish(ctx, w, pod("a"))
	}
	if kept, _ := r.checkpoints(ctx); len(kept) > 0 {
		t.Errorf("in a new epoch, listed %v", kept)
	}
	r.checkpoint(ctx, w, 10)
	if kept, stored := r.checkpoints(ctx); !slices.Equal(kept, []uint64{6}) || stored != 1 {
		t.Errorf("listed %v of %d stored, want only the new one", kept, stored)
	}
}

func TestGarbageInTheBucketHidesNoCheckpoint(t *testing.T) {
	ctx, r := newRig(t)
	w := r.writer(ctx, pb.Watcher)
	litter := func(subject, data string) {
		_, err := r.raw.Publish(ctx, "$O."+streamName+"-checkpoints.M."+subject, []byte(data))
		r.must(err)
	}
	r.checkpoint(ctx, w, 5)
	litter("misplaced", `{"name": "old-1"}`)
	litter("garbage", "\xff")
	if all, err := r.bus.Checkpoints(ctx, r.info(ctx)); err != nil || len(all) != 1 {
		t.Fatalf("listed %v, with the error %v; want one checkpoint", all, err)
	}
	r.checkpoint(ctx, w, 5)
}
