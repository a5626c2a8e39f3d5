package main

// The faults in this file are in pods and nodes. Joiner itself is left whole, and must go on serving the others.

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/e2e/stack"
	"joiner.sh/joiner/e2e/stack/ec2sim/control"
	"joiner.sh/joiner/internal/model"
)

// awaitPause lets the sick pod use up its rounds, and goes on for long enough to see one that it should not get.
func (t *trial) awaitPause(ctx context.Context) (timing, error) {
	err := stack.Await(ctx, faultTimeout, "the sick pod's nodes to be given up", func(ctx context.Context) error {
		instances, err := t.EC2.Instances(ctx)
		ended := 0
		for _, instance := range instances {
			if instance.InstanceType == gpuType && !instance.Live() {
				ended++
			}
		}
		if ended < waste.Rounds {
			return errors.Join(err, fmt.Errorf("%d of %d were", ended, waste.Rounds))
		}
		return nil
	})
	if err != nil {
		return timing{}, err
	}
	if err := stack.Endure(ctx, outage); err != nil {
		return timing{}, err
	}
	return t.resume(ctx, func() error { return nil })
}

func values(count int) (all []string) {
	for i := range count {
		all = append(all, fmt.Sprintf("%s-%d", strings.Repeat("x", 58), i))
	}
	return all
}

func requiring(key string, values []string) *corev1.NodeSelectorTerm {
	return &corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}}}
}

// hostile makes a pod that asks for one of thousands of values of a label.
func hostile(name, key string, count int) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Name, pod.Labels, pod.Spec.NodeSelector = name, map[string]string{"app": name}, nil
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{*requiring(key, values(count))}},
		}}
	}
}

func spreadOverTickets(pod *corev1.Pod) {
	pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
		TopologyKey: ticketLabel, MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: &metav1.LabelSelector{MatchLabels: pod.Labels},
	}}
}

// hostilePods adds a pod just within the limits, which every pool refuses at length, and one past them.
// Both must be told no, while a new pod gets a node, an interrupted node is drained and the scheduler keeps its term.
func (t *trial) hostilePods(ctx context.Context) (timing, error) {
	const huge, spread = "huge", "spread"
	scene := scenario.Scene{Client: t.Client}
	term, err := t.nats.term(ctx, stack.Scheduler)
	if err != nil {
		return timing{}, err
	}
	took, err := t.resume(ctx, func() error {
		_, hugeErr := t.churn.create(ctx, "", huge, hostile(huge, model.LabelPool, 2000))
		_, spreadErr := t.churn.create(ctx, "", spread, hostile(spread, ticketLabel, 4000), spreadOverTickets)
		return errors.Join(hugeErr, spreadErr, t.interrupt(ctx, slowApp))
	})
	if err != nil {
		return took, err
	}
	pods, err := scene.AwaitPods(ctx, 2, corev1.PodPending, huge, spread)
	if err != nil {
		return took, err
	}
	for _, pod := range pods {
		if _, err := scene.AwaitKubernetesEvent(ctx, pod, "Refused"); err != nil {
			return took, err
		}
	}
	if _, err := scene.AwaitPods(ctx, 1, corev1.PodRunning, slowApp); err != nil {
		return took, err
	}
	if now, err := t.nats.term(ctx, stack.Scheduler); err != nil || now != term {
		return took, errors.Join(err, errors.New("the scheduler has lost its term"))
	}
	return took, errors.Join(t.churn.release(ctx, huge), t.churn.release(ctx, spread))
}

// interrupt has AWS warn that it will reclaim the instance of an app's only pod, and waits until that pod is evicted.
func (t *trial) interrupt(ctx context.Context, app string) error {
	scene := scenario.Scene{Client: t.Client}
	pods, err := scene.AwaitPods(ctx, 1, corev1.PodRunning, app)
	if err != nil {
		return err
	}
	instance, err := scene.InstanceOf(ctx, pods[0])
	if err == nil {
		err = scene.AwaitOpen(ctx, instance.NodeName)
	}
	if err != nil {
		return err
	}
	t.interrupted[instance.ID] = time.Now()
	// A spot warning would also rule the instance's offering out, which other pools need.
	if err := t.EC2.Notify(ctx, control.Notice{Kind: control.ScheduledChange, InstanceID: instance.ID}); err != nil {
		return err
	}
	return scenario.Await(ctx, "the interrupted node to be drained", func(context.Context) error {
		if running(t.witness.pod(pods[0].Name)) {
			return fmt.Errorf("%s still runs", pods[0].Name)
		}
		return nil
	})
}

// darken cuts off the zone that a new pod prefers and that holds the local volume. The pod must get a node elsewhere.
func (t *trial) darken(ctx context.Context) (timing, error) {
	start := time.Now()
	if err := t.EC2.Darken(ctx, control.DarkZone{Zone: darkZone}); err != nil {
		return timing{}, err
	}
	name, err := t.churn.create(ctx, roamingPool, "", func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{
				{Weight: 1, Preference: *requiring(corev1.LabelTopologyZone, []string{darkZone})},
			},
		}}
	})
	if err == nil {
		err = stack.Await(ctx, faultTimeout, "a node in another zone", func(context.Context) error { return t.churn.haveRun(name) })
	}
	t.darkness = append(t.darkness, span{from: start, to: time.Now()})
	if err != nil {
		return timing{}, err
	}
	return timing{recovery: time.Since(start)}, errors.Join(t.EC2.ClearDarkZones(ctx), t.churn.release(ctx, name))
}
