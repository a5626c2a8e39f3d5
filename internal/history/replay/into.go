package replay

import (
	"context"
	"errors"
	"fmt"
	"time"

	"joiner.sh/joiner/internal/bus"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Into republishes a range as a new log, with its epoch, sequences and times. The log is marked as replayed,
// so that no launcher or steward acts on it. Speed 1 keeps the logged pace, and 0 does not wait at all.
func (s *Source) Into(ctx context.Context, r Range, b *bus.Bus, speed float64) (Extent, error) {
	var extent Extent
	c, err := s.Open(ctx, r)
	if err != nil {
		return extent, err
	}
	defer c.Close()
	out, err := b.CreateReplayed(ctx, c.World.Checkpoint())
	if err != nil {
		return extent, err
	}
	began := time.Now()
	err = c.Each(ctx, func(entry pb.Entry) error {
		if speed > 0 && extent.Messages > 0 {
			due := began.Add(time.Duration(min(float64(entry.Time.Sub(extent.FirstTime))/speed, longestWait)))
			select {
			case <-ctx.Done():
				return context.Cause(ctx)
			case <-time.After(time.Until(due)):
			}
		}
		if err := out.Publish(ctx, entry); err != nil {
			return err
		}
		extent.add(entry)
		return nil
	})
	if err != nil {
		err = errors.Join(err, fmt.Errorf("the new log holds the first %d messages", extent.Messages))
	}
	return extent, err
}

// longestWait keeps a tiny speed from overflowing a duration.
const longestWait = float64(1 << 62)
