// Command demo starts a local stack, narrates Joiner at work from the log's events, and checks the outcome.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/e2e/stack"
	"joiner.sh/joiner/internal/world"
)

const recordingPath = "bin/demo.jlog"

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx)
	interrupted := ctx.Err() != nil
	stop()
	switch {
	case interrupted:
		fmt.Fprintln(os.Stderr, "\nThe demo was interrupted. Everything is stopped.")
		os.Exit(1)
	case err != nil:
		fmt.Fprintf(os.Stderr, "\nThe demo failed: %v\nIts logs are in bin/demo/logs.\n", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	root, err := stack.Root()
	if err != nil {
		return err
	}
	if err := stack.Build(ctx, os.Stdout, stack.Parts()...); err != nil {
		return err
	}
	n := &narrator{out: os.Stdout, start: time.Now(), world: world.New()}
	n.act("Starting NATS, a Kubernetes control plane, a simulated EC2 and Joiner's five services")
	s, err := stack.Start(ctx, stack.Options{Dir: filepath.Join(root, "bin", "demo")})
	if err != nil {
		return err
	}
	defer s.Close()
	ctx, cancel := s.WhileHealthy(ctx)
	defer cancel()
	log, err := scenario.Follow(ctx, s.Addresses, n.entry)
	if err != nil {
		return err
	}
	defer log.Close()

	d := &demo{Scene: scenario.Scene{Client: s.Client, Log: log}, narrator: n, addresses: s.Addresses, recording: filepath.Join(root, recordingPath)}
	for _, act := range []func(context.Context) error{d.fallback, d.packing, d.givingBack, d.noLeak, d.why} {
		if err := act(ctx); err != nil {
			// The recording is what explains a failure. If it cannot be made, the failure matters more.
			_ = scenario.Replay(ctx, d.addresses, d.recording)
			return err
		}
	}
	dev := "make dev"
	if stack.Archive() != "" {
		dev = "bin/e2e/stack dev"
	}
	n.act("All as it should be, in %.0f s. `%s` keeps a stack up for you to try.", time.Since(n.start).Seconds(), dev)
	return nil
}
