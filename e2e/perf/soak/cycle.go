package main

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/e2e/stack"
	"joiner.sh/joiner/e2e/stack/ec2sim/control"
)

const poolManifest = `
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: %s}
spec:
  limits: {cpu: "%d"}
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}
        - {key: karpenter.k8s.aws/instance-cpu, operator: In, values: ["2", "4"]}
  disruption:
    consolidationPolicy: WhenEmpty
    consolidateAfter: 2s
    budgets: [{nodes: 100%%}]
`

const appManifest = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: %[2]d
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      terminationGracePeriodSeconds: 1
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 1
              preference:
                matchExpressions: [{key: karpenter.sh/capacity-type, operator: In, values: [spot]}]
      containers:
        - name: app
          image: registry.k8s.io/pause:3.10
          resources: {requests: {cpu: 200m, memory: %[3]dKi}}
`

// A cycle brings a pool, its pods and their nodes, and takes all of them away again.
type cycle struct {
	scenario.Scene
	number, pods int
}

// name is new in odd cycles, and used before in even ones.
func (c cycle) name() string {
	if c.number%2 == 0 {
		return "soak"
	}
	return fmt.Sprint("soak-", c.number)
}

func (c cycle) pool(spareCPU int) []byte {
	return fmt.Appendf(nil, poolManifest, c.name(), 4*c.pods+spareCPU)
}

// app differs in size from every earlier one, so its pods are of a new class.
func (c cycle) app() []byte {
	return fmt.Appendf(nil, appManifest, c.name(), c.pods, 100<<10+c.number)
}

// fill returns how many nodes the pods run on. Every third cycle finds no spot capacity.
func (c cycle) fill(ctx context.Context) (int, error) {
	if c.number%3 == 0 {
		if err := c.EC2.TakeCapacity(ctx, control.Outage{CapacityType: control.Spot}); err != nil {
			return 0, err
		}
	}
	if err := c.Apply(ctx, c.pool(0), c.app()); err != nil {
		return 0, err
	}
	// The Deployment's status is far cheaper to poll than its pods.
	err := scenario.Await(ctx, "the pods to be Ready", func(ctx context.Context) error {
		app, err := c.Kube.AppsV1().Deployments(metav1.NamespaceDefault).Get(ctx, c.name(), metav1.GetOptions{})
		if err == nil && int(app.Status.ReadyReplicas) < c.pods {
			return fmt.Errorf("%d of %d are", app.Status.ReadyReplicas, c.pods)
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	nodes, err := c.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return 0, err
	}
	return len(nodes.Items), c.EC2.ReturnCapacity(ctx, control.Outage{})
}

func (c cycle) empty(ctx context.Context) error {
	if err := c.Apply(ctx, c.pool(1)); err != nil {
		return err
	}
	if err := c.Delete(ctx, c.app()); err != nil {
		return err
	}
	if err := c.awaitNone(ctx, corev1.SchemeGroupVersion.WithResource("nodes")); err != nil {
		return err
	}
	if err := c.Delete(ctx, c.pool(1)); err != nil {
		return err
	}
	if err := c.awaitNone(ctx, stack.NodePools); err != nil {
		return err
	}
	for _, family := range []scenario.Family{scenario.PodsState, scenario.NodesAllocatable, scenario.PoolsUsage} {
		if err := c.AwaitNoSeries(ctx, family); err != nil {
			return err
		}
	}
	return nil
}

func (c cycle) awaitNone(ctx context.Context, resource schema.GroupVersionResource) error {
	return scenario.Await(ctx, "the "+resource.Resource+" to go", func(ctx context.Context) error {
		list, err := c.Dynamic.Resource(resource).List(ctx, metav1.ListOptions{Limit: 1})
		if err == nil && len(list.Items) > 0 {
			return fmt.Errorf("%s is left", list.Items[0].GetName())
		}
		return err
	})
}
