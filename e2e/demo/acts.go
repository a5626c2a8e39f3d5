package main

import (
	"context"
	"maps"

	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/e2e/stack"
)

type demo struct {
	scenario.Scene
	*narrator
	addresses stack.Addresses
	recording string

	due      scenario.Due
	fellBack string // NAMESPACE/NAME
}

func (d *demo) fallback(ctx context.Context) error {
	pool := scenario.Provisioner
	d.act("Fallback: a pod needs an m5.large in us-west-2a and prefers spot, but spot is out")
	if err := d.StartFallback(ctx, pool); err != nil {
		return err
	}
	pod, err := d.AwaitFallback(ctx)
	if err != nil {
		return err
	}
	d.fellBack = pod.Namespace + "/" + pod.Name
	message, err := d.CheckFallbackStory(ctx, pod)
	if err != nil {
		return err
	}
	d.checked("%s is Running on the one instance launched, after two Fleet calls", pod.Name)
	d.checked("its Kubernetes Event says: %s", message)

	for _, want := range []struct {
		family scenario.Family
		object string
	}{{scenario.PodsState, pod.Name}, {scenario.NodesAllocatable, pod.Spec.NodeName}, {scenario.PoolsUsage, pool.Name}} {
		series, err := d.AwaitSeries(ctx, want.family, want.object)
		if err != nil {
			return err
		}
		d.checked("%s has %d series for %s", want.family.Name, len(series), want.object)
	}

	d.say("Deleting its Deployment. The Provisioner keeps the empty node for %s, which run during what follows.", pool.EmptyAfter)
	d.due, err = d.Vacate(ctx, pool, scenario.FallbackApp)
	return err
}

func (d *demo) packing(ctx context.Context) error {
	d.act("Packing: 200 pods of several sizes, ten of which arrive while nodes boot")
	packing, err := d.Pack(ctx)
	if err != nil {
		return err
	}
	d.checked("%d pods are Running on %d nodes, for $%.2f an hour; their CPU alone would cost $%.2f on m5",
		len(packing.Pods), len(packing.Instances), packing.PricePerHour, packing.Yardstick)
	d.checked("no pod was launched for twice, and no kubelet rejected one")
	return nil
}

func (d *demo) givingBack(ctx context.Context) error {
	d.act("Giving back: the Deployments are deleted, and this pool keeps empty nodes for %s", scenario.General.EmptyAfter)
	due, err := d.Vacate(ctx, scenario.General, scenario.PackingApps()...)
	if err != nil {
		return err
	}
	maps.Copy(d.due, due)
	if err := d.AwaitGivenBack(ctx, d.due); err != nil {
		return err
	}
	d.checked("all %d nodes were drained and terminated, none early, and no instance is left", len(d.due))
	return nil
}

func (d *demo) noLeak(ctx context.Context) error {
	d.act("No leak: the pools are deleted too, and every series goes with its object")
	if err := d.Delete(ctx, scenario.Manifest(scenario.Provisioner.Manifest), scenario.Manifest(scenario.General.Manifest)); err != nil {
		return err
	}
	for _, family := range []scenario.Family{scenario.PodsState, scenario.NodesAllocatable, scenario.PoolsUsage} {
		if err := d.AwaitNoSeries(ctx, family); err != nil {
			return err
		}
		d.checked("%s has no series left", family.Name)
	}
	return nil
}
