package steward

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"joiner.sh/joiner/internal/kube/translate"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

var (
	disrupted = corev1.Taint{Key: model.TaintDisrupted, Effect: corev1.TaintEffectNoSchedule}
	effects   = map[pb.Effect]corev1.TaintEffect{
		pb.Effect_EFFECT_NO_SCHEDULE:        corev1.TaintEffectNoSchedule,
		pb.Effect_EFFECT_PREFER_NO_SCHEDULE: corev1.TaintEffectPreferNoSchedule,
		pb.Effect_EFFECT_NO_EXECUTE:         corev1.TaintEffectNoExecute,
	}
)

// edit changes a Node as it is now, and starts over if someone else wrote to it meanwhile.
func (p Performer) edit(ctx context.Context, known *pb.Node, change func(*corev1.Node)) (node *corev1.Node, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		before, err := p.core.Nodes().Get(ctx, known.GetName(), metav1.GetOptions{})
		if err != nil {
			return err
		}
		if string(before.UID) != known.GetUid() {
			return outdated(errors.New("another node has its name"))
		}
		node = before.DeepCopy()
		change(node)
		if equality.Semantic.DeepEqual(before, node) {
			return nil
		}
		patch, err := guardedPatch(before, node)
		if err != nil {
			return err
		}
		node, err = p.core.Nodes().Patch(ctx, known.GetName(), types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
		return err
	})
	return node, err
}

// guardedPatch applies only to the version that was read. An update would also drop the fields of a newer Kubernetes.
func guardedPatch(before, after metav1.Object) ([]byte, error) {
	before.SetResourceVersion("") // which puts it in the patch
	from, errFrom := json.Marshal(before)
	to, errTo := json.Marshal(after)
	if err := errors.Join(errFrom, errTo); err != nil {
		return nil, err
	}
	return jsonpatch.CreateMergePatch(from, to)
}

func (p Performer) admit(ctx context.Context, a Admit) (result Result) {
	_, err := p.edit(ctx, a.Node, func(node *corev1.Node) { result.Admitted, result.Warning = admitNode(node, a) })
	if err != nil {
		return Result{Err: err}
	}
	return result
}

// admitNode reports whether this is the node's first admission. A later one only restores the finalizer, the registered label and missing digests.
func admitNode(node *corev1.Node, a Admit) (first bool, warning string) {
	if node.DeletionTimestamp != nil {
		return false, ""
	}
	hasFinalizer := slices.Contains(node.Finalizers, model.Finalizer)
	first = !hasFinalizer && node.Labels[model.LabelRegistered] != "true"
	hadTaint := removeTaint(node, model.TaintUnregistered)
	metav1.SetMetaDataLabel(&node.ObjectMeta, model.LabelRegistered, "true")
	if !hasFinalizer {
		node.Finalizers = append(node.Finalizers, model.Finalizer)
	}
	addDigests(node, a.Digests)
	if !first {
		return false, ""
	}
	maps.Copy(node.Labels, a.Labels)
	for name, value := range a.Annotations {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, name, value)
	}
	if a.Fallback {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, model.AnnotationFallback, "true")
	}
	taints := a.Taints
	if !hadTaint {
		warning = "the node registered without the taint " + model.TaintUnregistered +
			", so other pods could take its room: add it to the kubelet's --register-with-taints"
		// Add startup taints only to a node that is not Ready yet. On a Ready one their agents may have removed them already, and would not do so again.
		if !translate.Node(node).GetReady() {
			taints = slices.Concat(taints, a.StartupTaints)
		}
	}
	for _, taint := range taints {
		addTaint(node, corev1.Taint{Key: taint.GetKey(), Value: taint.GetValue(), Effect: effects[taint.GetEffect()]})
	}
	if !a.CordonUntil.IsZero() && !node.Spec.Unschedulable {
		node.Spec.Unschedulable = true
		setHold(node, model.HoldAdmission, a.CordonUntil)
	}
	return true, warning
}

// addDigests never replaces one, which would hide a drift.
func addDigests(node *corev1.Node, digests map[string]string) {
	if len(digests) > 0 {
		digests = maps.Clone(digests)
		maps.Copy(digests, model.DecodeDigests(node.Annotations[model.AnnotationDigests]))
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, model.AnnotationDigests, model.EncodeDigests(digests))
	}
}

func addTaint(node *corev1.Node, taint corev1.Taint) {
	if !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }) {
		node.Spec.Taints = append(node.Spec.Taints, taint)
	}
}

func removeTaint(node *corev1.Node, key string) (found bool) {
	had := len(node.Spec.Taints)
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
	return len(node.Spec.Taints) < had
}

