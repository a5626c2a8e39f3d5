// Command soak runs steady churn through a local stack, plots what each part holds, and fails if that keeps growing.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/e2e/stack"
)

type settings struct {
	duration, period time.Duration
	pods             int
	plot             string
}

func main() {
	var s settings
	flag.DurationVar(&s.duration, "duration", 30*time.Minute, "how long to go on starting cycles")
	flag.DurationVar(&s.period, "period", 20*time.Second, "the least time from the start of one cycle to the next")
	flag.IntVar(&s.pods, "pods", 100, "how many pods come and go in each cycle")
	flag.StringVar(&s.plot, "plot", "bin/soak/soak.svg", "the `file` to write the plot to")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, s)
	stop()
	if err != nil {
		fmt.Fprintf(os.Stderr, "The soak failed: %v\n", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, s settings) error {
	switch {
	case s.pods < 1 || s.period <= 0:
		return errors.New("--pods and --period must be above zero")
	case s.duration < leastCycles*s.period:
		return fmt.Errorf("%s is too short to judge growth: give it at least %s", s.duration, leastCycles*s.period)
	}
	root, err := stack.Root()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(s.plot), 0o755); err != nil {
		return err
	}
	if err := stack.Build(ctx, os.Stdout, stack.Parts()...); err != nil {
		return err
	}
	flags := map[stack.Part][]string{}
	for _, service := range stack.Services() {
		flags[service] = []string{"--pprof"}
	}
	// A mark then ends with its cycle, and the next one tries spot again.
	flags[stack.Launcher] = append(flags[stack.Launcher], "--unavailable-for=5s")
	local, err := stack.Start(ctx, stack.Options{Dir: filepath.Join(root, "bin", "soak"), Flags: flags})
	if err != nil {
		return err
	}
	defer local.Close()
	ctx, cancel := local.WhileHealthy(ctx)
	defer cancel()

	// What was measured is plotted even if the run is cut short.
	r, err := soak(ctx, local, s)
	if len(r.samples) > 0 {
		if err := os.WriteFile(s.plot, r.plot(), 0o644); err != nil {
			return err
		}
		fmt.Printf("%s The plot is %s.\n", r.caption(), s.plot)
	}
	if err != nil {
		return fmt.Errorf("%w\nThe logs are in bin/soak/logs", err)
	}
	return r.judge(os.Stdout)
}

func soak(ctx context.Context, local *stack.Stack, s settings) (*record, error) {
	r, start := &record{}, time.Now()
	take := func(idle bool) error {
		readings, err := read(ctx, local)
		if err == nil {
			r.samples = append(r.samples, sample{time.Since(start), idle, readings})
		}
		return err
	}
	for number := 1; time.Since(start) < s.duration; number++ {
		due := time.After(s.period)
		c := cycle{Scene: scenario.Scene{Client: local.Client}, number: number, pods: s.pods}
		nodes, err := c.fill(ctx)
		if err == nil {
			err = take(false)
		}
		if err == nil {
			err = c.empty(ctx)
		}
		if err != nil {
			return r, fmt.Errorf("cycle %d: %w", number, err)
		}
		r.pods, r.nodes = r.pods+s.pods, r.nodes+nodes
		select {
		case <-ctx.Done():
			return r, context.Cause(ctx)
		case <-due:
		}
		if err := take(true); err != nil {
			return r, err
		}
		fmt.Printf("%8s  cycle %d: %d pods on %d nodes came and went\n", time.Since(start).Round(time.Second), number, s.pods, nodes)
	}
	return r, nil
}
