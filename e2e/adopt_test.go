package e2e_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/smithy-go/middleware"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/e2e/stack"
	"joiner.sh/joiner/internal/cli/adopt"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// bonds are what ties a node to either autoscaler.
type bonds struct{ karpenterTags, claim, claimFinalizer, owner, nodeFinalizer, joinerTags bool }

var wholly = bonds{karpenterTags: true, claim: true, claimFinalizer: true, owner: true, nodeFinalizer: true}

// bonds also checks that the node is not on its way out.
func (k karpenter) bonds(n karpenterNode) bonds {
	k.t.Helper()
	node, err := k.Kube.CoreV1().Nodes().Get(k.ctx, n.name, metav1.GetOptions{})
	must(k.t, err)
	instance := k.instance(n)
	if node.DeletionTimestamp != nil || node.Spec.Unschedulable || len(scenario.Taints(node)) > 0 || !instance.Live() {
		k.t.Fatalf("node %s is leaving: %v, %v, %s", n.name, node.DeletionTimestamp, node.Spec, instance.State)
	}
	b := bonds{
		karpenterTags: instance.Tags["karpenter.sh/nodepool"] != "", joinerTags: instance.Tags[model.TagCluster] != "",
		owner: len(node.OwnerReferences) > 0, nodeFinalizer: slices.Contains(node.Finalizers, karpenterFinalizer),
	}
	if claim, err := k.Dynamic.Resource(stack.NodeClaims).Get(k.ctx, n.claim, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		must(k.t, err)
		b.claim, b.claimFinalizer = claim.GetDeletionTimestamp() == nil, len(claim.GetFinalizers()) > 0
	}
	return b
}

func (k karpenter) wantBonds(when string, n karpenterNode, want bonds) {
	k.t.Helper()
	if got := k.bonds(n); got != want {
		k.t.Fatalf("%s %s has %+v, want %+v", when, n.claim, got, want)
	}
}

// lead holds Karpenter's Lease until stop is called.
func (k karpenter) lead() (stop func()) {
	k.t.Helper()
	leases := k.Kube.CoordinationV1().Leases(metav1.NamespaceSystem)
	lease, err := leases.Create(k.ctx, &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: adopt.DefaultLease},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("karpenter-0"), RenewTime: new(metav1.NowMicro()), LeaseDurationSeconds: new(int32(3600))},
	}, metav1.CreateOptions{})
	must(k.t, err)
	k.t.Cleanup(func() { must(k.t, leases.Delete(context.WithoutCancel(k.ctx), lease.Name, metav1.DeleteOptions{})) })
	return func() {
		lease.Spec.HolderIdentity = new("")
		_, err := leases.Update(k.ctx, lease, metav1.UpdateOptions{})
		must(k.t, err)
	}
}

func TestAdoptTakesANodeOverInPlace(t *testing.T) {
	ctx, s := running(t, flags{
		stack.EC2Sim: {"--boot-time=100ms"}, stack.Launcher: {"--instance-poll-interval=200ms"},
		stack.Scheduler: {"--registration-timeout=1s"}, // Nothing is retired for so long after an adoption.
	})
	k := karpenter{s, t, ctx}
	must(t, s.AddPool(ctx, scenario.General))
	busy := k.launch("general", "general-busy")
	must(t, s.Apply(ctx, lonePod("web", "1")))
	before, err := s.AwaitPods(ctx, 1, corev1.PodRunning, "web")
	must(t, err)
	// Both are empty, so Joiner would retire them if they were its own.
	idle, orphan := k.launch("general", "general-idle"), k.launch("deleted", "deleted-a")

	stopKarpenter := k.lead()
	k.says(1, "adopt --all", "Karpenter controller is running", "kube-system/karpenter-leader-election")
	k.says(1, "adopt --all --dry-run", "2 adopted", "1 refused, 0 failed", "A real run would not start")
	stopKarpenter()
	k.says(0, "adopt --pool general --dry-run", "2 adopted")
	k.says(1, "adopt --pool deleted", `there is no NodePool "deleted"`)
	k.says(1, "adopt --all --cluster another", "0 adopted", "check --cluster")
	k.says(2, "adopt", "--all")
	k.wantBonds("before adoption", busy, wholly)

	var report adopt.Report
	must(t, json.Unmarshal([]byte(k.joiner(0, "adopt", busy.name, "-o", "json")), &report))
	if len(report.Nodes) != 1 || report.Nodes[0].InstanceID != busy.instanceID || report.Nodes[0].Outcome != adopt.Adopted {
		t.Errorf("the report is %+v", report)
	}
	must(t, s.Log.AwaitInOrder(ctx, scenario.Expect{What: "its opening", Match: func(e *pb.Event) bool { return e.GetNodeOpened().GetInstanceId() == busy.instanceID }}))
	must(t, s.Log.AwaitInOrder(ctx,
		scenario.Expect{What: "Joiner's NodeClaim", Match: func(e *pb.Event) bool { return e.GetNodeclaimUpdated().GetInstanceId() == busy.instanceID }}))
	must(t, s.Log.AwaitSettled(ctx))
	k.says(0, "adopt "+busy.instanceID, "1 unchanged")
	k.wantBonds("after adoption", busy, bonds{joinerTags: true})
	after, err := s.AwaitPods(ctx, 1, corev1.PodRunning, "web")
	must(t, err)
	if after[0].ResourceVersion != before[0].ResourceVersion {
		t.Errorf("the pod was %+v, and is %+v", before[0], after[0])
	}

	must(t, s.Delete(ctx, lonePod("web", "1")))
	must(t, s.Log.AwaitInOrder(ctx,
		scenario.Expect{What: "its retirement as empty", Match: func(e *pb.Event) bool {
			return e.GetNodeRetired().GetInstanceId() == busy.instanceID && e.GetNodeRetired().GetReason() == pb.RetirementReason_RETIREMENT_REASON_EMPTY
		}},
		scenario.Expect{What: "its end", Match: func(e *pb.Event) bool { return e.GetInstanceTerminated().GetInstanceId() == busy.instanceID }},
		scenario.Expect{What: "its Node's end", Match: func(e *pb.Event) bool { return e.GetNodeDeleted().GetName() == busy.name }},
	))
	must(t, s.CheckLaunched(ctx, 3))
	for _, n := range []karpenterNode{idle, orphan} {
		k.wantBonds("in the end", n, wholly)
		if written := k.writtenByJoiner(); slices.Contains(written, "Node "+n.name) || slices.Contains(written, "NodeClaim "+n.claim) {
			t.Errorf("Joiner wrote to %s: it wrote %q", n.claim, written)
		}
	}
}

