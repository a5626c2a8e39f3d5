package e2e_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/e2e/stack"
	"joiner.sh/joiner/e2e/stack/ec2sim/control"
	"joiner.sh/joiner/internal/decide/disruption"
)

const (
	doNotDisrupt   = `karpenter.sh/do-not-disrupt: "true"`
	volumeAttached = `{"status": {"volumesAttached": [{"name": "kubernetes.io/csi/ebs.csi.aws.com^vol-1", "devicePath": ""}]}}`
	// Otherwise a node may be retired as underused while its last pods stop.
	onlyWhenEmpty = `{"spec": {"disruption": {"consolidationPolicy": "WhenEmpty", "consolidateAfter": "0s"}}}`
)

func TestNodesThatMustGo(t *testing.T) {
	s := brisk(t, flags{stack.Scheduler: {"--repair-after=2s"}})
	s.run("expired", expiryOverridesDoNotDisrupt)
	s.run("unhealthy", func(s site) {
		old := s.start("", "")
		s.patchNode(old[0].Spec.NodeName, fmt.Sprintf(`{"metadata": {"annotations": {%q: "true"}}}`, control.Unready))
		s.awaitMoved(old, disruption.Unhealthy)
	})
	s.run("pool-deleted", aDeletedPoolsPodsGoToAnother)
	s.run("reclaimed-in-mid-drain", func(s site) {
		s.must(s.Apply(s.ctx, s.pool(control.Spot), s.app(control.StopAfter+": 1h", "terminationGracePeriodSeconds: 3600")))
		old := s.awaitServing(nil)
		s.awaitUnmarked(old)
		s.deleteNode(old[0])
		s.awaitEnding()
		s.must(s.EC2.Notify(s.ctx, control.Notice{
			Kind: control.SpotWarning, InstanceID: s.instanceOf(old[0]).ID, ReclaimAfter: control.Duration(time.Nanosecond),
		}))
		s.awaitGone(old)
		s.awaitServing(old)
	})
	s.run("volume-detaches", func(s site) {
		old := s.start("", "")
		s.patchNode(old[0].Spec.NodeName, volumeAttached, "status")
		s.deleteNode(old[0])
		s.awaitServing(old)
		s.must(s.Log.AwaitSettled(s.ctx))
		s.instanceOf(old[0]) // It still lives.
		s.patchNode(old[0].Spec.NodeName, `{"status": {"volumesAttached": null}}`, "status")
		s.awaitMoved(old, disruption.NodeDeleted)
	})
}

func (s site) deleteNode(of corev1.Pod) {
	s.t.Helper()
	s.must(s.Kube.CoreV1().Nodes().Delete(s.ctx, of.Spec.NodeName, metav1.DeleteOptions{}))
}

func expiryOverridesDoNotDisrupt(s site) {
	old := s.start(doNotDisrupt, "terminationGracePeriodSeconds: 1")
	s.patchPool(`{"spec": {"template": {"spec": {"expireAfter": "1s"}}}}`)
	s.await("the expired node to stay", func(context.Context) error {
		id := s.instanceOf(old[0]).ID
		for _, event := range s.Log.Events() {
			if stay := event.GetNodeStayed(); stay.GetWanted() == disruption.Expired && slices.Contains(stay.GetInstanceIds(), id) {
				return nil
			}
		}
		return fmt.Errorf("the log has no such stay of %s", id)
	})
	s.awaitWhy(old[0].Spec.NodeName, "has the annotation karpenter.sh/do-not-disrupt")
	s.checkUntouched(old)

	// The pods are protected until only their own grace period is left.
	protectedUntil := time.Now().Add(2 * time.Second)
	s.patchPool(`{"spec": {"template": {"spec": {"terminationGracePeriod": "3s"}}}}`)
	s.must(s.Log.AwaitInOrder(s.ctx, retiredAs(disruption.Expired, old[0].Spec.NodeName)))
	s.patchPool(`{"spec": {"template": {"spec": {"expireAfter": "Never"}}}}`) // or the next node would go too
	pods := s.awaitServing(old)
	if created := pods[0].CreationTimestamp; created.Time.Before(protectedUntil.Truncate(time.Second)) {
		s.t.Errorf("a pod was replaced at %s, and was protected until %s", created, protectedUntil)
	}
	s.awaitGone(old)
}

func aDeletedPoolsPodsGoToAnother(s site) {
	heir := s
	heir.name += "-heir"
	s.must(s.Apply(s.ctx, s.pool(control.OnDemand), document(fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {
  replicas: 3, selector: {matchLabels: {app: %[1]s}}, template: {metadata: {labels: {app: %[1]s}}, spec: {
    affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
      {matchExpressions: [{key: karpenter.sh/nodepool, operator: In, values: [%[1]s, %[2]s]}]}]}}},
    containers: [{name: main, image: pause, resources: {requests: {cpu: 500m}}}]}}}}`, s.name, heir.name))))
	old := s.awaitServing(nil)
	s.must(s.Apply(s.ctx, heir.pool(control.OnDemand)))
	s.must(s.Delete(s.ctx, s.pool(control.OnDemand)))
	s.awaitMoved(old, disruption.PoolDeleted)
}

func TestADrainWaitsOnlySoLongForAVolume(t *testing.T) {
	const timeout = 2 * time.Second
	s := brisk(t, flags{stack.Steward: {"--detach-timeout=" + timeout.String()}})
	old := s.start("", "")
	s.patchPool(onlyWhenEmpty)
	s.patchNode(old[0].Spec.NodeName, volumeAttached, "status")
	due, err := s.Vacate(s.ctx, scenario.Pool{EmptyAfter: timeout}, s.name)
	s.must(err)
	s.must(s.AwaitGivenBack(s.ctx, due))
}

func TestAPodThatLandsWhileTheWatcherLagsKeepsItsNode(t *testing.T) {
	s := brisk(t, nil)
	node := s.start("", "")[0].Spec.NodeName
	s.patchPool(onlyWhenEmpty)
	s.must(shared.Stop(stack.Steward))
	s.must(s.Delete(s.ctx, s.app("", "")))
	s.must(s.Log.AwaitInOrder(s.ctx, retiredAs(disruption.Empty, node)))

	s.must(shared.Stop(stack.Watcher))
	s.patchPool(`{"spec": {"disruption": {"consolidationPolicy": "WhenEmptyOrUnderutilized"}}}`)
	s.name, s.replicas = "late", 1
	s.must(s.Apply(s.ctx, document(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: late, labels: {app: late}, annotations: {%s}},
  spec: {nodeName: %s, containers: [{name: main, image: pause}]}}`, doNotDisrupt, node))))
	late := s.awaitServing(nil)
	s.must(shared.Start(s.ctx, stack.Steward))
	s.must(s.Log.AwaitInOrder(s.ctx, scenario.OfType("node.kept")))

	s.must(shared.Start(s.ctx, stack.Watcher))
	s.awaitWhy(node, "pod default/late has the annotation karpenter.sh/do-not-disrupt")
	s.checkUntouched(late)
	s.instanceOf(late[0]) // It still lives.
}
