package main

import (
	"context"
	_ "embed" // for workload.yaml
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"joiner.sh/joiner/e2e/faults/audit"
	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/e2e/stack"
	"joiner.sh/joiner/e2e/stack/ec2sim/control"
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

	strangers         []control.Instance
	amnesia, stale    []span
	outages, darkness []span
	interrupted       map[string]time.Time
	reported          []breach
}

// try applies faults in turn, and hands over a row for each and one for the end. It stops at one that is not recovered from.
func try(ctx context.Context, r *rig, chosen []fault, done func(row)) (err error) {
	t := &trial{rig: r, witness: newWitness(), interrupted: map[string]time.Time{}}
	t.churn = newChurn(r.Kube, t.witness)
	if t.audit, err = audit.RecordWith(ctx, r.Kube, watches(r.Kube), t.witness.observe); err != nil {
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
	rolling, stopRolling := context.WithCancel(ctx)
	defer stopRolling()
	go func() {
		if err := t.roll(rolling); rolling.Err() == nil {
			fail(fmt.Errorf("the rollouts: %w", err))
		}
	}()
	if err := t.churn.provision(ctx); err != nil {
		return err
	}

	wanted := slices.Clone(everyRun)
	for _, f := range chosen {
		wanted = append(wanted, f.brings...)
		result := row{name: f.name, recoverWithin: f.recoverWithin, began: time.Now()}
		var stuck error
		if result.timing, stuck = t.apply(ctx, f); stuck != nil {
			result.breaches = []breach{{settles, stuck.Error()}}
		}
		if !f.ordinary {
			t.outages = append(t.outages, span{from: result.began, to: time.Now()})
		}
		if err := t.judge(ctx, &result, false); err != nil {
			return err
		}
		if done(result); stuck != nil {
			return fmt.Errorf("stopped at %s", f.name)
		}
	}
	end := row{name: "afterwards", began: time.Now()}
	if end.unmet, err = t.awaitCases(ctx, wanted); err != nil {
		return err
	}
	stopRolling()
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
	err = errors.Join(
		t.EC2.SetQuirks(ctx, control.Quirks{InstanceType: gpuType, NoDevices: true}),
		t.EC2.StartLoadBalancer(ctx, control.LoadBalancer{DeregistrationDelay: control.Duration(deregistrationDelay)}),
		t.Apply(ctx, workload, awkward),
	)
	if err != nil {
		return "", err
	}
	if _, err := t.churn.create(ctx, openPool, sickPod, wantsGPU); err != nil {
		return "", err
	}
	if err := t.awaitReplicas(ctx); err != nil {
		return "", err
	}
	if anchor, err = t.churn.create(ctx, openPool, ""); err != nil {
		return "", err
	}
	return anchor, t.awaitWhole(ctx)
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
	e, err := t.gather(ctx, quiet)
	if err != nil {
		return err
	}
	breaches, _ := e.verdict()
	for _, b := range breaches {
		if !slices.Contains(t.reported, b) {
			t.reported, result.breaches = append(t.reported, b), append(result.breaches, b)
		}
	}
	result.instances = len(e.instances) - len(t.strangers)
	return nil
}

// gather reads each piece of evidence after what it must explain.
func (t *trial) gather(ctx context.Context, quiet bool) (evidence, error) {
	e := evidence{
		takenAt: time.Now(), quiet: quiet, writes: t.witness.history(quiet), strangers: t.strangers,
		amnesia: t.amnesia, stale: t.stale, outages: t.outages, darkness: t.darkness, interrupted: t.interrupted,
	}
	if !quiet && len(e.writes) > 0 {
		e.takenAt = e.writes[len(e.writes)-1].seenAt
	}
	e.released = t.churn.releasedPods()
	var err error
	if e.binds, err = t.audit.Judge(); err != nil {
		return e, err
	}
	if e.traffic, err = t.EC2.Traffic(ctx); err != nil {
		return e, err
	}
	if e.calls, err = t.EC2.Calls(ctx, ""); err != nil {
		return e, err
	}
	if len(e.calls) == 0 || e.calls[0].Seq != 1 {
		return e, errors.New("ec2sim no longer lists its first calls: run fewer faults")
	}
	if e.instances, err = t.EC2.Instances(ctx); err != nil {
		return e, err
	}
	e.rejections, err = t.EC2.Rejections(ctx)
	return e, err
}

// awaitCases lets a short run go on until the checks have met all the wanted cases. It returns those that never came.
func (t *trial) awaitCases(ctx context.Context, wanted []trialCase) ([]trialCase, error) {
	for deadline := time.Now().Add(faultTimeout); ; {
		e, err := t.gather(ctx, false)
		if err != nil {
			return nil, err
		}
		_, met := e.verdict()
		if wanted = slices.DeleteFunc(wanted, func(c trialCase) bool { return met[c] }); len(wanted) == 0 || time.Now().After(deadline) {
			return wanted, nil
		}
		if err := stack.Endure(ctx, arrivalEvery); err != nil {
			return nil, err
		}
	}
}

// settle stops the churn and expiry, and wants every pod running with nothing held. It then ends the pods, and wants nothing left.
func (t *trial) settle(ctx context.Context, anchor string) []breach {
	err := t.churn.release(ctx, sickPod)
	for _, pool := range expiringPools {
		_, patchErr := t.Dynamic.Resource(stack.NodePools).Patch(ctx, pool, types.MergePatchType,
			[]byte(`{"spec":{"template":{"spec":{"expireAfter":"Never"}}}}`), metav1.PatchOptions{})
		err = errors.Join(err, patchErr)
	}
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
		node.Spec.Taints = scenario.Taints(&node) // Steering lasts for as long as a node should go.
		if found := holds(&node); len(found) > 0 {
			return fmt.Errorf("%s has %s", node.Name, strings.Join(found, " and "))
		}
	}
	return nil
}

func (t *trial) endPods(ctx context.Context, anchor string) error {
	if err := t.awaitReplicas(ctx); err != nil {
		return err
	}
	pods, err := scenario.Scene{Client: t.Client}.Pods(ctx, webPool)
	if err != nil {
		return err
	}
	for _, pod := range pods {
		t.churn.excuse(pod.Name)
	}
	return errors.Join(t.endWorkloads(ctx), t.churn.release(ctx, anchor))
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
