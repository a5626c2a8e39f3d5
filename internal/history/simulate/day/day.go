// Package day is an invented day in a small shop's cluster, which joiner simulate runs when it is given nothing else.
//
// Pools and Workloads return its manifests, and Timeline what happens to them: services that follow the day,
// deploys in office hours, test runs after each deploy, and reports at night.
package day

import (
	"cmp"
	_ "embed"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"joiner.sh/joiner/internal/history/simulate"
)

// Pools holds the NodePools and the DaemonSets, as YAML.
//
//go:embed pools.yaml
var Pools string

const (
	length = 24 * time.Hour
	// scaleInterval is how often a service's replicas are set, as by a HorizontalPodAutoscaler with a long stabilisation window.
	scaleInterval = 30 * time.Minute
)

// service is a Deployment whose replicas follow a wave, from night to peak and back.
type service struct {
	name        string
	cpu, memory string
	night, peak int
	peakHour    float64
	// deploys are the hours at which it is rolled.
	deploys []float64
}

var services = []service{
	{"storefront", "500m", "1Gi", 6, 30, 19, []float64{10.2, 15.7}},
	{"api", "1", "2Gi", 4, 20, 18, []float64{9.4, 13.1, 16.3}},
	{"search", "2", "6Gi", 2, 6, 19, []float64{11.6}},
	{"checkout", "500m", "768Mi", 3, 10, 20, []float64{14.4}},
	{"thumbnails", "1500m", "1Gi", 2, 8, 13, nil},
	{"mailer", "250m", "512Mi", 2, 8, 8, []float64{12.2}},
	{"cache", "500m", "8Gi", 3, 3, 0, nil},
}

const deployment = `---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s, namespace: shop}
spec:
  replicas: 0
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      containers: [{name: main, image: %[1]s, resources: {requests: {cpu: %[2]q, memory: %[3]s}}}]
      topologySpreadConstraints:
        - {maxSkew: 2, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: %[1]s}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: %[1]s, namespace: shop}
spec: {maxUnavailable: 25%%, selector: {matchLabels: {app: %[1]s}}}
`

const job = `---
apiVersion: batch/v1
kind: Job
metadata: {name: %[1]s, namespace: jobs}
spec:
  suspend: true
  template:
    metadata: {annotations: {karpenter.sh/do-not-disrupt: "true"}}
    spec:
      restartPolicy: Never
      containers: [{name: main, image: %[1]s, resources: {requests: {cpu: %[2]q, memory: %[3]s}}}]
`

// Workloads returns the Deployments, their PodDisruptionBudgets and the Jobs, as YAML.
func Workloads() string {
	var b strings.Builder
	for _, s := range services {
		fmt.Fprintf(&b, deployment, s.name, s.cpu, s.memory)
	}
	fmt.Fprintf(&b, job, "tests", "2", "4Gi")
	fmt.Fprintf(&b, job, "report", "4", "24Gi")
	return b.String()
}

// Timeline returns the day's steps.
func Timeline() (steps []simulate.Step) {
	add := func(hour float64, action simulate.Action, target string, value int) {
		at := time.Duration(hour * float64(time.Hour)).Round(time.Second)
		steps = append(steps, simulate.Step{At: at, Action: action, Target: target, Value: int64(value), Origin: "the bundled day"})
	}
	for _, s := range services {
		was := 0
		for hour := 0.0; hour < length.Hours(); hour += scaleInterval.Hours() {
			wave := (1 + math.Cos(2*math.Pi*(hour-s.peakHour)/length.Hours())) / 2
			replicas := s.night + int(math.Round(wave*float64(s.peak-s.night)))
			if replicas != was {
				add(hour, simulate.Scale, "shop/"+s.name, replicas)
			}
			was = replicas
		}
		for _, hour := range s.deploys {
			add(hour, simulate.Restart, "shop/"+s.name, 0)
			for minutes := 6; minutes <= 12; minutes += 2 {
				add(hour+0.1, simulate.RunJob, "jobs/tests", 60*minutes)
			}
		}
	}
	for minutes := 30; minutes <= 70; minutes += 20 {
		add(2, simulate.RunJob, "jobs/report", 60*minutes)
	}
	slices.SortStableFunc(steps, func(a, b simulate.Step) int { return cmp.Compare(a.At, b.At) })
	return simulate.EndAt(steps, length)
}
