// Package csvfile reads the records of a CSV file as spreadsheets save it.
//
// The text is UTF-8, or UTF-16 with a byte order mark, and is separated by commas, semicolons or tabs.
// Open returns a Reader, whose Next gives each record with its line. Each does both, for a few columns that are named in the first line.
package csvfile

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"joiner.sh/joiner/internal/model"
)

// Reader holds the whole text of a file.
type Reader struct{ records *csv.Reader }

// Open reads a file of up to limit bytes. What it is, such as "a catalog", goes into the error for a larger one.
func Open(r io.Reader, what string, limit int) (*Reader, error) {
	raw, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if err != nil {
		return nil, err
	}
	if len(raw) > limit {
		return nil, fmt.Errorf("the file is over %d MiB, too large for %s", limit>>20, what)
	}
	text, err := model.DecodeText(raw)
	if err != nil {
		return nil, fmt.Errorf("the file %w", err)
	}
	records := csv.NewReader(bytes.NewReader(text))
	records.Comma = separator(text)
	records.FieldsPerRecord = -1
	records.TrimLeadingSpace = records.Comma != '\t'
	return &Reader{records}, nil
}

// separator picks the candidate that the first line uses most.
func separator(text []byte) rune {
	first, _, _ := bytes.Cut(bytes.TrimSpace(text), []byte("\n"))
	return slices.MaxFunc([]rune{',', ';', '\t'}, func(a, b rune) int {
		return bytes.Count(first, []byte{byte(a)}) - bytes.Count(first, []byte{byte(b)})
	})
}

// Next returns the next record with its values trimmed, or io.EOF. It skips the rows of bare separators that spreadsheets leave behind.
func (r *Reader) Next() (values []string, line int, err error) {
	for {
		if values, err = r.records.Read(); err != nil {
			return nil, 0, err
		}
		for i := range values {
			values[i] = strings.TrimSpace(values[i])
		}
		if !Blank(values) {
			line, _ = r.records.FieldPos(0)
			return values, line, nil
		}
	}
}

// Blank reports whether all the values are empty.
func Blank(values []string) bool {
	return !slices.ContainsFunc(values, func(v string) bool { return v != "" })
}

// Each gives visit the values of some columns in each record, in the order of columns. The file may have them in any order,
// among others. A record that ends early has empty values for the rest. An error is given the number of its line.
func (r *Reader) Each(columns []string, visit func(values []string, line int) error) error {
	names, line, err := r.Next()
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("the file is empty; its first line must be %s", strings.Join(columns, ","))
	} else if err != nil {
		return err
	}
	places := make([]int, len(columns))
	for i, column := range columns {
		isColumn := func(name string) bool { return strings.EqualFold(name, column) }
		places[i] = slices.IndexFunc(names, isColumn)
		if places[i] < 0 {
			return fmt.Errorf("line %d: there is no column %s; the first line must be %s", line, column, strings.Join(columns, ","))
		}
		if slices.ContainsFunc(names[places[i]+1:], isColumn) {
			return fmt.Errorf("line %d: column %s appears twice", line, column)
		}
	}
	for {
		record, line, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if len(record) > len(names) && !Blank(record[len(names):]) {
			return fmt.Errorf("line %d: %d values for %d columns", line, len(record), len(names))
		}
		values := make([]string, len(columns))
		for i, place := range places {
			if place < len(record) {
				values[i] = record[place]
			}
		}
		if err := visit(values, line); err != nil {
			return fmt.Errorf("line %d: %w", line, err)
		}
	}
}
