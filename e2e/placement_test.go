package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"joiner.sh/joiner/e2e/faults/audit"
	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/e2e/stack"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

const placedPods = 12

// placed is a Deployment with one more field in its pods' spec.
func placed(field string) []byte {
	return fmt.Appendf(nil, `
apiVersion: apps/v1
kind: Deployment
metadata: {name: placed}
spec:
  replicas: %d
  selector: {matchLabels: {app: placed}}
  template:
    metadata: {labels: {app: placed}}
    spec:
      containers: [{name: main, image: pause, resources: {requests: {cpu: 700m, memory: 1Gi}}}]
      %s
`, placedPods, field)
}

// place runs a Deployment on nodes that come one by one, and audits its binds.
func place(t *testing.T, placement, field string) scenario.Scene {
	t.Helper()
	ctx, s := running(t, flags{stack.EC2Sim: {"--boot-spread=3s"}, stack.Steward: {"--placement=" + placement}})
	recorder, err := audit.Record(ctx, s.Kube)
	must(t, err)
	defer recorder.Stop()
	must(t, s.Apply(ctx, placed(field)))
	_, err = s.AwaitPods(ctx, placedPods, corev1.PodPending, "placed")
	must(t, err)
	must(t, s.AddPool(ctx, scenario.General))
	must(t, scenario.Await(ctx, "the pods to run", func(context.Context) error {
		progress, err := recorder.Progress()
		if err == nil && progress.Running != placedPods {
			return fmt.Errorf("there are %+v", progress)
		}
		return err
	}))
	rejections, err := s.EC2.Rejections(ctx)
	must(t, err)
	if rejections.Total > 0 {
		t.Errorf("kubelets rejected pods: %+v", rejections.Latest)
	}
	report, err := recorder.Judge()
	must(t, err)
	if report.Binds != placedPods || len(report.Broken) > 0 {
		t.Errorf("of %d binds, these broke a rule:\n%s", report.Binds, strings.Join(report.Broken, "\n"))
	}
	return s
}

func TestEveryBindKeepsASpreadWhileItsZonesBoot(t *testing.T) {
	place(t, "bind", `topologySpreadConstraints: [{topologyKey: topology.kubernetes.io/zone, maxSkew: 1, `+
		`whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: placed}}}]`)
}

func TestPlacementByKubeSchedulerBindsNothing(t *testing.T) {
	s := place(t, "kube-scheduler", "")
	must(t, scenario.Await(t.Context(), "a node to open", func(context.Context) error {
		if !slices.ContainsFunc(s.Log.Events(), func(e *pb.Event) bool { return e.GetNodeOpened() != nil }) {
			return errors.New("the log has none")
		}
		return nil
	}))
	for _, event := range s.Log.Events() {
		if event.GetPodBound() != nil || event.GetNodeUpdated().GetCordoned() {
			t.Errorf("the steward bound a pod or cordoned a node: %v", event)
		}
	}
}
