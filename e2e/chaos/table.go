package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// A row is the outcome of one fault.
type row struct {
	name  string
	began time.Time
	timing
	recoverWithin time.Duration
	breaches      []breach
	instances     int // launched since the run began
}

// problems returns why the row fails the run.
func (r row) problems(times bool) (found []string) {
	for _, b := range r.breaches {
		found = append(found, fmt.Sprintf("invariant %d: %s", b.invariant, b.text))
	}
	if times && r.takeover > takeoverWithin {
		found = append(found, fmt.Sprintf("the takeover took %s, and must take at most %s", seconds(r.takeover), seconds(takeoverWithin)))
	}
	if times && r.recoverWithin > 0 && r.recovery > r.recoverWithin {
		found = append(found, fmt.Sprintf("the recovery took %s, and must take at most %s", seconds(r.recovery), seconds(r.recoverWithin)))
	}
	return found
}

func (r row) verdict() string {
	var broken []string
	for i := launchedOnce; i <= settles; i++ {
		if slices.ContainsFunc(r.breaches, func(b breach) bool { return b.invariant == i }) {
			broken = append(broken, fmt.Sprint(i))
		}
	}
	if len(broken) == 0 {
		return "held"
	}
	return "**broke " + strings.Join(broken, ", ") + "**"
}

func seconds(d time.Duration) string {
	if d == 0 {
		return ""
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}

// The table is Markdown, to be pasted into docs/reliability.md.
const tableHead = `| Fault                         | Takeover | Recovery | Invariants |
|-------------------------------|---------:|---------:|------------|`

func (r row) String() string {
	return fmt.Sprintf("| %-29s | %8s | %8s | %-10s |", r.name, seconds(r.takeover), seconds(r.recovery), r.verdict())
}
