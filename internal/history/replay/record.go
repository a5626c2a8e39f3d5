package replay

import (
	"context"
	"io"
	"time"

	"joiner.sh/joiner/internal/history/recording"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Extent is a stretch of the log that was read.
type Extent struct {
	Messages      int       `json:"messages"`
	Events        int       `json:"events"`
	FirstSequence uint64    `json:"firstSequence"`
	LastSequence  uint64    `json:"lastSequence"`
	FirstTime     time.Time `json:"firstTime,omitzero"`
	LastTime      time.Time `json:"lastTime,omitzero"`
}

func (e *Extent) add(entry pb.Entry) {
	if e.Messages == 0 {
		e.FirstSequence, e.FirstTime = entry.Sequence, entry.Time
	}
	e.Messages++
	e.Events += len(entry.Events)
	e.LastSequence, e.LastTime = entry.Sequence, entry.Time
}

// Record writes a range as a recording: the world just before it, and its messages.
func (s *Source) Record(ctx context.Context, r Range, out io.Writer) (Extent, error) {
	var extent Extent
	c, err := s.Open(ctx, r)
	if err != nil {
		return extent, err
	}
	defer c.Close()
	header := &pb.RecordingHeader{Cluster: s.Cluster, Build: model.Build(), Partial: c.stream.partial}
	w, err := recording.NewWriter(out, header, c.World.Checkpoint())
	if err != nil {
		return extent, err
	}
	err = c.Each(ctx, func(entry pb.Entry) error {
		extent.add(entry)
		return w.Write(entry)
	})
	if err != nil {
		return extent, err
	}
	return extent, w.Close()
}
