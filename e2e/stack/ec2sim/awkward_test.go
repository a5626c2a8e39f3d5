package ec2sim_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clienttesting "k8s.io/client-go/testing"

	"joiner.sh/joiner/e2e/stack/ec2sim"
	"joiner.sh/joiner/e2e/stack/ec2sim/control"
)

func annotate(key, value string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value) }
}

func (c cluster) patchNode(i control.Instance, patch string) {
	c.Helper()
	_, err := c.kube.CoreV1().Nodes().Patch(c.Context(), i.NodeName, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	c.ok(err)
}

// awaitRenewals lets a kubelet take many turns, for a test of what it does not do.
func (c cluster) awaitRenewals() {
	renewals := func() int {
		return len(slices.DeleteFunc(c.kube.Actions(), func(a clienttesting.Action) bool { return !a.Matches("patch", "leases") }))
	}
	from := renewals()
	c.eventually("leases were renewed", func() bool { return renewals() > from+10 })
}

// awaitSettled waits for a kubelet's last write to a new Node. The fake would let it undo a test's.
func (c cluster) awaitSettled(i control.Instance) control.Instance {
	c.eventually("the CSINode came", func() bool {
		_, err := c.kube.StorageV1().CSINodes().Get(c.Context(), i.NodeName, metav1.GetOptions{})
		return err == nil
	})
	return i
}

func (c cluster) gpuFleet() *ec2.CreateFleetInput {
	gpu := in(subnetA, "g4dn.12xlarge")
	gpu.ImageId = c.image(strings.Replace(al2023, "standard", "nvidia", 1))
	return fleet(1, control.OnDemand, gpu)
}

func TestANodeRegistersBare(t *testing.T) {
	c := newCluster(t, func(config *ec2sim.Config) {
		config.Kubelet.CloudControllerDelay, config.Kubelet.ReadyDelay = time.Hour, time.Hour
	})
	node := c.awaitReady(c.join(oneM5()), false)
	is(c.account, "taint", node.Spec.Taints[0].ToString(), "node.cloudprovider.kubernetes.io/uninitialized=true:NoSchedule")
	is(c.account, "zone and type", node.Labels[corev1.LabelTopologyZone]+node.Labels[corev1.LabelInstanceTypeStable], "")
}

func TestANodeIsReadyOnlyOnceItsCNIRuns(t *testing.T) {
	c := newCluster(t, func(config *ec2sim.Config) { config.Kubelet.ReadyDelay = 200 * time.Millisecond })
	set := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: "cni"}}
	set.Spec.Template.Annotations = map[string]string{control.CNI: "true"}
	_, err := c.kube.AppsV1().DaemonSets("default").Create(t.Context(), set, metav1.CreateOptions{})
	c.ok(err)
	i := c.join(oneM5())
	c.bind("app", i.NodeName, "1")
	for range 3 {
		c.awaitRenewals()
	}
	c.awaitReady(i, false)
	c.awaitPod("app", corev1.PodPending)

	c.run("cni", i.NodeName, "0", annotate(control.CNI, "true"))
	c.awaitReady(i, true)
	c.awaitPod("app", corev1.PodRunning)
}

func TestAKubeletJudgesByTheTaintsThatItHasCached(t *testing.T) {
	for lag, want := range map[time.Duration]string{0: "Running ", time.Hour: "Failed TaintToleration"} {
		t.Run(lag.String(), func(t *testing.T) {
			c := newCluster(t, func(config *ec2sim.Config) { config.Kubelet.CacheLag = lag })
			c.ok(c.control.SetQuirks(t.Context(), control.Quirks{Taint: "agent:NoExecute"}))
			i := c.awaitSettled(c.join(oneM5()))
			c.patchNode(i, `{"spec": {"taints": null}}`)
			c.awaitRenewals()
			pod := c.run("app", i.NodeName, "1")
			is(c.account, "the pod", string(pod.Status.Phase)+" "+pod.Status.Reason, want)
		})
	}
}

func TestPodsStartSlowlyAndAJobsPodFinishes(t *testing.T) {
	c := newCluster(t)
	i := c.join(oneM5())
	c.bind("large-image", i.NodeName, "0", annotate(control.StartAfter, "1h"))
	c.bind("server", i.NodeName, "0", annotate(control.FinishAfter, "1ms"))
	c.bind("job", i.NodeName, "1930m", annotate(control.FinishAfter, "1ms"), func(pod *corev1.Pod) { pod.Spec.RestartPolicy = corev1.RestartPolicyNever })
	c.awaitPod("job", corev1.PodSucceeded)
	c.awaitRenewals()
	c.awaitPod("server", corev1.PodRunning)
	c.awaitPod("large-image", corev1.PodPending)
	is(c.account, "a pod in the job's room", c.run("next", i.NodeName, "1930m").Status.Phase, "Running")
}

func TestAKubeletRunsOnWhileItsInstanceShutsDown(t *testing.T) {
	c := newCluster(t, func(config *ec2sim.Config) { config.Cloud.ShutdownTime = time.Hour })
	i := c.join(oneM5())
	c.terminate(i)
	c.awaitRenewals()
	is(c.account, "a new pod", c.run("late", i.NodeName, "1").Status.Phase, "Running")
	i = c.instances()[0]
	is(c.account, "the instance", fmt.Sprint(i.State, " for ", i.StopTime.Sub(i.ShutdownTime)), "shutting-down for 1h0m0s")
}

