package release_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/e2e/stack"
	"joiner.sh/joiner/e2e/stack/ec2sim/control"
	"joiner.sh/joiner/internal/bus"
	"joiner.sh/joiner/internal/cli"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// The release stops at the worst moment: in mid-move, with an instance that EC2 has launched and not yet told of.
func TestUpgradeInMidMoveAndRollBack(t *testing.T) {
	r := newRig(t)
	r.startServices(stack.Services()...)
	pod := r.fallBack()
	large := r.startWeb()
	r.must(r.EC2.Inject(r.ctx, control.Fault{Action: "CreateFleet", Count: 1, Reply: control.Hold}))
	r.dropBallast()
	r.await("the replacement's Fleet call", func(ctx context.Context) error { return r.CheckLaunched(ctx, 3) })
	log := r.connect()
	epoch, saved := r.stopAfterCheckpoint(log)

	r.checkCheckpointsOpenWhole(log)
	r.checkCLIs(pod)

	// Only the release's checkpoint now knows of the move and its call.
	r.dropThrough(saved)
	r.must(r.EC2.Release(r.ctx))
	r.startServices()
	r.awaitMoved(large)
	r.checkUndisturbed(pod)

	_, saved = r.stopAfterCheckpoint(log)
	r.dropThrough(saved)
	r.startServices(stack.Services()...)
	// An m5.large has room for one replica only.
	_, err := r.Kube.AppsV1().Deployments(pod.Namespace).Patch(r.ctx, scenario.FallbackApp,
		types.MergePatchType, []byte(`{"spec":{"replicas":2}}`), metav1.PatchOptions{})
	r.must(err)
	_, err = r.AwaitPods(r.ctx, 2, corev1.PodRunning, scenario.FallbackApp)
	r.must(err)
	r.must(r.Log.AwaitSettled(r.ctx))
	r.must(r.CheckLaunched(r.ctx, 4))
	r.checkOneMove()
	r.checkUndisturbed(pod)
	r.checkUnderstood()
	if now := r.info(log).Epoch; now != epoch {
		t.Errorf("the log's epoch was %s, and is %s", epoch, now)
	}
}

func (r *rig) connect() *bus.Bus {
	r.t.Helper()
	config := bus.DefaultConfig()
	config.URL, config.Cluster = r.Addresses.NATSURL, r.Addresses.Cluster
	log, err := bus.Connect(config, slog.New(slog.DiscardHandler))
	r.must(err)
	r.t.Cleanup(log.Close)
	return log
}

func (r *rig) info(log *bus.Bus) bus.Info {
	r.t.Helper()
	info, err := log.Info(r.ctx)
	r.must(err)
	return info
}

// stopAfterCheckpoint stops the services once a checkpoint holds all that the log does now, and returns where that is.
func (r *rig) stopAfterCheckpoint(log *bus.Bus) (epoch string, sequence uint64) {
	r.t.Helper()
	before := r.info(log)
	r.await("a checkpoint", func(ctx context.Context) error {
		checkpoints, err := log.Checkpoints(ctx, r.info(log))
		if err != nil || len(checkpoints) == 0 || checkpoints[len(checkpoints)-1].Sequence < before.Last {
			return errors.Join(fmt.Errorf("none has message %d", before.Last), err)
		}
		sequence = checkpoints[len(checkpoints)-1].Sequence
		return nil
	})
	r.stopServices()
	r.await("the test to have read the log", func(context.Context) error {
		if read, last := uint64(len(r.Log.Entries())), r.info(log).Last; read < last {
			return fmt.Errorf("it has %d of %d messages", read, last)
		}
		return nil
	})
	return before.Epoch, sequence
}

