package translate_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"joiner.sh/joiner/internal/kube/translate"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func devices(from, count int) corev1.ResourceList {
	list := corev1.ResourceList{"cpu": resource.MustParse("1m")}
	for i := range count {
		list[corev1.ResourceName(fmt.Sprint("example.com/d", from+i))] = resource.MustParse("1")
	}
	return list
}

// Adding them up costs containers times resources, and the watcher reads no other object meanwhile.
func TestManyContainersWithManyResourcesAreNotAddedUp(t *testing.T) {
	const many = 1000
	pod := &corev1.Pod{}
	for i := range many {
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, corev1.Container{
			RestartPolicy: new(corev1.ContainerRestartPolicyAlways), Resources: corev1.ResourceRequirements{Requests: devices(i, 1)},
		})
	}
	spec := translate.Pod(pod).GetSpec()
	told := slices.ContainsFunc(spec.GetUnmodelled(), func(p *pb.Problem) bool { return strings.Contains(p.GetMessage(), "containers") })
	if got := spec.GetRequests(); got.GetCpuMilli() != many || len(got.GetExtended()) > 0 || !told {
		t.Errorf("the pod asks for %dm and %d devices, with the problems %v", got.GetCpuMilli(), len(got.GetExtended()), spec.GetUnmodelled())
	}
	if len(pod.Spec.InitContainers[0].Resources.Requests) != 2 {
		t.Error("the caller's pod was changed")
	}

	set := &appsv1.DaemonSet{}
	set.Spec.Template.Spec.Containers = make([]corev1.Container, many)
	limits := []*corev1.LimitRange{{Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{
		{Type: corev1.LimitTypeContainer, DefaultRequest: devices(0, many)},
	}}}}
	translate.DefaultPodSpec(&set.Spec.Template.Spec, limits)
	if got := set.Spec.Template.Spec.Containers[0].Resources.Requests; len(got) != 1 || got.Cpu().MilliValue() != 1 {
		t.Errorf("a container was given %d defaults, want only its CPU", len(got))
	}
}
