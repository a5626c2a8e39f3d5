package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"joiner.sh/joiner/deploy/crds"
	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/e2e/stack"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestNodeClaims(t *testing.T) {
	ctx, s := running(t, flags{stack.Steward: {"--backoff-max=1s"}})
	must(t, s.AddPool(ctx, scenario.General))
	must(t, s.Apply(ctx, scenario.Manifest("zone-only.yaml")))
	first := awaitNodeClaim(ctx, t, s, "")

	// Deleting the CRD deletes every NodeClaim, and must cost no node.
	const crd = "nodeclaims.karpenter.sh"
	definitions := s.Dynamic.Resource(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"})
	definition, err := fs.ReadFile(crds.FS, "karpenter.sh_nodeclaims.yaml")
	must(t, err)
	t.Cleanup(func() { must(t, s.Apply(context.WithoutCancel(ctx), definition)) })
	must(t, definitions.Delete(ctx, crd, metav1.DeleteOptions{}))
	must(t, scenario.Await(ctx, "the CRD to go", func(ctx context.Context) error {
		if _, err := definitions.Get(ctx, crd, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return errors.Join(errors.New("it is there"), err)
		}
		return nil
	}))
	must(t, s.Apply(ctx, definition))
	if again := awaitNodeClaim(ctx, t, s, ""); again != first {
		t.Fatalf("%s took the place of %s", again, first)
	}
	deleting := func(e *pb.Event) bool { return e.GetNodeclaimUpdated().GetDeleting() }
	must(t, s.Log.AwaitSettled(ctx))
	if slices.ContainsFunc(s.Log.Events(), deleting) {
		t.Fatal("deleting the CRD asked for a retirement")
	}

	must(t, s.Dynamic.Resource(stack.NodeClaims).Delete(ctx, first, metav1.DeleteOptions{}))
	awaitNodeClaim(ctx, t, s, first)
	must(t, s.Log.AwaitInOrder(ctx, scenario.OfType("node.retired"), scenario.OfType("node.drained"), scenario.OfType("instance.terminated")))
	must(t, s.CheckLaunched(ctx, 2))
}

// awaitNodeClaim waits until kubectl would list only a Ready NodeClaim of the pod's node, other than one, and returns its name.
func awaitNodeClaim(ctx context.Context, t *testing.T, s scenario.Scene, other string) (name string) {
	t.Helper()
	must(t, scenario.Await(ctx, "the node's NodeClaim", func(ctx context.Context) error {
		pods, err := s.AwaitPods(ctx, 1, corev1.PodRunning, "zone-only")
		if err != nil {
			return err
		}
		instance, err := s.InstanceOf(ctx, pods[0])
		if err != nil {
			return err
		}
		var table metav1.Table
		if err := s.Kube.CoreV1().RESTClient().Get().AbsPath("/apis/karpenter.sh/v1/nodeclaims").
			SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").Do(ctx).Into(&table); err != nil {
			return err
		}
		if name = "general-" + instance.ID; len(table.Rows) != 1 || name == other {
			return fmt.Errorf("there are %d, and the pod is on %s", len(table.Rows), instance.ID)
		}
		row := map[string]string{}
		for i, column := range table.ColumnDefinitions {
			row[column.Name] = fmt.Sprint(table.Rows[0].Cells[i])
		}
		for column, want := range map[string]string{
			"Name": name, "Type": "m5.large", "Capacity": "on-demand", "Zone": "us-west-2a", "Node": instance.NodeName, "Ready": "True",
			"ImageID": instance.ImageID, "ID": instance.ID, "NodePool": "general", "NodeClass": "default",
		} {
			if row[column] != want {
				return fmt.Errorf("the column %s is %q, want %q", column, row[column], want)
			}
		}
		return nil
	}))
	return name
}
