package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/e2e/stack"
	"joiner.sh/joiner/internal/decide/workload"
)

const lonePods = 9

// lone times pods that each need a node, one after another, from before the create call until ec2sim has the CreateFleet.
func lone(ctx context.Context, b *bench) error {
	return b.withStack(ctx, "lone", map[stack.Part][]string{}, func(ctx context.Context, local *stack.Stack) error {
		scene := scenario.Scene{Client: local.Client}
		if err := applyEmptyOnly(ctx, scene, workload.Pool(workload.OnDemand)); err != nil {
			return err
		}
		var times []time.Duration
		for i := range lonePods {
			took, err := launchFor(ctx, scene, i)
			if err != nil {
				return err
			}
			times = append(times, took)
		}
		newTable("Lone pods", "Median, ms", "Least, ms", "Most, ms").
			row(strconv.Itoa(lonePods), milliseconds(median(times)), milliseconds(slices.Min(times)), milliseconds(slices.Max(times)))
		return nil
	})
}

func launchFor(ctx context.Context, scene scenario.Scene, i int) (time.Duration, error) {
	// The host port keeps it off the earlier pods' nodes.
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("lone-%d", i), Labels: map[string]string{"app": "lone"}},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "main", Image: "pause", Ports: []corev1.ContainerPort{{ContainerPort: 80, HostPort: 80}},
		}}},
	}
	created := time.Now()
	if _, err := scene.Kube.CoreV1().Pods(metav1.NamespaceDefault).Create(ctx, pod, metav1.CreateOptions{}); err != nil {
		return 0, err
	}
	pods, err := scene.AwaitPods(ctx, i+1, corev1.PodRunning, "lone")
	if err != nil {
		return 0, err
	}
	for _, running := range pods {
		if err := scene.AwaitOpen(ctx, running.Spec.NodeName); err != nil {
			return 0, err
		}
	}
	calls, err := scene.EC2.Calls(ctx, "CreateFleet")
	if err != nil {
		return 0, err
	}
	for _, call := range calls {
		if call.Time.After(created) && len(call.InstanceIDs) > 0 {
			return call.Time.Sub(created), nil
		}
	}
	return 0, errors.New("a lone pod ran without a launch")
}

// applyEmptyOnly applies pools that keep their busy nodes, so that a run measures launching alone.
func applyEmptyOnly(ctx context.Context, scene scenario.Scene, pools []byte) error {
	if err := applyPools(ctx, scene, pools); err != nil {
		return err
	}
	client := scene.Dynamic.Resource(stack.NodePools)
	list, err := client.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, pool := range list.Items {
		const patch = `{"spec": {"disruption": {"consolidationPolicy": "WhenEmpty"}}}`
		if _, err := client.Patch(ctx, pool.GetName(), types.MergePatchType, []byte(patch), metav1.PatchOptions{}); err != nil {
			return err
		}
	}
	return nil
}

// applyPools waits until they are Ready.
func applyPools(ctx context.Context, scene scenario.Scene, pools []byte) error {
	if err := scene.Apply(ctx, pools); err != nil {
		return err
	}
	list, err := scene.Dynamic.Resource(stack.NodePools).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	return scenario.Await(ctx, "the pools to be Ready", func(ctx context.Context) error {
		for _, pool := range list.Items {
			ready, err := scene.ReadyCondition(ctx, stack.NodePools, pool.GetName())
			if err != nil {
				return err
			}
			if ready.Status != metav1.ConditionTrue {
				return fmt.Errorf("%s: %s", pool.GetName(), ready.Message)
			}
		}
		return nil
	})
}