var errCrashed = errors.New("crashed")

// lifeline lets a number of writes through, and then fails every other.
type lifeline struct {
	writes atomic.Int32
	next   http.RoundTripper
}

func (l *lifeline) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet && l.writes.Add(-1) < 0 {
		return nil, errCrashed
	}
	return l.next.RoundTrip(request)
}

func (l *lifeline) install(stack *middleware.Stack) error {
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("Lifeline", func(
		ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
	) (middleware.InitializeOutput, middleware.Metadata, error) {
		if _, reads := in.Parameters.(*ec2.DescribeInstancesInput); !reads && l.writes.Add(-1) < 0 {
			return middleware.InitializeOutput{}, middleware.Metadata{}, errCrashed
		}
		return next.HandleInitialize(ctx, in)
	}), middleware.After)
}

func TestAdoptGoesOnAfterACrashAtEachWrite(t *testing.T) {
	ctx := empty(t, flags{stack.EC2Sim: {"--boot-time=100ms"}})
	must(t, shared.Start(ctx, stack.EC2Sim))
	k := karpenter{scenario.Scene{Client: shared.Client}, t, ctx}
	must(t, k.Apply(ctx, scenario.Manifest(scenario.General.Manifest)))
	node := k.launch("general", "general-a")

	var life lifeline
	config, err := clientcmd.BuildConfigFromFlags("", k.Addresses.Kubeconfig)
	must(t, err)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { life.next = next; return &life })
	options := adopt.Options{Kubernetes: config, AWS: k.aws(), Cluster: stack.Cluster, Lease: adopt.DefaultLease}
	options.AWS.APIOptions = append(options.AWS.APIOptions, life.install)

	for runs := 1; ; runs++ {
		life.writes.Store(1)
		report, err := adopt.Run(ctx, options)
		must(t, err)
		// Karpenter's garbage collector would take the first, Kubernetes' the second, and nobody the third.
		if b := k.bonds(node); b.karpenterTags && !b.claim || b.owner && !b.claim || !b.karpenterTags && !b.joinerTags {
			t.Fatalf("after %d writes the node is in danger: %+v", runs, b)
		}
		if report.Complete() && runs >= 5 {
			break
		}
		if report.Complete() || runs == 20 {
			t.Fatalf("run %d gave %+v", runs, report)
		}
	}
	k.wantBonds("in the end", node, bonds{joinerTags: true})
}

// With Karpenter stopped, nothing else would lift its finalizer from the Node of a reclaimed instance.
func TestAdoptReleasesADeletedNodeOnlyOnceItsInstanceHasEnded(t *testing.T) {
	ctx := empty(t, flags{stack.EC2Sim: {"--boot-time=100ms"}})
	must(t, shared.Start(ctx, stack.EC2Sim))
	k := karpenter{scenario.Scene{Client: shared.Client}, t, ctx}
	must(t, k.Apply(ctx, scenario.Manifest(scenario.General.Manifest)))
	node := k.launch("general", "general-a")
	must(t, k.Kube.CoreV1().Nodes().Delete(ctx, node.name, metav1.DeleteOptions{}))
	k.says(1, "adopt --all", "1 refused", "undrained")

	_, err := ec2.NewFromConfig(k.aws()).TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: []string{node.instanceID}})
	must(t, err)
	// It holds no Lease, as if it were restarting.
	must(t, k.Apply(ctx, []byte(`
apiVersion: v1
kind: Pod
metadata: {name: karpenter-0, labels: {app.kubernetes.io/name: karpenter}}
spec: {containers: [{name: controller, image: karpenter}]}`)))
	k.says(1, "adopt --all", "as pod default/karpenter-0")
	must(t, k.Kube.CoreV1().Pods(metav1.NamespaceDefault).Delete(ctx, "karpenter-0", *metav1.NewDeleteOptions(0)))

	k.says(0, "adopt --all", "1 released")
	_, nodeErr := k.Kube.CoreV1().Nodes().Get(ctx, node.name, metav1.GetOptions{})
	_, claimErr := k.Dynamic.Resource(stack.NodeClaims).Get(ctx, node.claim, metav1.GetOptions{})
	if !apierrors.IsNotFound(nodeErr) || !apierrors.IsNotFound(claimErr) {
		t.Errorf("reading the Node gives %v, and the NodeClaim %v", nodeErr, claimErr)
	}
}
