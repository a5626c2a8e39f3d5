package disruption

import (
	"cmp"
	"fmt"
	"slices"

	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/decide/snapshot"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// drift says how a node differs from what its pool would launch now, or "". What is not known has not drifted,
// and nor has what something else changed after the launch, as it would change a replacement too.
func drift(w *world.World, pool *snapshot.Pool, instance *pb.Instance, node *pb.Node) string {
	if field := changed(node.GetDigests(), pool.GetDigests()); field != "" {
		return fmt.Sprintf("its pool's %s has changed", field)
	}
	t := w.Types[instance.GetOffering().GetInstanceType()]
	if r := cmp.Or(model.RuledOut(node, pool.GetRequirements()), lacked(pool, t, instance.GetOffering().GetZone(), node)); r != nil && pb.Known(r.GetOperator()) {
		return fmt.Sprintf("its pool now requires %s", model.DescribeRequirement(r))
	}
	class, found := pool.Class, pool.Resolution
	if class == nil || len(class.GetProblems()) > 0 {
		return ""
	}
	if field := changed(node.GetDigests(), class.GetDigests()); field != "" {
		return fmt.Sprintf("its node class's %s has changed", field)
	}
	// A launch template of the user's own brings its image and security groups with it.
	if found.GetGeneration() != class.GetGeneration() || len(found.GetProblems()) > 0 || class.GetLaunchTemplate() != "" {
		return ""
	}
	if id, image := instance.GetImageId(), world.ImageFor(found, t); id != "" && image != nil && image.GetId() != id {
		return fmt.Sprintf("its node class now selects image %s", image.GetId())
	}
	if id := instance.GetSubnetId(); id != "" && len(found.GetSubnets()) > 0 &&
		!slices.ContainsFunc(found.GetSubnets(), func(s *pb.Subnet) bool { return s.GetId() == id }) {
		return fmt.Sprintf("its node class no longer selects subnet %s", id)
	}
	return groupDrift(node, instance.GetSecurityGroupIds(), found.GetSecurityGroups())
}

// lacked returns a requirement that a pool has gained since a node's launch, on a label that the node lacks.
// A label that its type or zone has does not count: a later release, or Karpenter, may not have set it.
func lacked(pool *snapshot.Pool, t *pb.InstanceType, zone string, node *pb.Node) *pb.Requirement {
	if node.GetDigests()[model.DigestRequirements] == "" || t == nil {
		return nil
	}
	for _, r := range pool.GetRequirements() {
		if _, present := node.GetLabels()[r.GetKey()]; present {
			continue
		}
		value, known := fit.Labels{t.GetLabels(), pool.ZoneLabels(zone)}.Get(r.GetKey())
		if !model.Meets(r, value, known) && !model.LaunchedUnder(node, r) {
			return r
		}
	}
	return nil
}

func groupDrift(node *pb.Node, has []string, wants []*pb.SecurityGroup) string {
	if len(has) == 0 || len(wants) == 0 {
		return ""
	}
	var ids []string
	for _, group := range wants {
		ids = append(ids, group.GetId())
	}
	slices.Sort(ids)
	if !slices.Equal(slices.Compact(ids), slices.Compact(slices.Sorted(slices.Values(has)))) &&
		node.GetDigests()[model.DigestSecurityGroups] != model.SecurityGroupsDigest(wants) {
		return "its node class now selects other security groups"
	}
	return ""
}

// changed returns the first field that has a digest on both sides, and not the same.
func changed(then, now map[string]string) (first string) {
	for field, digest := range now {
		if old, known := then[field]; known && old != digest && (first == "" || field < first) {
			first = field
		}
	}
	return first
}