func TestQuirksAfflictOnlyTheInstancesThatTheyName(t *testing.T) {
	c := newCluster(t)
	c.ok(c.control.SetQuirks(t.Context(), control.Quirks{Zone: "*a", NeverReady: true}))
	afflicted := c.join(oneM5())
	c.awaitReady(c.join(fleet(1, control.OnDemand, in(subnetB, "m5.large"))), true)
	c.awaitRenewals()
	c.awaitReady(afflicted, false)
}

func TestDevicesAreSickLateOrMissing(t *testing.T) {
	c := newCluster(t)
	awaitGPUs := func(i control.Instance, want string) {
		t.Helper()
		c.eventually("the GPUs are "+want, func() bool {
			status := c.node(i.NodeName).Status
			return fmt.Sprint(status.Allocatable.Name("nvidia.com/gpu", ""), " of ", status.Capacity.Name("nvidia.com/gpu", "")) == want
		})
	}
	for _, quirks := range []control.Quirks{{NoDevices: true}, {DevicesAfter: control.Duration(time.Hour)}} {
		c.ok(c.control.SetQuirks(t.Context(), quirks))
		awaitGPUs(c.awaitSettled(c.join(c.gpuFleet())), "0 of 0")
	}
	c.ok(c.control.SetQuirks(t.Context(), control.Quirks{SickDevices: 1}))
	i := c.awaitSettled(c.join(c.gpuFleet()))
	awaitGPUs(i, "3 of 4")
	c.patchNode(i, fmt.Sprintf(`{"metadata": {"annotations": {%q: "0"}}}`, control.SickDevices))
	awaitGPUs(i, "4 of 4")
}

func TestADarkZone(t *testing.T) {
	c := newCluster(t)
	old := c.awaitSettled(c.join(oneM5()))
	c.run("app", old.NodeName, "1")
	awaitServing := func(want corev1.ConditionStatus) {
		t.Helper()
		c.eventually("the pod's readiness is "+string(want), func() bool {
			return slices.ContainsFunc(c.awaitPod("app", corev1.PodRunning).Status.Conditions, func(c corev1.PodCondition) bool {
				return c.Type == corev1.PodReady && c.Status == want
			})
		})
	}
	c.ok(c.control.Darken(t.Context(), control.DarkZone{Zone: "us-west-2a"}))
	c.awaitReady(old, false)
	awaitServing(corev1.ConditionFalse)
	young := c.join(oneM5())
	c.awaitRenewals()
	c.awaitReady(young, false)

	c.ok(c.control.Darken(t.Context(), control.DarkZone{Zone: "us-west-2a", Silent: true}))
	c.launch(oneM5())
	c.awaitReady(c.join(fleet(1, control.OnDemand, in(subnetB, "m5.large"))), true)
	c.awaitRenewals()
	is(c.account, "whether an instance joins in silence", c.instances()[2].Joined, "false")

	c.ok(c.control.ClearDarkZones(t.Context()))
	c.awaitReady(old, true)
	c.awaitReady(young, true)
	awaitServing(corev1.ConditionTrue)
	c.eventually("the silenced instance joined", func() bool { return c.instances()[2].Joined })
}

func TestTheLoadBalancerLosesRequestsOnlyToDeadTargetsInService(t *testing.T) {
	c := newCluster(t, func(config *ec2sim.Config) { config.Cloud.ShutdownTime, config.Kubelet.NodeDeleteDelay = 0, time.Hour })
	excluded, abrupt := c.awaitSettled(c.join(oneM5())), c.awaitSettled(c.join(oneM5()))
	c.ok(c.control.StartLoadBalancer(t.Context(), control.LoadBalancer{
		DeregistrationDelay: control.Duration(300 * time.Millisecond), UnhealthyAfter: control.Duration(500 * time.Millisecond),
	}))
	await := func(i control.Instance, inService bool) (target control.Target) {
		t.Helper()
		c.eventually(fmt.Sprint("its being in service is ", inService), func() bool {
			traffic, err := c.control.Traffic(t.Context())
			c.ok(err)
			target = traffic.Targets[slices.IndexFunc(traffic.Targets, func(t control.Target) bool { return t.InstanceID == i.ID })]
			return target.InService == inService
		})
		return target
	}
	label := func(value string) {
		c.patchNode(excluded, fmt.Sprintf(`{"metadata": {"labels": {%q: %s}}}`, corev1.LabelNodeExcludeBalancers, value))
	}
	label(`""`)
	if target := await(excluded, false); target.Requests < 3 {
		t.Errorf("it got %d requests in its deregistration delay", target.Requests)
	}
	label("null")
	await(excluded, true)
	label(`""`)
	await(excluded, false)

	c.terminate(excluded)
	c.terminate(abrupt)
	is(c.account, "requests lost until health checks noticed", await(abrupt, false).Lost, "5")
	is(c.account, "requests lost to the excluded node", await(excluded, false).Lost, "0")
}
