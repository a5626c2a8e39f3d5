package launcher

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"joiner.sh/joiner/internal/bootstrap"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/nodeclass"
	"joiner.sh/joiner/internal/sizing"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// The dearest offerings are left out of a call that would exceed these.
const (
	maxTemplates = 50   // EC2's limit
	maxOverrides = 1000 // keeps the call and its marks small enough for an event
)

// A draft is a call but for its subnets, which are chosen at the last moment.
type draft struct {
	launch *pb.Launch
	tags   map[string]string
	groups []*pb.CallTemplate
	// templates are those that Joiner must create: none, if the class names its own.
	templates []*template
}

// A shape is all that a launch template takes from an instance type.
type shape struct {
	maxPods       int64
	efaInterfaces int32
}

func newDraft(
	cluster string, launch *pb.Launch, class *pb.NodeClass, resolved nodeclass.Resolved, types map[string]*pb.InstanceType,
) (*draft, error) {
	resolution := resolved.Resolution
	if problems := slices.Concat(class.GetProblems(), resolution.GetProblems()); len(problems) > 0 {
		return nil, fmt.Errorf("node class %s is not ready: %s", class.GetName(), model.DescribeProblem(problems[0]))
	}
	if len(launch.GetNodes()) == 0 || model.CapacityTypeName(capacityType(launch)) == "" {
		return nil, errors.New("the request has no nodes, or no offering with a capacity type")
	}
	d := &draft{launch: launch, tags: ownTags(cluster, class)}
	d.tags[model.TagPool], d.tags[model.TagLaunch] = launch.GetTemplate().GetPool(), launch.GetId()
	d.tags[model.TagPrefixKubernetes+resolved.Cluster.Name] = "owned"
	if _, named := d.tags["Name"]; !named {
		d.tags["Name"] = cluster + "/" + launch.GetTemplate().GetPool()
	}

	sizer := sizing.New(class, resolution.GetNetwork())
	byShape, seen := map[shape]*pb.CallTemplate{}, map[[2]string]bool{}
	for _, offering := range launch.GetOfferings() {
		t, key := types[offering.GetInstanceType()], [2]string{offering.GetInstanceType(), offering.GetZone()}
		image := slices.IndexFunc(resolution.GetImages(), func(i *pb.Image) bool { return model.MeetsAll(i.GetRequirements(), t.GetLabels()) })
		hasSubnet := slices.ContainsFunc(resolution.GetSubnets(), func(s *pb.Subnet) bool { return s.GetZone() == offering.GetZone() })
		// EC2 refuses the whole call if a type is repeated in a zone.
		if t == nil || image < 0 || !hasSubnet || seen[key] || len(seen) == maxOverrides {
			continue
		}
		var s shape
		if class.GetLaunchTemplate() == "" && class.GetFamily() != pb.ImageFamily_IMAGE_FAMILY_CUSTOM {
			s.maxPods = sizer.MaxPods(t)
		}
		if class.GetLaunchTemplate() == "" && launch.GetTemplate().GetEfa() {
			s.efaInterfaces = int32(t.GetDevices()[model.EFA])
		}
		if byShape[s] == nil {
			if len(d.groups) == maxTemplates {
				continue
			}
			node := bootstrap.Node{Cluster: resolved.Cluster, Class: class, Template: launch.GetTemplate(), MaxPods: s.maxPods}
			group, err := d.addGroup(cluster, node, resolution, s.efaInterfaces)
			if err != nil {
				return nil, err
			}
			byShape[s] = group
		}
		seen[key] = true
		byShape[s].Overrides = append(byShape[s].Overrides,
			&pb.Override{InstanceType: t.GetName(), Zone: offering.GetZone(), ImageId: resolution.GetImages()[image].GetId()})
	}
	if len(d.groups) == 0 {
		return nil, fmt.Errorf("node class %s has no image and subnet for any of the offerings", class.GetName())
	}
	return d, nil
}

func (d *draft) addGroup(cluster string, node bootstrap.Node, resolution *pb.Resolution, efaInterfaces int32) (*pb.CallTemplate, error) {
	group := &pb.CallTemplate{Name: node.Class.GetLaunchTemplate(), Version: "$Default"}
	if group.GetName() == "" {
		t, err := newTemplate(cluster, node, resolution, capacityType(d.launch), efaInterfaces)
		if err != nil {
			return nil, err
		}
		// A later version would be someone else's edit.
		group.Name, group.Version = t.name, "1"
		d.templates = append(d.templates, t)
	}
	d.groups = append(d.groups, group)
	return group, nil
}

// call leaves out the zones that have no subnet.
func (d *draft) call(epoch string, subnetByZone map[string]string) *pb.Call {
	call := &pb.Call{
		LaunchId: d.launch.GetId(), ClientToken: token(epoch, d.launch.GetId()), Tags: d.tags,
		CapacityType: capacityType(d.launch), Count: int32(len(d.launch.GetNodes())), AllocationStrategy: "lowest-price",
	}
	if call.GetCapacityType() == pb.CapacityType_CAPACITY_TYPE_SPOT {
		call.AllocationStrategy = "price-capacity-optimized"
	}
	for _, group := range d.groups {
		usable := &pb.CallTemplate{Name: group.GetName(), Version: group.GetVersion()}
		for _, o := range group.GetOverrides() {
			if subnet := subnetByZone[o.GetZone()]; subnet != "" {
				usable.Overrides = append(usable.Overrides,
					&pb.Override{InstanceType: o.GetInstanceType(), Zone: o.GetZone(), ImageId: o.GetImageId(), SubnetId: subnet})
			}
		}
		if len(usable.GetOverrides()) > 0 {
			call.Templates = append(call.Templates, usable)
		}
	}
	return call
}

func capacityType(launch *pb.Launch) pb.CapacityType {
	if len(launch.GetOfferings()) == 0 {
		return pb.CapacityType_CAPACITY_TYPE_UNSPECIFIED
	}
	return launch.GetOfferings()[0].GetCapacityType()
}

// ownTags are on everything that Joiner creates for a class.
func ownTags(cluster string, class *pb.NodeClass) map[string]string {
	tags := map[string]string{}
	maps.Copy(tags, class.GetTags())
	tags[model.TagCluster] = cluster
	return tags
}

var validToken = regexp.MustCompile(`^[!-~]{1,64}$`)

// token carries the epoch, as a new log may use a launch's ID again.
func token(epoch, launchID string) string {
	plain := epoch + "-" + launchID
	if validToken.MatchString(plain) {
		return plain
	}
	digest := sha256.Sum256([]byte(plain))
	return fmt.Sprintf("%.31s-%x", epoch, digest[:16])
}
