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

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"joiner.sh/joiner/e2e/faults/audit"
	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/e2e/stack"
	"joiner.sh/joiner/internal/decide"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

const (
	// The most that a settled cluster may cost, as a multiple of a fresh plan.
	costTarget = 1.10
	// A cluster has settled once nothing has been under way, or waiting its turn, for this long.
	quietFor       = time.Minute
	settlePatience = 45 * time.Minute
	// The default would hold consolidation back for a quarter of an hour after each regret.
	regretWait = 10 * time.Second
	// The pause between passes in the simulated day. It is no round number, as the search starts where the time says.
	passInterval = 4*time.Minute + 59*time.Second
)

// retire runs a workload, halves it, and judges what the cluster settles at.
func retire(ctx context.Context, b *bench) error {
	whole := b.workloads[burstWorkload]
	halved, err := halve(whole)
	if err != nil {
		return err
	}
	before, err := b.measure(ctx, burstWorkload, whole, 1)
	if err != nil {
		return err
	}
	fresh, err := b.measure(ctx, burstWorkload, halved, 1)
	if err != nil {
		return err
	}
	if len(fresh.Order) == len(before.Order) {
		return errors.New("the workload has no Deployment of two or more replicas, so there is nothing to halve")
	}
	var settled *world.World
	var missed error
	flags := map[stack.Part][]string{stack.Scheduler: {"--regret-wait=" + regretWait.String()}}
	err = b.withStack(ctx, "retire", flags, func(ctx context.Context, local *stack.Stack) error {
		recorder, err := record(ctx, local.Addresses.Kubeconfig)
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
		s := &shrinking{Scene: scenario.Scene{Client: local.Client, Log: log}, recorder: recorder, ledger: newLedger()}
		if _, err := (burst{consolidating: true}).apply(ctx, s.Scene, recorder, whole, len(before.Order)); err != nil {
			return err
		}
		if _, err := s.settle(ctx, "Whole", before); err != nil {
			return err
		}
		s.ledger.counts = counts{}
		if err := s.Apply(ctx, halved); err != nil {
			return err
		}
		ratio, err := s.settle(ctx, "Halved", fresh)
		if ratio > costTarget {
			missed = fmt.Errorf("the cluster settled at %.3f × a fresh plan, and the target is %.2f", ratio, costTarget)
		}
		settled = s.ledger.world
		return err
	})
	if err != nil {
		return err
	}
	return errors.Join(missed, restForADay(ctx, settled))
}

// halve returns the manifests with half of each Deployment's replicas, rounded up.
func halve(manifests []byte) ([]byte, error) {
	var out bytes.Buffer
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(manifests)); ; {
		var object *unstructured.Unstructured
		switch err := decoder.Decode(&object); {
		case errors.Is(err, io.EOF):
			return out.Bytes(), nil
		case err != nil:
			return nil, err
		case object == nil:
			continue
		}
		replicas, found, err := unstructured.NestedInt64(object.Object, "spec", "replicas")
		if found && object.GetKind() == "Deployment" {
			err = unstructured.SetNestedField(object.Object, (replicas+1)/2, "spec", "replicas")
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
	recorder *audit.Recorder
	ledger   *ledger
	table    *table
}

// settle waits for the cluster to run a plan's pods and be quiet, prints its row, and returns its cost over the plan's.
func (s *shrinking) settle(ctx context.Context, title string, plan solved) (float64, error) {
	started := time.Now()
	busyAt, toldAt := started, started
	err := stack.Await(ctx, settlePatience, "the cluster to settle", func(context.Context) error {
		s.ledger.read(s.Log.Entries())
		progress, err := s.recorder.Progress()
		if err != nil {
			return err
		}
		busy := s.ledger.busy()
		if pods := len(plan.Order); busy == "" && (progress.Pods != pods || progress.Running != pods) {
			busy = fmt.Sprintf("%d of %d pods run, and there should be %d", progress.Running, progress.Pods, pods)
		}
		if busy != "" {
			busyAt = time.Now()
		}
		if time.Since(toldAt) >= 20*time.Second {
			toldAt = time.Now()
			fmt.Fprintf(os.Stderr, "%s, %s: %s %s\n", title, time.Since(started).Round(time.Second), s.ledger, busy)
		}
		if time.Since(busyAt) < quietFor {
			return fmt.Errorf("it has not been quiet for %s: %s", quietFor, busy)
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	instances, err := s.EC2.Instances(ctx)
	if err != nil {
		return 0, err
	}
	cost, nodes := 0.0, 0
	for _, instance := range instances {
		if instance.Live() {
			cost, nodes = cost+instance.PricePerHour, nodes+1
		}
	}
	if s.table == nil {
		s.table = newTable("Workload", "Pods", "Nodes", "$/h", "Fresh plan, $/h", "× plan", "Evictions", "Successors on planned nodes",
			"Moves", "Called off", "Launched for moves", "Launched outside moves", "Regrets", "Settled, s")
	}
	c, ratio := s.ledger.counts, cost/plan.cost()
	s.table.row(title, strconv.Itoa(len(plan.Order)), strconv.Itoa(nodes), fixed(cost, 2), fixed(plan.cost(), 2), fixed(ratio, 3),
		strconv.Itoa(c.evictions), c.plannedShare(), strconv.Itoa(c.moves), strconv.Itoa(c.calledOff),
		strconv.Itoa(c.forMoves), strconv.Itoa(c.outsideMoves), strconv.Itoa(c.regrets), fixed(busyAt.Sub(started).Seconds(), 0))
	return ratio, nil
}

// restForADay goes on from a settled world on a virtual clock, with the default settings, and fails if a pass would change anything.
func restForADay(ctx context.Context, w *world.World) error {
	settings, start := decide.DefaultSettings(), w.Time
	var times []time.Duration
	for now := start; now.Sub(start) < 24*time.Hour; now = now.Add(passInterval) {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		publish := func(publisher pb.Publisher, events ...*pb.Event) {
			w.Apply(pb.Entry{Epoch: w.Epoch, Sequence: w.Sequence + 1, Time: now, Publisher: publisher, Events: events})
		}
		for _, source := range []pb.Publisher{pb.Watcher, pb.Launcher} {
			publish(source, &pb.Event{Body: &pb.Event_HeartbeatSent{HeartbeatSent: &pb.Heartbeat{}}})
		}
		began := time.Now()
		retirements, plan := decide.Retire(w, settings, now).Retirements, decide.Move(w, settings, now)
		times = append(times, time.Since(began))
		switch after := now.Sub(start); {
		case len(retirements) > 0:
			return fmt.Errorf("%s into the simulated day, %s would be retired: %s", after, retirements[0].GetNodeName(), retirements[0].GetMessage())
		case plan.Move != nil:
			return fmt.Errorf("%s into the simulated day, %d nodes would be moved: %s",
				after, len(plan.Move.GetRetirements()), plan.Move.GetRetirements()[0].GetMessage())
		case len(plan.Stays) == 0: // as on a stale world, where nothing could move
			return fmt.Errorf("%s into the simulated day, a pass judged no node", after)
		}
		publish(pb.Scheduler, plan.Events(w)...)
	}
	fmt.Printf("\nNothing moved in %d passes over a simulated day. The median pass took %s ms.\n", len(times), milliseconds(median(times)))
	return nil
}
