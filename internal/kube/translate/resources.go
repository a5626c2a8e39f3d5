package translate

import (
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	helpers "k8s.io/component-helpers/resource"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// absurd is where amounts saturate: close below the largest int64, and far above any machine.
const absurd = 9e18

// amount returns CPU in thousandths and the rest in whole units, rounded up.
// A Quantity's own conversions wrap round, which would make a huge request look small.
func amount(name corev1.ResourceName, q resource.Quantity) int64 {
	scale, units := resource.Scale(0), 1.0
	if name == corev1.ResourceCPU {
		scale, units = resource.Milli, 1000
	}
	switch {
	case q.Sign() <= 0:
		return 0
	case q.AsApproximateFloat64()*units >= absurd:
		return math.MaxInt64
	default:
		return q.ScaledValue(scale)
	}
}

func resources(list corev1.ResourceList) *pb.Resources {
	r := &pb.Resources{}
	for name, q := range list {
		if n := amount(name, q); n != 0 {
			model.SetAmount(r, string(name), n)
		}
	}
	return r
}

// effectiveResources returns a pod's requests and limits as kube-scheduler counts them.
func effectiveResources(pod *corev1.Pod, found *problems) (requests, limits *pb.Resources) {
	if costly(&pod.Spec) {
		found.add("spec.containers", "times their kinds of resource come to over %d: use fewer containers", maxAmounts)
		pod = simplified(pod)
	}
	tame := true
	eachQuantity(&pod.Spec, func(list corev1.ResourceList, name corev1.ResourceName, field func() string) {
		q := list[name]
		if q.Sign() < 0 {
			found.add(entry(field(), string(name)), "must not be negative")
		}
		tame = tame && !outOfRange(q)
	})
	if !tame {
		pod = pod.DeepCopy()
		clampQuantities(&pod.Spec)
	}
	// During a resize, a bound pod counts as the largest of its desired, allocated and actual resources.
	bound := pod.Spec.NodeName != ""
	options := helpers.PodResourcesOptions{UseStatusResources: bound, InPlacePodLevelResourcesVerticalScalingEnabled: bound}
	requests, limits = resources(helpers.PodRequests(pod, options)), resources(helpers.PodLimits(pod, options))
	requests.Pods = 1
	return requests, limits
}

func outOfRange(q resource.Quantity) bool { return math.Abs(q.AsApproximateFloat64()) > absurd }

// clampQuantities makes a spec safe to add up. Sums are exact, so one with 1e999999999 in it would never end.
func clampQuantities(spec *corev1.PodSpec) {
	eachQuantity(spec, func(list corev1.ResourceList, name corev1.ResourceName, _ func() string) {
		if q := list[name]; outOfRange(q) {
			list[name] = *resource.NewQuantity(int64(q.Sign())*math.MaxInt64, resource.DecimalSI)
		}
	})
}

// eachQuantity visits a spec's quantities in a fixed order. Paths are built only on demand, as it runs for every pod.
func eachQuantity(spec *corev1.PodSpec, visit func(list corev1.ResourceList, name corev1.ResourceName, field func() string)) {
	each := func(list corev1.ResourceList, field func() string) {
		if len(list) == 0 {
			return
		}
		for _, name := range sortedKeys(list) {
			visit(list, name, field)
		}
	}
	containers := func(field string, list []corev1.Container) {
		for i := range list {
			each(list[i].Resources.Requests, func() string { return item(field, i) + ".resources.requests" })
			each(list[i].Resources.Limits, func() string { return item(field, i) + ".resources.limits" })
		}
	}
	containers("spec.initContainers", spec.InitContainers)
	containers("spec.containers", spec.Containers)
	each(spec.Overhead, func() string { return "spec.overhead" })
	if spec.Resources != nil {
		each(spec.Resources.Requests, func() string { return "spec.resources.requests" })
		each(spec.Resources.Limits, func() string { return "spec.resources.limits" })
	}
}
