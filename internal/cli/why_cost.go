package cli

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"joiner.sh/joiner/internal/history/bill"
	"joiner.sh/joiner/internal/history/story"
)

// This many changes are listed without --all. More would hide the ones that matter.
const changeRows = 10

func newWhyCost() *cobra.Command {
	var source sourceOptions
	var span rangeOptions
	var all bool
	output := formatTable
	cmd := &cobra.Command{
		Use:   "cost",
		Short: "Name the changes that moved the hourly cost most",
		Example: `  # Why did cost jump at 14:00?
  joiner why cost --since 2026-01-31T13:30:00Z --until 2026-01-31T14:30:00Z`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			r, err := span.get()
			if err != nil {
				return err
			}
			return source.read(cmd, func(ctx context.Context, s *opened) error {
				e, err := s.WhyCost(ctx, r)
				if s.meter.stop(); err != nil {
					return adviseOnBill(err)
				}
				if !r.Since.Time.IsZero() && e.Since.After(r.Since.Time) {
					remark(cmd, "note", []string{"Causes are known only as far back as the log reaches, to " + e.Since.Format(time.RFC3339) + "."})
				}
				return write(cmd, output, e, func(w io.Writer) { printChanges(w, e, all) })
			})
		},
	}
	span.addFlags(cmd)
	cmd.Flags().BoolVar(&all, "all", false, "list every change, and not only the largest")
	output.addFlag(cmd)
	source.addFlags(cmd)
	return cmd
}

func printChanges(w io.Writer, e bill.Explanation, all bool) {
	const places = 3 // as joiner status has for an hourly cost
	signed := func(m bill.Money) string {
		if m < 0 {
			return "-" + dollars(int64(-m), places)
		}
		return "+" + dollars(int64(m), places)
	}
	var b strings.Builder
	if len(e.Changes) == 0 {
		fmt.Fprintf(&b, "The cost stayed at %s an hour %s.\n", dollars(int64(e.PerHourAfter), places), between(e.Since, e.Until))
	} else {
		fmt.Fprintf(&b, "The cost went from %s to %s an hour (%s), %s.\n", dollars(int64(e.PerHourBefore), places),
			dollars(int64(e.PerHourAfter), places), signed(e.PerHourAfter-e.PerHourBefore), between(e.Since, e.Until))
	}
	shown := e.Changes
	if !all {
		shown = shown[:min(len(shown), changeRows)]
	}
	rows(&b, -1, "CAUSE\tAN HOUR\tLAUNCHED\tENDED\tFROM\tFOR", shown, func(c bill.Change) []string {
		return []string{
			c.Cause, signed(c.PerHour), thousands(int64(c.Launched)), thousands(int64(c.Ended)),
			c.Since.Format(time.RFC3339), story.Span(c.Until.Sub(c.Since).Round(time.Second)),
		}
	})
	if rest := e.Changes[len(shown):]; len(rest) > 0 {
		var sum bill.Money
		for _, change := range rest {
			sum += change.PerHour
		}
		fmt.Fprintf(&b, "and %s, together %s an hour: see joiner why cost --all\n", count(len(rest), "smaller change"), signed(sum))
	}
	_, _ = io.WriteString(w, b.String())
}
