// Package scenario holds what the demo shows and the end-to-end tests check: the manifests, the
// steps, and the right outcomes. It judges by what Kubernetes, ec2sim and the log saw.
package scenario

import (
	"context"
	"embed"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"joiner.sh/joiner/e2e/stack"
	"joiner.sh/joiner/e2e/stack/ec2sim/control"
	"joiner.sh/joiner/internal/model"
)

// Patience bounds each wait. It is far more than any step needs, so that a busy machine fails nothing.
const Patience = 90 * time.Second

//go:embed manifests/*.yaml
var manifests embed.FS

// Manifest returns a file of the manifests directory. The names are constants, so it panics on a wrong one.
func Manifest(name string) []byte {
	data, err := manifests.ReadFile("manifests/" + name)
	if err != nil {
		panic(err)
	}
	return data
}

// A Pool is the manifest of a NodePool or Provisioner, and what it says.
type Pool struct {
	Manifest   string
	Resource   schema.GroupVersionResource
	Name       string
	EmptyAfter time.Duration
}

// The pools in the manifests directory.
var (
	Provisioner = Pool{"provisioner.yaml", stack.Provisioners, "default", 30 * time.Second}
	NodePool    = Pool{"nodepool.yaml", stack.NodePools, "default", 30 * time.Second}
	General     = Pool{"general.yaml", stack.NodePools, "general", 5 * time.Second}
)

// A Scene is a stack and its log, on which scenarios play.
type Scene struct {
	*stack.Client
	Log *Log
}

// Await waits until check returns nil.
func Await(ctx context.Context, what string, check func(context.Context) error) error {
	return stack.Await(ctx, Patience, what, check)
}

// AddPool applies a pool and waits until it is Ready.
func (s Scene) AddPool(ctx context.Context, pool Pool) error {
	if err := s.Apply(ctx, Manifest(pool.Manifest)); err != nil {
		return err
	}
	return Await(ctx, "pool "+pool.Name+" to be Ready", func(ctx context.Context) error {
		ready, err := s.ReadyCondition(ctx, pool.Resource, pool.Name)
		if err == nil && ready.Status != metav1.ConditionTrue {
			return fmt.Errorf("it is %s: %s", ready.Status, ready.Message)
		}
		return err
	})
}

// ReadyCondition returns an object's Ready condition, and an error if it has none.
func (s Scene) ReadyCondition(ctx context.Context, resource schema.GroupVersionResource, name string) (*metav1.Condition, error) {
	object, err := s.Dynamic.Resource(resource).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	var typed struct {
		Status struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"status"`
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed); err != nil {
		return nil, err
	}
	if ready := meta.FindStatusCondition(typed.Status.Conditions, "Ready"); ready != nil {
		return ready, nil
	}
	return nil, fmt.Errorf("%s has no Ready condition", name)
}

// Pods returns the pods of some Deployments.
func (s Scene) Pods(ctx context.Context, apps ...string) ([]corev1.Pod, error) {
	list, err := s.Kube.CoreV1().Pods(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{
		LabelSelector: "app in (" + strings.Join(apps, ",") + ")",
	})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// AwaitPods waits until some Deployments have exactly count pods, all in one phase.
func (s Scene) AwaitPods(ctx context.Context, count int, phase corev1.PodPhase, apps ...string) (pods []corev1.Pod, err error) {
	err = Await(ctx, fmt.Sprintf("%d %s pods of %s", count, phase, strings.Join(apps, ", ")), func(ctx context.Context) (err error) {
		if pods, err = s.Pods(ctx, apps...); err != nil {
			return err
		}
		phases := map[corev1.PodPhase]int{}
		for _, pod := range pods {
			phases[pod.Status.Phase]++
		}
		if len(pods) != count || phases[phase] != count {
			return fmt.Errorf("their phases are %v", phases)
		}
		return nil
	})
	return pods, err
}

// AwaitKubernetesEvent waits until a pod has an Event with a reason, whose message holds all the phrases.
func (s Scene) AwaitKubernetesEvent(ctx context.Context, pod corev1.Pod, reason string, phrases ...string) (message string, err error) {
	err = Await(ctx, fmt.Sprintf("a %s Event on %s that says %q", reason, pod.Name, phrases), func(ctx context.Context) error {
		list, err := s.Kube.CoreV1().Events(pod.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(pod.UID)})
		if err != nil {
			return err
		}
		var seen []string
		for _, event := range list.Items {
			lacks := func(phrase string) bool { return !strings.Contains(event.Message, phrase) }
			if event.Reason == reason && !slices.ContainsFunc(phrases, lacks) {
				message = event.Message
				return nil
			}
			seen = append(seen, event.Reason+": "+event.Message)
		}
		return fmt.Errorf("it has %q", seen)
	})
	return message, err
}

// InstanceOf returns the live instance on which a pod runs.
func (s Scene) InstanceOf(ctx context.Context, pod corev1.Pod) (control.Instance, error) {
	instances, err := s.EC2.Instances(ctx)
	if err != nil {
		return control.Instance{}, err
	}
	for _, instance := range instances {
		if instance.Live() && instance.NodeName == pod.Spec.NodeName {
			return instance, nil
		}
	}
	return control.Instance{}, fmt.Errorf("pod %s is on node %q, which has no live instance", pod.Name, pod.Spec.NodeName)
}

// CheckLaunched fails unless EC2 has launched exactly count instances, terminated ones included.
func (s Scene) CheckLaunched(ctx context.Context, count int) error {
	instances, err := s.EC2.Instances(ctx)
	if err == nil && len(instances) != count {
		return fmt.Errorf("EC2 launched %d instances, want %d: %+v", len(instances), count, instances)
	}
	return err
}

// Taints returns a node's taints, but for the one that steers new pods away. That one comes and goes on an open node.
func Taints(node *corev1.Node) []corev1.Taint {
	return slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t corev1.Taint) bool { return t.Key == model.TaintEmptying })
}

// AwaitOpen waits until a node has no cordon, and no taint that Taints returns.
func (s Scene) AwaitOpen(ctx context.Context, name string) error {
	return Await(ctx, "node "+name+" to open", func(ctx context.Context) error {
		node, err := s.Kube.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err == nil && (node.Spec.Unschedulable || len(Taints(node)) > 0) {
			return fmt.Errorf("it has cordon %t and taints %v", node.Spec.Unschedulable, node.Spec.Taints)
		}
		return err
	})
}
