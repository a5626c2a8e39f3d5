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

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// The steps share one stack, as building and starting it takes longer than any of them.
func TestInContainers(t *testing.T) {
	// A signal or go test's own timeout would end the process before it removed the containers.
	ctx, stop := signal.NotifyContext(t.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	t.Cleanup(stop)
	if deadline, ok := t.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-2*time.Minute))
		defer cancel()
	}

	compose, err := stack.NewThrowawayCompose(ctx, t.TempDir())
	must(t, err)
	t.Cleanup(func() {
		ctx := context.WithoutCancel(ctx)
		if t.Failed() {
			for _, part := range stack.Parts() {
				t.Log(compose.LogTail(ctx, part))
			}
		}
		must(t, compose.Down(ctx, t.Output()))
	})
	client, err := compose.Up(ctx, t.Output())
	must(t, err)
	log, err := scenario.Follow(ctx, client.Addresses, nil)
	must(t, err)
	defer log.Close()

	s := scenario.Scene{Client: client, Log: log}
	must(t, s.StartFallback(ctx, scenario.Provisioner))
	pod, err := s.AwaitFallback(ctx)
	must(t, err)
	story, err := s.CheckFallbackStory(ctx, pod)
	must(t, err)
	t.Log(story)

	if !t.Run("each service is replaced under churn", func(t *testing.T) { replaceEachServiceUnderChurn(ctx, t, compose, s) }) {
		t.FailNow() // A restart would replace the logs that say why.
	}
	t.Run("state survives a restart", func(t *testing.T) { restart(ctx, t, compose, s) })
}
