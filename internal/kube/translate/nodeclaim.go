package translate

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// OwnNodeClaim reports whether a NodeClaim is Joiner's, by the field that tells Karpenter so.
func OwnNodeClaim(object *unstructured.Unstructured) bool {
	group, _, _ := unstructured.NestedString(object.Object, "spec", "nodeClassRef", "group")
	return group == model.NodeClaimGroup
}

// NodeClaim translates one of Joiner's NodeClaims, and returns nil for any other.
func NodeClaim(object *unstructured.Unstructured) *pb.NodeClaim {
	id := object.GetLabels()[model.LabelInstanceID]
	if id == "" || !OwnNodeClaim(object) {
		return nil
	}
	c := &pb.NodeClaim{
		Uid: string(object.GetUID()), Name: object.GetName(), InstanceId: id, Finalizer: slices.Contains(object.GetFinalizers(), model.Finalizer),
	}
	// The steward takes the finalizer off before its own deletes.
	c.DeletionAsked = c.GetFinalizer() && object.GetDeletionTimestamp() != nil
	c.Deleting = c.GetDeletionAsked() && object.GetAnnotations()[model.AnnotationDeletionAccepted] == "true"
	return c
}
