package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"joiner.sh/joiner/e2e/faults/audit"
	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/e2e/stack"
)

const burstPatience = 10 * time.Minute

// A burst applies a whole workload to a stack, and waits until every pod runs.
type burst struct {
	name, title string
	steward     []string // its flags
	poolFirst   bool
	// consolidating leaves the pools their own policy.
	consolidating bool
}

func burstTable() *table {
	return newTable("Run", "Pods", "$/h", "Nodes", "Fleet calls", "Rejected", "Binds that broke a rule", "Peak, MiB", "All running, s")
}

func (u burst) part() part { return part{u.name, u.run} }

func (u burst) run(ctx context.Context, b *bench) error {
	manifests := b.workloads[burstWorkload]
	plan, err := b.measure(ctx, burstWorkload, manifests, 1)
	if err != nil {
		return err
	}
	pods := len(plan.Order)
	flags := map[stack.Part][]string{stack.EC2Sim: {"--boot-spread=15s"}, stack.Steward: u.steward}
	return b.withStack(ctx, u.name, flags, func(ctx context.Context, local *stack.Stack) error {
		recorder, err := record(ctx, local.Addresses.Kubeconfig)
		if err != nil {
			return err
		}
		defer recorder.Stop()
		peak := watchMemory(ctx)
		took, err := u.apply(ctx, scenario.Scene{Client: local.Client}, recorder, manifests, pods)
		if err == nil { // A scrape of every series takes memory too.
			_, err = stack.Get(ctx, local.Addresses.Services[stack.Metrics]+"/metrics")
		}
		resident, unmeasured := peak()
		if err := errors.Join(err, unmeasured); err != nil {
			return err
		}
		o, err := outcomeOf(ctx, local, recorder)
		if err != nil {
			return err
		}
		b.bursts.row(u.title, strconv.Itoa(pods), fixed(o.cost, 2), strconv.Itoa(o.nodes), strconv.Itoa(o.calls), strconv.Itoa(o.rejected),
			fmt.Sprintf("%d held, %d open, of %d", o.BrokenHeld, len(o.Broken)-o.BrokenHeld, o.Binds), resident.String(), fixed(took.Seconds(), 0))
		if len(o.Broken) > 0 {
			fmt.Fprintln(os.Stderr, strings.Join(o.Broken[:min(len(o.Broken), 5)], "\n"))
		}
		return nil
	})
}

// record watches in protobuf, which takes far less of the machine that is being measured.
func record(ctx context.Context, kubeconfig string, observers ...func(watch.Event)) (*audit.Recorder, error) {
	file, err := clientcmd.LoadFromFile(kubeconfig)
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if err != nil {
		return nil, err
	}
	config.ContentType = runtime.ContentTypeProtobuf
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return audit.Record(ctx, client, observers...)
}

// apply returns the time from when both the pools and the first pods are there, until all run.
func (u burst) apply(ctx context.Context, scene scenario.Scene, recorder *audit.Recorder, manifests []byte, pods int) (time.Duration, error) {
	await := func(what string, count func(audit.Progress) int) error {
		return stack.Await(ctx, burstPatience, fmt.Sprintf("%d %s pods", pods, what), func(context.Context) error {
			progress, err := recorder.Progress()
			if err == nil && count(progress) < pods {
				return fmt.Errorf("there are %+v", progress)
			}
			return err
		})
	}
	pools, rest, err := splitPools(manifests)
	if err != nil {
		return 0, err
	}
	addPools := applyEmptyOnly
	if u.consolidating {
		addPools = applyPools
	}
	if u.poolFirst {
		if err := addPools(ctx, scene, pools); err != nil {
			return 0, err
		}
	}
	started := time.Now()
	if err := scene.Apply(ctx, rest); err != nil {
		return 0, err
	}
	if !u.poolFirst {
		if err := await("unschedulable", func(p audit.Progress) int { return p.Unschedulable }); err != nil {
			return 0, err
		}
		started = time.Now()
		if err := addPools(ctx, scene, pools); err != nil {
			return 0, err
		}
	}
	err = await("Running", func(p audit.Progress) int { return p.Running })
	return time.Since(started), err
}

func splitPools(manifests []byte) (pools, rest []byte, err error) {
	reader := yaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(manifests)))
	for {
		document, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return pools, rest, nil
		}
		var object metav1.TypeMeta
		if err == nil {
			err = yaml.Unmarshal(document, &object)
		}
		if err != nil {
			return nil, nil, err
		}
		into := &rest
		if object.GroupVersionKind().Group == stack.NodePools.Group {
			into = &pools
		}
		*into = append(append(*into, document...), "\n---\n"...)
	}
}

type outcome struct {
	audit.Report
	cost                   float64
	nodes, calls, rejected int
}

// outcomeOf counts every instance that was launched, so that one given back as empty still costs.
func outcomeOf(ctx context.Context, local *stack.Stack, recorder *audit.Recorder) (o outcome, err error) {
	instances, err := local.EC2.Instances(ctx)
	if err != nil {
		return o, err
	}
	for _, instance := range instances {
		o.cost += instance.PricePerHour
	}
	calls, err := local.EC2.Calls(ctx, "CreateFleet")
	if err != nil {
		return o, err
	}
	rejections, err := local.EC2.Rejections(ctx)
	if err != nil {
		return o, err
	}
	o.nodes, o.calls, o.rejected = len(instances), len(calls), rejections.Total
	o.Report, err = recorder.Judge()
	return o, err
}
