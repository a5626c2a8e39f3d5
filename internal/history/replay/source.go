// Package replay reads a live log or a recording, rebuilds the world at any point of it, and decides its rounds again.
//
// Log and File return a Source. Its At returns the world at one Point, and its Open returns a Cursor that steps
// through a Range. The commands are built on those two: Why tells the story of a pod, a node or a workload,
// Cost and WhyCost give the bill and what moved it, Record writes a recording,
// Verify checks that each round gives the logged events, and Compare decides each round with other pools.
package replay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"sync/atomic"
	"time"

	"joiner.sh/joiner/internal/history/recording"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Source is a live log or a recording. It never yields user data, and is safe for concurrent use.
type Source struct {
	// Cluster is the name of the cluster whose log it is.
	Cluster string
	// Progress, if set before use, is told often how much of the current scan is done, from 0 to 1.
	Progress func(done float64)

	store  store
	damage atomic.Pointer[recording.DamageError]
}

// store is where the messages are.
type store interface {
	// open starts from the newest checkpoint that is known to be no later than near, or else the oldest.
	open(ctx context.Context, near Point, how reading) (*stream, error)
	close() error
}

type reading struct {
	follow bool         // wait for more at the end of a live log
	only   pb.Publisher // if set, the others' events may be left out
}

// stream is a checkpoint and the messages after it, which end with io.EOF.
type stream struct {
	start    *pb.Checkpoint
	oldest   bool // nothing earlier can be read
	partial  bool // no checkpoint covers the start of the log, so start is an empty one
	next     func(context.Context) (pb.Entry, error)
	progress func() float64
	close    func()
}

// Close releases a recording's file. It leaves a live log's connection open.
func (s *Source) Close() error { return s.store.close() }

// Damage says where a recording is damaged, if a scan has reached that place. A scan treats the damage as the end of the file.
func (s *Source) Damage() error {
	if damage := s.damage.Load(); damage != nil {
		return damage
	}
	return nil
}

// Point is a place in the log, by sequence or by time. The zero value sets no bound.
type Point struct {
	Sequence uint64
	Time     time.Time
}

// IsZero reports whether the point sets no bound.
func (p Point) IsZero() bool { return p.Sequence == 0 && p.Time.IsZero() }

func (p Point) String() string {
	if p.Sequence > 0 {
		return fmt.Sprintf("#%d", p.Sequence)
	}
	return p.Time.UTC().Format(time.RFC3339Nano)
}

// before reports whether the point is earlier than a message, or a world.
func (p Point) before(sequence uint64, t time.Time) bool {
	return p.Sequence > 0 && p.Sequence < sequence || !p.Time.IsZero() && p.Time.Before(t)
}

// previous is the last point before this one.
func (p Point) previous() Point {
	if !p.Time.IsZero() {
		return Point{Time: p.Time.Add(-time.Nanosecond)}
	}
	return Point{Sequence: max(p.Sequence, 1) - 1}
}

// orEnd turns the absence of an upper bound into one that nothing reaches.
func (p Point) orEnd() Point {
	if p.IsZero() {
		return Point{Sequence: math.MaxUint64}
	}
	return p
}

// Range is a stretch of the log, with both its ends. The zero value is all of it.
type Range struct {
	Since, Until Point
	// Follow waits for more at the end of a live log.
	Follow bool
}

// Cursor folds a range, a message at a time. It is not safe for concurrent use.
type Cursor struct {
	// World has folded the message that Next last returned. At first it is the world just before the range.
	World *world.World
	// Changes is what that message changed.
	Changes []world.Change

	source *Source
	stream *stream
	until  Point
	peeked pb.Entry // read but not folded, if it has a sequence
}

