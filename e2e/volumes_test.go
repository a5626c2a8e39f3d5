package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.sh/joiner/e2e/stack"
	"joiner.sh/joiner/e2e/stack/ec2sim/control"
)

// startDatabase runs a StatefulSet of one pod, with a volume from a provisioner. The pool must exist.
func (s site) startDatabase(provisioner, annotations string) []corev1.Pod {
	s.t.Helper()
	s.must(s.Apply(s.ctx, document(fmt.Sprintf(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: %[1]s},
  provisioner: %[2]s, volumeBindingMode: WaitForFirstConsumer}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: %[1]s}, spec: {replicas: 1, selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}, annotations: {%[3]s}}, spec: {nodeSelector: {karpenter.sh/nodepool: %[1]s},
    containers: [{name: main, image: pause, resources: {requests: {cpu: 500m}}}]}},
  volumeClaimTemplates: [{metadata: {name: data}, spec: {
    storageClassName: %[1]s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}`, s.name, provisioner, annotations))))
	pods := s.awaitServing(nil)
	s.awaitUnmarked(pods)
	return pods
}

// awaitBack waits for a StatefulSet's pod to serve again. It fails as soon as the pod's instance has ended.
func (s site) awaitBack(old []corev1.Pod) (pods []corev1.Pod) {
	s.t.Helper()
	s.await(old[0].Name+" to be back", func(ctx context.Context) (err error) {
		s.instanceOf(old[0]) // It still lives.
		if pods, err = s.Pods(ctx, s.name); err == nil && (len(pods) != 1 || among(old, &pods[0]) || !serves(&pods[0])) {
			return errors.New("it is not")
		}
		return err
	})
	if pods[0].Spec.NodeName != old[0].Spec.NodeName {
		s.t.Fatalf("%s was on %s, and is back on %s", old[0].Name, old[0].Spec.NodeName, pods[0].Spec.NodeName)
	}
	return pods
}

func TestARolloutRestartKeepsAStatefulSetsNode(t *testing.T) {
	const slowToStop = control.StopAfter + ": 6s"
	// A new node is safe for as long as its nominated pods keep their room, which would hide the harm.
	s := brisk(t, flags{stack.Steward: {"--nomination-grace=3s"}})
	s.replicas = 1
	restart := func(s site, policy, provisioner, annotations string) []corev1.Pod {
		s.must(s.Apply(s.ctx, s.pool(control.OnDemand)))
		s.patchPool(fmt.Sprintf(`{"spec": {"disruption": {"consolidationPolicy": %q, "consolidateAfter": "0s"}}}`, policy))
		old := s.startDatabase(provisioner, annotations)
		s.kubectl("rollout", "restart", "statefulset", s.name)
		return s.awaitBack(old)
	}
	s.run("local", func(s site) { restart(s, "WhenEmptyOrUnderutilized", control.Local, slowToStop) })
	s.run("ebs-protected", func(s site) { restart(s, "WhenEmptyOrUnderutilized", control.EBS, slowToStop+", "+doNotDisrupt) })
	s.run("local-when-empty", func(s site) {
		pods := restart(s, "WhenEmpty", control.Local, control.StopAfter+": 2s")

		// The volume alone keeps the node, while no pod is there.
		s.kubectl("scale", "statefulset", s.name, "--replicas=0")
		_, err := s.AwaitPods(s.ctx, 0, corev1.PodRunning, s.name)
		s.must(err)
		s.awaitWhy(pods[0].Spec.NodeName, "data-"+pods[0].Name)
		s.instanceOf(pods[0]) // It still lives.

		s.kubectl("delete", "persistentvolumeclaim", "data-"+pods[0].Name)
		s.awaitGone(pods)
	})
}

func TestADrainWaitsForAnEBSVolumeBesideADaemonSetWithAnEFSClaim(t *testing.T) {
	s := brisk(t, flags{stack.EC2Sim: {"--unmount-time=3s", "--detach-time=3s"}})
	s.replicas = 1
	s.must(s.Apply(s.ctx, s.pool(control.OnDemand), document(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: efs}, provisioner: `+control.EFS+`}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: logs}, spec: {
  storageClassName: efs, accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: logs}, spec: {selector: {matchLabels: {app: logs}},
  template: {metadata: {labels: {app: logs}}, spec: {tolerations: [{operator: Exists}],
    containers: [{name: main, image: pause}], volumes: [{name: logs, persistentVolumeClaim: {claimName: logs}}]}}}}`)))
	old := s.startDatabase(control.EBS, "")
	_, err := s.AwaitPods(s.ctx, 1, corev1.PodRunning, "logs")
	s.must(err)
	name := old[0].Spec.NodeName
	attached := func() []corev1.AttachedVolume {
		node, err := s.Kube.CoreV1().Nodes().Get(s.ctx, name, metav1.GetOptions{})
		s.must(err)
		return node.Status.VolumesAttached
	}
	if volumes := attached(); len(volumes) != 1 {
		t.Fatalf("the node has %v attached, want only the EBS volume", volumes)
	}

	id := s.instanceOf(old[0]).ID
	s.kubectl("delete", "node", name, "--wait=false")
	s.awaitShutdown(id)
	attachments, err := s.Kube.StorageV1().VolumeAttachments().List(s.ctx, metav1.ListOptions{})
	s.must(err)
	if volumes := attached(); len(volumes) > 0 {
		t.Errorf("the instance was terminated with %v attached", volumes)
	}
	for _, a := range attachments.Items {
		if a.Spec.NodeName == name {
			t.Errorf("the instance was terminated while volume %s was detaching", *a.Spec.Source.PersistentVolumeName)
		}
	}
	if pods := s.awaitServing(old); slices.Contains([]string{"", name}, pods[0].Spec.NodeName) {
		t.Errorf("the pod is back on node %q", pods[0].Spec.NodeName)
	}
}
