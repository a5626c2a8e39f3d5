package steward

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	scheduling "k8s.io/component-helpers/scheduling/corev1"

	"joiner.sh/joiner/internal/kube/apis"
	"joiner.sh/joiner/internal/kube/translate"
	"joiner.sh/joiner/internal/model"
)

// closeNode keeps new pods off a node, and also traffic once its drain has begun.
func (p Performer) closeNode(ctx context.Context, a Inspect) (*corev1.Node, error) {
	var closed *corev1.Node // It is the node before the edit, if it was already closed to pods.
	node, err := p.edit(ctx, a.Node, func(node *corev1.Node) {
		closed = nil
		if translate.Node(node).GetCordoned() || slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == model.TaintUnregistered }) {
			closed = node.DeepCopy()
		}
		endHold(node, model.HoldAdmission) // a node has one hold, and the taint does the cordon's job
		addTaint(node, disrupted)
		if node.Annotations[model.AnnotationHoldOwner] != model.HoldRetirement {
			setHold(node, model.HoldRetirement, a.Deadline)
		}
		if a.retirement != 0 && !metav1.HasLabel(node.ObjectMeta, model.LabelNoLoadBalancers) {
			metav1.SetMetaDataLabel(&node.ObjectMeta, model.LabelNoLoadBalancers, model.NoLoadBalancersByJoiner)
		}
	})
	if denied(err) && a.retirement != 0 { // a policy may forbid only the label
		a.retirement = 0
		return p.closeNode(ctx, a)
	}
	// A policy that kept a node from being admitted or opened may deny this write too. The node takes no pods, so it can be drained untainted.
	if denied(err) && closed != nil && !metav1.HasLabel(closed.ObjectMeta, model.LabelInitialized) {
		return closed, nil
	}
	return node, err
}

func (p Performer) inspect(ctx context.Context, a Inspect) (*Inspection, error) {
	node, err := p.closeNode(ctx, a)
	if err != nil {
		return nil, err
	}
	// With no resource version, the list is at least as new as the taint.
	pods, err := p.core.Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector("spec.nodeName", node.Name).String(),
	})
	if err != nil {
		return nil, err
	}
	inspection := &Inspection{DoNotDisrupt: translate.Node(node).GetDoNotDisrupt()}
	if inspection.Volumes, err = p.volumes(ctx, node, a.Volumes); err != nil {
		return nil, err
	}
	if a.Orphan {
		kind := apis.NodePools
		if node.Labels[model.LabelNodeClass] == "" {
			kind = apis.Provisioners
		}
		if inspection.DefinitionGone, err = p.definitionGone(ctx, kind); err != nil {
			return nil, err
		}
	}
	for i := range pods.Items {
		pod := &pods.Items[i]
		resident := Resident{
			Pod:       translate.Pod(pod),
			Tolerates: scheduling.TolerationsTolerateTaint(logr.Discard(), pod.Spec.Tolerations, &disrupted, false),
		}
		if seconds := pod.Spec.TerminationGracePeriodSeconds; seconds != nil {
			resident.Grace = time.Duration(min(*seconds, math.MaxInt32)) * time.Second
		}
		if pod.DeletionTimestamp != nil {
			resident.GoneBy = pod.DeletionTimestamp.Time
		}
		if !model.Finished(resident.Pod) {
			inspection.Pods = append(inspection.Pods, resident)
		}
	}
	return inspection, nil
}

// csiVolume starts the unique name of a CSI volume, which goes on with DRIVER^HANDLE.
const csiVolume = "kubernetes.io/csi/"

// volumes returns a node's attached volumes, and those of an earlier list that are still detaching.
// Kubernetes takes a volume off the Node before the detach begins, and only its VolumeAttachment shows the end.
func (p Performer) volumes(ctx context.Context, node *corev1.Node, earlier []string) (names []string, err error) {
	for _, volume := range node.Status.VolumesAttached {
		names = append(names, string(volume.Name))
	}
	for _, name := range earlier {
		driver, handle, csi := strings.Cut(strings.TrimPrefix(name, csiVolume), "^")
		if !csi || slices.Contains(names, name) {
			continue
		}
		// This is the name that Kubernetes gives it. A list could not be narrowed to one node.
		attachment := fmt.Sprintf("csi-%x", sha256.Sum256([]byte(handle+driver+node.Name)))
		switch _, err := p.metadata.Resource(storagev1.SchemeGroupVersion.WithResource("volumeattachments")).Get(ctx, attachment, metav1.GetOptions{}); {
		case err == nil:
			names = append(names, name)
		case !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err): // an older chart does not grant the read
			return nil, err
		}
	}
	return names, nil
}
