package e2e_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/e2e/stack"
)

func TestInvalidPoolsNameTheFieldAndHarmNoOther(t *testing.T) {
	ctx, s := running(t, nil)
	for _, tc := range []struct {
		name     string // of the pool, and of its file in testdata
		resource schema.GroupVersionResource
		field    string
	}{
		{"unknown-operator", stack.NodePools, "spec.template.spec.requirements[0].operator"},
		{"missing-node-class", stack.NodePools, "spec.template.spec.nodeClassRef"},
		{"negative-ttl", stack.Provisioners, "spec.ttlSecondsAfterEmpty"},
		{"malformed-label", stack.Provisioners, "spec.labels"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			manifest, err := os.ReadFile(filepath.Join("testdata", tc.name+".yaml"))
			must(t, err)
			if err := s.Apply(ctx, manifest); err != nil {
				if !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), tc.field) {
					t.Errorf("the API server said %q, want a refusal that names %s", err, tc.field)
				}
				return
			}
			must(t, scenario.Await(ctx, "a false Ready condition that names "+tc.field, func(ctx context.Context) error {
				ready, err := s.ReadyCondition(ctx, tc.resource, tc.name)
				if err == nil && (ready.Status != metav1.ConditionFalse || !strings.Contains(ready.Message, tc.field)) {
					return fmt.Errorf("it is %s: %s", ready.Status, ready.Message)
				}
				return err
			}))
		})
	}
	must(t, s.StartFallback(ctx, scenario.NodePool))
	_, err := s.AwaitFallback(ctx)
	must(t, err)
}
