package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"joiner.sh/joiner/e2e/faults/audit"
	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/e2e/stack"
)

const (
	// After the halving, the cost must come to this multiple of a fresh plan within stepLimit.
	costTarget = 1.05
	stepLimit  = 10 * time.Minute
	// Karpenter took this many evictions after the halving of retirePods pods. A larger workload may take more, in proportion.
	karpenterEvictions = 437
	retirePods         = 1000
	// A step ends early once its cost meets the target and has stayed put for quietFor.
	// One that is not judged also ends at any cost that has stayed put for stalledFor.
	quietFor   = time.Minute
	stalledFor = 3 * time.Minute
)

// A step is one change to the workload.
type step struct {
	title     string
	manifests []byte
	fresh     solved
	judged    bool
}

// retire scales a workload up, rolls it and halves it, and judges what the cluster then costs.
func retire(ctx context.Context, b *bench) error {
	steps, err := b.retireSteps(ctx)
	if err != nil {
		return err
	}
	// Nodes boot as fast as they did for Karpenter. The services keep their defaults.
	flags := map[stack.Part][]string{stack.EC2Sim: {"--boot-time=5s"}}
	return b.withStack(ctx, "retire", flags, func(ctx context.Context, local *stack.Stack) error {
		evictions := newEvictions()
		recorder, err := record(ctx, local.Addresses.Kubeconfig, evictions.observe)
		if err != nil {
			return err
		}
		defer recorder.Stop()
		log, err := scenario.Follow(ctx, local.Addresses, nil)
		if err != nil {
			return err
		}
		defer log.Close()
		defer keepRecording(ctx, local)
		s := &shrinking{Scene: scenario.Scene{Client: local.Client, Log: log}, recorder: recorder, evictions: evictions, ledger: newLedger()}
		s.table = newTable("Step", "Pods", "Nodes", "$/h", "Fresh plan, $/h", "× plan", "Evictions", "Most unready by eviction",
			"Successors on the planned node", "On a node counted on", "Moves", "Called off", "Launched for moves", "Launched outside moves", "Regrets", "Last change, s")
		var last result
		for i, step := range steps {
			if last, err = s.take(ctx, step, i == 0); err != nil {
				return err
			}
		}
		return last.judge(len(steps[0].fresh.Order))
	})
}

func (b *bench) retireSteps(ctx context.Context) ([]step, error) {
	rolled, err := editDeployments(b.retiring, roll)
	if err != nil {
		return nil, err
	}
	halved, err := editDeployments(rolled, halve)
	if err != nil {
		return nil, err
	}
	whole, err := b.measure(ctx, burstWorkload, b.retiring, 1)
	if err != nil {
		return nil, err
	}
	half, err := b.measure(ctx, burstWorkload, halved, 1)
	if err != nil {
		return nil, err
	}
	if len(half.Order) == len(whole.Order) {
		return nil, errors.New("the workload has no Deployment of two or more replicas, so there is nothing to halve")
	}
	return []step{{"Scaled up", b.retiring, whole, false}, {"Rolled", rolled, whole, false}, {"Halved", halved, half, true}}, nil
}

// roll changes a Deployment's template, as kubectl rollout restart does.
func roll(deployment map[string]any) error {
	return unstructured.SetNestedField(deployment, "true", "spec", "template", "metadata", "annotations", "bench/rolled")
}

// halve rounds up.
func halve(deployment map[string]any) error {
	replicas, found, err := unstructured.NestedInt64(deployment, "spec", "replicas")
	if !found {
		return err
	}
	return unstructured.SetNestedField(deployment, (replicas+1)/2, "spec", "replicas")
}

