package replay

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"joiner.sh/joiner/internal/bus"
	"joiner.sh/joiner/internal/history/recording"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Log reads a live log. Each scan ends where the log did when the scan began, unless it follows.
func Log(b *bus.Bus, cluster string) *Source { return &Source{Cluster: cluster, store: live{b}} }

type live struct{ bus *bus.Bus }

func (l live) close() error { return nil }

func (l live) open(ctx context.Context, near Point, how reading) (*stream, error) {
	info, err := l.bus.Info(ctx)
	if err != nil {
		return nil, err
	}
	s, err := l.start(ctx, info, near)
	if err != nil {
		return nil, err
	}
	first := s.start.GetSequence()
	reader, last := l.bus.Reader(info.Epoch, first), first
	s.close = reader.Close
	s.progress = func() float64 { return min(float64(last-first)/float64(max(info.Last-first, 1)), 1) }
	s.next = func(ctx context.Context) (pb.Entry, error) {
		if last >= info.Last && !how.follow {
			return pb.Entry{}, io.EOF
		}
		entry, err := next(ctx, reader, how.follow)
		last, entry.Events = max(last, entry.Sequence), recording.StripEvents(entry.Events)
		return entry, err
	}
	return s, nil
}

// next reads the next message. If patient is set, it waits for an outage of NATS to end.
func next(ctx context.Context, reader *bus.Reader, patient bool) (pb.Entry, error) {
	for {
		entry, err := reader.Next(ctx)
		if err == nil || !patient || errors.Is(err, bus.ErrNewEpoch) || errors.Is(err, bus.ErrGap) {
			return entry, err
		}
		select {
		case <-ctx.Done():
			return pb.Entry{}, context.Cause(ctx)
		case <-time.After(bus.DefaultConfig().Poll):
		}
	}
}

// start tries the checkpoints up to near from the newest back, then the very start of the log, then the later ones.
func (l live) start(ctx context.Context, info bus.Info, near Point) (*stream, error) {
	all, err := l.bus.Checkpoints(ctx, info)
	if err != nil {
		return nil, err
	}
	split := 0
	for !near.IsZero() && split < len(all) && !near.before(all[split].Sequence, all[split].SavedAt) {
		split++
	}
	for i, checkpoint := range slices.Backward(all[:split]) {
		if saved := l.load(ctx, checkpoint); saved != nil {
			return &stream{start: saved, oldest: i == 0 && info.First > 1}, nil
		}
	}
	if info.First > 1 {
		for _, checkpoint := range all[split:] {
			if saved := l.load(ctx, checkpoint); saved != nil {
				return &stream{start: saved, oldest: true}, nil
			}
		}
	}
	empty := world.New()
	empty.Epoch, empty.Sequence = info.Epoch, info.First-1
	return &stream{start: empty.Checkpoint(), oldest: true, partial: info.First > 1}, ctx.Err()
}

// load returns nil for a checkpoint that is damaged, or was thinned out since it was listed.
func (l live) load(ctx context.Context, checkpoint bus.Checkpoint) *pb.Checkpoint {
	saved, err := l.bus.LoadCheckpoint(ctx, checkpoint)
	if err != nil {
		return nil
	}
	recording.StripCheckpoint(saved)
	return saved
}
