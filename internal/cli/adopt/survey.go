package adopt

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"joiner.sh/joiner/internal/aws/nodeclass"
	"joiner.sh/joiner/internal/kube/apis"
	"joiner.sh/joiner/internal/kube/translate"
	"joiner.sh/joiner/internal/model"
)

var nodes = corev1.SchemeGroupVersion.WithResource("nodes")

// target is an instance to adopt, with its Node and NodeClaims. Any of them may be missing.
type target struct {
	name, pool, instanceID string

	node     *corev1.Node
	claims   []apis.NodeClaim // Karpenter's
	instance *instance
}

type instance struct {
	ended bool
	tags  map[string]string
}

// survey returns the chosen nodes by name, and for each pool why Joiner cannot use it, or "".
func (a *adopter) survey(ctx context.Context) ([]*target, map[string]string, error) {
	pools, err := a.pools(ctx)
	if err != nil {
		return nil, nil, err
	}
	found, err := list[corev1.Node](ctx, a.kube, nodes, metav1.ListOptions{})
	if err != nil {
		return nil, nil, err
	}
	claims, err := list[apis.NodeClaim](ctx, a.kube, apis.NodeClaims, metav1.ListOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, nil, err
	}
	chosen, err := choose(gather(found, claims), a.Pools, a.Nodes)
	if err != nil {
		return nil, nil, err
	}
	return chosen, pools, a.describe(ctx, chosen)
}

// gather puts the nodes and Karpenter's NodeClaims together by instance, and leaves out those of no pool.
func gather(found []corev1.Node, claims []apis.NodeClaim) []*target {
	var all []*target
	byInstance := map[string]*target{}
	add := func(t *target) {
		if all = append(all, t); t.instanceID != "" {
			byInstance[t.instanceID] = t
		}
	}
	for i := range found {
		node := &found[i]
		add(&target{name: node.Name, pool: node.Labels[model.LabelPool], instanceID: translate.InstanceID(node.Spec.ProviderID), node: node})
	}
	for _, c := range claims {
		if c.Spec.NodeClassRef.Group == model.NodeClaimGroup {
			continue
		}
		id := translate.InstanceID(c.Status.ProviderID)
		t := byInstance[id]
		if t == nil {
			t = &target{name: c.Name, instanceID: id}
			add(t)
		}
		t.pool, t.claims = cmp.Or(t.pool, c.Labels[model.LabelPool]), append(t.claims, c)
	}
	all = slices.DeleteFunc(all, func(t *target) bool { return t.pool == "" && len(t.claims) == 0 })
	slices.SortStableFunc(all, func(a, b *target) int { return cmp.Compare(a.name, b.name) })
	return all
}

func (t *target) called(name string) bool {
	return name != "" && (name == t.name || name == t.instanceID || slices.ContainsFunc(t.claims, func(c apis.NodeClaim) bool { return c.Name == name }))
}

// choose returns the targets that the user selected. A name that matches nothing is an error, as it is probably a typo.
func choose(all []*target, pools, names []string) ([]*target, error) {
	for _, pool := range pools {
		if !slices.ContainsFunc(all, func(t *target) bool { return t.pool == pool }) {
			return nil, fmt.Errorf("no node is of pool %q: see 'kubectl get nodes -L %s'", pool, model.LabelPool)
		}
	}
	for _, name := range names {
		if !slices.ContainsFunc(all, func(t *target) bool { return t.called(name) }) {
			return nil, fmt.Errorf("no pool has a node %q: see 'kubectl get nodes -L %s'", name, model.LabelPool)
		}
	}
	return slices.DeleteFunc(all, func(t *target) bool {
		return len(pools)+len(names) > 0 && !slices.Contains(pools, t.pool) && !slices.ContainsFunc(names, t.called)
	}), nil
}

func (a *adopter) pools(ctx context.Context) (map[string]string, error) {
	classes, err := list[unstructured.Unstructured](ctx, a.kube, apis.EC2NodeClasses, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	pools, err := list[unstructured.Unstructured](ctx, a.kube, apis.NodePools, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	objections := map[string]string{}
	for _, object := range pools {
		pool := translate.LiveNodePool(&object)
		i := slices.IndexFunc(classes, func(c unstructured.Unstructured) bool { return c.GetName() == pool.GetNodeClass() })
		if i < 0 {
			objections[pool.GetName()] = objection(pool, nil)
		} else {
			objections[pool.GetName()] = objection(pool, translate.LiveNodeClass(&classes[i]))
		}
	}
	return objections, nil
}

// describe looks the instances up with a filter. A call that lists instance IDs fails if EC2 does not know one of them.
func (a *adopter) describe(ctx context.Context, all []*target) error {
	instances := map[string]*instance{}
	for _, t := range all {
		if t.instanceID != "" {
			instances[t.instanceID] = nil
		}
	}
	const mostValues = 200
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(instances)), mostValues) {
		reservations, err := nodeclass.All(ctx,
			ec2.NewDescribeInstancesPaginator(a.ec2, &ec2.DescribeInstancesInput{Filters: []types.Filter{{Name: new("instance-id"), Values: ids}}}),
			func(page *ec2.DescribeInstancesOutput) []types.Reservation { return page.Reservations })
		if err != nil {
			return fmt.Errorf("list the instances: %w", err)
		}
		for _, reservation := range reservations {
			for _, listed := range reservation.Instances {
				instances[aws.ToString(listed.InstanceId)] = instanceOf(listed)
			}
		}
	}
	for _, t := range all {
		t.instance = instances[t.instanceID]
	}
	return nil
}

func instanceOf(listed types.Instance) *instance {
	i := &instance{tags: map[string]string{}}
	if state := listed.State; state != nil {
		i.ended = state.Name == types.InstanceStateNameShuttingDown || state.Name == types.InstanceStateNameTerminated
	}
	for _, tag := range listed.Tags {
		i.tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return i
}

func list[T any](ctx context.Context, client dynamic.Interface, resource schema.GroupVersionResource, options metav1.ListOptions) ([]T, error) {
	found, err := client.Resource(resource).List(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", resource.Resource, err)
	}
	items := make([]T, len(found.Items))
	for i, item := range found.Items {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &items[i]); err != nil {
			return nil, fmt.Errorf("read %s %s: %w", item.GetKind(), item.GetName(), err)
		}
	}
	return items, nil
}
