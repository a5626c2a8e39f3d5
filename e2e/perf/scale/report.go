package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"

	"joiner.sh/joiner/e2e/perf/scale/cluster"
)

// Ten times the work may cost this many times as much. It is over ten as larger heaps miss the CPU's caches more.
const steepest = 15

// figure is one row of the table, at one size.
type figure struct {
	name  string
	value float64
	// most is its target. Zero: it has none.
	most float64
	// linear says that it is a cost, which must grow no faster than the work.
	linear bool
	// steepest, if set, replaces the constant.
	steepest float64
}

// report prints both sizes, and returns the misses.
func report(out io.Writer, nodes int, small, large []figure) error {
	var misses []error
	_, _ = fmt.Fprintf(out, "| Figure | %d nodes, %d pods | %d nodes, %d pods | Ratio | Target |\n|---|---|---|---|---|\n",
		nodes/10, nodes/10*cluster.PodsPerNode, nodes, nodes*cluster.PodsPerNode)
	for i, f := range large {
		tenth, ratio, target := small[i].value, "", ""
		if tenth > 0 {
			ratio = fmt.Sprintf("× %.1f", f.value/tenth)
		}
		if f.most > 0 {
			target = strconv.FormatFloat(f.most, 'f', -1, 64)
		}
		_, _ = fmt.Fprintf(out, "| %s | %s | %s | %s | %s |\n", f.name, number(tenth), number(f.value), ratio, target)
		if worst := max(tenth, f.value); f.most > 0 && worst > f.most {
			misses = append(misses, fmt.Errorf("%s: %s is over the target of %s", f.name, number(worst), target))
		}
		if most := cmp.Or(f.steepest, steepest); f.linear && f.value > most*tenth {
			misses = append(misses, fmt.Errorf("%s: ten times the work costs more than %v times as much", f.name, most))
		}
	}
	return errors.Join(misses...)
}

func number(value float64) string {
	switch {
	case value >= 100 || value == math.Trunc(value):
		return fmt.Sprintf("%.0f", value)
	case value >= 10:
		return fmt.Sprintf("%.1f", value)
	}
	return fmt.Sprintf("%.2f", value)
}
