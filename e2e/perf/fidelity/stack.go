package main

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"joiner.sh/joiner/e2e/faults/audit"
	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/e2e/stack"
	"joiner.sh/joiner/e2e/stack/ec2sim/control"
	"joiner.sh/joiner/internal/history/simulate"
)

const (
	// readyDelay is from a Node's registration until it is Ready. The simulator counts it in the boot.
	readyDelay = 200 * time.Millisecond
	// mostLate is about 1% of a full run. A stack that lags by more would use up much of the bill's tolerance.
	mostLate = 15 * time.Second
)

// runOnStack plays the script on a stack of its own, and returns the path of its recording too.
func runOnStack(ctx context.Context, s script) (o outcome, log string, err error) {
	root, err := stack.Root()
	if err != nil {
		return o, "", err
	}
	if err := stack.Build(ctx, os.Stderr, stack.Parts()...); err != nil {
		return o, "", err
	}
	dir := filepath.Join(root, "bin", "bench", "simulate")
	local, err := stack.Start(ctx, stack.Options{Dir: dir, Flags: map[stack.Part][]string{stack.EC2Sim: {
		"--boot-time=" + s.scaled(bootTime).String(), "--boot-spread=0s", "--ready-delay=" + readyDelay.String(),
		"--pod-start-time=" + s.scaled(podStartTime).String(), "--pod-stop-time=" + s.scaled(podStopTime).String(),
	}}})
	if err != nil {
		return o, "", err
	}
	defer local.Close()
	ctx, cancel := local.WhileHealthy(ctx)
	defer cancel()
	if o, err = play(ctx, local.Client, s); err != nil {
		return o, "", fmt.Errorf("%w\nThe logs are in %s", err, filepath.Join(dir, "logs"))
	}
	log = filepath.Join(dir, "logs", "stack.jlog")
	return o, log, scenario.Record(ctx, local.Addresses, log)
}

// play takes each step on time. It measures with ec2sim and the API server, so that it shares no counting with the simulator.
func play(ctx context.Context, c *stack.Client, s script) (outcome, error) {
	evictions := evictions{pods: map[types.UID]bool{}}
	recorder, err := audit.Record(ctx, c.Kube, evictions.observe)
	if err != nil {
		return outcome{}, err
	}
	defer recorder.Stop()
	if err := prepare(ctx, c, s); err != nil {
		return outcome{}, err
	}
	fmt.Fprintf(os.Stderr, "Playing the timeline on the stack, until %s.\n", time.Now().Add(s.length).Format(time.TimeOnly))
	start := time.Now()
	for i, step := range s.timeline() {
		select {
		case <-ctx.Done():
			return outcome{}, context.Cause(ctx)
		case <-time.After(time.Until(start.Add(step.At))):
		}
		if err := take(ctx, c, i, step); err != nil {
			return outcome{}, fmt.Errorf("%s %s at %s: %w", step.Action, step.Target, step.At, err)
		}
		if late := time.Since(start.Add(step.At)); late > mostLate {
			return outcome{}, fmt.Errorf("the step at %s was taken %s late, so the stack is not playing the timeline: run this on an idle machine", step.At, late.Round(time.Second))
		}
	}
	end, evicted := time.Now(), evictions.count()
	if _, err := recorder.Progress(); err != nil {
		return outcome{}, err
	}
	instances, err := c.EC2.Instances(ctx)
	return outcome{bill(instances, end), float64(evicted), float64(len(instances))}, err
}

func prepare(ctx context.Context, c *stack.Client, s script) error {
	if err := c.Apply(ctx, []byte(s.manifests())); err != nil {
		return err
	}
	return scenario.Await(ctx, "the pools to be Ready", func(ctx context.Context) error {
		for i := range pools {
			ready, err := scenario.Scene{Client: c}.ReadyCondition(ctx, stack.NodePools, fmt.Sprint("pool-", i))
			if err != nil {
				return err
			}
			if ready.Status != metav1.ConditionTrue {
				return fmt.Errorf("pool-%d is not: %s", i, ready.Message)
			}
		}
		return nil
	})
}

func take(ctx context.Context, c *stack.Client, number int, step simulate.Step) error {
	var patch string
	switch step.Action {
	case simulate.Scale:
		patch = fmt.Sprintf(`{"spec": {"replicas": %d}}`, step.Value)
	case simulate.Restart:
		patch = fmt.Sprintf(`{"spec": {"template": {"metadata": {"annotations": {"restarted": "%d"}}}}}`, number)
	case simulate.RunJob:
		return c.Apply(ctx, []byte(job(fmt.Sprint(path.Base(step.Target), "-", number), time.Duration(step.Value)*time.Second)))
	case simulate.End:
		return nil
	default:
		return fmt.Errorf("the stack cannot be told to %s", step.Action)
	}
	_, err := c.Kube.AppsV1().Deployments(path.Dir(step.Target)).Patch(ctx, path.Base(step.Target), types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	return err
}

// bill returns what EC2 would charge until a time: by the second, for a minute at least.
func bill(instances []control.Instance, end time.Time) (dollars float64) {
	for _, instance := range instances {
		until := end
		if !instance.Live() && instance.ShutdownTime.Before(end) {
			until = instance.ShutdownTime
		}
		dollars += instance.PricePerHour * max(until.Sub(instance.LaunchTime), time.Minute).Hours()
	}
	return dollars
}

// evictions holds the pods that the eviction API has marked, DaemonSets' aside.
type evictions struct {
	mu   sync.Mutex
	pods map[types.UID]bool
}

func (e *evictions) observe(event watch.Event) {
	pod, isPod := event.Object.(*corev1.Pod)
	if !isPod || slices.ContainsFunc(pod.OwnerReferences, func(o metav1.OwnerReference) bool { return o.Kind == "DaemonSet" }) {
		return
	}
	if slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == "EvictionByEvictionAPI" }) {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.pods[pod.UID] = true
	}
}

func (e *evictions) count() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.pods)
}
