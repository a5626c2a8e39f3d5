package sim

import (
	"flag"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

var (
	seeds = flag.Uint64("seeds", 200, "how many seeds to run")
	from  = flag.Uint64("from", 1, "the first seed")
	seed  = flag.Uint64("seed", 0, "run only this seed, and print its trace")
)

// exercised is what 200 seeds must have met, or they prove less than docs/reliability.md says.
var exercised = []string{
	"lost request", "lost answer", "slow call", "duplicate publish", "duplicate notice", "fenced publish", "pause", "partition", "lag",
	"checkpoint restored", "retention", "log lost", "outage", "EC2 refused", "partial fleet", "never joined", "interruption",
	"node deleted", "node unready", "instance killed", "drift", "bind", "eviction", "eviction refused", "termination",
	"move.planned", "pod.relaxed", "pod.refused", "pod.nominated", "launch.failed",
	"crash before CreateFleet", "crash after CreateFleet", "crash before PATCH nodes", "crash after PATCH nodes",
	"crash before launch.requested", "crash after launch.started",
}

func TestMain(m *testing.M) {
	debug.SetGCPercent(800) // the heap is tiny, so collecting would otherwise take much of the time
	m.Run()
}

func TestSeeds(t *testing.T) {
	if *seed != 0 {
		result := Run(*seed, true)
		if fmt.Print(result.Trace); result.Violation != nil {
			t.Fatalf("seed %d broke %s", *seed, result.Violation)
		}
		return
	}
	seen := map[string]int{}
	for i := range *seeds {
		seed := *from + i
		result := Run(seed, false)
		for what, n := range result.Seen {
			seen[what] += n
		}
		if result.Violation != nil {
			if !t.Failed() {
				t.Logf("the trace of seed %d:\n%s", seed, Run(seed, true).Trace)
			}
			t.Errorf("seed %d broke %s\nrepeat it with: make sim SEED=%d", seed, result.Violation, seed)
		}
		if (i+1)%500 == 0 {
			t.Logf("ran %d seeds", i+1)
		}
	}
	var tally strings.Builder
	for _, what := range slices.Sorted(maps.Keys(seen)) {
		fmt.Fprintf(&tally, "%9d %s\n", seen[what], what)
	}
	t.Logf("%d seeds met:\n%s", *seeds, &tally)
	for _, what := range exercised {
		if *seeds >= 200 && seen[what] == 0 {
			t.Errorf("no seed met %q", what)
		}
	}
}

func TestASeedRepeatsExactly(t *testing.T) {
	var previous string
	for seed := uint64(1); seed <= 8; seed++ {
		one, other, untraced := Run(seed, true), Run(seed, true), Run(seed, false)
		lines, otherLines := strings.Split(one.Trace, "\n"), strings.Split(other.Trace, "\n")
		for i := range min(len(lines), len(otherLines)) { // only the last is empty, so a shorter trace differs too
			if lines[i] != otherLines[i] {
				t.Fatalf("seed %d differs at line %d:\n%s\n%s", seed, i+1, lines[i], otherLines[i])
			}
		}
		if !maps.Equal(one.Seen, untraced.Seen) {
			t.Errorf("tracing changes seed %d:\n%v\n%v", seed, one.Seen, untraced.Seen)
		}
		if one.Trace == previous {
			t.Errorf("seed %d has the trace of the one before", seed)
		}
		previous = one.Trace
	}
}
