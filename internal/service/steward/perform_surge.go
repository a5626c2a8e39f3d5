package steward

import (
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/util/retry"

	"joiner.sh/joiner/internal/kube/translate"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// longestSurge bounds the wait for a successor, as a Deployment may have no progress deadline, and the drain uses up its pool's budget.
const longestSurge = time.Hour

// editPod changes a pod as it is now, and starts over if someone else wrote to it meanwhile. It leaves a terminating pod alone.
func (p Performer) editPod(ctx context.Context, known *pb.Pod, change func(*corev1.Pod)) error {
	pods := p.core.Pods(known.GetNamespace())
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		before, err := pods.Get(ctx, known.GetName(), metav1.GetOptions{})
		if err != nil {
			return err
		}
		if string(before.UID) != known.GetUid() || before.DeletionTimestamp != nil {
			return outdated(errors.New("the pod has been deleted"))
		}
		pod := before.DeepCopy()
		change(pod)
		if equality.Semantic.DeepEqual(before, pod) {
			return nil
		}
		patch, err := guardedPatch(before, pod)
		if err != nil {
			return err
		}
		_, err = pods.Patch(ctx, known.GetName(), types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
		return err
	})
}

// deploymentOf returns a pod's Deployment, or else why that allows no second pod.
func (p Performer) deploymentOf(ctx context.Context, pod *pb.Pod) (deployment *appsv1.Deployment, refusal string, err error) {
	workload := model.Workload(pod)
	deployment, err = p.apps.Deployments(workload.Namespace).Get(ctx, workload.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, "its ReplicaSet has no Deployment", nil
	case err != nil:
		return nil, "", err
	case deployment.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType:
		return nil, "its Deployment has the strategy Recreate, which allows no second pod", nil
	}
	if rolling := deployment.Spec.Strategy.RollingUpdate; rolling != nil {
		if extra, err := intstr.GetScaledValueFromIntOrPercent(rolling.MaxSurge, 1, true); err == nil && extra == 0 {
			return nil, "its Deployment has a maxSurge of 0, which allows no second pod", nil
		}
	}
	return deployment, "", nil
}

func (p Performer) surge(ctx context.Context, a Surge) error {
	deployment, refusal, err := p.deploymentOf(ctx, a.Pod)
	if err != nil {
		return err
	}
	return p.editPod(ctx, a.Pod, func(pod *corev1.Pod) {
		hash := pod.Labels[model.LabelTemplateHash]
		switch {
		case hash == "" || metav1.GetControllerOfNoCopy(pod) == nil: // It is surging already.
			return
		case refusal != "":
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, model.AnnotationSurgeRefused, refusal)
			return
		}
		// Without this label its ReplicaSet's selector no longer matches it.
		delete(pod.Labels, model.LabelTemplateHash)
		pod.Labels[model.LabelSurging] = hash
		// The ReplicaSet stays an owner, so that deleting the Deployment deletes the pod even while Joiner is down.
		if ref := translate.SurgedFrom(pod); ref != nil {
			ref.Controller = new(false)
		}
		wait := longestSurge
		if seconds := deployment.Spec.ProgressDeadlineSeconds; seconds != nil {
			wait = min(wait, time.Duration(*seconds)*time.Second)
		}
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, model.AnnotationSurgeDeadline, a.Now.Add(wait).UTC().Format(time.RFC3339))
		if seconds := deployment.Spec.MinReadySeconds; seconds > 0 {
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, model.AnnotationSurgeMinReady, (time.Duration(seconds) * time.Second).String())
		}
	})
}

func (p Performer) rejoin(ctx context.Context, a Rejoin) error {
	return p.editPod(ctx, a.Pod, func(pod *corev1.Pod) {
		ref := translate.SurgedFrom(pod)
		if ref == nil {
			return
		}
		if metav1.GetControllerOfNoCopy(pod) == nil {
			ref.Controller = new(true)
		}
		pod.Labels[model.LabelTemplateHash] = pod.Labels[model.LabelSurging]
		delete(pod.Labels, model.LabelSurging)
		delete(pod.Annotations, model.AnnotationSurgeDeadline)
		delete(pod.Annotations, model.AnnotationSurgeMinReady)
	})
}

func (p Performer) reconsider(ctx context.Context, a Reconsider) error {
	if _, refusal, err := p.deploymentOf(ctx, a.Pod); err != nil || refusal != "" {
		return err
	}
	return p.editPod(ctx, a.Pod, func(pod *corev1.Pod) { delete(pod.Annotations, model.AnnotationSurgeRefused) })
}
