// Package console serves a read-only web view of a live log or a recording.
package console

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/spf13/pflag"

	"joiner.sh/joiner/internal/history/bill"
	"joiner.sh/joiner/internal/history/replay"
	"joiner.sh/joiner/internal/history/story"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Options are the settings that the service and the command share.
type Options struct {
	// AllowedHosts are the names that the console answers to, besides localhost and any address.
	AllowedHosts    []string
	History         time.Duration
	RefreshInterval time.Duration
	StoryTimeout    time.Duration
	// StaleAfter has no flag here, as every service has one already.
	StaleAfter time.Duration
}

// DefaultOptions returns the flags' defaults.
func DefaultOptions() Options {
	return Options{History: 24 * time.Hour, RefreshInterval: time.Second, StoryTimeout: time.Minute, StaleAfter: story.DefaultStaleAfter}
}

// AddFlags binds the options to flags.
func (o *Options) AddFlags(f *pflag.FlagSet) {
	f.StringSliceVar(&o.AllowedHosts, "allowed-hosts", o.AllowedHosts, "host names to answer to, besides localhost and IP addresses")
	f.DurationVar(&o.History, "history", o.History, "how far back the cost chart goes")
	f.DurationVar(&o.RefreshInterval, "refresh-interval", o.RefreshInterval, "how often an open page is brought up to date")
	f.DurationVar(&o.StoryTimeout, "story-timeout", o.StoryTimeout, "how long the log may be read for one story")
}

// Validate says what is wrong with the options, if anything.
func (o *Options) Validate() error {
	if min(o.History, o.RefreshInterval, o.StoryTimeout) <= 0 {
		return errors.New("--history, --refresh-interval and --story-timeout must be above zero")
	}
	return nil
}

// state says how far the page can be trusted. The page knows these words.
type state string

const (
	stateLive         state = "live"
	stateStale        state = "stale"
	statePaused       state = "paused"
	stateReading      state = "reading"
	stateDisconnected state = "disconnected"
	stateRecording    state = "recording"
)

// present is the world on show: a live log's latest, or one moment of a recording.
type present interface {
	// view calls read with the world, which does not change meanwhile, and the time to judge it at.
	view(read func(w *world.World, now time.Time))
	// condition returns the state, short of staleness and pauses, and a sentence about it.
	condition(ctx context.Context) (state, string)
	// end is where stories stop.
	end() replay.Point
}

// Console is a view of one cluster's log.
type Console struct {
	options Options
	source  *replay.Source
	present present
	// telling holds a token for each story being told, as each folds a world of its own.
	telling chan struct{}

	pastMu sync.Mutex
	past   *past

	glanceMu sync.Mutex
	glance   *glance
}

const maxStoriesAtOnce = 2

func newConsole(source *replay.Source, options Options) *Console {
	return &Console{
		options: options, source: source, telling: make(chan struct{}, maxStoriesAtOnce), past: newPast(world.New(), options.History),
	}
}

// past is what the console keeps that a world does not. Its size is bounded, or follows the world's.
type past struct {
	cost               costHistory
	decisions, details timeline
	rolls              rolls
	// rates is of the present, but too slow to work out afresh for each glance.
	rates *bill.Rates
}

func newPast(start *world.World, keep time.Duration) *past {
	p := &past{cost: costHistory{keep: keep}, details: timeline{details: true}, rolls: newRolls(start), rates: bill.NewRates(start, "")}
	p.cost.restart(start)
	return p
}

// observe takes a message that the world has just folded.
func (p *past) observe(w *world.World, entry pb.Entry, changes []world.Change) {
	p.rates.Observe(w, changes)
	p.rolls.observe(w, changes)
	p.cost.observe(w, entry)
	p.decisions.observe(w, entry)
	p.details.observe(w, entry)
}

func (p *past) prepend(earlier *past) {
	p.rolls.prepend(earlier.rolls)
	p.cost.prepend(earlier.cost)
	p.decisions.prepend(earlier.decisions)
	p.details.prepend(earlier.details)
}

// readPast folds a range, and returns its past and the world at its end.
func (c *Console) readPast(ctx context.Context, r replay.Range) (*past, *world.World, error) {
	cursor, err := c.source.Open(ctx, r)
	if err != nil {
		return nil, nil, err
	}
	defer cursor.Close()
	p := newPast(cursor.World, c.options.History)
	err = cursor.Each(ctx, func(entry pb.Entry) error {
		p.observe(cursor.World, entry, cursor.Changes)
		return nil
	})
	return p, cursor.World, err
}

func (c *Console) withPast(use func(*past)) {
	c.pastMu.Lock()
	defer c.pastMu.Unlock()
	use(c.past)
}
