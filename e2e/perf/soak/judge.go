package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"text/tabwriter"
	"time"

	"joiner.sh/joiner/e2e/stack"
)

// leastCycles gives each quarter of a run one idle sample.
const leastCycles = 4

type sample struct {
	at time.Duration
	// idle says that the cluster held no pod, node or pool.
	idle     bool
	readings map[stack.Part]reading
}

// A record is all that a run measured.
type record struct {
	samples     []sample
	pods, nodes int
}

func (r *record) length() time.Duration { return r.samples[len(r.samples)-1].at }

func (r *record) caption() string {
	return fmt.Sprintf("%d pods and %d nodes came and went in %s.", r.pods, r.nodes, r.length().Round(time.Second))
}

// allowance is the growth that is not a leak, such as instances that are remembered for an hour after they end.
func allowance(part stack.Part, q quantity) float64 {
	if part == stack.NATS {
		return reading{heap: 16, goroutines: 20, series: 40}[q] // It caches blocks of the log, of up to 8 MiB each.
	}
	return reading{heap: 1, goroutines: 10, series: 10}[q]
}

// judge compares the lowest idle readings of the second quarter and of the last. The first is the warm-up.
func (r *record) judge(out io.Writer) error {
	var idle []sample
	for _, s := range r.samples {
		if s.idle {
			idle = append(idle, s)
		}
	}
	n := len(idle)
	if n < leastCycles {
		return fmt.Errorf("only %d cycles ended, and it takes %d to judge growth: run it for longer", n, leastCycles)
	}
	var growths []error
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "\nsecond quarter -> last\t%s\t%s\t%s\n", heap, goroutines, series)
	for _, part := range watched() {
		fmt.Fprint(table, part)
		for _, q := range quantities {
			before, after := lowest(idle[n/4:n/2], part, q), lowest(idle[n*3/4:], part, q)
			fmt.Fprintf(table, "\t%.3g -> %.3g", before, after)
			if after-before > allowance(part, q) {
				growths = append(growths, fmt.Errorf("%s keeps growing (%s): from %.1f to %.1f, and %g is allowed", part, q, before, after, allowance(part, q)))
			}
		}
		fmt.Fprintln(table)
	}
	return errors.Join(append(growths, table.Flush())...)
}

func lowest(samples []sample, part stack.Part, q quantity) float64 {
	low := math.Inf(1)
	for _, s := range samples {
		low = min(low, s.readings[part][q])
	}
	return low
}
