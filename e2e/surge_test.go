package e2e_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/e2e/stack"
	"joiner.sh/joiner/e2e/stack/ec2sim/control"
	"joiner.sh/joiner/internal/decide/disruption"
	"joiner.sh/joiner/internal/model"
)

const (
	optedIn    = model.AnnotationSurge + `: "true", ` + control.ReadyAfter + ": 4s"
	noDowntime = `{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {maxUnavailable: 0, selector: {matchLabels: {app: web}}}}`
)

// awaitPod waits until a pod meets a condition, and returns it.
func (s site) awaitPod(name, what string, meets func(*corev1.Pod) bool) (pod *corev1.Pod) {
	s.t.Helper()
	s.await(name+" "+what, func(ctx context.Context) (err error) {
		pod, err = s.Kube.CoreV1().Pods(metav1.NamespaceDefault).Get(ctx, name, metav1.GetOptions{})
		if err == nil && !meets(pod) {
			return errors.New("it is not")
		}
		return err
	})
	return pod
}

func surging(pod *corev1.Pod) bool { return pod.Labels[model.LabelSurging] != "" }

func (s site) checkAlwaysServed(pods []corev1.Pod) []write {
	s.t.Helper()
	writes, err := s.history.through(s.ctx, pods)
	s.must(err)
	if fewest := fewestServing(writes, s.name, 1); fewest != 1 {
		s.t.Errorf("at the worst moment %d pods served", fewest)
	}
	return writes
}

func TestASingleReplicaMovesWithoutDowntimeThoughTheStewardIsKilled(t *testing.T) {
	s := brisk(t, flags{stack.Steward: {"--lease-ttl=2s", "--heartbeat-interval=500ms"}})
	s.replicas = 1
	s.must(s.Apply(s.ctx, document(noDowntime)))
	old := s.startWithBallast(optedIn)

	s.must(s.Delete(s.ctx, ballast))
	s.awaitPod(old[0].Name, "to be surging", surging)
	shared.Kill(stack.Steward)
	s.must(shared.Start(s.ctx, stack.Steward))
	pods := s.awaitMoved(old, disruption.Underused)

	writes := s.checkAlwaysServed(pods)
	s.must(s.CheckLaunched(s.ctx, 2))
	deployment, err := s.Kube.AppsV1().Deployments(metav1.NamespaceDefault).Get(s.ctx, s.name, metav1.GetOptions{})
	s.must(err)
	if deployment.Generation != 1 || pods[0].OwnerReferences[0].UID != old[0].OwnerReferences[0].UID {
		t.Errorf("the Deployment is at generation %d, and its pod belongs to %v", deployment.Generation, pods[0].OwnerReferences)
	}
	var replacement *corev1.Node
	for _, w := range writes {
		if w.node != nil && w.node.Name == pods[0].Spec.NodeName {
			replacement = w.node
		}
		if among(pods, w.pod) && w.pod.Spec.NodeName != "" && replacement.Spec.Unschedulable {
			t.Fatal("the successor was on a cordoned node")
		}
	}
}

func TestASurgeIsUndoneIfTheNewPodIsNotReadyInTime(t *testing.T) {
	s := brisk(t, flags{stack.Scheduler: {"--move-backoff=1h", "--longest-move-backoff=1h"}})
	s.replicas = 1
	old := s.startWithBallast(optedIn)
	s.kubectl("patch", "deployment", s.name, `--patch={"spec": {"paused": true, "progressDeadlineSeconds": 2}}`)

	s.must(s.Delete(s.ctx, ballast))
	s.must(s.Log.AwaitInOrder(s.ctx, scenario.OfType("node.kept")))
	s.awaitWarning(old[0].Name, "CannotSurge", "no new pod became Ready")
	back := s.awaitPod(old[0].Name, "to be back in its ReplicaSet", func(pod *corev1.Pod) bool { return !surging(pod) })
	if !equality.Semantic.DeepEqual([]any{back.Labels, back.Annotations, back.OwnerReferences}, []any{old[0].Labels, old[0].Annotations, old[0].OwnerReferences}) {
		t.Errorf("the pod was %+v, and is %+v", old[0].ObjectMeta, back.ObjectMeta)
	}
	s.await("the new pod to go", func(ctx context.Context) error {
		pods, err := s.Pods(ctx, s.name)
		if err == nil && slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return !among(old, &pod) }) {
			return errors.New("it is there")
		}
		return err
	})
	s.checkUntouched(old)
	s.checkAlwaysServed([]corev1.Pod{*back})
}

func TestAPodThatCannotSurgeKeepsItsNodeFromConsolidation(t *testing.T) {
	s := brisk(t, nil)
	s.replicas = 1
	old := s.startWithBallast("")
	s.patchPool(`{"metadata": {"annotations": {"` + model.AnnotationSurge + `": "true"}}}`)
	s.kubectl("patch", "deployment", s.name, "--type=merge", `--patch={"spec": {"strategy": {"type": "Recreate", "rollingUpdate": null}}}`)

	s.must(s.Delete(s.ctx, ballast))
	s.awaitWarning(old[0].Name, "CannotSurge", "strategy Recreate")
	s.awaitWhy(old[0].Spec.NodeName, "(surge)")
	s.checkUntouched(old)
	s.must(s.CheckLaunched(s.ctx, 2))
}
