package main

import (
	"context"
	_ "embed" // for awkward.yaml
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/e2e/stack"
)

//go:embed awkward.yaml
var awkward []byte

// The apps of awkward.yaml.
const (
	localApp    = "local"
	ebsApp      = "ebs"
	batchApp    = "batch"
	tolerantApp = "tolerant"
	slowApp     = "slow"
)

const (
	// rollEvery leaves the moves time to evict a StatefulSet's pods between its rollouts.
	rollEvery = 40 * time.Second
	// There is one move at a time, and that of the tolerant pods is slow.
	rollsPerDrift = 6
)

// sickPod waits throughout for a GPU that no node advertises. Healthy launches go on beside its own, in the same pool.
const sickPod = "sick"

func wantsGPU(pod *corev1.Pod) {
	pod.Name = sickPod
	pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("1")}
}

// roll restarts the StatefulSets again and again, as kubectl rollout restart does. Now and then it drifts the tolerant pool.
func (t *trial) roll(ctx context.Context) error {
	for i := 0; ; i++ {
		drift := fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"labels":{"example.com/revision":"%d"}}}}}`, i/rollsPerDrift)
		if _, err := t.Dynamic.Resource(stack.NodePools).Patch(ctx, tolerantPool, types.MergePatchType, drift, metav1.PatchOptions{}); err != nil {
			return err
		}
		patch := fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":%q}}}}}`, time.Now().Format(time.RFC3339))
		for _, name := range []string{localApp, ebsApp} {
			if _, err := t.Kube.AppsV1().StatefulSets(metav1.NamespaceDefault).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
				return err
			}
		}
		if err := stack.Endure(ctx, rollEvery); err != nil {
			return err
		}
	}
}

// awaitReplicas waits until each Deployment and StatefulSet has had all its pods Ready.
func (t *trial) awaitReplicas(ctx context.Context) error {
	apps, whole := t.Kube.AppsV1(), map[string]bool{}
	return scenario.Await(ctx, "every replica to be Ready", func(ctx context.Context) error {
		deployments, err := apps.Deployments(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		sets, err := apps.StatefulSets(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		check := func(name string, ready, wanted int32) {
			if whole[name] = whole[name] || ready == wanted; !whole[name] {
				err = errors.Join(err, fmt.Errorf("%s has %d of %d", name, ready, wanted))
			}
		}
		for _, d := range deployments.Items {
			check(d.Name, d.Status.ReadyReplicas, *d.Spec.Replicas)
		}
		for _, s := range sets.Items {
			check(s.Name, s.Status.ReadyReplicas, *s.Spec.Replicas)
		}
		return err
	})
}

// endWorkloads deletes the controllers, and so their pods and claims, after which their nodes must go too.
func (t *trial) endWorkloads(ctx context.Context) error {
	// A Job's pods would be orphaned otherwise, and the one that runs would finish late.
	err := t.Kube.BatchV1().Jobs(metav1.NamespaceDefault).Delete(ctx, batchApp, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	return errors.Join(err,
		t.Kube.AppsV1().StatefulSets(metav1.NamespaceDefault).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}),
		t.Kube.AppsV1().Deployments(metav1.NamespaceDefault).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}),
	)
}