func editDeployments(manifests []byte, edit func(map[string]any) error) ([]byte, error) {
	var out bytes.Buffer
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(manifests)); ; {
		var object *unstructured.Unstructured
		err := decoder.Decode(&object)
		switch {
		case errors.Is(err, io.EOF):
			return out.Bytes(), nil
		case err != nil:
			return nil, err
		case object == nil:
			continue
		case object.GetKind() == "Deployment":
			err = edit(object.Object)
		}
		out.WriteString("---\n")
		if err := errors.Join(err, json.NewEncoder(&out).Encode(object)); err != nil {
			return nil, fmt.Errorf("%s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
}

// keepRecording leaves the log beside the services' own, for joiner why.
func keepRecording(ctx context.Context, local *stack.Stack) {
	path := filepath.Join(filepath.Dir(local.Addresses.Kubeconfig), "logs", "retire.jlog")
	if err := scenario.Record(context.WithoutCancel(ctx), local.Addresses, path); err != nil {
		fmt.Fprintf(os.Stderr, "The log was not recorded: %v\n", err)
	}
}

type shrinking struct {
	scenario.Scene
	recorder  *audit.Recorder
	evictions *evictions
	ledger    *ledger
	table     *table
}

// A result is the cluster at one moment of a step.
type result struct {
	cost, ratio      float64
	nodes, evictions int
	// busy says what is under way, or is "".
	busy string
}

func (r result) judge(pods int) error {
	var missed []error
	if r.ratio > costTarget {
		missed = append(missed, fmt.Errorf("%s after the halving the cluster cost %.3f × a fresh plan, and the target is %.2f", stepLimit, r.ratio, costTarget))
	}
	if limit := karpenterEvictions * max(pods, retirePods) / retirePods; r.evictions >= limit {
		missed = append(missed, fmt.Errorf("the halving took %d evictions, and the target is fewer than %d", r.evictions, limit))
	}
	return errors.Join(missed...)
}

// take makes a step's change, watches the cluster until the step ends, and prints its row.
func (s *shrinking) take(ctx context.Context, step step, first bool) (now result, err error) {
	s.evictions.reset()
	s.ledger.counts = counts{}
	started := time.Now()
	if first {
		_, err = burst{consolidating: true}.apply(ctx, s.Scene, s.recorder, step.manifests, len(step.fresh.Order))
	} else {
		err = s.Apply(ctx, step.manifests)
	}
	if err != nil {
		return now, err
	}
	changedAt, toldAt, rolledOut := time.Now(), started, false
	for tick, ended := time.Tick(time.Second), false; !ended; {
		select {
		case <-ctx.Done():
			return now, context.Cause(ctx)
		case <-tick:
		}
		before := now
		if now, err = s.look(ctx, step); err != nil {
			return now, err
		}
		if !rolledOut {
			if rolledOut, err = s.rolledOut(ctx); err != nil {
				return now, err
			}
		}
		if now != before || now.busy != "" || !rolledOut {
			changedAt = time.Now()
		}
		if time.Since(toldAt) >= 20*time.Second {
			toldAt = time.Now()
			fmt.Fprintf(os.Stderr, "%s, %s: %d nodes at %.3f × a fresh plan, after %d moves and %d evictions. %s\n",
				step.title, time.Since(started).Round(time.Second), now.nodes, now.ratio, s.ledger.moves, now.evictions, now.busy)
		}
		still := time.Since(changedAt)
		ended = time.Since(started) >= stepLimit || now.ratio <= costTarget && still >= quietFor || !step.judged && still >= stalledFor
	}
	s.print(step, now, changedAt.Sub(started))
	if !rolledOut {
		return now, fmt.Errorf("%s: the Deployments were not all up to date and available within %s. %s", step.title, stepLimit, now.busy)
	}
	return now, nil
}

func (s *shrinking) look(ctx context.Context, step step) (r result, err error) {
	s.ledger.read(s.Log.Entries())
	progress, err := s.recorder.Progress()
	if err != nil {
		return r, err
	}
	instances, err := s.EC2.Instances(ctx)
	if err != nil {
		return r, err
	}
	for _, instance := range instances {
		if instance.Live() {
			r.cost, r.nodes = r.cost+instance.PricePerHour, r.nodes+1
		}
	}
	r.ratio = r.cost / step.fresh.cost()
	r.evictions, _ = s.evictions.counts()
	if pods := len(step.fresh.Order); progress.Pods != pods || progress.Running != pods {
		r.busy = fmt.Sprintf("%d of %d pods run, and there should be %d.", progress.Running, progress.Pods, pods)
	} else if s.ledger.busy() {
		r.busy = "A move or a launch is under way."
	}
	return r, nil
}

// rolledOut reports whether every Deployment has all of its replicas, and only those of its latest template.
func (s *shrinking) rolledOut(ctx context.Context) (bool, error) {
	deployments, err := s.Kube.AppsV1().Deployments(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return false, err
	}
	for _, d := range deployments.Items {
		wanted, status := *d.Spec.Replicas, d.Status
		if status.ObservedGeneration != d.Generation || status.Replicas != wanted || status.UpdatedReplicas != wanted || status.AvailableReplicas != wanted {
			return false, nil
		}
	}
	return true, nil
}

func (s *shrinking) print(step step, r result, took time.Duration) {
	c := s.ledger.counts
	_, mostUnready := s.evictions.counts()
	landed := s.evictions.landings(s.ledger)
	s.table.row(step.title, strconv.Itoa(len(step.fresh.Order)), strconv.Itoa(r.nodes), fixed(r.cost, 2), fixed(step.fresh.cost(), 2), fixed(r.ratio, 3),
		strconv.Itoa(r.evictions), strconv.Itoa(mostUnready), landed.share(landed.asPlanned), landed.share(landed.countedOn),
		strconv.Itoa(c.moves), strconv.Itoa(c.calledOff), strconv.Itoa(c.forMoves), strconv.Itoa(c.outsideMoves), strconv.Itoa(c.regrets), fixed(took.Seconds(), 0))
}
