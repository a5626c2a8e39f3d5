package cli

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"joiner.sh/joiner/internal/model"
)

// format is the value of --output.
type format string

const (
	formatTable format = "table"
	formatJSON  format = "json"
)

func (f *format) String() string { return string(*f) }

func (*format) Type() string { return "table|json" }

func (f *format) Set(value string) error {
	if format(value) != formatTable && format(value) != formatJSON {
		return errors.New("must be table or json")
	}
	*f = format(value)
	return nil
}

func (f *format) addFlag(cmd *cobra.Command) {
	cmd.Flags().VarP(f, "output", "o", "the form of the output")
	// It fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("output",
		cobra.FixedCompletions([]string{string(formatTable), string(formatJSON)}, cobra.ShellCompDirectiveNoFileComp))
}

// write prints a result as JSON, or else through table. That may ignore errors, as its writer keeps the first.
func write[T any](cmd *cobra.Command, f format, result T, table func(io.Writer)) error {
	out := bufio.NewWriter(cmd.OutOrStdout())
	var err error
	if f == formatJSON {
		encoder := json.NewEncoder(out)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		err = encoder.Encode(result)
	} else {
		table(out)
	}
	if err = cmp.Or(err, out.Flush()); err != nil {
		return outputFailed(err)
	}
	return nil
}

func outputFailed(err error) error {
	return &exitError{exitFailed, fmt.Errorf("writing the output: %w", err)}
}

// printableLines is model.Printable for a message of several lines. The later ones are indented, so none can pass for a new message.
func printableLines(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	for i, line := range lines {
		lines[i] = model.Printable(strings.TrimSpace(line))
	}
	return strings.Join(lines, "\n       ")
}

// count returns "1 node" or "4,000 nodes".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return thousands(int64(n)) + " " + noun
}

func thousands(n int64) string {
	digits := strconv.FormatInt(n, 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// dollars rounds millionths of a dollar to a number of decimal places, from 1 to 6.
func dollars(micros int64, places int) string {
	unit := int64(1)
	for range 6 - places {
		unit *= 10
	}
	micros += unit / 2
	return fmt.Sprintf("$%s.%0*d", thousands(micros/1e6), places, micros%1e6/unit)
}

func remark(cmd *cobra.Command, level string, messages []string) {
	for _, message := range messages {
		cmd.PrintErrln(level+":", model.Printable(message))
	}
}

func printableAll(messages []string) []string {
	all := make([]string, len(messages))
	for i, message := range messages {
		all[i] = model.Printable(message)
	}
	return all
}

// rows prints a table of up to limit items, or of all if that is negative. It prints nothing for none.
func rows[T any](b *strings.Builder, limit int, header string, items []T, cells func(T) []string) {
	if len(items) == 0 {
		return
	}
	if limit < 0 || limit > len(items) {
		limit = len(items)
	}
	// A builder never fails.
	table := tabwriter.NewWriter(b, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintf(table, "\n%s\n", header)
	for _, item := range items[:limit] {
		_, _ = fmt.Fprintln(table, strings.Join(printableAll(cells(item)), "\t"))
	}
	_ = table.Flush()
	if limit < len(items) {
		fmt.Fprintf(b, "and %s more: see joiner status --all\n", thousands(int64(len(items)-limit)))
	}
}

func signedDollars(micros int64) string {
	if micros < 0 {
		return "-" + model.Dollars(-micros)
	}
	return "+" + model.Dollars(micros)
}
