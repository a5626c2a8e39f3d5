package translate

import (
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

const badEffect = "is %.80q, and must be NoSchedule, PreferNoSchedule or NoExecute"

var effects = map[corev1.TaintEffect]pb.Effect{
	corev1.TaintEffectNoSchedule:       pb.Effect_EFFECT_NO_SCHEDULE,
	corev1.TaintEffectPreferNoSchedule: pb.Effect_EFFECT_PREFER_NO_SCHEDULE,
	corev1.TaintEffectNoExecute:        pb.Effect_EFFECT_NO_EXECUTE,
}

// Node translates a node. Nothing in the result changes with the kubelet's heartbeats.
func Node(node *corev1.Node) *pb.Node {
	n := &pb.Node{
		Uid: string(node.UID), Name: node.Name, InstanceId: InstanceID(node.Spec.ProviderID), Labels: node.Labels,
		Capacity: resources(node.Status.Capacity), Allocatable: resources(node.Status.Allocatable),
		Cordoned: node.Spec.Unschedulable, Deleting: node.DeletionTimestamp != nil,
		DoNotDisrupt: node.Annotations[model.AnnotationDoNotDisrupt] == "true",
		Finalizer:    slices.Contains(node.Finalizers, model.Finalizer), Hold: hold(node.Annotations),
		CreatedAt: timestamp(&node.CreationTimestamp), DeletedAt: timestamp(node.DeletionTimestamp),
		Digests:  model.DecodeDigests(node.Annotations[model.AnnotationDigests]),
		Fallback: node.Annotations[model.AnnotationFallback] == "true", Ailment: unhealthyCondition(node.Status.Conditions),
	}
	if node.Status.Allocatable == nil {
		n.Allocatable = n.GetCapacity() // the API server's default
	}
	for _, taint := range node.Spec.Taints {
		n.Taints = append(n.Taints, &pb.Taint{Key: taint.Key, Value: taint.Value, Effect: effects[taint.Effect]})
	}
	showReservation(n)
	n.Ready = slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
	return n
}

// showReservation shows the steward's taint as the cordon that it took over from, so that no decision tells the two apart.
// Beside someone else's cordon, or without its hold, it is a taint like any other.
func showReservation(n *pb.Node) {
	if n.GetCordoned() || n.GetHold().GetOwner() != model.HoldAdmission {
		return
	}
	for _, taint := range n.GetTaints() {
		if taint.GetKey() == model.TaintReserved && taint.GetEffect() == pb.Effect_EFFECT_NO_SCHEDULE {
			taint.Key, n.Cordoned, n.Reserved = model.TaintUnschedulable, true, true
		}
	}
}

// agentConditions are those of EKS's node monitoring agent. False means a fault that only a new node mends.
var agentConditions = []corev1.NodeConditionType{
	"AcceleratedHardwareReady", "ContainerRuntimeReady", "KernelReady", "NetworkingReady", "StorageReady",
}

// unhealthyCondition returns the condition that has been unhealthy for longest, or nil. It ignores
// a condition with no lastTransitionTime, which would look as if it had been unhealthy for ever.
func unhealthyCondition(conditions []corev1.NodeCondition) *pb.Ailment {
	var oldest *pb.Ailment
	for _, c := range conditions {
		bad := c.Type == corev1.NodeReady && c.Status == corev1.ConditionUnknown ||
			c.Status == corev1.ConditionFalse && (c.Type == corev1.NodeReady || slices.Contains(agentConditions, c.Type))
		if since := timestamp(&c.LastTransitionTime); bad && since != nil && (oldest == nil || since.AsTime().Before(oldest.GetSince().AsTime())) {
			oldest = &pb.Ailment{Condition: string(c.Type) + "=" + string(c.Status), Since: since}
		}
	}
	return oldest
}

// InstanceID returns the instance in a provider ID such as aws:///us-west-2a/i-0abc.
// It is empty for what is not an EC2 instance, such as a Fargate node.
func InstanceID(providerID string) string {
	id := providerID[strings.LastIndexByte(providerID, '/')+1:]
	if !strings.HasPrefix(providerID, "aws://") || !strings.HasPrefix(id, "i-") {
		return ""
	}
	return id
}

func hold(annotations map[string]string) *pb.Hold {
	owner := annotations[model.AnnotationHoldOwner]
	if owner == "" {
		return nil
	}
	deadline, err := time.Parse(time.RFC3339, annotations[model.AnnotationHoldDeadline])
	if err != nil {
		deadline = time.Unix(0, 0) // every hold must end, so an unreadable deadline has passed
	}
	return &pb.Hold{Owner: owner, Deadline: timestamppb.New(deadline)}
}
