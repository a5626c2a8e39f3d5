package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/e2e/stack"
	"joiner.sh/joiner/e2e/stack/ec2sim/control"
)

// Each of these kills one service at the point of the fallback where that hurts most.
// EC2 holds back a reply, or a node keeps a taint, so that the point is not missed.

func TestKillWatcherBeforeTheNodeRegisters(t *testing.T) {
	ctx, s := holdFleet(t, control.OnDemand)
	shared.Kill(stack.Watcher)
	must(t, s.EC2.Release(ctx))
	must(t, scenario.Await(ctx, "the node to register unseen", func(ctx context.Context) error {
		instances, err := s.EC2.Instances(ctx)
		if err == nil && !instances[0].Joined {
			return errors.New("it has not: " + instances[0].JoinProblem)
		}
		return err
	}))
	restartAndFinish(t, ctx, s, stack.Watcher)
}

func TestKillSchedulerBeforeItsLaunchFails(t *testing.T) {
	ctx, s := holdFleet(t, control.Spot)
	shared.Kill(stack.Scheduler)
	must(t, s.EC2.Release(ctx))
	must(t, s.Log.AwaitInOrder(ctx, scenario.OfType("launch.failed")))
	restartAndFinish(t, ctx, s, stack.Scheduler)
}

func TestKillLauncherBeforeItHearsOfItsInstance(t *testing.T) {
	ctx, s := holdFleet(t, control.OnDemand)
	shared.Kill(stack.Launcher)
	must(t, s.CheckLaunched(ctx, 1))
	restartAndFinish(t, ctx, s, stack.Launcher)
}

func TestKillStewardWhileItsNodeIsCordoned(t *testing.T) {
	ctx, s := running(t, nil)
	must(t, s.EC2.SetQuirks(ctx, control.Quirks{
		Taint:    "node.cloudprovider.kubernetes.io/uninitialized=true:NoSchedule",
		TaintFor: control.Duration(6 * time.Second),
	}))
	must(t, s.StartFallback(ctx, scenario.Provisioner))
	must(t, s.Log.AwaitInOrder(ctx, scenario.OfType("node.admitted")))
	shared.Kill(stack.Steward)
	nodes, err := s.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	must(t, err)
	if len(nodes.Items) != 1 || !nodes.Items[0].Spec.Unschedulable {
		t.Fatalf("the steward left %+v, want one cordoned node", nodes.Items)
	}
	restartAndFinish(t, ctx, s, stack.Steward)
}

func TestKillMetricsWhileThePodIsPending(t *testing.T) {
	ctx, s := holdFleet(t, control.OnDemand)
	pods, err := s.AwaitPods(ctx, 1, corev1.PodPending, scenario.FallbackApp)
	must(t, err)
	awaitPhaseSeries(t, ctx, s, pods[0].Name, corev1.PodPending)
	shared.Kill(stack.Metrics)
	must(t, s.EC2.Release(ctx))
	_, err = s.AwaitFallback(ctx)
	must(t, err)
	restartAndFinish(t, ctx, s, stack.Metrics)
}

func TestNATSLosesAllItsData(t *testing.T) {
	ctx, s := running(t, nil)
	must(t, s.StartFallback(ctx, scenario.Provisioner))
	first, err := s.AwaitFallback(ctx)
	must(t, err)

	must(t, shared.Wipe(stack.NATS))
	// An m5.large has room for one replica only. The second arrives while there is no log.
	_, err = s.Kube.AppsV1().Deployments(first.Namespace).Patch(ctx, scenario.FallbackApp,
		types.MergePatchType, []byte(`{"spec":{"replicas":2}}`), metav1.PatchOptions{})
	must(t, err)
	must(t, shared.Start(ctx, stack.NATS))

	pods, err := s.AwaitPods(ctx, 2, corev1.PodRunning, scenario.FallbackApp)
	must(t, err)
	must(t, s.Log.AwaitSettled(ctx))
	if !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.UID == first.UID }) {
		t.Errorf("pod %s did not survive", first.Name)
	}
	must(t, s.CheckLaunched(ctx, 2))
	for _, pod := range pods {
		_, err := s.InstanceOf(ctx, pod)
		must(t, err)
		_, err = s.AwaitSeries(ctx, scenario.NodesAllocatable, pod.Spec.NodeName)
		must(t, err)
	}
}

// holdFleet plays the fallback until EC2 has performed the call for a capacity type, but not answered it.
func holdFleet(t *testing.T, capacityType string) (context.Context, scenario.Scene) {
	t.Helper()
	ctx, s := running(t, nil)
	must(t, s.EC2.Inject(ctx, control.Fault{Action: "CreateFleet", CapacityType: capacityType, Count: 1, Reply: control.Hold}))
	must(t, s.StartFallback(ctx, scenario.Provisioner))
	must(t, scenario.Await(ctx, "the Fleet call for "+capacityType, func(ctx context.Context) error {
		calls, err := s.EC2.Calls(ctx, "CreateFleet")
		if err == nil && !slices.ContainsFunc(calls, func(call control.Call) bool { return call.Reply == control.Hold }) {
			return fmt.Errorf("it is not among the %d so far", len(calls))
		}
		return err
	}))
	return ctx, s
}

func restartAndFinish(t *testing.T, ctx context.Context, s scenario.Scene, service stack.Part) {
	t.Helper()
	must(t, shared.Start(ctx, service))
	pod, err := s.AwaitFallback(ctx)
	must(t, err)
	awaitPhaseSeries(t, ctx, s, pod.Name, corev1.PodRunning)
	must(t, s.Log.AwaitSettled(ctx))
	must(t, s.CheckLaunched(ctx, 1))
}

// awaitPhaseSeries waits until a pod has one state series, and that shows a phase.
func awaitPhaseSeries(t *testing.T, ctx context.Context, s scenario.Scene, pod string, phase corev1.PodPhase) {
	t.Helper()
	label := fmt.Sprintf("phase=%q", phase)
	must(t, scenario.Await(ctx, "one series with "+label, func(ctx context.Context) error {
		series, err := s.Series(ctx, scenario.PodsState, pod)
		if err == nil && (len(series) != 1 || !strings.Contains(series[0], label)) {
			return fmt.Errorf("the pod has %q", series)
		}
		return err
	}))
}
