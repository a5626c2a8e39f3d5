package release_test

import (
	"context"
	_ "embed" // for the manifests
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/e2e/stack/ec2sim/control"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

var (
	//go:embed testdata/ballast.yaml
	ballast []byte
	//go:embed testdata/web.yaml
	web []byte
)

const replicas = 3 // of web

// fallBack runs a pod that prefers spot while there is none. It takes the first instance.
func (r *rig) fallBack() corev1.Pod {
	r.t.Helper()
	r.must(r.StartFallback(r.ctx, scenario.Provisioner))
	pod, err := r.AwaitFallback(r.ctx)
	r.must(err)
	_, err = r.CheckFallbackStory(r.ctx, pod)
	r.must(err)
	return pod
}

// startWeb runs web beside the ballast, on the second instance, and returns that.
func (r *rig) startWeb() control.Instance {
	r.t.Helper()
	r.must(r.Apply(r.ctx, ballast))
	pods, err := r.AwaitPods(r.ctx, 1, corev1.PodRunning, "ballast")
	r.must(err)
	r.must(r.AwaitOpen(r.ctx, pods[0].Spec.NodeName))
	r.must(r.Apply(r.ctx, web))
	_, err = r.AwaitPods(r.ctx, replicas, corev1.PodRunning, "web")
	r.must(err)
	r.must(r.CheckLaunched(r.ctx, 2))
	instance, err := r.InstanceOf(r.ctx, pods[0])
	r.must(err)
	return instance
}

// dropBallast leaves web's node too large, so that it is consolidated.
func (r *rig) dropBallast() {
	r.t.Helper()
	r.must(r.Kube.CoreV1().Pods(metav1.NamespaceDefault).Delete(r.ctx, "ballast", metav1.DeleteOptions{}))
}

// awaitMoved waits until one move has taken web from the large instance to a small one, the third, and left nothing behind.
func (r *rig) awaitMoved(large control.Instance) {
	r.t.Helper()
	r.must(r.Log.AwaitInOrder(r.ctx,
		scenario.OfType("move.planned"),
		scenario.OfType("launch.succeeded"),
		scenario.Expect{What: "the large node, retired as underused", Match: func(e *pb.Event) bool {
			retired := e.GetNodeRetired()
			return retired.GetInstanceId() == large.ID && retired.GetReason() == pb.RetirementReason_RETIREMENT_REASON_UNDERUSED
		}},
		scenario.OfType("node.drained"),
		scenario.OfType("instance.terminated"),
	))
	r.await("the large instance and its Node to go", func(ctx context.Context) error {
		instances, ec2Err := r.EC2.Instances(ctx)
		nodes, err := r.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err := errors.Join(ec2Err, err); err != nil {
			return err
		}
		if live := slices.DeleteFunc(instances, func(i control.Instance) bool { return !i.Live() }); len(live) != 2 || len(nodes.Items) != 2 {
			return fmt.Errorf("there are %d instances and %d Nodes, want 2 of each", len(live), len(nodes.Items))
		}
		return nil
	})
	pods, err := r.AwaitPods(r.ctx, replicas, corev1.PodRunning, "web")
	r.must(err)
	for _, pod := range pods {
		instance, err := r.InstanceOf(r.ctx, pod)
		if r.must(err); instance.InstanceType != "m5.large" {
			r.t.Errorf("%s is on an %s, want an m5.large", pod.Name, instance.InstanceType)
		}
		r.must(r.AwaitOpen(r.ctx, pod.Spec.NodeName))
	}
	r.must(r.Log.AwaitInOrder(r.ctx, scenario.OfType("move.ended")))
	r.must(r.Log.AwaitSettled(r.ctx))
	r.must(r.CheckLaunched(r.ctx, 3))
	r.checkOneMove()
}

// checkOneMove fails if a difference between the releases made one of them retire, or call off, anything more.
func (r *rig) checkOneMove() {
	r.t.Helper()
	counts := map[string]int{}
	for _, event := range r.Log.Events() {
		counts[event.Type()]++
	}
	if counts["move.planned"] != 1 || counts["node.retired"] != 1 || counts["node.kept"] != 0 {
		r.t.Errorf("the log has these events, want one move of one node: %v", counts)
	}
}

// checkUndisturbed fails unless this very pod still runs, and has its series.
func (r *rig) checkUndisturbed(pod corev1.Pod) {
	r.t.Helper()
	now, err := r.Kube.CoreV1().Pods(pod.Namespace).Get(r.ctx, pod.Name, metav1.GetOptions{})
	if r.must(err); now.Status.Phase != corev1.PodRunning || now.DeletionTimestamp != nil {
		r.t.Errorf("%s was disturbed: %+v", pod.Name, now.Status)
	}
	_, err = r.AwaitSeries(r.ctx, scenario.NodesAllocatable, pod.Spec.NodeName)
	r.must(err)
}
