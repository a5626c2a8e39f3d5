package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/e2e/stack"
	"joiner.sh/joiner/e2e/stack/ec2sim/control"
	"joiner.sh/joiner/internal/decide/disruption"
)

const (
	policyName    = "change-freeze"
	policyMessage = "ask the platform team"
)

// forbid has a ValidatingAdmissionPolicy deny the writes to a resource that meet a condition, until lift is called.
// The API server loads policies late, so probe makes a dry run that shows whether this one is in force.
func (s site) forbid(resource, condition string, probe func(context.Context) error) (lift func()) {
	s.t.Helper()
	policy := document(fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: %[1]s}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [%[2]s]}]},
  validations: [{expression: %[3]q, message: %[4]s}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: %[1]s},
  spec: {policyName: %[1]s, validationActions: [Deny]}}`, policyName, resource, "!("+condition+")", policyMessage))
	awaitInForce := func(ctx context.Context, want bool) {
		s.must(scenario.Await(ctx, fmt.Sprintf("the policy's being in force to be %t", want), func(ctx context.Context) error {
			if err := probe(ctx); want != (err != nil && strings.Contains(err.Error(), policyName)) {
				return errors.Join(errors.New("a dry run says otherwise"), err)
			}
			return nil
		}))
	}
	s.must(s.Apply(s.ctx, policy))
	lifted := false
	lift = func() {
		if ctx := context.WithoutCancel(s.ctx); !lifted {
			lifted = true
			s.must(s.Delete(ctx, policy))
			awaitInForce(ctx, false)
		}
	}
	s.t.Cleanup(lift)
	awaitInForce(s.ctx, true)
	return lift
}

var dryRun = []string{metav1.DryRunAll}

func TestAPolicyThatDeniesAnEvictionIsNamed(t *testing.T) {
	s := brisk(t, nil)
	s.replicas = 1
	old := s.start("", "")
	lift := s.forbid("pods/eviction", "true", func(ctx context.Context) error {
		return s.Kube.CoreV1().Pods(old[0].Namespace).EvictV1(ctx, &policyv1.Eviction{
			ObjectMeta: metav1.ObjectMeta{Name: old[0].Name}, DeleteOptions: &metav1.DeleteOptions{DryRun: dryRun},
		})
	})
	s.drift("shop")
	s.awaitWarning(old[0].Spec.NodeName, "DrainBlocked", old[0].Name, policyName, policyMessage)
	s.instanceOf(old[0]) // It still lives.

	lift()
	s.awaitMoved(old, disruption.Drifted)
}

func TestAPolicyThatDeniesTheWriteToANewNodeIsNamed(t *testing.T) {
	s := brisk(t, flags{stack.Steward: {"--initialization-timeout=3s"}})
	lift := s.forbid("nodes", "has(object.metadata.finalizers)", func(ctx context.Context) error {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "probe", Finalizers: []string{"example.com/probe"}}}
		_, err := s.Kube.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{DryRun: dryRun})
		return err
	})
	s.must(s.Apply(s.ctx, s.pool(control.OnDemand), s.app("", "")))
	first := s.awaitFirstInstance()
	s.awaitWarning(first.NodeName, "WriteDenied", policyName, policyMessage)
	s.awaitShutdown(first.ID)

	lift()
	s.awaitServing(nil)
}
