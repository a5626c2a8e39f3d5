package scenario

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"joiner.sh/joiner/e2e/stack/ec2sim/control"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// FallbackApp is the Deployment whose pod prefers spot.
const FallbackApp = "prefers-spot"

const (
	noSpot         = "UnfulfillableCapacity"
	spotPreference = "spec.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution[0]"
)

// StartFallback takes spot away, then asks a pool, Provisioner or NodePool, for a pod that prefers it.
func (s Scene) StartFallback(ctx context.Context, pool Pool) error {
	if err := s.EC2.TakeCapacity(ctx, control.Outage{CapacityType: control.Spot}); err != nil {
		return err
	}
	if err := s.AddPool(ctx, pool); err != nil {
		return err
	}
	if pool == NodePool {
		return s.Apply(ctx, Manifest("prefers-spot-nodepool.yaml"))
	}
	return s.Apply(ctx, Manifest("prefers-spot.yaml"))
}

// AwaitFallback waits until the pod runs on an open node, and checks that the only
// instance ever launched is an on-demand m5.large in us-west-2a.
func (s Scene) AwaitFallback(ctx context.Context) (corev1.Pod, error) {
	pods, err := s.AwaitPods(ctx, 1, corev1.PodRunning, FallbackApp)
	if err != nil {
		return corev1.Pod{}, err
	}
	pod := pods[0]
	instance, err := s.InstanceOf(ctx, pod)
	if err != nil {
		return pod, err
	}
	if instance.InstanceType != "m5.large" || instance.Zone != "us-west-2a" || instance.CapacityType != control.OnDemand {
		return pod, fmt.Errorf("the pod runs on %+v, want an on-demand m5.large in us-west-2a", instance)
	}
	if err := s.AwaitOpen(ctx, pod.Spec.NodeName); err != nil {
		return pod, err
	}
	return pod, s.CheckLaunched(ctx, 1)
}

// CheckFallbackStory checks that EC2, the log and the pod's Kubernetes Events
// all tell how the pod got its node. It returns the Event that says it all.
func (s Scene) CheckFallbackStory(ctx context.Context, pod corev1.Pod) (string, error) {
	calls, err := s.EC2.Calls(ctx, "CreateFleet")
	if err != nil {
		return "", err
	}
	var got []string
	for _, call := range calls {
		got = append(got, summary(call))
	}
	if want := []string{"spot: " + noSpot, "on-demand: launched 1"}; !slices.Equal(got, want) {
		return "", fmt.Errorf("the Fleet calls were %q, want %q", got, want)
	}

	err = s.Log.AwaitInOrder(ctx,
		Expect{"the pod, unschedulable", func(e *pb.Event) bool { return e.GetPodUnschedulable().GetUid() == string(pod.UID) }},
		Expect{"a request for spot", requests(pb.CapacityType_CAPACITY_TYPE_SPOT)},
		Expect{"its failure with " + noSpot, func(e *pb.Event) bool { return e.GetLaunchFailed().GetCode() == noSpot }},
		Expect{"the dropped preference, and why", func(e *pb.Event) bool {
			r := e.GetPodRelaxed()
			return slices.Contains(r.GetPodUids(), string(pod.UID)) && r.GetConstraint() == spotPreference && strings.Contains(r.GetReason(), noSpot)
		}},
		Expect{"a request for on-demand", requests(pb.CapacityType_CAPACITY_TYPE_ON_DEMAND)},
		OfType("launch.succeeded"),
		OfType("node.admitted"),
	)
	if err != nil {
		return "", err
	}
	return s.AwaitKubernetesEvent(ctx, pod, "Placed", noSpot, spotPreference, "m5.large", "on-demand", "us-west-2a")
}

func summary(call control.Call) string {
	switch {
	case call.Fleet == nil || call.Outcome != control.OK:
		return call.Outcome + ": " + call.Message
	case len(call.InstanceIDs) == 0:
		return call.Fleet.CapacityType + ": " + strings.Join(call.Fleet.Errors, ", ")
	}
	return fmt.Sprintf("%s: launched %d", call.Fleet.CapacityType, len(call.InstanceIDs))
}

func requests(capacity pb.CapacityType) func(*pb.Event) bool {
	return func(e *pb.Event) bool {
		offerings := e.GetLaunchRequested().GetOfferings()
		return len(offerings) > 0 && offerings[0].GetCapacityType() == capacity
	}
}
