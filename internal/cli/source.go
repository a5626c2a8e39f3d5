package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"joiner.sh/joiner/internal/bus"
	"joiner.sh/joiner/internal/history/recording"
	"joiner.sh/joiner/internal/history/replay"
)

// sourceOptions say which log or recording a command reads.
type sourceOptions struct {
	nats    natsOptions
	from    string
	maxSize size
}

func (o *sourceOptions) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	o.maxSize = recording.DefaultLimit
	flags.StringVar(&o.from, "from", "", "read this recording `file` instead of a live log")
	flags.Var(&o.maxSize, "max-size", "refuse a recording that expands past this")
	o.nats.addFlags(flags)
	for _, live := range []string{"nats-url", "context", "kubeconfig"} {
		cmd.MarkFlagsMutuallyExclusive("from", live)
	}
	_ = cmd.MarkFlagFilename("from", "jlog") // it fails only for a flag that does not exist
}

// opened is a source while a command reads it.
type opened struct {
	*replay.Source
	bus *bus.Bus // nil for a recording
	// current says that the log is being written now, so that the wall clock applies to it.
	current bool
	meter   *meter
}

// now returns the time against which ages are measured at a point. Zero means the world's own time.
func (s *opened) now(at point) time.Time {
	if s.current && at.IsZero() {
		return time.Now().UTC()
	}
	return at.Time
}

// read runs work on the source until it ends or is interrupted. Damage is reported afterwards, so that work prints all that is readable.
func (o *sourceOptions) read(cmd *cobra.Command, work func(context.Context, *opened) error) error {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if cmd.Flags().Changed("from") && o.from == "" {
		return errors.New("--from is empty: give it a recording")
	}
	s, err := o.open(ctx)
	if err != nil {
		return err
	}
	defer s.close()
	s.meter = newMeter(cmd.ErrOrStderr())
	s.Progress = s.meter.show
	err = work(ctx, s)
	s.meter.stop()
	exit, _ := errors.AsType[*exitError](err)
	switch damage := s.Damage(); {
	case err != nil && ctx.Err() != nil:
		return &exitError{exitFailed, errors.New("interrupted")}
	case errors.Is(err, recording.ErrTooLarge):
		return fmt.Errorf("%w: record a shorter time, or raise --max-size if you trust the file", err)
	case damage == nil:
		return err
	case exit != nil:
		return &exitError{exit.status, errors.Join(exit.err, damage)}
	default:
		return errors.Join(err, fmt.Errorf("%s: %w; all before that was read", o.from, damage))
	}
}

func (o *sourceOptions) open(ctx context.Context) (*opened, error) {
	if o.from != "" {
		source, err := replay.File(o.from, int64(o.maxSize))
		return &opened{Source: source}, err
	}
	config, err := o.nats.find(ctx)
	if err != nil {
		return nil, err
	}
	b, err := o.nats.connect(config)
	if err != nil {
		return nil, err
	}
	info, err := b.Info(ctx)
	if err != nil {
		b.Close()
		return nil, err
	}
	return &opened{Source: replay.Log(b, config.Cluster), bus: b, current: !info.Replayed}, nil
}

func (s *opened) close() {
	_ = s.Close() // it was only read
	if s.bus != nil {
		s.bus.Close()
	}
}