func steerNode(node *corev1.Node, effect pb.Effect) {
	removeTaint(node, model.TaintEmptying)
	if name, known := effects[effect]; known {
		addTaint(node, corev1.Taint{Key: model.TaintEmptying, Effect: name})
	}
}

func setHold(node *corev1.Node, owner string, deadline time.Time) {
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, model.AnnotationHoldOwner, owner)
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, model.AnnotationHoldDeadline, deadline.UTC().Format(time.RFC3339))
}

// reserveNode changes only a node that the steward has cordoned.
func reserveNode(node *corev1.Node) {
	if n := translate.Node(node); n.GetHold().GetOwner() == model.HoldAdmission && node.Spec.Unschedulable && !hasStrayReservation(n) {
		uncordon(node)
		addTaint(node, corev1.Taint{Key: model.TaintReserved, Effect: corev1.TaintEffectNoSchedule})
	}
}

func uncordon(node *corev1.Node) {
	node.Spec.Unschedulable = false
	// Kubernetes would remove it a moment later, after kube-scheduler had tried and cleared the nominations.
	removeTaint(node, model.TaintUnschedulable)
}

// endHold undoes a cordon or taint only if the node says that it is the owner's. The taint joiner.sh/reserved is nobody else's.
func endHold(node *corev1.Node, owner string) {
	reserved := owner == model.HoldAdmission && removeTaint(node, model.TaintReserved)
	if node.Annotations[model.AnnotationHoldOwner] != owner {
		return
	}
	switch owner {
	case model.HoldAdmission:
		if !reserved { // A cordon on a reserved node is someone else's.
			uncordon(node)
		}
	case model.HoldRetirement:
		removeTaint(node, model.TaintDisrupted)
	default:
		return
	}
	delete(node.Annotations, model.AnnotationHoldOwner)
	delete(node.Annotations, model.AnnotationHoldDeadline)
}

func (p Performer) release(ctx context.Context, a Release) error {
	_, err := p.edit(ctx, a.Node, func(node *corev1.Node) {
		endHold(node, a.Owner)
		if a.Owner == model.HoldRetirement && node.Labels[model.LabelNoLoadBalancers] == model.NoLoadBalancersByJoiner {
			delete(node.Labels, model.LabelNoLoadBalancers)
		}
		if a.Initialised {
			metav1.SetMetaDataLabel(&node.ObjectMeta, model.LabelInitialized, "true")
		}
	})
	return err
}

// remove deletes first, so that a crash in between leaves a Node that still shows it is Joiner's.
func (p Performer) remove(ctx context.Context, a Remove) error {
	if a.UnlessAlive {
		node, err := p.core.Nodes().Get(ctx, a.Node.GetName(), metav1.GetOptions{})
		if err != nil {
			return err
		}
		if node.DeletionTimestamp == nil && translate.Node(node).GetReady() {
			return outdated(errors.New("the node is Ready again"))
		}
	}
	err := p.core.Nodes().Delete(ctx, a.Node.GetName(), *metav1.NewPreconditionDeleteOptions(a.Node.GetUid()))
	if apierrors.IsConflict(err) {
		return outdated(err)
	}
	if err == nil {
		_, err = p.edit(ctx, a.Node, func(node *corev1.Node) {
			node.Finalizers = slices.DeleteFunc(node.Finalizers, func(f string) bool { return f == model.Finalizer })
		})
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// Sweep lifts the admission holds that are past their deadlines. It needs neither
// the log nor the lease, so no loss of NATS leaves a node cordoned.
func (p Performer) Sweep(ctx context.Context, now time.Time) error {
	listing, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	nodes, err := p.metadata.Resource(corev1.SchemeGroupVersion.WithResource("nodes")).List(listing, metav1.ListOptions{
		LabelSelector: model.LabelRegistered, ResourceVersion: "0", // from the API server's cache
	})
	if err != nil {
		return fmt.Errorf("list nodes: %w", err)
	}
	var failures []error
	for i := range nodes.Items {
		node := translate.Node(&corev1.Node{ObjectMeta: nodes.Items[i].ObjectMeta})
		if hold := node.GetHold(); hold.GetOwner() != model.HoldAdmission || hold.GetDeadline().AsTime().After(now) {
			continue
		}
		if err := p.Perform(ctx, Release{Node: node, Owner: model.HoldAdmission}).Err; err != nil && !errors.Is(err, ErrOutdated) {
			failures = append(failures, fmt.Errorf("uncordon %s: %w", node.GetName(), err))
		}
	}
	return errors.Join(failures...)
}
