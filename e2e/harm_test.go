package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/e2e/stack"
	"joiner.sh/joiner/e2e/stack/ec2sim/control"
	"joiner.sh/joiner/internal/decide/disruption"
)

// drift gives the pool a new label, and lets all its nodes go at once.
func (s site) drift(team string) {
	s.t.Helper()
	s.patchPool(`{"spec": {"template": {"metadata": {"labels": {"team": "` + team + `"}}}, "disruption": {"budgets": [{"nodes": "100%"}]}}}`)
}

func TestADriftKeepsTheBudgetOfPodsThatTolerateEveryTaint(t *testing.T) {
	const tolerant = "tolerations: [{operator: Exists}]"
	s := brisk(t, nil)
	play := func(s site, more string) {
		s.must(s.Apply(s.ctx, document(fmt.Sprintf(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %[1]s},
  spec: {maxUnavailable: 1, selector: {matchLabels: {app: %[1]s}}}}`, s.name))))
		old := s.start(slowToReady, more)
		s.drift("shop")
		// A successor that lands on a node as it ends is replaced only once Kubernetes has collected it, which takes up to 80 s.
		s.must(stack.Await(s.ctx, 2*scenario.Patience, "every pod to serve on a new node", func(ctx context.Context) error {
			pods := s.servingOnLiveInstances()
			if len(pods) < s.replicas-1 {
				s.t.Fatalf("only %d of %d pods are Ready on living instances, and the budget lets one be missing", len(pods), s.replicas)
			}
			moved := slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
				return slices.ContainsFunc(old, func(o corev1.Pod) bool { return o.Spec.NodeName == pod.Spec.NodeName })
			})
			if len(moved) < s.replicas {
				return fmt.Errorf("%d do", len(moved))
			}
			return nil
		}))
		s.awaitGone(old)
		s.checkOneAtATime(s.awaitServing(old)) // The history has the states that fell between two looks.
	}
	s.run("apart", func(s site) {
		play(s, tolerant+`, affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
      {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: apart}}}]}}`)
	})
	s.run("together", func(s site) { play(s, tolerant) })
}

// servingOnLiveInstances reads the instances first, so a pod that it leaves out really was missing when the pods were read.
func (s site) servingOnLiveInstances() []corev1.Pod {
	s.t.Helper()
	instances, err := s.EC2.Instances(s.ctx)
	s.must(err)
	pods, err := s.Pods(s.ctx, s.name)
	s.must(err)
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
		return !serves(&pod) || slices.ContainsFunc(instances, func(i control.Instance) bool { return !i.Live() && i.NodeName == pod.Spec.NodeName })
	})
}

func TestALoadBalancerStopsSendingToANodeThatDrains(t *testing.T) {
	s := brisk(t, flags{stack.Steward: {"--load-balancer-drain-time=6s"}})
	s.must(s.EC2.StartLoadBalancer(s.ctx, control.LoadBalancer{DeregistrationDelay: control.Duration(3 * time.Second)}))
	first := s.start("", "terminationGracePeriodSeconds: 3600")
	s.awaitInService(first[0], true)
	s.drift("shop")
	second := s.awaitMoved(first, disruption.Drifted)
	if target := s.awaitInService(first[0], false); target.Requests == 0 || target.Lost > 0 {
		t.Fatalf("%d of %d requests went to the node once it was dead", target.Lost, target.Requests)
	}

	// The next drain lasts until it is called off.
	name := second[0].Spec.NodeName
	s.kubectl("annotate", "pods", "--all", control.StopAfter+"=1h")
	s.drift("cart")
	s.awaitEnding()
	s.awaitInService(second[0], false)
	s.kubectl("annotate", "node", name, "karpenter.sh/do-not-disrupt=true")
	s.awaitUnmarked(second)
	s.awaitInService(second[0], true)
	s.instanceOf(second[0]) // It still lives.
	if value, labelled := s.node(name).Labels[corev1.LabelNodeExcludeBalancers]; labelled {
		t.Errorf("the kept node is still excluded from load balancers, by %q", value)
	}
}

func (s site) awaitInService(of corev1.Pod, want bool) (target control.Target) {
	s.t.Helper()
	s.await(fmt.Sprintf("node %s's being in service to be %t", of.Spec.NodeName, want), func(ctx context.Context) error {
		traffic, err := s.EC2.Traffic(ctx)
		at := slices.IndexFunc(traffic.Targets, func(t control.Target) bool { return t.NodeName == of.Spec.NodeName && t.InService == want })
		if at < 0 {
			return errors.Join(fmt.Errorf("the targets are %+v", traffic.Targets), err)
		}
		target = traffic.Targets[at]
		return nil
	})
	return target
}

func TestAJobsNodeIsGivenBackAndOutlivesItsShutdown(t *testing.T) {
	s := brisk(t, flags{stack.EC2Sim: {"--shutdown-time=5s"}})
	s.must(s.Apply(s.ctx, s.pool(control.OnDemand), document(`{apiVersion: batch/v1, kind: Job, metadata: {name: web}, spec: {
  template: {metadata: {labels: {app: web}, annotations: {`+control.FinishAfter+`: 2s}}, spec: {restartPolicy: Never,
    containers: [{name: main, image: pause, resources: {requests: {cpu: 500m}}}]}}}}`)))
	s.kubectl("wait", "job", "web", "--for=condition=Complete", "--timeout="+scenario.Patience.String())
	s.must(s.CheckLaunched(s.ctx, 1))
	instances, err := s.EC2.Instances(s.ctx)
	s.must(err)

	instance := s.awaitShutdown(instances[0].ID)
	s.await("the Node to go", func(ctx context.Context) error {
		if _, err := s.Kube.CoreV1().Nodes().Get(ctx, instance.NodeName, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return errors.Join(errors.New("it is not known to be gone"), err)
		}
		return nil
	})
	if early := time.Until(instance.StopTime); early > 0 {
		t.Errorf("the Node was deleted while its kubelet had %s left to run", early)
	}
}
