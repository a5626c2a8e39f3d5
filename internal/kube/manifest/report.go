package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"joiner.sh/joiner/internal/model"
)

// origin is a place in the input.
type origin struct {
	file     string
	found    bool // in a directory, not named by the user
	line     int
	document int    // from 1
	object   string // such as "Deployment default/web", once that is known
}

func (o origin) String() string {
	place := o.file
	if o.line > 0 {
		place += ":" + strconv.Itoa(o.line)
	}
	place += ": document " + strconv.Itoa(o.document)
	if o.object != "" {
		place += " (" + o.object + ")"
	}
	return place
}

func (o origin) on(line int) origin {
	o.line = line
	return o
}

func (o origin) say(field, format string, args ...any) string {
	if field != "" {
		field += ": "
	}
	return o.String() + ": " + field + fmt.Sprintf(format, args...)
}

func (o origin) errorf(field, format string, args ...any) error {
	return errors.New(o.say(field, format, args...))
}

// remarks has the notes on workloads with no pods apart, as dormant.
type remarks struct{ notes, dormant, warnings messages }

// maxMessages keeps one mistake, repeated through a large input, from flooding the terminal.
const maxMessages = 100

type messages struct {
	kept    []string
	dropped int
}

func (m *messages) add(message string) {
	switch {
	case len(m.kept) == maxMessages:
		m.dropped++
	case !slices.Contains(m.kept, message):
		m.kept = append(m.kept, message)
	}
}

func (m *messages) addf(format string, args ...any) { m.add(fmt.Sprintf(format, args...)) }

func (m *messages) list() []string {
	if m.dropped > 0 {
		return append(slices.Clip(m.kept), fmt.Sprintf("and %d more", m.dropped))
	}
	return m.kept
}

// some names the first few of many.
func some(names []string) string {
	const few = 3
	if len(names) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
	}
	return strings.Join(names, ", ")
}

// short returns the user's text for a message: at most 80 characters, and safe for a terminal.
func short(text string) string { return cmp.Or(model.Printable(fmt.Sprintf("%.80s", text)), `""`) }

// closest returns the candidate of which word is most likely a misspelling, or "".
func closest(word string, candidates []string) string {
	best, least := "", min(len(word)/3, 2)+1
	for _, candidate := range candidates {
		if len(word) > len(candidate)+least {
			continue
		}
		if d := distance(strings.ToLower(word), strings.ToLower(candidate)); d < least {
			best, least = candidate, d
		}
	}
	return best
}

// distance is Levenshtein's.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
