//go:build compose

package compose_test

import (
	"context"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/e2e/stack"
)

// restart stops every container and starts them again, as `make stop up` does.
func restart(ctx context.Context, t *testing.T, compose *stack.Compose, s scenario.Scene) {
	before, err := s.AwaitPods(ctx, 1, corev1.PodRunning, scenario.FallbackApp)
	must(t, err)
	entries := s.Log.Entries()
	last := entries[len(entries)-1]

	launched, err := s.EC2.Instances(ctx)
	must(t, err)

	must(t, compose.Stop(ctx, t.Output()))
	s.Client, err = compose.Start(ctx, t.Output())
	must(t, err)
	s.Log, err = scenario.Follow(ctx, s.Addresses, nil)
	must(t, err)
	defer s.Log.Close()
	must(t, s.Log.AwaitSettled(ctx))

	if entries := s.Log.Entries(); len(entries) <= int(last.Sequence) || !entries[last.Sequence-1].Time.Equal(last.Time) {
		t.Errorf("the log has %d messages, and does not go on from message %d of before", len(entries), last.Sequence)
	}
	after, err := s.AwaitPods(ctx, 1, corev1.PodRunning, scenario.FallbackApp)
	must(t, err)
	if after[0].UID != before[0].UID {
		t.Errorf("pod %s became %s", before[0].Name, after[0].Name)
	}
	must(t, scenario.Replay(ctx, s.Addresses, filepath.Join(t.TempDir(), "compose.jlog")))
	_, err = s.InstanceOf(ctx, after[0])
	must(t, err)
	must(t, s.CheckLaunched(ctx, len(launched)))

	// The kubelet is back too, or the pod would never end.
	must(t, s.Delete(ctx, scenario.Manifest("prefers-spot.yaml")))
	_, err = s.AwaitPods(ctx, 0, corev1.PodRunning, scenario.FallbackApp)
	must(t, err)
}
