package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"joiner.sh/joiner/internal/history/replay"
	"joiner.sh/joiner/internal/history/story"
	"joiner.sh/joiner/internal/model"
)

func newWhy() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why",
		Short: "Tell the story of a pod or a node",
		Example: `  joiner why pod shop/web-0
  joiner why node i-0123456789abcdef0 --from incident.jlog`,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("ask 'joiner why pod NAMESPACE/NAME' or 'joiner why node NAME'")
		},
	}
	cmd.AddCommand(
		newWhyOf(story.KindPod, "NAMESPACE/NAME", "Tell why a pod waits, how it got its node, or why it was evicted", `  # Why is it still pending?
  joiner why pod shop/web-0

  # What was it waiting for during the incident?
  joiner why pod shop/web-0 --from incident.jlog --at 2026-01-31T14:05:00Z`),
		newWhyOf(story.KindNode, "NAME", "Tell why a node was bought, and why it stays or went", `  # Why this type, and not a cheaper one?
  joiner why node ip-10-0-1-23.us-west-2.compute.internal

  # An instance that never became a node
  joiner why node i-0123456789abcdef0`),
		newWhyCost(),
	)
	return cmd
}

func newWhyOf(kind story.Kind, argument, short, example string) *cobra.Command {
	var source sourceOptions
	var at point
	output, question := formatTable, replay.Question{Kind: kind}
	cmd := &cobra.Command{
		Use:     string(kind) + " " + argument,
		Short:   short,
		Long:    short + ".\n\nIt works for one that is deleted, while the log has it. Of several with one name, it tells of the latest.",
		Example: example,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return fmt.Errorf("name one %s: %s %s", kind, cmd.CommandPath(), argument)
			}
			return nil
		},
		ValidArgsFunction: source.complete(kind),
		RunE: func(cmd *cobra.Command, args []string) error {
			if question.Name = args[0]; kind == story.KindPod {
				question.Name = podName(args[0])
			}
			return source.read(cmd, func(ctx context.Context, s *opened) error {
				question.At, question.Now = at.Point, s.now(at)
				told, err := s.Why(ctx, question)
				if errors.Is(err, replay.ErrNotFound) {
					return fmt.Errorf("%w: check the name, and how far back the log reaches in joiner status", err)
				}
				if s.meter.stop(); err != nil {
					return err
				}
				return write(cmd, output, told, func(w io.Writer) { printStory(w, paletteFor(cmd.OutOrStdout()), told) })
			})
		},
	}
	cmd.Flags().Var(&at, "at", "end the story at this sequence, RFC 3339 time, or time ago such as 30m")
	addStaleAfter(cmd, &question.StaleAfter)
	output.addFlag(cmd)
	source.addFlags(cmd)
	return cmd
}

func printStory(w io.Writer, colours palette, told *story.Story) {
	var b strings.Builder
	fmt.Fprintf(&b, "%s %s.\n", colours.bold(strings.ToUpper(string(told.Kind[:1]))+string(told.Kind[1:])+" "+model.Printable(told.Name)), told.Summary)
	for i, step := range told.Steps {
		if i == 0 {
			fmt.Fprintf(&b, "\nFrom %s:\n", step.Time.Format(logTime))
		}
		_ = printEvent(&b, colours, step, fmt.Sprintf("%9s", "+"+story.Span(step.Time.Sub(told.Steps[0].Time)))) // a builder never fails
	}
	if c := told.Choice; c != nil {
		fmt.Fprintf(&b, "\n%s\n", colours.bold(model.Printable(fmt.Sprintf("Why %s %s in %s, at %s an hour:",
			c.CapacityType, c.InstanceType, c.Zone, model.Dollars(model.InMicros(c.PricePerHour))))))
		for _, reason := range c.Reasons {
			fmt.Fprintf(&b, "  - %s\n", reason)
		}
	}
	if len(told.Notes) > 0 {
		fmt.Fprintf(&b, "\n%s\n", strings.Join(told.Notes, "\n"))
	}
	_, _ = io.WriteString(w, b.String())
}
