package main

import (
	"context"
	_ "embed" // for workload.yaml
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"joiner.sh/joiner/e2e/audit"
	"joiner.sh/joiner/e2e/ec2sim/control"
	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/e2e/stack"
)

//go:embed workload.yaml
var workload []byte

// faultTimeout bounds one fault, with its recovery.
const faultTimeout = 3 * time.Minute

// A trial is one run of faults on a rig, under churn.
type trial struct {
	*rig
	audit   *audit.Recorder
	witness *witness
	churn   *churn

	strangers      []control.Instance
	amnesia, stale []span
	reported       []breach
}

// try applies faults in turn, and hands over a row for each and one for the end. It stops at one that is not recovered from.
func try(ctx context.Context, r *rig, chosen []fault, done func(row)) (err error) {
	t := &trial{rig: r, witness: newWitness()}
	t.churn = newChurn(r.Kube, t.witness)
	if t.audit, err = audit.Record(ctx, r.Kube, t.witness.observe); err != nil {
		return err
	}
	defer t.audit.Stop()
	anchor, err := t.prepare(ctx)
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	go func() { fail(fmt.Errorf("the churn: %w", t.churn.run(ctx))) }()
	if err := t.churn.provision(ctx); err != nil {
		return err
	}

	for _, f := range chosen {
		result := row{name: f.name, recoverWithin: f.recoverWithin, began: time.Now()}
		var stuck error
		if result.timing, stuck = t.apply(ctx, f); stuck != nil {
			result.breaches = []breach{{settles, stuck.Error()}}
		}
		if err := t.judge(ctx, &result, false); err != nil {
			return err
		}
		if done(result); stuck != nil {
			return fmt.Errorf("stopped at %s", f.name)
		}
	}
	end := row{name: "afterwards", began: time.Now()}
	end.breaches = t.settle(ctx, anchor)
	if err := t.judge(ctx, &end, true); err != nil {
		return err
	}
	done(end)
	return nil
}

// prepare starts what stands throughout. It returns a pod that must keep its node whatever happens.
func (t *trial) prepare(ctx context.Context) (anchor string, err error) {
	if t.strangers, err = launchStrangers(ctx, t.Client); err != nil {
		return "", fmt.Errorf("launching instances that are not Joiner's: %w", err)
	}
	if err := t.Apply(ctx, workload); err != nil {
		return "", err
	}
	if _, err := t.awaitWeb(ctx, webPods); err != nil {
		return "", err
	}
	if anchor, err = t.churn.create(ctx, openPool, ""); err != nil {
		return "", err
	}
	return anchor, t.awaitWhole(ctx)
}

func (t *trial) awaitWeb(ctx context.Context, pods int) ([]corev1.Pod, error) {
	return scenario.Scene{Client: t.Client}.AwaitPods(ctx, pods, corev1.PodRunning, webPool)
}

func (t *trial) apply(ctx context.Context, f fault) (timing, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, faultTimeout, fmt.Errorf("gave up after %s", faultTimeout))
	defer cancel()
	took, err := f.apply(t, ctx)
	if err != nil {
		return took, err
	}
	return took, t.awaitWhole(ctx)
}

// awaitWhole waits until the next fault would be the only one.
func (t *trial) awaitWhole(ctx context.Context) error {
	if err := scenario.Await(ctx, "every replica to be ready", t.ready); err != nil {
		return err
	}
	if err := scenario.Await(ctx, "every NATS server to catch up", t.nats.whole); err != nil {
		return err
	}
	_, _, err := t.roles(ctx, publishers...)
	return err
}

// judge adds to a row the breaches that no earlier row has.
func (t *trial) judge(ctx context.Context, result *row, quiet bool) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	// Each is read after what it must explain.
	e := evidence{writes: t.witness.history(quiet), strangers: t.strangers, amnesia: t.amnesia, stale: t.stale}
	e.released = t.churn.releasedPods()
	binds, err := t.audit.Judge()
	if err != nil {
		return err
	}
	e.badBinds = binds.Broken
	if e.calls, err = t.EC2.Calls(ctx, ""); err != nil {
		return err
	}
	if len(e.calls) == 0 || e.calls[0].Seq != 1 {
		return errors.New("ec2sim no longer lists its first calls: run fewer faults")
	}
	if e.instances, err = t.EC2.Instances(ctx); err != nil {
		return err
	}
	if e.rejections, err = t.EC2.Rejections(ctx); err != nil {
		return err
	}
	for _, b := range e.breaches() {
		if !slices.Contains(t.reported, b) {
			t.reported, result.breaches = append(t.reported, b), append(result.breaches, b)
		}
	}
	result.instances = len(e.instances) - len(t.strangers)
	return nil
}

// settle stops the churn and expiry, and wants every pod running with nothing held. It then ends the pods, and wants nothing left.
func (t *trial) settle(ctx context.Context, anchor string) []breach {
	_, err := t.Dynamic.Resource(stack.NodePools).Patch(ctx, webPool, types.MergePatchType,
		[]byte(`{"spec":{"template":{"spec":{"expireAfter":"Never"}}}}`), metav1.PatchOptions{})
	if err == nil {
		err = errors.Join(t.churn.drain(ctx), t.churn.awaitRun(ctx, anchor))
	}
	if err == nil {
		err = scenario.Await(ctx, "the nodes to be left alone", t.unheld)
	}
	if err == nil {
		err = t.endPods(ctx, anchor)
	}
	if err != nil {
		return []breach{{settles, err.Error()}}
	}
	// A surplus node is kept for one registration timeout.
	if err := stack.Await(ctx, 2*scenario.Patience, "every instance to be given back", t.noInstances); err != nil {
		return []breach{{launchedOnce, err.Error()}}
	}
	if err := scenario.Await(ctx, "every node to go", t.noNodes); err != nil {
		return []breach{{settles, err.Error()}}
	}
	return nil
}

func (t *trial) unheld(ctx context.Context) error {
	nodes, err := t.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, node := range nodes.Items {
		if found := holds(&node); len(found) > 0 {
			return fmt.Errorf("%s has %s", node.Name, strings.Join(found, " and "))
		}
	}
	return nil
}

func (t *trial) endPods(ctx context.Context, anchor string) error {
	pods, err := t.awaitWeb(ctx, webPods)
	if err != nil {
		return err
	}
	for _, pod := range pods {
		t.churn.excuse(pod.Name)
	}
	if err := t.Kube.AppsV1().Deployments(metav1.NamespaceDefault).Delete(ctx, webPool, metav1.DeleteOptions{}); err != nil {
		return err
	}
	return t.churn.release(ctx, anchor)
}

func (t *trial) noInstances(ctx context.Context) error {
	instances, err := t.EC2.Instances(ctx)
	if err != nil {
		return err
	}
	for _, instance := range instances[len(t.strangers):] {
		if instance.Live() {
			return fmt.Errorf("%s is %s", instance.ID, instance.State)
		}
	}
	return nil
}

func (t *trial) noNodes(ctx context.Context) error {
	nodes, err := t.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, node := range nodes.Items {
		if node.Name != t.strangers[0].NodeName {
			return fmt.Errorf("%s is left, with the finalizers %q", node.Name, node.Finalizers)
		}
	}
	return nil
}
