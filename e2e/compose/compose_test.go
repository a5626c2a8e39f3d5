//go:build compose

// Package compose_test runs the stack in containers. It needs Docker, so only `make test-compose` builds it.
package compose_test

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"testing"
	"time"

	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/e2e/stack"
)

func TestFallbackInContainers(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	// A signal or go test's own timeout would end the process before it removed the containers.
	ctx, stop := signal.NotifyContext(t.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	t.Cleanup(stop)
	if deadline, ok := t.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-2*time.Minute))
		defer cancel()
	}

	compose, err := stack.NewThrowawayCompose(ctx, t.TempDir())
	must(err)
	t.Cleanup(func() {
		ctx := context.WithoutCancel(ctx)
		if t.Failed() {
			for _, part := range stack.Parts() {
				t.Log(compose.LogTail(ctx, part))
			}
		}
		must(compose.Down(ctx, t.Output()))
	})
	client, err := compose.Up(ctx, t.Output())
	must(err)
	log, err := scenario.Follow(ctx, client.Addresses, nil)
	must(err)
	defer log.Close()

	s := scenario.Scene{Client: client, Log: log}
	must(s.StartFallback(ctx, scenario.Provisioner))
	pod, err := s.AwaitFallback(ctx)
	must(err)
	story, err := s.CheckFallbackStory(ctx, pod)
	must(err)
	t.Log(story)
}
