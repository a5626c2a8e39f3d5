// Command fidelity runs one timeline on the local stack and in joiner simulate, and fails unless their bills and evictions agree.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"joiner.sh/joiner/internal/history/recording"
	"joiner.sh/joiner/internal/history/replay"
	"joiner.sh/joiner/internal/history/simulate"
	"joiner.sh/joiner/internal/history/simulate/summary"
	"joiner.sh/joiner/internal/kube/manifest"
)

// How far the simulator may be from the stack, in percent of the stack's figure.
const (
	costTolerance     = 3
	evictionTolerance = 20
)

const (
	// seeds is how many simulations the stack is compared with the mean of. They differ in the ties that Kubernetes breaks at random.
	seeds = 5
	// leastEvictions is the fewest that the tolerance can say anything about.
	leastEvictions = 50
)

// outcome is what a run cost in dollars, and its counts. Those of a mean are not whole.
type outcome struct{ cost, evictions, launches float64 }

func outcomeOf(l *simulate.Ledger) outcome {
	r := summary.New(l)
	return outcome{r.Cost, float64(r.Evictions), float64(r.Launches)}
}

func main() {
	duration := flag.Duration("duration", fullLength, "how long the timeline lasts; all its times shrink with it")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, *duration)
	stop()
	if err != nil {
		fmt.Fprintf(os.Stderr, "The benchmark failed: %v\n", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, duration time.Duration) error {
	if duration < time.Minute {
		return errors.New("--duration must be a minute or more")
	}
	s := script{duration}
	onStack, log, err := runOnStack(ctx, s)
	if err != nil {
		return err
	}
	fmt.Print("\n| Run | Bill, $ | Against the stack | Evictions | Against the stack | Launches |\n|---|---|---|---|---|---|\n")
	row := func(name string, o outcome) {
		fmt.Printf("| %s | %.3f | %+.1f%% | %.0f | %+.1f%% | %.0f |\n",
			name, o.cost, percentOff(o.cost, onStack.cost), o.evictions, percentOff(o.evictions, onStack.evictions), o.launches)
	}
	row("The stack, by ec2sim and the API server", onStack)
	var mean outcome
	for seed := range uint64(seeds) {
		o, err := simulateScript(ctx, s, seed+1)
		if err != nil {
			return err
		}
		row(fmt.Sprint("Simulated, seed ", seed+1), o)
		mean = outcome{mean.cost + o.cost/seeds, mean.evictions + o.evictions/seeds, mean.launches + o.launches/seeds}
	}
	row("Simulated, the mean", mean)
	logged, again, err := simulateLog(ctx, s, log)
	if err != nil {
		return err
	}
	row("The stack, by its log", logged)
	row("Simulated from its log", again)
	fmt.Printf("\nThe stack's log is in %s.\n", log)
	return judge(onStack, mean)
}

func percentOff(value, from float64) float64 { return 100 * (value - from) / from }

func judge(onStack, simulated outcome) error {
	var faults []error
	if off := percentOff(simulated.cost, onStack.cost); !(math.Abs(off) <= costTolerance) {
		faults = append(faults, fmt.Errorf("the simulated bill is %+.1f%% from the stack's, and must be within %d%%", off, costTolerance))
	}
	if onStack.evictions < leastEvictions {
		faults = append(faults, fmt.Errorf("the stack evicted %.0f pods, and under %d are too few to compare", onStack.evictions, leastEvictions))
	} else if off := percentOff(simulated.evictions, onStack.evictions); math.Abs(off) > evictionTolerance {
		faults = append(faults, fmt.Errorf("the simulated evictions are %+.1f%% from the stack's, and must be within %d%%", off, evictionTolerance))
	}
	return errors.Join(faults...)
}

func simulateScript(ctx context.Context, s script, seed uint64) (outcome, error) {
	var set manifest.Set
	if err := set.Read("the workload", strings.NewReader(s.manifests()+job("batch", 0))); err != nil {
		return outcome{}, err
	}
	in, err := simulate.FromManifests(&set, manifest.Offline{Region: "us-west-2"})
	if err != nil {
		return outcome{}, err
	}
	in.Timeline, in.Seed = s.timeline(), seed
	return simulateAtStackTimes(ctx, s, in)
}

// simulateLog returns what a recording says happened, and what a simulation of its pods gives.
func simulateLog(ctx context.Context, s script, path string) (logged, again outcome, err error) {
	source, err := replay.File(path, recording.DefaultLimit)
	if err != nil {
		return logged, again, err
	}
	defer func() { _ = source.Close() }()
	c, err := source.Open(ctx, replay.Range{})
	if err != nil {
		return logged, again, err
	}
	defer c.Close()
	h, err := simulate.ReadHistory(ctx, c, replay.Amendment{})
	if err != nil {
		return logged, again, err
	}
	again, err = simulateAtStackTimes(ctx, s, h.Input(false))
	return outcomeOf(h.Real), again, err
}

func simulateAtStackTimes(ctx context.Context, s script, in simulate.Input) (outcome, error) {
	in.Boot, in.PodStart, in.PodStop = s.scaled(bootTime)+readyDelay, s.scaled(podStartTime), s.scaled(podStopTime)
	l, err := simulate.Run(ctx, in)
	if err != nil {
		return outcome{}, err
	}
	return outcomeOf(l), nil
}
