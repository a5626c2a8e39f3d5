package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"joiner.sh/joiner/e2e/stack/ec2sim/control"
	"joiner.sh/joiner/internal/history/simulate"
)

// These are the times of a run of full length. Nodes and pods are twice as quick as real ones, so that more happens in it.
const (
	fullLength       = 20 * time.Minute
	bootTime         = 30 * time.Second
	podStartTime     = 5 * time.Second
	podStopTime      = 3 * time.Second
	consolidateAfter = 30 * time.Second
)

// One consolidation more or less changes all that follows in its pool. So there are several pools, of small nodes, whose luck evens out.
const (
	pools       = 4
	deployments = 32
)

// script is the workload, for a run of some length.
type script struct{ length time.Duration }

func (s script) scaled(d time.Duration) time.Duration {
	return time.Duration(float64(d) * float64(s.length) / float64(fullLength)).Round(time.Millisecond)
}

const poolYAML = `---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: pool-%d}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
        - {key: kubernetes.io/arch, operator: In, values: [amd64]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m, r]}
        - {key: karpenter.k8s.aws/instance-cpu, operator: In, values: ["2", "4", "8"]}
  disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: %.0fs, budgets: [{nodes: 20%%}]}
`

const daemonSetYAML = `---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      tolerations: [{operator: Exists}]
      containers: [{name: main, image: pause, resources: {requests: {cpu: 100m, memory: 128Mi}}}]
`

const deploymentYAML = `---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: 0
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      nodeSelector: {karpenter.sh/nodepool: pool-%[2]d}
      containers: [{name: main, image: pause, resources: {requests: {cpu: %[3]dm, memory: %[4]dMi}}}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: %[1]s}
spec: {maxUnavailable: 25%%, selector: {matchLabels: {app: %[1]s}}}
`

// job returns a Job whose pod ec2sim lets finish after some time.
func job(name string, runs time.Duration) string {
	return fmt.Sprintf(`---
apiVersion: batch/v1
kind: Job
metadata: {name: %s}
spec:
  template:
    metadata: {annotations: {karpenter.sh/do-not-disrupt: "true", %s: %s}}
    spec:
      restartPolicy: Never
      nodeSelector: {karpenter.sh/nodepool: pool-0}
      containers: [{name: main, image: pause, resources: {requests: {cpu: 1500m, memory: 3Gi}}}]
`, name, control.FinishAfter, runs)
}

func appName(i int) string { return fmt.Sprintf("app-%02d", i) }

// manifests returns all but the Jobs, which the stack is given one at a time.
func (s script) manifests() string {
	var b strings.Builder
	for i := range pools {
		fmt.Fprintf(&b, poolYAML, i, s.scaled(consolidateAfter).Seconds())
	}
	b.WriteString(daemonSetYAML)
	for i := range deployments {
		milliCPU := 300 + 200*(i%5)
		fmt.Fprintf(&b, deploymentYAML, appName(i), i%pools, milliCPU, milliCPU*(1+i%3))
	}
	return b.String()
}

// timeline starts with about 500 pods. They fall by 40%, rise again, and fall by half. Each pool has a rollout, and one has three waves of Jobs.
func (s script) timeline() (steps []simulate.Step) {
	add := func(at time.Duration, action simulate.Action, name string, value int) {
		steps = append(steps, simulate.Step{At: s.scaled(at), Action: action, Target: "default/" + name, Value: int64(value)})
	}
	for i := range deployments {
		peak, late := 10+2*(i%7), time.Duration(i)*time.Second
		add(late, simulate.Scale, appName(i), peak)
		add(2*time.Minute+2*late, simulate.Scale, appName(i), peak*6/10)
		add(9*time.Minute+late, simulate.Scale, appName(i), peak*9/10)
		add(13*time.Minute+2*late, simulate.Scale, appName(i), peak*45/100)
	}
	for i := range pools {
		add(11*time.Minute+time.Duration(i)*10*time.Second, simulate.Restart, appName(i), 0)
	}
	for _, at := range []time.Duration{time.Minute, 7 * time.Minute, 12 * time.Minute} {
		for i := range 6 {
			add(at, simulate.RunJob, "batch", int(s.scaled(time.Duration(60+15*i)*time.Second).Seconds()))
		}
	}
	slices.SortStableFunc(steps, func(a, b simulate.Step) int { return cmp.Compare(a.At, b.At) })
	return simulate.EndAt(steps, s.length)
}
