package e2e_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/e2e/stack"
	"joiner.sh/joiner/e2e/stack/ec2sim/control"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestFallbackFromSpot(t *testing.T) {
	for _, pool := range []scenario.Pool{scenario.Provisioner, scenario.NodePool} {
		t.Run(pool.Resource.Resource, func(t *testing.T) {
			ctx, s := running(t, nil)
			must(t, s.StartFallback(ctx, pool))
			pod, err := s.AwaitFallback(ctx)
			must(t, err)
			_, err = s.CheckFallbackStory(ctx, pod)
			must(t, err)
		})
	}
}

func TestFallbackToAnotherZone(t *testing.T) {
	ctx, s := running(t, nil)
	must(t, s.EC2.TakeCapacity(ctx, control.Outage{Zone: "us-west-2a"}))
	must(t, s.AddPool(ctx, scenario.General))
	must(t, s.Apply(ctx, scenario.Manifest("zone-or-any.yaml")))

	pods, err := s.AwaitPods(ctx, 1, corev1.PodRunning, "zone-or-any")
	must(t, err)
	instance, err := s.InstanceOf(ctx, pods[0])
	must(t, err)
	if instance.Zone == "us-west-2a" {
		t.Errorf("the pod runs in %s, which is out", instance.Zone)
	}
	must(t, s.CheckLaunched(ctx, 1))

	calls, err := s.EC2.Calls(ctx, "CreateFleet")
	must(t, err)
	if first := calls[0].Fleet.Overrides; slices.ContainsFunc(first, func(o control.Override) bool { return o.Zone != "us-west-2a" }) {
		t.Errorf("the first Fleet call went beyond the first term: %+v", first)
	}
	const firstTerm = "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms[0]"
	must(t, s.Log.AwaitInOrder(ctx,
		scenario.OfType("launch.failed"),
		scenario.Expect{What: "the first term, passed over", Match: func(e *pb.Event) bool { return e.GetPodRelaxed().GetConstraint() == firstTerm }},
		scenario.OfType("launch.succeeded"),
	))
}

func TestOnlyZoneIsOutThenReturns(t *testing.T) {
	const unavailableFor = 8 * time.Second
	ctx, s := running(t, flags{stack.Launcher: {"--unavailable-for=" + unavailableFor.String()}})
	must(t, s.EC2.TakeCapacity(ctx, control.Outage{Zone: "us-west-2a"}))
	must(t, s.AddPool(ctx, scenario.General))
	must(t, s.Apply(ctx, scenario.Manifest("zone-only.yaml")))

	var calls []control.Call
	must(t, scenario.Await(ctx, "a second Fleet call", func(ctx context.Context) (err error) {
		if calls, err = s.EC2.Calls(ctx, "CreateFleet"); err == nil && len(calls) < 2 {
			return fmt.Errorf("there were %d", len(calls))
		}
		return err
	}))
	if gap := calls[1].Time.Sub(calls[0].Time); gap < unavailableFor {
		t.Errorf("Fleet was asked again after %s, though the offering was marked for %s", gap, unavailableFor)
	}
	must(t, s.CheckLaunched(ctx, 0))
	pods, err := s.AwaitPods(ctx, 1, corev1.PodPending, "zone-only")
	must(t, err)
	_, err = s.AwaitKubernetesEvent(ctx, pods[0], "Refused", calls[0].Fleet.Errors...)
	must(t, err)

	must(t, s.EC2.ReturnCapacity(ctx, control.Outage{}))
	pods, err = s.AwaitPods(ctx, 1, corev1.PodRunning, "zone-only")
	must(t, err)
	instance, err := s.InstanceOf(ctx, pods[0])
	must(t, err)
	if instance.Zone != "us-west-2a" {
		t.Errorf("the pod runs in %s, though it requires us-west-2a", instance.Zone)
	}
	must(t, s.CheckLaunched(ctx, 1))
	for _, event := range s.Log.Events() {
		if relaxed := event.GetPodRelaxed(); relaxed != nil {
			t.Errorf("a pod's only term was relaxed: %v", relaxed)
		}
	}
}
