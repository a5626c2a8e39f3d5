package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/e2e/stack"
	"joiner.sh/joiner/e2e/stack/ec2sim/control"
	"joiner.sh/joiner/internal/cli"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// A site is a pool and a Deployment of the same name, whose nodes a test has retired. Several can share a stack.
type site struct {
	scenario.Scene
	t        *testing.T
	ctx      context.Context
	history  *history
	name     string
	replicas int
}

// brisk starts a stack whose moves do not dawdle.
func brisk(t *testing.T, extra flags) site {
	t.Helper()
	all := flags{
		stack.Scheduler: {"--retire-interval=100ms", "--move-interval=200ms", "--move-backoff=2s", "--longest-move-backoff=2s", "--batch-idle=200ms"},
		stack.Steward:   {"--drain-interval=100ms", "--backoff-max=200ms"},
		stack.Launcher:  {"--unavailable-for=1s", "--instance-poll-interval=500ms", "--heartbeat-interval=500ms"},
		stack.Watcher:   {"--heartbeat-interval=500ms"},
	}
	for part, more := range extra {
		all[part] = append(all[part], more...)
	}
	ctx, s := running(t, all)
	return site{Scene: s, t: t, ctx: ctx, history: recordHistory(t, ctx), name: "web", replicas: 3}
}

// run plays a subtest on a site of its own, beside the others.
func (s site) run(name string, play func(site)) {
	s.t.Run(name, func(t *testing.T) {
		t.Parallel()
		s.t, s.name = t, name
		play(s)
	})
}

func (s site) must(err error) {
	s.t.Helper()
	must(s.t, err)
}

func (s site) await(what string, check func(context.Context) error) {
	s.t.Helper()
	s.must(scenario.Await(s.ctx, what, check))
}

// pool has the default policy and budget, and two sizes of node in one zone.
func (s site) pool(capacityTypes ...string) []byte {
	return document(fmt.Sprintf(`{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: %s}, spec: {
  template: {spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, requirements: [
    {key: karpenter.sh/capacity-type, operator: In, values: [%s]},
    {key: topology.kubernetes.io/zone, operator: In, values: [us-west-2a]},
    {key: node.kubernetes.io/instance-type, operator: In, values: [m5.large, m5.2xlarge]}]}}}}`, s.name, strings.Join(capacityTypes, ", ")))
}

