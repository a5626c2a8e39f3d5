package disruption

import (
	"fmt"
	"slices"

	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/snapshot"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// drift says how a node differs from what its pool would launch now, or "". What is not known has not drifted.
func drift(w *world.World, pool *snapshot.Pool, instance *pb.Instance, node *pb.Node) string {
	if field := changed(node.GetDigests(), pool.GetDigests()); field != "" {
		return fmt.Sprintf("its pool's %s has changed", field)
	}
	for _, r := range pool.GetRequirements() {
		// A node may lack a label that the pool only offers, or that a later release added.
		if value, present := node.GetLabels()[r.GetKey()]; present && !model.Meets(r, value, true) {
			return fmt.Sprintf("its pool now requires %s", model.DescribeRequirement(r))
		}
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
	if id, t := instance.GetImageId(), w.Types[instance.GetOffering().GetInstanceType()]; id != "" && t != nil {
		i := slices.IndexFunc(found.GetImages(), func(image *pb.Image) bool { return model.MeetsAll(image.GetRequirements(), t.GetLabels()) })
		if i >= 0 && found.GetImages()[i].GetId() != id {
			return fmt.Sprintf("its node class now selects image %s", found.GetImages()[i].GetId())
		}
	}
	if id := instance.GetSubnetId(); id != "" && len(found.GetSubnets()) > 0 &&
		!slices.ContainsFunc(found.GetSubnets(), func(s *pb.Subnet) bool { return s.GetId() == id }) {
		return fmt.Sprintf("its node class no longer selects subnet %s", id)
	}
	return groupDrift(instance.GetSecurityGroupIds(), found.GetSecurityGroups())
}

func groupDrift(has []string, wants []*pb.SecurityGroup) string {
	if len(has) == 0 || len(wants) == 0 {
		return ""
	}
	var ids []string
	for _, group := range wants {
		ids = append(ids, group.GetId())
	}
	slices.Sort(ids)
	if !slices.Equal(slices.Compact(ids), slices.Compact(slices.Sorted(slices.Values(has)))) {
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
