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
	unmet         []trialCase
	instances     int // launched since the run began
}

// problems returns why the row fails the run.
func (r row) problems(times bool) (found []string) {
	for _, b := range r.breaches {
		found = append(found, fmt.Sprintf("invariant %d: %s", b.invariant, b.text))
	}
	for _, c := range r.unmet {
		found = append(found, fmt.Sprintf("a check had nothing to judge: the run never saw %s", c))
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
	for _, b := range r.breaches {
		broken = append(broken, fmt.Sprint(b.invariant))
	}
	switch slices.Sort(broken); {
	case len(broken) > 0:
		return "**broke " + strings.Join(slices.Compact(broken), ", ") + "**"
	case len(r.unmet) > 0:
		return "**unproven**"
	}
	return "held"
}

func seconds(d time.Duration) string {
	if d == 0 {
		return ""
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}

const tableHead = `| Fault                         | Takeover | Recovery | Invariants |
|-------------------------------|---------:|---------:|------------|`

func (r row) String() string {
	return fmt.Sprintf("| %-29s | %8s | %8s | %-10s |", r.name, seconds(r.takeover), seconds(r.recovery), r.verdict())
}
