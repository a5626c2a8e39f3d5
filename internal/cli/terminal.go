package cli

import (
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"
)

func terminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// palette says whether output is coloured.
type palette bool

func paletteFor(w io.Writer) palette { return palette(terminal(w) && os.Getenv("NO_COLOR") == "") }

func (p palette) paint(code, text string) string {
	if !p {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

func (p palette) bold(text string) string    { return p.paint("1", text) }
func (p palette) faint(text string) string   { return p.paint("2", text) }
func (p palette) warning(text string) string { return p.paint("33", text) }

// Work that is done sooner than this shows no progress, and longer work updates it this often.
const meterInterval = 500 * time.Millisecond

// meter shows the progress of a scan or a simulation on one line of a terminal.
type meter struct {
	out   io.Writer // nil once it has stopped, or where there is no terminal
	due   time.Time
	shown bool
	doing string
}

func newMeter(out io.Writer) *meter {
	if !terminal(out) {
		return &meter{}
	}
	return &meter{out: out, due: time.Now().Add(meterInterval), doing: "Reading the log"}
}

func (m *meter) show(done float64) {
	if m.out != nil && time.Now().After(m.due) {
		m.due, m.shown = time.Now().Add(meterInterval), true
		_, _ = fmt.Fprintf(m.out, "\r%s: %3.0f%%", m.doing, 100*done)
	}
}

// stop clears the line for the output that follows.
func (m *meter) stop() {
	if m.shown {
		_, _ = io.WriteString(m.out, "\r\x1b[K")
	}
	*m = meter{}
}