// Open returns a cursor at the start of a range. Close it when done.
func (s *Source) Open(ctx context.Context, r Range) (*Cursor, error) {
	before := r.Since.previous()
	c, err := s.open(ctx, before, before, reading{follow: r.Follow})
	if err != nil {
		return nil, err
	}
	if !before.IsZero() {
		if err := c.Each(ctx, nil); err != nil {
			c.Close()
			return nil, err
		}
	}
	c.until = r.Until
	return c, nil
}

func (s *Source) open(ctx context.Context, near, until Point, how reading) (*Cursor, error) {
	stream, err := s.store.open(ctx, near, how)
	if err != nil {
		return nil, err
	}
	w, err := world.Restore(stream.start)
	if err != nil {
		stream.close()
		return nil, err
	}
	return &Cursor{World: w, source: s, stream: stream, until: until}, nil
}

// Close releases the cursor's reader. Its World can still be used.
func (c *Cursor) Close() { c.stream.close() }

// Next folds the next message and returns it. At the end of the range it returns io.EOF.
func (c *Cursor) Next(ctx context.Context) (pb.Entry, error) {
	if c.until.Sequence > 0 && c.World.Sequence >= c.until.Sequence {
		return pb.Entry{}, io.EOF
	}
	if c.peeked.Sequence == 0 {
		entry, err := c.source.read(ctx, c.stream)
		if err != nil {
			return pb.Entry{}, err
		}
		c.peeked = entry
	}
	entry := c.peeked
	if c.until.before(entry.Sequence, entry.Time) {
		return pb.Entry{}, io.EOF
	}
	c.peeked = pb.Entry{}
	c.Changes = c.World.Apply(entry)
	return entry, nil
}

// Each folds the rest of the range. After each message it calls visit, unless that is nil.
func (c *Cursor) Each(ctx context.Context, visit func(pb.Entry) error) error {
	for {
		entry, err := c.Next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && visit != nil {
			err = visit(entry)
		}
		if err != nil {
			return err
		}
	}
}

func (s *Source) read(ctx context.Context, from *stream) (pb.Entry, error) {
	if ctx.Err() != nil {
		return pb.Entry{}, context.Cause(ctx)
	}
	entry, err := from.next(ctx)
	if err == nil {
		if s.Progress != nil {
			s.Progress(from.progress())
		}
		return entry, nil
	}
	if damage, ok := errors.AsType[*recording.DamageError](err); ok {
		s.damage.Store(damage)
		err = io.EOF
	}
	return entry, err
}

// At returns the world at a point, or at the end if the point is zero or later than that.
func (s *Source) At(ctx context.Context, at Point) (*world.World, error) {
	c, err := s.open(ctx, at.orEnd(), at, reading{})
	if err != nil {
		return nil, err
	}
	defer c.Close()
	if err := c.Each(ctx, nil); err != nil {
		return nil, err
	}
	if err := c.overshot(); err != nil {
		return nil, err
	}
	return c.World, nil
}

// overshot returns ErrTooEarly if the source starts after the end of the cursor's range. Call it once the range is read.
func (c *Cursor) overshot() error {
	if w := c.World; c.until.before(w.Sequence, w.Time) || w.Time.IsZero() && c.peeked.Sequence > 0 {
		return fmt.Errorf("%w to %s: joiner status says how far it does", ErrTooEarly, c.until)
	}
	return nil
}

// ErrTooEarly means that a point lies before all that a source holds.
var ErrTooEarly = errors.New("the log does not reach back")

// Reach is the first message that can be folded.
type Reach struct {
	Sequence uint64    `json:"sequence"`
	Time     time.Time `json:"time,omitzero"`
}

// Reach says how far back the source goes.
func (s *Source) Reach(ctx context.Context) (Reach, error) {
	from, err := s.store.open(ctx, Point{}, reading{})
	if err != nil {
		return Reach{}, err
	}
	defer from.close()
	entry, err := s.read(ctx, from)
	if errors.Is(err, io.EOF) {
		return Reach{from.start.GetSequence(), from.start.GetTime().AsTime()}, nil
	}
	return Reach{entry.Sequence, entry.Time}, err
}
