package console

import (
	"context"
	"fmt"
	"time"

	"joiner.sh/joiner/internal/history/replay"
	"joiner.sh/joiner/internal/world"
)

// At reads a source up to a point, or to its end if the point is zero, and returns a console that stays there.
func At(ctx context.Context, source *replay.Source, at replay.Point, options Options) (*Console, error) {
	c := newConsole(source, options)
	p, w, err := c.readPast(ctx, replay.Range{Until: at})
	if err != nil {
		return nil, err
	}
	if !at.IsZero() && (w.Time.IsZero() || at.Sequence > 0 && at.Sequence < w.Sequence || !at.Time.IsZero() && at.Time.Before(w.Time)) {
		return nil, fmt.Errorf("%w to %s: joiner status says how far it does", replay.ErrTooEarly, at)
	}
	r := recorded{world: w, notice: fmt.Sprintf("It is shown as of message %d, and does not change.", w.Sequence)}
	if damage := source.Damage(); damage != nil {
		r.notice += fmt.Sprintf(" It is damaged: %v.", damage)
	}
	c.past, c.present = p, r
	return c, nil
}

type recorded struct {
	world  *world.World
	notice string
}

func (r recorded) view(read func(*world.World, time.Time))   { read(r.world, r.world.Time) }
func (r recorded) condition(context.Context) (state, string) { return stateRecording, r.notice }
func (r recorded) end() replay.Point                         { return replay.Point{Sequence: r.world.Sequence} }
