// Package e2e_test runs Joiner's services against real NATS, a real Kubernetes control plane and ec2sim.
//
// The tests take turns on one control plane. Each starts with an empty cluster, and with
// a NATS, an ec2sim and services of its own.
package e2e_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/e2e/stack"
)

var shared *stack.Stack

func TestMain(m *testing.M) {
	if err := startShared(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer shared.Close()
	m.Run()
}

func startShared(ctx context.Context) error {
	root, err := stack.Root()
	if err != nil {
		return err
	}
	if err := stack.Build(ctx, os.Stdout, stack.Parts()...); err != nil {
		return err
	}
	shared, err = stack.StartKubernetes(ctx, stack.Options{Dir: filepath.Join(root, "bin", "test")})
	return err
}

type flags = map[stack.Part][]string

// empty gives a test the control plane, with nothing in it and no other part running.
// The context ends if a part crashes.
func empty(t *testing.T, extra flags) context.Context {
	t.Helper()
	must(t, stack.ReadSources())
	must(t, shared.Reset(t.Context()))
	all := flags{stack.Steward: {"--load-balancer-drain-time=100ms"}} // or every drain would last 15 s
	for part, more := range extra {
		all[part] = append(all[part], more...)
	}
	shared.SetFlags(all)
	must(t, shared.MarkLogs(t.Name()))
	t.Cleanup(func() {
		if err := shared.Err(); err != nil {
			t.Error(err)
		}
		if t.Failed() {
			for _, part := range append(stack.Services(), stack.EC2Sim) {
				t.Log(shared.LogTail(part))
			}
		}
	})
	ctx, cancel := shared.WhileHealthy(t.Context())
	t.Cleanup(cancel)
	return ctx
}

// running gives a test the whole stack, ready and with nothing in it.
func running(t *testing.T, extra flags) (context.Context, scenario.Scene) {
	t.Helper()
	ctx := empty(t, extra)
	must(t, shared.Start(ctx, stack.NATS, stack.EC2Sim))
	must(t, shared.Start(ctx, stack.Services()...))
	return ctx, watch(t, ctx)
}

// watch follows the log until the test ends, and then replays it. It prints the log if the test fails.
func watch(t *testing.T, ctx context.Context) scenario.Scene {
	t.Helper()
	log, err := scenario.Follow(ctx, shared.Addresses, nil)
	must(t, err)
	t.Cleanup(func() {
		log.Close()
		replayLog(t)
		if t.Failed() {
			t.Log("the log:\n" + log.String())
		}
	})
	return scenario.Scene{Client: shared.Client, Log: log}
}

// replayLog leaves the test's recording beside the logs, for joiner why and joiner replay.
func replayLog(t *testing.T) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), time.Minute)
	defer cancel()
	root, err := stack.Root()
	if err == nil {
		name := strings.ReplaceAll(t.Name(), "/", "-") + ".jlog"
		err = scenario.Replay(ctx, shared.Addresses, filepath.Join(root, "bin", "test", "logs", name))
	}
	if err != nil {
		t.Error(err)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
