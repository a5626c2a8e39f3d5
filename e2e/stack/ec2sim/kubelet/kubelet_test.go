package kubelet

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.sh/joiner/e2e/stack/ec2sim/cloud"
	"joiner.sh/joiner/e2e/stack/ec2sim/control"
	"joiner.sh/joiner/e2e/stack/ec2sim/userdata"
	"joiner.sh/joiner/internal/aws/catalog"
)

func m5Large() cloud.Instance {
	return cloud.Instance{
		Type:    catalog.InstanceType{Name: "m5.large", Arch: "amd64", VCPU: 2, MemoryMiB: 8192, ENIs: 3, IPv4PerENI: 10, LocalNVMeGB: 75},
		DiskGiB: 20,
	}
}

func TestAllocatable(t *testing.T) {
	cpu := func(amount string) corev1.ResourceList { return corev1.ResourceList{"cpu": resource.MustParse(amount)} }
	for _, tc := range []struct {
		name   string
		change func(*cloud.Instance)
		want   string
	}{
		// Autoscalers estimate 6903Mi.
		{"defaults", func(*cloud.Instance) {}, "1930m 6944Mi 29 pods 17Gi"},
		{"96 cores", func(i *cloud.Instance) { i.Type.VCPU = 96 }, "95690m 6944Mi 29 pods 17Gi"},
		{"maxPods on AL2023", func(i *cloud.Instance) { i.Kubelet.MaxPods = 110 }, "1930m 6944Mi 110 pods 17Gi"},
		{"maxPods on Bottlerocket", func(i *cloud.Instance) {
			i.Kubelet.MaxPods, i.Image.Family = 110, userdata.Bottlerocket
		}, "1930m 6053Mi 110 pods 17Gi"},
		{"podsPerCore", func(i *cloud.Instance) { i.Kubelet.PodsPerCore = 4 }, "1930m 6944Mi 8 pods 17Gi"},
		{"reservations", func(i *cloud.Instance) {
			i.Kubelet.KubeReserved, i.Kubelet.SystemReserved = cpu("200m"), cpu("300m")
			i.Kubelet.EvictionHard = map[string]userdata.Threshold{"memory.available": {Amount: 500 * mib}}
		}, "1500m 6544Mi 29 pods 17Gi"},
		{"local disks", func(i *cloud.Instance) { i.Kubelet.LocalDisks = true }, "1930m 6944Mi 29 pods 61Gi"},
		{"memory short", func(i *cloud.Instance) { i.Quirks.MemoryShortPercent = 50 }, "1930m 3135Mi 29 pods 17Gi"},
		{"too much reserved", func(i *cloud.Instance) { i.Kubelet.SystemReserved = cpu("2") }, "the kubelet reserves more cpu than m5.large has"},
	} {
		i := m5Large()
		tc.change(&i)
		_, a, err := resources(i)
		got := fmt.Sprintf("%s %dMi %s pods %dGi", a.Cpu(), a.Memory().Value()/mib, a.Pods(), a.StorageEphemeral().Value()/gib)
		if err != nil {
			got = err.Error()
		}
		if got != tc.want {
			t.Errorf("%s: got %s, want %s", tc.name, got, tc.want)
		}
	}
}

func TestGPUsNeedTheirDriver(t *testing.T) {
	i := m5Large()
	i.Type.GPUManufacturer, i.Type.GPUCount = "nvidia", 1
	for _, driver := range []bool{false, true} {
		i.Image.NVIDIA = driver
		if _, advertised := devices(i)["nvidia.com/gpu"]; advertised != driver {
			t.Errorf("driver %t: advertised %t", driver, advertised)
		}
	}
}

