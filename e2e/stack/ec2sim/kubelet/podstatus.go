package kubelet

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.sh/joiner/e2e/stack/ec2sim/control"
)

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func conditionHolds(pod *corev1.Pod, kind corev1.PodConditionType) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == kind && c.Status == corev1.ConditionTrue
	})
}

func restarts(pod *corev1.Pod) bool {
	return pod.Spec.RestartPolicy != corev1.RestartPolicyNever && pod.Spec.RestartPolicy != corev1.RestartPolicyOnFailure
}

func annotated(pod *corev1.Pod, key string) (time.Duration, bool) {
	d, err := time.ParseDuration(pod.Annotations[key])
	return d, err == nil
}

// startedAt is when a pod's containers started, or now if they have yet to.
func startedAt(pod *corev1.Pod, now time.Time) time.Time {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodInitialized && c.Status == corev1.ConditionTrue {
			return c.LastTransitionTime.Time
		}
	}
	return now
}

// warmup is how much longer a pod takes to become Ready.
func warmup(pod *corev1.Pod, now time.Time) time.Duration {
	takes, _ := annotated(pod, control.ReadyAfter)
	return startedAt(pod, now).Add(takes).Sub(now)
}

func ready(pod *corev1.Pod, reachable bool, now time.Time) bool {
	return reachable && pod.Annotations[control.Unready] != "true" && warmup(pod, now) <= 0 &&
		!slices.ContainsFunc(pod.Spec.ReadinessGates, func(g corev1.PodReadinessGate) bool { return !conditionHolds(pod, g.ConditionType) })
}

// upToDate reports whether running would change nothing that matters.
func upToDate(pod *corev1.Pod, reachable bool, now time.Time) bool {
	return pod.Status.Phase == corev1.PodRunning && conditionHolds(pod, corev1.PodReady) == ready(pod, reachable, now)
}

// taken returns a copy of the pod as its kubelet first reports it: admitted, with no container up.
func taken(pod *corev1.Pod, now time.Time) *corev1.Pod {
	pod = pod.DeepCopy()
	pod.Status.Phase, pod.Status.StartTime = corev1.PodPending, &metav1.Time{Time: now}
	for _, c := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
			Name: c.Name, Image: c.Image, State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}},
		})
	}
	setCondition(pod, corev1.PodScheduled, true, now)
	setCondition(pod, corev1.PodReady, false, now)
	return pod
}

// running returns a copy of the pod with its containers up. It is Ready only if it is reachable.
func running(pod *corev1.Pod, reachable bool, now time.Time) *corev1.Pod {
	pod = pod.DeepCopy()
	status, since := &pod.Status, metav1.NewTime(startedAt(pod, now))
	status.Phase = corev1.PodRunning
	status.InitContainerStatuses, status.ContainerStatuses = nil, nil
	for _, c := range pod.Spec.InitContainers {
		status.InitContainerStatuses = append(status.InitContainerStatuses, containerStatus(c, isSidecar(c), since))
	}
	for _, c := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, containerStatus(c, true, since))
	}
	for _, kind := range []corev1.PodConditionType{corev1.PodScheduled, corev1.PodInitialized, corev1.ContainersReady} {
		setCondition(pod, kind, true, now)
	}
	setCondition(pod, corev1.PodReady, ready(pod, reachable, now), now)
	return pod
}

func containerStatus(c corev1.Container, up bool, since metav1.Time) corev1.ContainerStatus {
	status := corev1.ContainerStatus{Name: c.Name, Image: c.Image, Ready: true, Started: &up}
	if up {
		status.State.Running = &corev1.ContainerStateRunning{StartedAt: since}
	} else {
		status.State.Terminated = &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: since, FinishedAt: since}
	}
	return status
}

// ended returns a copy of the pod in its last phase.
func ended(pod *corev1.Pod, phase corev1.PodPhase, now time.Time) *corev1.Pod {
	pod = pod.DeepCopy()
	pod.Status.Phase = phase
	exit := corev1.ContainerStateTerminated{Reason: "Completed", FinishedAt: metav1.NewTime(now)}
	if phase == corev1.PodFailed {
		const sigterm = 143
		exit.ExitCode, exit.Reason = sigterm, "Error"
	}
	pod.Status.StartTime = cmp.Or(pod.Status.StartTime, &metav1.Time{Time: now})
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses} {
		for i, s := range statuses {
			if s.State.Running != nil {
				statuses[i].State, statuses[i].Ready, statuses[i].Started = corev1.ContainerState{Terminated: &exit}, false, new(false)
			}
		}
	}
	setCondition(pod, corev1.ContainersReady, false, now)
	setCondition(pod, corev1.PodReady, false, now)
	return pod
}

func setCondition(pod *corev1.Pod, kind corev1.PodConditionType, holds bool, now time.Time) {
	next := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, LastTransitionTime: metav1.NewTime(now)}
	if holds {
		next.Status = corev1.ConditionTrue
	}
	conditions := &pod.Status.Conditions
	if at := slices.IndexFunc(*conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); at < 0 {
		*conditions = append(*conditions, next)
	} else if (*conditions)[at].Status != next.Status {
		(*conditions)[at] = next
	}
}