// dropThrough removes the log's start, as retention does.
func (r *rig) dropThrough(sequence uint64) {
	r.t.Helper()
	conn, err := nats.Connect(r.Addresses.NATSURL)
	r.must(err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	r.must(err)
	stream, err := js.Stream(r.ctx, "joiner-"+r.Addresses.Cluster)
	r.must(err)
	r.must(stream.Purge(r.ctx, jetstream.WithPurgeSequence(sequence+1)))
}

// checkCheckpointsOpenWhole fails unless today's world gives back each stored checkpoint as it was.
func (r *rig) checkCheckpointsOpenWhole(log *bus.Bus) {
	r.t.Helper()
	checkpoints, err := log.Checkpoints(r.ctx, r.info(log))
	r.must(err)
	var saved *pb.Checkpoint
	for _, checkpoint := range checkpoints {
		saved, err = log.LoadCheckpoint(r.ctx, checkpoint)
		r.must(err)
		want, err := log.LoadCheckpoint(r.ctx, checkpoint) // the world keeps the first one's objects
		r.must(err)
		w, err := world.Restore(saved)
		r.must(err)
		if got := w.Checkpoint(); !proto.Equal(want, got) {
			r.t.Fatalf("checkpoint %d changed as it was restored:\n%s", checkpoint.Sequence, cmp.Diff(want, got, protocmp.Transform()))
		}
	}
	if len(saved.GetMoves()) != 1 || len(saved.GetLaunches()) != 1 || saved.GetLaunches()[0].GetCall() == nil {
		r.t.Fatalf("the last checkpoint has moves %v and launches %v, want a move and its call", saved.GetMoves(), saved.GetLaunches())
	}
}

// checkCLIs has today's CLI read the release's log, and a recording of it that the release's CLI makes.
func (r *rig) checkCLIs(pod corev1.Pod) {
	r.t.Helper()
	file := filepath.Join(r.t.TempDir(), "released.jlog")
	live := []string{"--nats-url", r.Addresses.NATSURL, "--cluster", r.Addresses.Cluster}
	r.oldCLI(append([]string{"record", "-o", file}, live...)...)
	events := []string{"events", "--all", "-o", "json"}
	for _, from := range [][]string{live, {"--from", file}} {
		for name, run := range map[string]func(...string) string{"the released": r.oldCLI, "today's": r.newCLI} {
			got, want := r.parseEvents(run(slices.Concat(events, from)...)), r.Log.Events()
			if !slices.EqualFunc(got, want, func(a, b *pb.Event) bool { return proto.Equal(a, b) }) {
				r.t.Errorf("with %s, %s CLI lists other events than the log has:\n%s", from[0], name, cmp.Diff(want, got, protocmp.Transform()))
			}
		}
		why := r.newCLI(slices.Concat([]string{"why", "pod", pod.Namespace + "/" + pod.Name}, from)...)
		if !strings.Contains(why, "UnfulfillableCapacity") || !strings.Contains(why, pod.Spec.NodeName) {
			r.t.Errorf("with %s, today's CLI does not tell of the fallback:\n%s", from[0], why)
		}
	}
}

func (r *rig) parseEvents(output string) (events []*pb.Event) {
	r.t.Helper()
	for line := range strings.Lines(output) {
		var listed struct {
			Event json.RawMessage `json:"event"`
		}
		r.must(json.Unmarshal([]byte(line), &listed))
		event := &pb.Event{}
		r.must(protojson.Unmarshal(listed.Event, event))
		events = append(events, event)
	}
	return events
}

func (r *rig) oldCLI(args ...string) string {
	r.t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(r.ctx, released.CLI(), args...)
	cmd.Dir, cmd.Env, cmd.Stderr = r.t.TempDir(), []string{}, &stderr
	out, err := cmd.Output()
	if err != nil {
		r.t.Fatalf("the released joiner %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return string(out)
}

func (r *rig) newCLI(args ...string) string {
	r.t.Helper()
	var stdout, stderr strings.Builder
	if status := cli.Run(args, nil, &stdout, &stderr); status != 0 {
		r.t.Fatalf("joiner %s exited with %d:\n%s", strings.Join(args, " "), status, &stderr)
	}
	return stdout.String()
}