// app fits on one m5.large. Annotations and more are fields of its pods' annotations and spec.
func (s site) app(annotations, more string) []byte {
	return document(fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {replicas: %[2]d, selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}, annotations: {%[3]s}}, spec: {nodeSelector: {karpenter.sh/nodepool: %[1]s},
    containers: [{name: main, image: pause, resources: {requests: {cpu: 500m}}}], %[4]s}}}}`, s.name, s.replicas, annotations, more))
}

// start runs the app on an on-demand node.
func (s site) start(annotations, more string) []corev1.Pod {
	s.t.Helper()
	s.must(s.Apply(s.ctx, s.pool(control.OnDemand), s.app(annotations, more)))
	pods := s.awaitServing(nil)
	s.awaitUnmarked(pods)
	return pods
}

var ballast = document(`{apiVersion: v1, kind: Pod, metadata: {name: ballast}, spec: {
  containers: [{name: main, image: pause, resources: {requests: {cpu: 5}}}]}}`)

// startWithBallast runs the app on an m5.2xlarge, which is too large once the ballast is deleted.
func (s site) startWithBallast(annotations string) []corev1.Pod {
	s.t.Helper()
	s.must(s.Apply(s.ctx, s.pool(control.OnDemand), ballast))
	s.must(s.Log.AwaitInOrder(s.ctx, scenario.OfType("node.opened")))
	pods := s.start(annotations, "")
	s.must(s.CheckLaunched(s.ctx, 1))
	return pods
}

func (s site) patchPool(patch string) {
	s.t.Helper()
	_, err := s.Dynamic.Resource(stack.NodePools).Patch(s.ctx, s.name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	s.must(err)
}

func (s site) patchNode(name, patch string, subresource ...string) {
	s.t.Helper()
	_, err := s.Kube.CoreV1().Nodes().Patch(s.ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...)
	s.must(err)
}

func among(pods []corev1.Pod, pod *corev1.Pod) bool {
	return pod != nil && slices.ContainsFunc(pods, func(p corev1.Pod) bool { return p.UID == pod.UID })
}

// awaitServing waits until all the replicas are Ready, and none is one of the earlier pods.
func (s site) awaitServing(earlier []corev1.Pod) (pods []corev1.Pod) {
	s.t.Helper()
	s.await("new pods of "+s.name, func(ctx context.Context) (err error) {
		pods, err = s.Pods(ctx, s.name)
		pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !serves(&pod) || among(earlier, &pod) })
		if err == nil && len(pods) != s.replicas {
			return fmt.Errorf("%d are Ready", len(pods))
		}
		return err
	})
	return pods
}

func (s site) awaitEnding() {
	s.t.Helper()
	s.await("a pod of "+s.name+" to be ending", func(ctx context.Context) error {
		pods, err := s.Pods(ctx, s.name)
		if err == nil && !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil }) {
			return errors.New("none is")
		}
		return err
	})
}

func (s site) instanceOf(pod corev1.Pod) control.Instance {
	s.t.Helper()
	instance, err := s.InstanceOf(s.ctx, pod)
	s.must(err)
	return instance
}

// awaitUnmarked waits until the pods' nodes have no taint, cordon or hold. They may be steered.
func (s site) awaitUnmarked(pods []corev1.Pod) {
	s.t.Helper()
	for _, pod := range pods {
		s.await("node "+pod.Spec.NodeName+" to be unmarked", func(ctx context.Context) error {
			node, err := s.Kube.CoreV1().Nodes().Get(ctx, pod.Spec.NodeName, metav1.GetOptions{})
			if err != nil {
				return err
			}
			if hold := node.Annotations["joiner.sh/hold-owner"]; node.Spec.Unschedulable || len(scenario.Taints(node)) > 0 || hold != "" {
				return fmt.Errorf("it has cordon %t, taints %v and hold %q", node.Spec.Unschedulable, node.Spec.Taints, hold)
			}
			return nil
		})
	}
}

// awaitGone waits until the pods' nodes have no live instance and no Node, and so no finalizer.
func (s site) awaitGone(pods []corev1.Pod) {
	s.t.Helper()
	for _, pod := range pods {
		s.await("node "+pod.Spec.NodeName+" to go", func(ctx context.Context) error {
			instances, err := s.EC2.Instances(ctx)
			if err != nil || slices.ContainsFunc(instances, func(i control.Instance) bool { return i.Live() && i.NodeName == pod.Spec.NodeName }) {
				return errors.Join(errors.New("its instance is not known to have ended"), err)
			}
			if _, err := s.Kube.CoreV1().Nodes().Get(ctx, pod.Spec.NodeName, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
				return errors.Join(errors.New("its Node is not known to be gone"), err)
			}
			return nil
		})
	}
}

func retiredAs(reason pb.RetirementReason, node string) scenario.Expect {
	return scenario.Expect{What: fmt.Sprintf("%s retired as %s", node, reason), Match: func(e *pb.Event) bool {
		return e.GetNodeRetired().GetNodeName() == node && e.GetNodeRetired().GetReason() == reason
	}}
}

// awaitMoved waits for the successors of some pods, whose node must go for a reason. Each pod must
// have been evicted once, and only after the successors' nodes were Ready.
func (s site) awaitMoved(old []corev1.Pod, reason pb.RetirementReason) []corev1.Pod {
	s.t.Helper()
	pods := s.awaitServing(old)
	s.must(s.Log.AwaitInOrder(s.ctx, retiredAs(reason, old[0].Spec.NodeName)))
	s.awaitGone(old)
	s.awaitUnmarked(pods)
	writes, err := s.history.through(s.ctx, pods)
	s.must(err)
	first := slices.IndexFunc(writes, func(w write) bool { return among(old, w.pod) && w.pod.DeletionTimestamp != nil })
	if first < 0 {
		s.t.Fatal("the history has no eviction")
	}
	for _, pod := range pods {
		if !slices.ContainsFunc(writes[:first], func(w write) bool { return w.node != nil && w.node.Name == pod.Spec.NodeName && isReady(w.node) }) {
			s.t.Errorf("%s was evicted before node %s was Ready", writes[first].pod.Name, pod.Spec.NodeName)
		}
	}
	for _, w := range writes[first:] {
		switch {
		case w.pod == nil || w.pod.Labels["app"] != s.name || !w.gone:
		case !among(old, w.pod):
			s.t.Errorf("successor %s had to go too", w.pod.Name)
		case !wasEvicted(w.pod):
			s.t.Errorf("%s was deleted, and not evicted", w.pod.Name)
		}
	}
	return pods
}

// checkUntouched fails unless these very pods serve, on nodes that end up unmarked.
func (s site) checkUntouched(pods []corev1.Pod) {
	s.t.Helper()
	s.awaitUnmarked(pods)
	for _, pod := range pods {
		now, err := s.Kube.CoreV1().Pods(pod.Namespace).Get(s.ctx, pod.Name, metav1.GetOptions{})
		s.must(err)
		if !serves(now) || wasEvicted(now) {
			s.t.Fatalf("%s was disturbed: %+v", pod.Name, now.Status)
		}
	}
}

// awaitWhy waits until joiner why node says a phrase.
func (s site) awaitWhy(node, phrase string) {
	s.t.Helper()
	s.await(fmt.Sprintf("joiner why node to say %q", phrase), func(context.Context) error {
		var out strings.Builder
		status := cli.Run([]string{"why", "node", node, "--nats-url", s.Addresses.NATSURL, "--cluster", stack.Cluster}, nil, &out, &out)
		if status != 0 || !strings.Contains(strings.Join(strings.Fields(out.String()), " "), phrase) {
			return fmt.Errorf("it has status %d, and says:\n%s", status, &out)
		}
		return nil
	})
}

func (s site) kubectl(args ...string) {
	s.t.Helper()
	root, err := stack.Root()
	s.must(err)
	cmd := exec.CommandContext(s.ctx, filepath.Join(root, "bin", "kubectl"), args...)
	cmd.Env = []string{"KUBECONFIG=" + s.Addresses.Kubeconfig, "HOME=" + s.t.TempDir()}
	if out, err := cmd.CombinedOutput(); err != nil {
		s.t.Fatalf("kubectl %s: %v\n%s", strings.Join(args, " "), err, out)
	}
}

func (s site) node(name string) *corev1.Node {
	s.t.Helper()
	node, err := s.Kube.CoreV1().Nodes().Get(s.ctx, name, metav1.GetOptions{})
	s.must(err)
	return node
}

// awaitInstance returns the oldest instance that matches.
func (s site) awaitInstance(what string, matches func(control.Instance) bool) (instance control.Instance) {
	s.t.Helper()
	s.await(what, func(ctx context.Context) error {
		instances, err := s.EC2.Instances(ctx)
		at := slices.IndexFunc(instances, matches)
		if at < 0 {
			return errors.Join(fmt.Errorf("the instances are %+v", instances), err)
		}
		instance = instances[at]
		return nil
	})
	return instance
}

func (s site) awaitFirstInstance() control.Instance {
	s.t.Helper()
	return s.awaitInstance("an instance", func(control.Instance) bool { return true })
}

func (s site) awaitShutdown(id string) control.Instance {
	s.t.Helper()
	return s.awaitInstance(id+" to be terminated", func(i control.Instance) bool { return i.ID == id && !i.Live() })
}

// awaitWarning waits until a node has a Warning Event with a reason, whose message holds all the phrases.
func (s site) awaitWarning(node, reason string, phrases ...string) {
	s.t.Helper()
	s.await(fmt.Sprintf("a Warning Event on %s that says %q", node, phrases), func(ctx context.Context) error {
		list, err := s.Kube.CoreV1().Events("").List(ctx, metav1.ListOptions{FieldSelector: "type=Warning,involvedObject.name=" + node})
		if err != nil {
			return err
		}
		var seen []string
		for _, event := range list.Items {
			lacks := func(phrase string) bool { return !strings.Contains(event.Message, phrase) }
			if event.Reason == reason && !slices.ContainsFunc(phrases, lacks) {
				return nil
			}
			seen = append(seen, event.Reason+": "+event.Message)
		}
		return fmt.Errorf("it has %q", seen)
	})
}
