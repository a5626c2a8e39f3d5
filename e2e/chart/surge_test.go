package chart_test

import (
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/e2e/stack"
)

func stewardPatchesOnlyMetadata(r *release) {
	steward, err := stack.Connect(stack.Addresses{Kubeconfig: r.kubeconfig("joiner-steward")})
	must(r.t, err)
	patch := func(ctx context.Context, patch string) error {
		_, err := steward.Kube.CoreV1().Pods(namespace).Patch(ctx, "joiner-nats-0", types.JSONPatchType, []byte(patch), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}
	_, err = steward.Kube.AppsV1().Deployments(namespace).Get(r.ctx, "joiner-steward", metav1.GetOptions{})
	must(r.t, err)
	must(r.t, scenario.Await(r.ctx, "the policy to refuse a new image", func(ctx context.Context) error {
		err := patch(ctx, `[{"op": "replace", "path": "/spec/containers/0/image", "value": "other"}]`)
		if answer := fmt.Sprint(err); !strings.Contains(answer, "may change only a pod's metadata") {
			return fmt.Errorf("the answer is %s", answer)
		}
		return nil
	}))
	must(r.t, patch(r.ctx, `[{"op": "add", "path": "/metadata/labels/joiner.sh~1surging", "value": "h"}]`))
}
