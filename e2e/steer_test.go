package e2e_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/e2e/stack/ec2sim/control"
	"joiner.sh/joiner/internal/model"
)

func (s site) awaitSteered(name string, effect corev1.TaintEffect) {
	s.t.Helper()
	s.await(fmt.Sprintf("node %s to have %s:%s", name, model.TaintEmptying, effect), func(ctx context.Context) error {
		node, err := s.Kube.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err == nil && !slices.Contains(node.Spec.Taints, corev1.Taint{Key: model.TaintEmptying, Effect: effect}) {
			return fmt.Errorf("it has %v", node.Spec.Taints)
		}
		return err
	})
}

// deploy runs one pod of another Deployment, and returns the name of its node.
func (s site) deploy(name, cpu, selector string) string {
	s.t.Helper()
	s.must(s.Apply(s.ctx, document(fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: {nodeSelector: {%[3]s},
    containers: [{name: main, image: pause, resources: {requests: {cpu: %[2]q}}}]}}}}`, name, cpu, selector))))
	pods, err := s.AwaitPods(s.ctx, 1, corev1.PodRunning, name)
	s.must(err)
	return pods[0].Spec.NodeName
}

func TestKubeSchedulerAvoidsADriftedNodeWhileAnotherHasRoom(t *testing.T) {
	s := brisk(t, nil)
	s.replicas = 1
	old := s.startWithBallast("")
	s.patchPool(`{"spec": {"template": {"metadata": {"labels": {"team": "shop"}}},
  "disruption": {"budgets": [{"nodes": "0", "reasons": ["Drifted", "Underutilized"]}]}}}`)
	s.must(s.Delete(s.ctx, ballast))
	large, small := old[0].Spec.NodeName, s.deploy("shop", "1", "team: shop")
	s.must(s.AwaitOpen(s.ctx, small))
	s.awaitSteered(large, corev1.TaintEffectPreferNoSchedule)

	// Left to itself, kube-scheduler would choose the large node, which is far emptier.
	if got := s.deploy("fits-both", "500m", ""); got != small {
		t.Errorf("a pod that fits both nodes went to %s, want %s", got, small)
	}
	if got := s.deploy("fits-one", "3", ""); got != large {
		t.Errorf("a pod that fits only the drifted node went to %s, want %s", got, large)
	}
	s.checkUntouched(old)
	s.must(s.CheckLaunched(s.ctx, 2))
}

// protectedJob runs one pod that may not be evicted, until it is suspended.
func protectedJob(suspend bool) []byte {
	return document(fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: task}, spec: {suspend: %t,
  template: {metadata: {labels: {app: task}, annotations: {karpenter.sh/do-not-disrupt: "true"}},
    spec: {restartPolicy: Never, containers: [{name: main, image: pause, resources: {requests: {cpu: 500m}}}]}}}}`, suspend))
}

func TestALargeNodeThatWaitsForOnePodToEndTakesNoOther(t *testing.T) {
	s := brisk(t, nil)
	s.name, s.replicas = "general", 1
	s.must(s.Apply(s.ctx, s.pool(control.OnDemand), ballast))
	s.must(s.Log.AwaitInOrder(s.ctx, scenario.OfType("node.opened")))
	s.must(s.Apply(s.ctx, protectedJob(false)))
	task, err := s.AwaitPods(s.ctx, 1, corev1.PodRunning, "task")
	s.must(err)
	s.must(s.CheckLaunched(s.ctx, 1))
	large := task[0].Spec.NodeName

	s.must(s.Delete(s.ctx, ballast))
	s.awaitSteered(large, corev1.TaintEffectNoSchedule)
	pods := s.start("", "")
	if pods[0].Spec.NodeName == large {
		t.Fatalf("%s went to the node that was closed to new pods", pods[0].Name)
	}

	s.must(s.Apply(s.ctx, protectedJob(true)))
	s.awaitGone(task)
	s.checkUntouched(pods)
	s.must(s.CheckLaunched(s.ctx, 2))
}
