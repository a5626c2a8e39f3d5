package adopt

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"joiner.sh/joiner/internal/aws/nodeclass"
	"joiner.sh/joiner/internal/kube/apis"
	"joiner.sh/joiner/internal/model"
)

const fieldManager = "joiner-adopt"

// perform stops at the first step that fails.
func (a *adopter) perform(ctx context.Context, t *target, steps []Step) error {
	// A long run gives something, such as a GitOps controller, time to bring Karpenter back.
	if !a.DryRun {
		if err := a.leaseHeld(ctx); err != nil {
			return err
		}
	}
	do := map[Step]func(context.Context, *target) error{StepTag: a.tag, StepUntag: a.untag, StepDetach: a.detach, StepDeleteClaim: a.deleteClaims}
	for _, step := range steps {
		if err := do[step](ctx, t); err != nil && (!a.DryRun || nodeclass.FaultOf(err).Code != "DryRunOperation") {
			return fmt.Errorf("%s: %w", step, err)
		}
	}
	return nil
}

func (a *adopter) tag(ctx context.Context, t *target) error {
	_, err := a.ec2.CreateTags(ctx, &ec2.CreateTagsInput{DryRun: &a.DryRun, Resources: []string{t.instanceID}, Tags: []ec2types.Tag{
		{Key: new(model.TagCluster), Value: &a.Cluster}, {Key: new(model.TagPool), Value: &t.pool},
	}})
	return err
}

func (a *adopter) untag(ctx context.Context, t *target) error {
	input := &ec2.DeleteTagsInput{DryRun: &a.DryRun, Resources: []string{t.instanceID}}
	for _, key := range karpenterTags {
		input.Tags = append(input.Tags, ec2types.Tag{Key: &key})
	}
	_, err := a.ec2.DeleteTags(ctx, input)
	return err
}

func (a *adopter) dryRun() []string {
	if a.DryRun {
		return []string{metav1.DryRunAll}
	}
	return nil
}

// nodePatch applies only to the version that was read.
type nodePatch struct {
	Metadata struct {
		ResourceVersion string                  `json:"resourceVersion"`
		Finalizers      []string                `json:"finalizers"`
		OwnerReferences []metav1.OwnerReference `json:"ownerReferences"`
	} `json:"metadata"`
	Spec struct {
		Taints []corev1.Taint `json:"taints"`
	} `json:"spec"`
}

func (a *adopter) detach(ctx context.Context, t *target) error {
	client := a.kube.Resource(nodes)
	return ignoreGone(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		object, err := client.Get(ctx, t.node.Name, metav1.GetOptions{})
		if err != nil || object.GetUID() != t.node.UID {
			return err
		}
		var node corev1.Node
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &node); err != nil {
			return err
		}
		if undrained(&node) && !t.instance.ended {
			return errors.New("someone has deleted its Node meanwhile")
		}
		detach(&node, t.claims)
		var patch nodePatch
		patch.Metadata.ResourceVersion, patch.Metadata.Finalizers = node.ResourceVersion, node.Finalizers
		patch.Metadata.OwnerReferences, patch.Spec.Taints = node.OwnerReferences, node.Spec.Taints
		data, err := json.Marshal(patch)
		if err == nil {
			_, err = client.Patch(ctx, node.Name, types.MergePatchType, data, metav1.PatchOptions{FieldManager: fieldManager, DryRun: a.dryRun()})
		}
		return err
	}))
}

func (a *adopter) deleteClaims(ctx context.Context, t *target) error {
	for _, c := range t.claims {
		if err := ignoreGone(retry.RetryOnConflict(retry.DefaultRetry, func() error { return a.deleteClaim(ctx, c) })); err != nil {
			return err
		}
	}
	return nil
}

// deleteClaim removes the finalizer first. If Karpenter restarted and found a terminating NodeClaim, it would terminate the node.
func (a *adopter) deleteClaim(ctx context.Context, c apis.NodeClaim) error {
	client := a.kube.Resource(apis.NodeClaims)
	object, err := client.Get(ctx, c.Name, metav1.GetOptions{})
	if err != nil || object.GetUID() != c.UID {
		return err
	}
	if finalizers := object.GetFinalizers(); slices.Contains(finalizers, karpenterFinalizer) {
		object.SetFinalizers(slices.DeleteFunc(finalizers, func(f string) bool { return f == karpenterFinalizer }))
		if _, err := client.Update(ctx, object, metav1.UpdateOptions{FieldManager: fieldManager, DryRun: a.dryRun()}); err != nil {
			return err
		}
	}
	return client.Delete(ctx, c.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &c.UID}, DryRun: a.dryRun()})
}

func ignoreGone(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
