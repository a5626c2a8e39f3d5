package adopt

import (
	"fmt"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"joiner.sh/joiner/internal/kube/apis"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func karpenters(name, pool string) (corev1.Node, apis.NodeClaim) {
	meta := metav1.ObjectMeta{Name: name, Labels: map[string]string{model.LabelPool: pool}, Finalizers: []string{karpenterFinalizer}}
	c := apis.NodeClaim{ObjectMeta: *meta.DeepCopy()}
	c.Name, c.UID, c.Status.ProviderID = "claim-"+name, types.UID(name), "aws:///us-west-2a/i-"+name
	meta.OwnerReferences = []metav1.OwnerReference{{Kind: "NodeClaim", UID: c.UID}}
	return corev1.Node{ObjectMeta: meta, Spec: corev1.NodeSpec{ProviderID: c.Status.ProviderID}}, c
}

func TestPlanSteps(t *testing.T) {
	const all = "[add-joiner-tags remove-karpenter-tags detach-node delete-nodeclaim]"
	tagged := func(t *target) { t.instance.tags[model.TagCluster] = "prod" }
	deleting := func(t *target) { t.node.DeletionTimestamp = &metav1.Time{} }
	pools := map[string]string{"default": "", "invalid": objection(&pb.Pool{Name: "invalid"}, &pb.NodeClass{Problems: []*pb.Problem{{Field: "spec.context"}}})}
	for name, test := range map[string]struct {
		edit         func(*target)
		want, reason string
	}{
		"untouched":    {func(*target) {}, "adopted " + all, ""},
		"not joined":   {func(t *target) { t.node = nil }, "adopted [add-joiner-tags remove-karpenter-tags delete-nodeclaim]", ""},
		"begun":        {func(t *target) { tagged(t); t.pool = "gone" }, "adopted [remove-karpenter-tags detach-node delete-nodeclaim]", ""},
		"ended":        {func(t *target) { deleting(t); t.instance.ended = true }, "released [detach-node delete-nodeclaim]", "has ended"},
		"no pool":      {func(t *target) { t.pool = "gone" }, "refused []", "Joiner would retire it"},
		"unsupported":  {func(t *target) { t.pool = "invalid" }, "refused []", "spec.context"},
		"in a drain":   {deleting, "refused []", "undrained"},
		"unlisted":     {func(t *target) { t.instance = nil }, "refused []", "--region"},
		"no instance":  {func(t *target) { t.node, t.instanceID, t.instance = nil, "", nil }, "refused []", "has no instance"},
		"elsewhere":    {func(t *target) { delete(t.instance.tags, model.TagPrefixKubernetes+"prod") }, "refused []", "--cluster"},
		"another's":    {func(t *target) { t.instance.tags[model.TagCluster] = "test" }, "refused []", "--cluster"},
		"only a label": {func(t *target) { delete(t.instance.tags, karpenterPoolTag) }, "refused []", "did not launch"},
		"Joiner's": {func(t *target) {
			tagged(t)
			delete(t.instance.tags, karpenterPoolTag)
			t.claims, t.node.Finalizers, t.node.OwnerReferences = nil, []string{model.Finalizer}, nil
		}, "unchanged []", ""},
	} {
		node, c := karpenters("a", "default")
		subject := gather([]corev1.Node{node}, []apis.NodeClaim{c})[0]
		subject.instance = &instance{tags: map[string]string{karpenterPoolTag: "default", model.TagPrefixKubernetes + "prod": "owned"}}
		test.edit(subject)
		got := planSteps(subject, "prod", pools)
		if fmt.Sprint(got.Outcome, " ", got.Steps) != test.want || !strings.Contains(got.Reason, test.reason) {
			t.Errorf("%s: got %+v, want %s for %q", name, got, test.want, test.reason)
		}
	}
}

func TestChoosing(t *testing.T) {
	a, claimA := karpenters("a", "one")
	b, claimB := karpenters("b", "two")
	_, claimC := karpenters("c", "two")
	view := claimA // Joiner's own, for the same instance
	view.Name, view.Spec.NodeClassRef.Group = "view", model.NodeClaimGroup
	for _, test := range []struct {
		pools, names []string
		want         string
	}{
		{want: "a:1 b:1 claim-c:1"},
		{pools: []string{"two"}, want: "b:1 claim-c:1"},
		{pools: []string{"one"}, names: []string{"i-c"}, want: "a:1 claim-c:1"},
		{names: []string{"claim-b"}, want: "b:1"},
		{names: []string{"a", "managed"}, want: `no pool has a node "managed"`},
		{pools: []string{"three"}, want: `no node is of pool "three"`},
	} {
		found := []corev1.Node{b, a, {ObjectMeta: metav1.ObjectMeta{Name: "managed"}}}
		chosen, err := choose(gather(found, []apis.NodeClaim{claimC, view, claimB, claimA}), test.pools, test.names)
		var words []string
		for _, t := range chosen {
			words = append(words, fmt.Sprint(t.name, ":", len(t.claims)))
		}
		got := strings.Join(words, " ")
		if err != nil {
			got, _, _ = strings.Cut(err.Error(), ":")
		}
		if got != test.want {
			t.Errorf("pools %q and nodes %q gave %s, want %s", test.pools, test.names, got, test.want)
		}
	}
}

func TestDetachLeavesWhatIsNotKarpenters(t *testing.T) {
	for hold, taints := range map[string]int{"": 1, model.HoldRetirement: 2} {
		node, c := karpenters("a", "default")
		node.Annotations = map[string]string{model.AnnotationHoldOwner: hold}
		node.Finalizers = append(node.Finalizers, "example.com/own")
		node.OwnerReferences = append(node.OwnerReferences, metav1.OwnerReference{UID: "own"})
		node.Spec.Taints = []corev1.Taint{{Key: "own"}, {Key: model.TaintDisrupted}}
		detach(&node, []apis.NodeClaim{c})
		if fmt.Sprint(node.Finalizers) != "[example.com/own]" || len(node.OwnerReferences) != 1 || node.OwnerReferences[0].UID != "own" || len(node.Spec.Taints) != taints {
			t.Errorf("with the hold %q it left %v and %v", hold, node.ObjectMeta, node.Spec.Taints)
		}
	}
}

func TestALeaseIsHeldUntilItIsReleasedOrRunsOut(t *testing.T) {
	now := time.Now()
	lease := coordinationv1.LeaseSpec{HolderIdentity: new("karpenter-0"), RenewTime: &metav1.MicroTime{Time: now}, LeaseDurationSeconds: new(int32(15))}
	if !held(lease, now.Add(14*time.Second)) || held(lease, now.Add(16*time.Second)) {
		t.Error("it is not held for just its duration")
	}
	if lease.HolderIdentity = new(""); held(lease, now) {
		t.Error("it is held after its release")
	}
}
