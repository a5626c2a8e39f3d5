package e2e_test

import (
	"context"
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/e2e/stack"
	"joiner.sh/joiner/e2e/stack/ec2sim/control"
	"joiner.sh/joiner/internal/decide/disruption"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

const slowToReady = control.ReadyAfter + ": 1500ms"

var calledOff = scenario.Expect{What: "a move that is called off", Match: func(e *pb.Event) bool { return e.GetMoveEnded().GetCalledOff() }}

// checkOneAtATime also fails if no pod was ever missing, as the test would then have proved nothing.
func (s site) checkOneAtATime(pods []corev1.Pod) {
	s.t.Helper()
	writes, err := s.history.through(s.ctx, pods)
	s.must(err)
	if fewest := fewestServing(writes, s.name, s.replicas); fewest != s.replicas-1 {
		s.t.Errorf("at the worst moment %d of %d pods served, and the budget lets one be missing", fewest, s.replicas)
	}
}

func TestConsolidationWaitsForACheaperNodeToBeInStock(t *testing.T) {
	s := brisk(t, nil)
	old := s.startWithBallast("")
	s.awaitWhy(old[0].Spec.NodeName, "pod default/ballast has no controller")

	outage := control.Outage{InstanceType: "m5.large"}
	s.must(s.EC2.TakeCapacity(s.ctx, outage))
	s.must(s.Delete(s.ctx, ballast))
	s.must(s.Log.AwaitInOrder(s.ctx, calledOff, calledOff))
	s.checkUntouched(old)
	s.must(s.CheckLaunched(s.ctx, 1))
	s.awaitWhy(old[0].Spec.NodeName, "InsufficientInstanceCapacity")

	s.must(s.EC2.ReturnCapacity(s.ctx, outage))
	pods := s.awaitMoved(old, disruption.Underused)
	for _, pod := range pods {
		if got := s.instanceOf(pod).InstanceType; got != "m5.large" {
			t.Errorf("%s is on an %s, want an m5.large", pod.Name, got)
		}
	}
	s.awaitWhy(pods[0].Spec.NodeName, "saves enough to be worth its evictions")
	s.must(s.CheckLaunched(s.ctx, 2))
}

func TestNoPodBudgetIsExceededByConsolidationOrDrift(t *testing.T) {
	s := brisk(t, flags{stack.Launcher: {"--node-class-refresh=500ms"}})
	s.must(s.Apply(s.ctx, document(oneAtATime)))
	pods := s.startWithBallast(slowToReady)

	s.must(s.Delete(s.ctx, ballast))
	pods = s.awaitMoved(pods, disruption.Underused)

	s.patchPool(`{"spec": {"template": {"metadata": {"labels": {"team": "shop"}}}}}`)
	pods = s.awaitMoved(pods, disruption.Drifted)
	node, err := s.Kube.CoreV1().Nodes().Get(s.ctx, pods[0].Spec.NodeName, metav1.GetOptions{})
	s.must(err)
	if node.Labels["team"] != "shop" {
		t.Errorf("the replacement lacks the pool's new label: %v", node.Labels)
	}

	image := s.instanceOf(pods[0]).ImageID
	s.must(s.EC2.PublishImages(s.ctx))
	pods = s.awaitMoved(pods, disruption.Drifted)
	if s.instanceOf(pods[0]).ImageID == image {
		t.Errorf("the replacement has the old image %s", image)
	}

	s.checkOneAtATime(pods)
	s.must(s.CheckLaunched(s.ctx, 4))
}

func TestPodsReturnToSpotOnceItIsBack(t *testing.T) {
	s := brisk(t, nil)
	outage := control.Outage{CapacityType: control.Spot}
	s.must(s.EC2.TakeCapacity(s.ctx, outage))
	s.must(s.Apply(s.ctx, s.app("", `affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [
    {weight: 1, preference: {matchExpressions: [{key: karpenter.sh/capacity-type, operator: In, values: [spot]}]}}]}}`)))
	s.must(s.Apply(s.ctx, s.pool(control.Spot, control.OnDemand)))
	old := s.awaitServing(nil)
	s.must(s.Log.AwaitInOrder(s.ctx, calledOff))
	s.checkUntouched(old)
	s.must(s.CheckLaunched(s.ctx, 1))

	s.must(s.EC2.ReturnCapacity(s.ctx, outage))
	for _, pod := range s.awaitMoved(old, disruption.Preference) {
		if got := s.instanceOf(pod).CapacityType; got != control.Spot {
			t.Errorf("%s is on %s capacity", pod.Name, got)
		}
	}
	s.must(s.CheckLaunched(s.ctx, 2))
}

func TestKillStewardAndSchedulerInMidMove(t *testing.T) {
	lease := []string{"--lease-ttl=2s"}
	s := brisk(t, flags{stack.Scheduler: lease, stack.Steward: lease, stack.Watcher: lease, stack.Launcher: lease})
	s.must(s.Apply(s.ctx, document(oneAtATime)))
	old := s.startWithBallast(slowToReady + ", " + control.StopAfter + ": 1500ms")

	// While the old node is tainted, and its replacement is not known yet.
	s.must(s.EC2.Inject(s.ctx, control.Fault{Action: "CreateFleet", Count: 1, Reply: control.Hold}))
	s.must(s.Delete(s.ctx, ballast))
	s.await("the taint and the Fleet call", func(ctx context.Context) error {
		node, err := s.Kube.CoreV1().Nodes().Get(ctx, old[0].Spec.NodeName, metav1.GetOptions{})
		if err == nil && len(scenario.Taints(node)) == 0 {
			return errors.New("the node has no taint")
		}
		return errors.Join(err, s.CheckLaunched(ctx, 2))
	})
	shared.Kill(stack.Steward, stack.Scheduler)
	s.must(s.EC2.Release(s.ctx))
	s.must(shared.Start(s.ctx, stack.Steward, stack.Scheduler))

	// And again once the drain has begun.
	s.awaitEnding()
	shared.Kill(stack.Steward, stack.Scheduler)
	s.must(shared.Start(s.ctx, stack.Steward, stack.Scheduler))

	s.checkOneAtATime(s.awaitMoved(old, disruption.Underused))
	s.must(s.CheckLaunched(s.ctx, 2))
}

func TestAPodThatStopsSlowlyHoldsUpOnlyItsOwnNode(t *testing.T) {
	web := brisk(t, nil)
	old := web.startWithBallast("")
	queue := web
	queue.name, queue.replicas = "queue", 1
	slow := queue.start(control.StopAfter+": 40m", "terminationGracePeriodSeconds: 3600")[0]
	queue.drift("billing")
	queue.awaitEnding()

	web.must(web.Delete(web.ctx, ballast))
	web.awaitMoved(old, disruption.Underused)

	queue.awaitServing([]corev1.Pod{slow})
	queue.awaitPod(slow.Name, "to be stopping still", func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	queue.instanceOf(slow)
	queue.awaitWhy(slow.Spec.NodeName, slow.Name)
	web.must(web.CheckLaunched(web.ctx, 4))
}
