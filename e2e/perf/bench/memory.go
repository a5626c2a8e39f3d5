package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"joiner.sh/joiner/e2e/stack"
)

// The console is optional, and left out.
var measured = []stack.Part{stack.Watcher, stack.Scheduler, stack.Launcher, stack.Steward, stack.Metrics}

// peaks holds the most MiB that each service had resident.
type peaks map[stack.Part]float64

// watchMemory samples until its result is called.
func watchMemory(ctx context.Context) func() (peaks, error) {
	p, stop, done := peaks{}, make(chan struct{}), make(chan error, 1)
	go func() {
		for ticks := time.Tick(500 * time.Millisecond); ; {
			select {
			case <-stop:
				done <- p.sample(ctx)
				return
			case <-ticks:
			}
			if err := p.sample(ctx); err != nil {
				done <- err
				return
			}
		}
	}()
	return func() (peaks, error) {
		close(stop)
		return p, <-done
	}
}

// sample reads this process's children from ps, which Linux and macOS both have.
func (p peaks) sample(ctx context.Context) error {
	out, err := exec.CommandContext(ctx, "ps", "-A", "-o", "ppid=", "-o", "rss=", "-o", "comm=").Output()
	if err != nil {
		return fmt.Errorf("measuring memory with ps: %w", err)
	}
	found := 0
	for line := range strings.Lines(string(out)) {
		fields := strings.Fields(line)
		if len(fields) < 3 || fields[0] != strconv.Itoa(os.Getpid()) {
			continue
		}
		// Linux cuts a long name short.
		name, isService := strings.CutPrefix(filepath.Base(fields[len(fields)-1]), "joiner-")
		kib, err := strconv.ParseFloat(fields[1], 64)
		if err != nil {
			return fmt.Errorf("reading ps: %w", err)
		}
		for _, service := range measured {
			if isService && strings.HasPrefix(string(service), name) {
				p[service] = max(p[service], kib/1024)
				found++
			}
		}
	}
	if found != len(measured) {
		return fmt.Errorf("ps shows %d of the %d services", found, len(measured))
	}
	return nil
}

// String gives the sum, and its terms in the order of measured.
func (p peaks) String() string {
	var sum float64
	var terms []string
	for _, service := range measured {
		sum, terms = sum+p[service], append(terms, fixed(p[service], 0))
	}
	return fmt.Sprintf("%.0f (%s)", sum, strings.Join(terms, " + "))
}
