package translate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/ephemeral"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

var phases = map[corev1.PodPhase]pb.Phase{
	"":                  pb.Phase_PHASE_PENDING,
	corev1.PodPending:   pb.Phase_PHASE_PENDING,
	corev1.PodRunning:   pb.Phase_PHASE_RUNNING,
	corev1.PodSucceeded: pb.Phase_PHASE_SUCCEEDED,
	corev1.PodFailed:    pb.Phase_PHASE_FAILED,
}

// Pod translates a pod that has had its defaults, from the API server or from DefaultPodSpec.
func Pod(pod *corev1.Pod) *pb.Pod {
	p := &pb.Pod{
		Uid: string(pod.UID), Namespace: pod.Namespace, Name: pod.Name, Labels: pod.Labels,
		Owner: owner(pod), Spec: podSpec(pod), Claims: claims(pod),
		NodeName: pod.Spec.NodeName, NominatedNodeName: pod.Status.NominatedNodeName,
		Phase: phases[pod.Status.Phase], Deleting: pod.DeletionTimestamp != nil,
		GoneBy:    timestamp(pod.DeletionTimestamp),
		CreatedAt: timestamp(&pod.CreationTimestamp), StartedAt: timestamp(pod.Status.StartTime),
	}
	p.DoNotDisrupt, p.DoNotDisruptFor = protection(pod.Annotations)
	setSurge(p, pod)
	if cost, err := strconv.ParseInt(pod.Annotations[corev1.PodDeletionCost], 10, 32); err == nil {
		p.DeletionCost = int32(cost)
	}
	bound := pod.Spec.NodeName != ""
	if bound {
		p.BoundAt = p.GetCreatedAt() // unless a scheduler bound it later
	}
	for i := range pod.Status.Conditions {
		c := &pod.Status.Conditions[i]
		isTrue := c.Status == corev1.ConditionTrue
		switch {
		case c.Type == corev1.PodReady && isTrue:
			p.Ready, p.ReadyAt = true, timestamp(&c.LastTransitionTime)
		case c.Type == corev1.PodReady && !crashLoops(pod):
			p.UnreadyAt = timestamp(&c.LastTransitionTime)
		case c.Type == corev1.PodScheduled && isTrue && bound && !c.LastTransitionTime.IsZero():
			p.BoundAt = timestamp(&c.LastTransitionTime)
		case c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse:
			p.Unschedulable = !bound && c.Reason == corev1.PodReasonUnschedulable
		}
	}
	return p
}

// crashLoops reports whether a pod keeps restarting. Its Ready condition then keeps changing, and does not say for how long it has been broken.
func crashLoops(pod *corev1.Pod) bool {
	const restarts = 5 // By then the kubelet waits for minutes between two.
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.RestartCount >= restarts })
}

func owner(pod *corev1.Pod) *pb.Owner {
	if ref := metav1.GetControllerOfNoCopy(pod); ref != nil {
		return &pb.Owner{Kind: ref.Kind, Name: ref.Name, Uid: string(ref.UID)}
	}
	if _, static := pod.Annotations[corev1.MirrorPodAnnotationKey]; static {
		return &pb.Owner{Kind: "Node", Name: pod.Spec.NodeName}
	}
	return nil
}

// protection reads do-not-disrupt, which is "true" or a duration.
func protection(annotations map[string]string) (protected bool, length *durationpb.Duration) {
	value := annotations[model.AnnotationDoNotDisrupt]
	if value == "true" || annotations[model.AnnotationDoNotEvict] == "true" {
		return true, nil
	}
	if value == "" {
		return false, nil
	}
	if d, err := time.ParseDuration(value); err == nil && d > 0 {
		return true, durationpb.New(d)
	}
	return false, nil
}

func claims(pod *corev1.Pod) []string {
	var names []string
	for i := range pod.Spec.Volumes {
		var name string
		switch volume := &pod.Spec.Volumes[i]; {
		case volume.PersistentVolumeClaim != nil:
			name = volume.PersistentVolumeClaim.ClaimName
		case volume.Ephemeral != nil:
			name = ephemeral.VolumeClaimName(pod, volume)
		}
		if name != "" && len(names) < model.MaxClaims && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// DaemonSet describes the pods that a DaemonSet would make. The limit ranges are those of its namespace.
func DaemonSet(set *appsv1.DaemonSet, limitRanges []*corev1.LimitRange) *pb.DaemonSet {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: set.Namespace, Labels: set.Spec.Template.Labels},
		Spec:       *set.Spec.Template.Spec.DeepCopy(),
	}
	DefaultPodSpec(&pod.Spec, limitRanges)
	addDaemonTolerations(&pod.Spec)
	spec := podSpec(pod)
	if name := pod.Spec.NodeName; name != "" {
		only := &pb.Requirement{Key: metav1.ObjectNameField, Operator: pb.Operator_OPERATOR_IN, Values: []string{name}}
		spec.NodeAffinity = narrow(spec.GetNodeAffinity(), &pb.NodeTerm{Fields: []*pb.Requirement{only}})
		SetHash(spec)
	}
	return &pb.DaemonSet{Uid: string(set.UID), Namespace: set.Namespace, Name: set.Name, Labels: pod.Labels, Spec: spec}
}

// addDaemonTolerations does what the DaemonSet controller does to each pod that it makes.
func addDaemonTolerations(spec *corev1.PodSpec) {
	tolerate := func(effect corev1.TaintEffect, keys ...string) {
		for _, key := range keys {
			added := corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: effect}
			if !slices.ContainsFunc(spec.Tolerations, func(t corev1.Toleration) bool { return t.MatchToleration(&added) }) {
				spec.Tolerations = append(spec.Tolerations, added)
			}
		}
	}
	tolerate(corev1.TaintEffectNoExecute, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable)
	tolerate(corev1.TaintEffectNoSchedule,
		corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure, corev1.TaintNodePIDPressure, corev1.TaintNodeUnschedulable)
	if spec.HostNetwork {
		tolerate(corev1.TaintEffectNoSchedule, corev1.TaintNodeNetworkUnavailable)
	}
}

// Namespace translates a namespace, with the name label that the API server would give it.
func Namespace(namespace *corev1.Namespace) *pb.Namespace {
	labels := make(map[string]string, len(namespace.Labels)+1)
	maps.Copy(labels, namespace.Labels)
	labels[corev1.LabelMetadataName] = namespace.Name
	translated := &pb.Namespace{Uid: string(namespace.UID), Name: namespace.Name, Labels: labels}
	if reason, paused := namespace.Annotations[model.AnnotationPaused]; paused && namespace.Name == model.PauseNamespace {
		// The reason is repeated in every refusal.
		translated.Paused = cmp.Or(fmt.Sprintf("%.200s", strings.Join(strings.Fields(reason), " ")), "no reason given")
	}
	return translated
}
