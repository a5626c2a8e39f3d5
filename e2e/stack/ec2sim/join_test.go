package ec2sim_test

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"joiner.sh/joiner/e2e/stack/ec2sim"
	"joiner.sh/joiner/e2e/stack/ec2sim/control"
)

// A cluster is an account on the real clock, whose kubelets talk to a fake API server.
type cluster struct {
	*account
	kube *fake.Clientset
}

func newCluster(t *testing.T, changes ...func(*ec2sim.Config)) cluster {
	const moment = 10 * time.Millisecond
	c := cluster{kube: fake.NewSimpleClientset(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: corev1.NamespaceNodeLease}})}
	c.account = newAccount(t, func(config *ec2sim.Config) {
		config.Clock, config.Cloud.BootTime = time.Now, moment
		k := &config.Kubelet
		k.Poll, k.LeaseRenewal, k.DeviceDelay, k.NodeDeleteDelay = moment, moment, moment, moment
		k.CloudControllerDelay, k.ReadyDelay, k.PodStartTime, k.PodStopTime = moment, moment, moment, moment
		k.AttachTime, k.UnmountTime, k.DetachTime = moment, moment, moment
		for _, change := range changes {
			change(config)
		}
	}).withTemplate()
	stopped := make(chan error)
	go func() { stopped <- c.sim.RunKubelets(t.Context(), c.kube, slog.New(slog.DiscardHandler)) }()
	t.Cleanup(func() { c.ok(<-stopped) })
	// The fake does not replay what happens between a list and its watch.
	c.eventually("all six watches began", func() bool {
		return len(slices.DeleteFunc(c.kube.Actions(), func(a clienttesting.Action) bool { return a.GetVerb() != "watch" })) == 6
	})
	return c
}

func (c cluster) join(input *ec2.CreateFleetInput) control.Instance {
	c.launch(input)
	last := len(c.instances()) - 1
	c.eventually("the instance joined", func() bool { return c.instances()[last].Joined })
	return c.instances()[last]
}

func (c cluster) node(name string) *corev1.Node {
	node, err := c.kube.CoreV1().Nodes().Get(c.Context(), name, metav1.GetOptions{})
	c.ok(err)
	return node
}

func (c cluster) awaitReady(i control.Instance, ready bool) (node *corev1.Node) {
	c.Helper()
	c.eventually(fmt.Sprint("the Node's readiness is ", ready), func() bool {
		node = c.node(i.NodeName)
		return ready == slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		})
	})
	return node
}

func (c cluster) terminate(i control.Instance) {
	_, err := c.ec2.TerminateInstances(c.Context(), &ec2.TerminateInstancesInput{InstanceIds: []string{i.ID}})
	c.ok(err)
}

func (c cluster) bind(name, node, cpu string, changes ...func(*corev1.Pod)) {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)},
		Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse(cpu)}},
		}}},
	}
	for _, change := range changes {
		change(pod)
	}
	_, err := c.kube.CoreV1().Pods("default").Create(c.Context(), pod, metav1.CreateOptions{})
	c.ok(err)
}

func (c cluster) awaitPod(name string, phases ...corev1.PodPhase) (pod *corev1.Pod) {
	c.Helper()
	c.eventually(fmt.Sprint(name, " is one of ", phases), func() bool {
		var err error
		pod, err = c.kube.CoreV1().Pods("default").Get(c.Context(), name, metav1.GetOptions{})
		return err == nil && slices.Contains(phases, pod.Status.Phase)
	})
	return pod
}

// run binds a pod, and returns it once it has started or been rejected.
func (c cluster) run(name, node, cpu string, changes ...func(*corev1.Pod)) *corev1.Pod {
	c.Helper()
	c.bind(name, node, cpu, changes...)
	return c.awaitPod(name, corev1.PodRunning, corev1.PodFailed)
}

// end deletes a pod as the API server would, and waits for its kubelet to finish that.
func (c cluster) end(name string) {
	c.Helper()
	pods := c.kube.CoreV1().Pods("default")
	patch := fmt.Appendf(nil, `{"metadata": {"deletionTimestamp": %q}}`, time.Now().Add(time.Hour).Format(time.RFC3339))
	_, err := pods.Patch(c.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{})
	c.ok(err)
	c.eventually(name+" went", func() bool {
		_, err := pods.Get(c.Context(), name, metav1.GetOptions{})
		return apierrors.IsNotFound(err)
	})
}

func TestAnInstanceJoinsRunsPodsAndLeaves(t *testing.T) {
	c := newCluster(t)
	i := c.join(oneM5())
	node := c.awaitReady(i, true)
	is(c.account, "provider ID", node.Spec.ProviderID, "aws:///us-west-2a/"+i.ID)
	is(c.account, "labels", node.Labels["team"]+" "+node.Labels[corev1.LabelInstanceTypeStable], "a m5.large")
	renewals := map[time.Time]bool{}
	c.eventually("the lease was renewed", func() bool {
		if lease, err := c.kube.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(t.Context(), i.NodeName, metav1.GetOptions{}); err == nil {
			renewals[lease.Spec.RenewTime.Time] = true
		}
		return len(renewals) > 2
	})

	first := c.run("first", i.NodeName, "1")
	is(c.account, "a pod that fits", first.Status.Phase, "Running")
	second := c.run("second", i.NodeName, "1")
	is(c.account, "a pod that does not", string(second.Status.Phase)+" "+second.Status.Reason, "Failed OutOfcpu")
	c.eventually("the rejection was counted", func() bool {
		rejections, err := c.control.Rejections(t.Context())
		return err == nil && rejections.ByReason["OutOfcpu"] == 1 && rejections.Latest[0].Pod == "default/second"
	})

	c.end("first")
	is(c.account, "a pod in the freed room", c.run("third", i.NodeName, "1930m").Status.Phase, "Running")

	c.terminate(i)
	c.eventually("the Node went", func() bool {
		_, err := c.kube.CoreV1().Nodes().Get(t.Context(), i.NodeName, metav1.GetOptions{})
		return apierrors.IsNotFound(err)
	})
}

func TestGPUsAndQuirksFollowRegistration(t *testing.T) {
	c := newCluster(t)
	c.ok(c.control.SetQuirks(t.Context(), control.Quirks{Taint: "cni=starting:NoSchedule", TaintFor: control.Duration(20 * time.Millisecond)}))
	gpu := in(subnetA, "g4dn.12xlarge")
	gpu.ImageId = c.image(strings.Replace(al2023, "standard", "nvidia", 1))
	i := c.join(fleet(1, control.OnDemand, gpu))

	var registered []string
	for _, action := range c.kube.Actions() {
		if create, ok := action.(clienttesting.CreateActionImpl); ok {
			if node, ok := create.Object.(*corev1.Node); ok {
				registered = append(registered, node.Spec.Taints[0].ToString(), node.Status.Allocatable.Name("nvidia.com/gpu", "").String())
			}
		}
	}
	is(c.account, "taint and GPUs at registration", registered, "[cni=starting:NoSchedule 0]")
	c.eventually("the GPUs came and the taint went", func() bool {
		node := c.node(i.NodeName)
		return node.Status.Allocatable.Name("nvidia.com/gpu", "").Value() == 4 && len(node.Spec.Taints) == 0
	})
}
