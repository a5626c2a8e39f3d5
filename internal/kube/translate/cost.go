package translate

import corev1 "k8s.io/api/core/v1"

// maxAmounts bounds a pod's containers times its kinds of resource, which is the cost of adding up its requests.
// Kubernetes accepts pods for which that takes seconds or gigabytes, and the watcher reads no other pod meanwhile.
const maxAmounts = 100_000

func countContainers(spec *corev1.PodSpec) int {
	return len(spec.InitContainers) + len(spec.Containers)
}

// costly reports whether a spec is past maxAmounts.
func costly(spec *corev1.PodSpec) bool {
	if countContainers(spec) <= 4 { // Kubernetes' own limit on size bounds these.
		return false
	}
	names := map[corev1.ResourceName]bool{}
	eachQuantity(spec, func(_ corev1.ResourceList, name corev1.ResourceName, _ func() string) { names[name] = true })
	return countContainers(spec)*len(names) > maxAmounts
}

// keepBasic removes from a list all but CPU, memory and ephemeral storage.
func keepBasic(list corev1.ResourceList) {
	for name := range list {
		if name != corev1.ResourceCPU && name != corev1.ResourceMemory && name != corev1.ResourceEphemeralStorage {
			delete(list, name)
		}
	}
}

// simplified returns a copy of a costly pod that has only the basic resources.
func simplified(pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			keepBasic(containers[i].Resources.Requests)
			keepBasic(containers[i].Resources.Limits)
		}
	}
	// A status repeats each container's resources.
	pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses = nil, nil
	return pod
}