func TestAdmission(t *testing.T) {
	asks := func(name corev1.ResourceName, amount string) []corev1.Container {
		return []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{name: resource.MustParse(amount)}}}}
	}
	port := func(n int32) []corev1.Container {
		return []corev1.Container{{Ports: []corev1.ContainerPort{{HostPort: n}}}}
	}
	type spec = corev1.PodSpec
	for _, tc := range []struct {
		name  string
		spec  spec
		taint corev1.TaintEffect
		want  string
	}{
		{name: "exactly the rest", spec: spec{Containers: asks("cpu", "930m")}},
		{name: "a little more", spec: spec{Containers: asks("cpu", "931m")}, want: "OutOfcpu"},
		{name: "a large init container", spec: spec{InitContainers: asks("memory", "7Gi")}, want: "OutOfmemory"},
		{name: "an absent device", spec: spec{Containers: asks("nvidia.com/gpu", "1")}, want: "OutOfnvidia.com/gpu"},
		{name: "the right selector", spec: spec{NodeSelector: map[string]string{corev1.LabelArchStable: "amd64"}}},
		{name: "a wrong selector", spec: spec{NodeSelector: map[string]string{corev1.LabelArchStable: "arm64"}}, want: "NodeAffinity"},
		{name: "a free port", spec: spec{Containers: port(81)}},
		{name: "a used port", spec: spec{Containers: port(80)}, want: "NodePorts"},
		{name: "NoSchedule", taint: corev1.TaintEffectNoSchedule},
		{name: "NoExecute", taint: corev1.TaintEffectNoExecute, want: "TaintToleration"},
		{name: "tolerated", taint: corev1.TaintEffectNoExecute, spec: spec{Tolerations: []corev1.Toleration{{Operator: "Exists"}}}},
	} {
		node, err := NewNode(m5Large(), time.Time{})
		if err != nil {
			t.Fatal(err)
		}
		l, resident := newLedger(), &corev1.Pod{Spec: spec{Containers: append(asks("cpu", "1"), port(80)...)}}
		resident.UID = "resident"
		for range 2 {
			if refused := l.admit(resident, node, time.Time{}); refused != nil {
				t.Fatal(refused)
			}
		}
		node.Spec.Taints = []corev1.Taint{{Key: "k", Effect: tc.taint}}
		var got string
		if refused := l.admit(&corev1.Pod{Spec: tc.spec}, node, time.Time{}); refused != nil {
			got = refused.reason
		}
		if got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
}

func TestAReadinessGateHoldsAPodBack(t *testing.T) {
	pod := running(&corev1.Pod{Spec: corev1.PodSpec{ReadinessGates: []corev1.PodReadinessGate{{ConditionType: "lb"}}}}, true, time.Time{})
	if conditionHolds(pod, corev1.PodReady) || !upToDate(pod, true, time.Time{}) {
		t.Errorf("with the gate shut: %+v", pod.Status)
	}
	setCondition(pod, "lb", true, time.Time{})
	if upToDate(pod, true, time.Time{}) || !conditionHolds(running(pod, true, time.Time{}), corev1.PodReady) {
		t.Errorf("with the gate open: %+v", pod.Status)
	}
}

func TestAnAnnotationMakesAPodOrANodeUnready(t *testing.T) {
	pod, up := running(&corev1.Pod{}, true, time.Time{}), report{networked: true}
	node, err := NewNode(m5Large(), time.Time{})
	if err != nil {
		t.Fatal(err)
	}
	if !upToDate(pod, true, time.Time{}) || up.write(node, time.Time{}) {
		t.Fatal("a healthy pod or node needs a new status")
	}
	pod.Annotations = map[string]string{control.Unready: "true"}
	node.Annotations = pod.Annotations
	if upToDate(pod, true, time.Time{}) || conditionHolds(running(pod, true, time.Time{}), corev1.PodReady) || !up.write(node, time.Time{}) {
		t.Error("the pod or the node stays Ready")
	}
}

func TestAPodStopsWithinItsGracePeriod(t *testing.T) {
	for takes, want := range map[string]int64{"10s": 110, "1h": 130} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Annotations: map[string]string{control.StopAfter: takes}, DeletionTimestamp: new(metav1.Unix(130, 0)), DeletionGracePeriodSeconds: new(int64(30)),
		}}
		if got := stopsAt(pod, time.Time{}).Unix(); got != want {
			t.Errorf("deleted at 100 and taking %s, it stops at %d, want %d", takes, got, want)
		}
	}
}

func TestAPodIsReadyOnlyAfterItsWarmup(t *testing.T) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{control.ReadyAfter: "10s"}}}
	for _, second := range []int64{100, 109, 110} {
		pod = running(pod, true, time.Unix(second, 0))
		if got, want := conditionHolds(pod, corev1.PodReady), second == 110; got != want {
			t.Errorf("started at 100, at %d its readiness is %t", second, got)
		}
	}
}

func TestAQuirkCanHoldTheCloudControllersTaint(t *testing.T) {
	i := m5Large()
	i.QuirkTaint = &uninitialized
	if node, err := NewNode(i, time.Time{}); err != nil || len(node.Spec.Taints) != 1 {
		t.Errorf("got %v and %v, want the taint once", node, err)
	}
}
