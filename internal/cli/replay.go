package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/spf13/cobra"

	"joiner.sh/joiner/internal/bus"
	"joiner.sh/joiner/internal/history/replay"
)

// exitDiverged is the status of a replay in which a round differs from the logged one.
const exitDiverged = 1

type replayOptions struct {
	source        sourceOptions
	span          rangeOptions
	status        statusOptions
	with, without []string
	into          string
	speed         float64
	output        format
}

func newReplay() *cobra.Command {
	o := replayOptions{output: formatTable}
	cmd := &cobra.Command{
		Use:   "replay [FILE]",
		Short: "Decide a recording's rounds again, and compare",
		Long: `Decide each round of a recording again, on the world that it read, and compare the result with what
was logged. Without FILE it reads the live log. It never reaches Kubernetes or AWS.

Exit status: 0 if every round matches, 1 at the first that does not, 2 for bad usage or a damaged file.`,
		Example: `  # Does this build decide as the scheduler did?
  joiner replay incident.jlog

  # The world at one moment
  joiner replay incident.jlog --at 2026-01-31T14:05:00Z

  # What would this pool have bought?
  joiner replay incident.jlog --with pool.yaml

  # Feed a service under a debugger, ten times as fast as it happened
  joiner replay incident.jlog --into nats://127.0.0.1:4222 --speed 10`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.FixedCompletions([]string{"jlog"}, cobra.ShellCompDirectiveFilterFileExt),
		RunE:              o.run,
	}
	flags := cmd.Flags()
	flags.Var(&o.status.at, "at", "show the world at this sequence or RFC 3339 time")
	flags.StringArrayVar(&o.with, "with", nil, "show what each round would have decided with the pools and node classes at this `path` (repeatable)")
	flags.StringArrayVar(&o.without, "without", nil, "show what each round would have decided without this `pool` (repeatable)")
	flags.StringVar(&o.into, "into", "", "republish FILE as a new log in the NATS at this `URL`, under --cluster or the recorded name")
	flags.Float64Var(&o.speed, "speed", 0, "with --into: 1 keeps the recorded pace, and 10 is ten times that (default: no waiting)")
	o.span.addFlags(cmd)
	o.output.addFlag(cmd)
	o.source.addFlags(cmd)
	for _, other := range []string{"with", "without", "into", "since", "until"} {
		cmd.MarkFlagsMutuallyExclusive("at", other)
	}
	cmd.MarkFlagsMutuallyExclusive("into", "with")
	cmd.MarkFlagsMutuallyExclusive("into", "without")
	return cmd
}

func (o *replayOptions) run(cmd *cobra.Command, args []string) error {
	given := cmd.Flags().Changed
	if len(args) > 0 {
		if given("from") || given("nats-url") || given("context") || given("kubeconfig") || args[0] == "" {
			return errors.New("give one of FILE, --from and --nats-url")
		}
		o.source.from = args[0]
	}
	span, err := o.span.get()
	switch {
	case err != nil:
		return err
	case given("into") && (o.into == "" || o.source.from == ""):
		return errors.New("--into needs a URL and a recording: joiner replay FILE --into URL")
	case given("speed") && (o.into == "" || o.speed <= 0 || math.IsNaN(o.speed)):
		return errors.New("--speed goes with --into, and must be above zero")
	}
	return o.source.read(cmd, func(ctx context.Context, s *opened) error {
		switch {
		case given("at"):
			return o.status.run(ctx, cmd, s, o.output)
		case given("into"):
			return o.republish(ctx, cmd, s, span)
		case given("with") || given("without"):
			return o.compare(ctx, cmd, s, span)
		default:
			return o.verify(ctx, cmd, s, span)
		}
	})
}

func (o *replayOptions) verify(ctx context.Context, cmd *cobra.Command, s *opened, span replay.Range) error {
	verdict, err := s.Verify(ctx, span)
	if s.meter.stop(); err != nil {
		return err
	}
	err = write(cmd, o.output, verdict, func(w io.Writer) {
		text := fmt.Sprintf("Replayed %s.\n", describeExtent(verdict.Extent))
		switch {
		case verdict.Divergence != nil:
			text += fmt.Sprintf("%s matched, and then:\n\n%s", count(verdict.Matched, "round"), verdict.Divergence)
		case verdict.Matched == 0:
			text += "There was no round to decide again.\n"
		default:
			text += fmt.Sprintf("%s decided again, with no divergence.\n", count(verdict.Matched, "round"))
		}
		if verdict.CutShort > 0 {
			text += fmt.Sprintf("The log holds only the start of %s.\n", count(verdict.CutShort, "round"))
		}
		_, _ = io.WriteString(w, text+describeSkipped(verdict.Skipped))
	})
	if err == nil && verdict.Divergence != nil {
		return &exitError{status: exitDiverged}
	}
	return err
}

func describeSkipped(rounds int) string {
	if rounds == 0 {
		return ""
	}
	return fmt.Sprintf("Skipped %s that read a world from before the start, or that only a newer release can decide.\n", count(rounds, "round"))
}

func (o *replayOptions) republish(ctx context.Context, cmd *cobra.Command, s *opened, span replay.Range) error {
	config := o.source.nats.config
	config.URL, config.Cluster = o.into, cmp.Or(config.Cluster, s.Cluster)
	b, err := o.source.nats.connect(config)
	if errors.Is(err, bus.ErrUnreachable) {
		return errors.New("NATS is not reachable: check --into")
	}
	if err != nil {
		return err
	}
	defer b.Close()
	extent, err := s.Into(ctx, span, b, o.speed)
	if s.meter.stop(); err != nil {
		return err
	}
	summary := struct {
		Cluster string `json:"cluster"`
		replay.Extent
	}{config.Cluster, extent}
	return write(cmd, o.output, summary, func(w io.Writer) {
		_, _ = fmt.Fprintf(w, "Republished %s as the log of cluster %s.\n", describeExtent(extent), config.Cluster)
	})
}
