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
	"unicode"

	"github.com/spf13/cobra"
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
		return &exitError{exitFailed, fmt.Errorf("writing the output: %w", err)}
	}
	return nil
}

// plain spells out the characters with which text could steer a terminal or forge a line.
func plain(text string) string {
	hidden := func(r rune) bool { return !unicode.IsGraphic(r) || r == unicode.ReplacementChar }
	if !strings.ContainsFunc(text, hidden) {
		return text
	}
	var b strings.Builder
	for _, r := range text {
		if hidden(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// plainLines is plain for a message of several lines. The later ones are indented, so none can pass for a new message.
func plainLines(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	for i, line := range lines {
		lines[i] = plain(strings.TrimSpace(line))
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
