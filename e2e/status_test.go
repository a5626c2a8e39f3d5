package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"

	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/e2e/stack"
	"joiner.sh/joiner/internal/kube/apis"
	"joiner.sh/joiner/internal/service/steward"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

var idlePool = document(`{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: idle}, spec: {
  template: {spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, requirements: []}}}}`)

// writeOldStatus gives the idle pool a status, as a field manager that does not use server-side apply.
func writeOldStatus(ctx context.Context, manager, status string) error {
	_, err := shared.Dynamic.Resource(stack.NodePools).Patch(ctx, "idle", types.MergePatchType,
		[]byte(`{"status": `+status+`}`), metav1.PatchOptions{FieldManager: manager}, "status")
	return err
}

func TestAPoolLosesStaleResourcesAndKeepsOtherConditions(t *testing.T) {
	ctx := empty(t, nil)
	must(t, shared.Apply(ctx, idlePool))
	must(t, writeOldStatus(ctx, "joiner", `{"nodes": 3, "resources": {"nvidia.com/gpu": "1"}}`))
	must(t, writeOldStatus(ctx, "karpenter", `{"resources": {"example.com/fpga": "1"}, "conditions": [
		{"type": "ValidationSucceeded", "status": "True", "reason": "Valid", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"}]}`))
	must(t, shared.Start(ctx, stack.NATS, stack.EC2Sim))
	must(t, shared.Start(ctx, stack.Services()...))

	var pool apis.NodePool
	must(t, scenario.Await(ctx, "the steward to write the status", func(ctx context.Context) error {
		object, err := shared.Dynamic.Resource(stack.NodePools).Get(ctx, "idle", metav1.GetOptions{})
		if err != nil {
			return err
		}
		pool = apis.NodePool{}
		must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &pool))
		if meta.FindStatusCondition(pool.Status.Conditions, "Ready") == nil {
			return fmt.Errorf("it is %+v", pool.Status)
		}
		return nil
	}))
	_, gpu := pool.Status.Resources["nvidia.com/gpu"]
	_, fpga := pool.Status.Resources["example.com/fpga"]
	if gpu || fpga || pool.Status.Nodes != 0 || !meta.IsStatusConditionTrue(pool.Status.Conditions, "ValidationSucceeded") {
		t.Errorf("the status is %+v", pool.Status)
	}
}

func TestANominationReachesOnlyThePendingPodThatWasPlanned(t *testing.T) {
	ctx := empty(t, nil)
	config, err := clientcmd.BuildConfigFromFlags("", shared.Addresses.Kubeconfig)
	must(t, err)
	performer, err := steward.NewPerformer(config, time.Minute)
	must(t, err)
	pods := shared.Kube.CoreV1().Pods(metav1.NamespaceDefault)
	create := func(name, spec string) (uid string) {
		// No scheduler has this name, so nothing else writes the pod's nomination.
		must(t, shared.Apply(ctx, document(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {
  schedulerName: nobody, containers: [{name: main, image: pause}], %s}}`, name, spec))))
		pod, err := pods.Get(ctx, name, metav1.GetOptions{})
		must(t, err)
		return string(pod.UID)
	}
	pending, bound := create("pending", ""), create("bound", "nodeName: elsewhere")
	_, err = pods.Patch(ctx, "pending", types.MergePatchType,
		[]byte(`{"status": {"nominatedNodeName": "first"}}`), metav1.PatchOptions{FieldManager: "kube-scheduler"}, "status")
	must(t, err)

	for _, test := range []struct {
		name, uid, node string
		want            error
	}{
		{"pending", pending, "second", nil},
		{"pending", "an-earlier-pod", "third", steward.ErrOutdated},
		{"bound", bound, "third", steward.ErrOutdated},
		{"deleted", "a-deleted-pod", "third", steward.ErrOutdated},
	} {
		result := performer.Perform(ctx, steward.Nominate{PodOnNode: steward.PodOnNode{
			Pod: &pb.Pod{Namespace: metav1.NamespaceDefault, Name: test.name, Uid: test.uid}, Node: &pb.Node{Name: test.node},
		}})
		if !errors.Is(result.Err, test.want) {
			t.Errorf("nominating pod %s with UID %s gave %v, want %v", test.name, test.uid, result.Err, test.want)
		}
	}
	pod, err := pods.Get(ctx, "pending", metav1.GetOptions{})
	must(t, err)
	if pod.Status.NominatedNodeName != "second" {
		t.Errorf("the pending pod is nominated to %q", pod.Status.NominatedNodeName)
	}
}
