package launcher

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"joiner.sh/joiner/internal/bootstrap"
	"joiner.sh/joiner/internal/sizing"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// A template is a launch template, named by its content. The image is not in it, but in the call.
type template struct {
	name string
	data types.RequestLaunchTemplateData
	tags map[string]string
}

func templatePrefix(cluster string) string { return "joiner/" + cluster + "/" }

func newTemplate(cluster string, node bootstrap.Node, resolution *pb.Resolution, market pb.CapacityType, efaInterfaces int32) (*template, error) {
	userData, err := bootstrap.UserData(node)
	if err != nil {
		return nil, err
	}
	class, metadata := node.Class, node.Class.GetMetadataOptions()
	t := &template{tags: ownTags(cluster, class), data: types.RequestLaunchTemplateData{
		UserData:           given(base64.StdEncoding.EncodeToString(userData)),
		IamInstanceProfile: &types.LaunchTemplateIamInstanceProfileSpecificationRequest{Name: new(resolution.GetInstanceProfile())},
		Monitoring:         &types.LaunchTemplatesMonitoringRequest{Enabled: new(class.GetDetailedMonitoring())},
		MetadataOptions: &types.LaunchTemplateInstanceMetadataOptionsRequest{
			HttpEndpoint:            types.LaunchTemplateInstanceMetadataEndpointState(cmp.Or(metadata.GetHttpEndpoint(), "enabled")),
			HttpProtocolIpv6:        types.LaunchTemplateInstanceMetadataProtocolIpv6(cmp.Or(metadata.GetHttpProtocolIpv6(), "disabled")),
			HttpTokens:              types.LaunchTemplateHttpTokensState(cmp.Or(metadata.GetHttpTokens(), "required")),
			HttpPutResponseHopLimit: new(cmp.Or(metadata.GetHopLimit(), 1)),
			// An account may enable these by default, and then a tag key with a slash fails the launch.
			InstanceMetadataTags: types.LaunchTemplateInstanceMetadataTagsStateDisabled,
		},
	}}
	for _, disk := range sizing.Disks(class) {
		t.data.BlockDeviceMappings = append(t.data.BlockDeviceMappings, blockDevice(disk))
	}
	primary := networkInterface{
		DeviceIndex: new(int32(0)), AssociatePublicIpAddress: class.AssociatePublicIp,
	}
	for _, group := range resolution.GetSecurityGroups() {
		primary.Groups = append(primary.Groups, group.GetId())
	}
	if node.Cluster.Services.Addr().Is6() {
		primary.Ipv6AddressCount, primary.PrimaryIpv6 = new(int32(1)), new(true)
	}
	switch {
	case efaInterfaces > 0:
		t.data.NetworkInterfaces = withEFA(primary, efaInterfaces)
	case primary.AssociatePublicIpAddress != nil || primary.PrimaryIpv6 != nil:
		t.data.NetworkInterfaces = append(t.data.NetworkInterfaces, primary)
	default:
		t.data.SecurityGroupIds = primary.Groups
	}
	// A Fleet call cannot tag this, and an on-demand launch refuses a template that does.
	if market == pb.CapacityType_CAPACITY_TYPE_SPOT {
		t.data.TagSpecifications = []types.LaunchTemplateTagSpecificationRequest{
			{ResourceType: types.ResourceTypeSpotInstancesRequest, Tags: sortedTags(t.tags)},
		}
	}
	content, err := json.Marshal(t.data)
	digest := sha256.Sum256(content)
	t.name = fmt.Sprintf("%s%x", templatePrefix(cluster), digest[:10])
	return t, err
}

type networkInterface = types.LaunchTemplateInstanceNetworkInterfaceSpecificationRequest

// withEFA declares an EFA interface on each of count network cards, the first being the primary interface.
func withEFA(primary networkInterface, count int32) []networkInterface {
	primary.InterfaceType, primary.NetworkCardIndex = new("efa"), new(int32(0))
	all := []networkInterface{primary}
	for card := int32(1); card < count; card++ {
		all = append(all, networkInterface{
			InterfaceType: primary.InterfaceType, NetworkCardIndex: new(card), DeviceIndex: new(int32(1)), Groups: primary.Groups,
		})
	}
	return all
}

func blockDevice(disk *pb.Disk) types.LaunchTemplateBlockDeviceMappingRequest {
	return types.LaunchTemplateBlockDeviceMappingRequest{
		DeviceName: new(disk.GetDeviceName()),
		Ebs: &types.LaunchTemplateEbsBlockDeviceRequest{
			VolumeSize: given(disk.GetSizeGib()), VolumeType: types.VolumeType(disk.GetType()),
			Iops: given(disk.GetIops()), Throughput: given(disk.GetThroughput()),
			KmsKeyId: given(disk.GetKmsKeyId()), SnapshotId: given(disk.GetSnapshotId()),
			VolumeInitializationRate: given(disk.GetInitializationRate()),
			Encrypted:                cmp.Or(disk.Encrypted, new(true)),
			DeleteOnTermination:      cmp.Or(disk.DeleteOnTermination, new(true)),
		},
	}
}

// given leaves a zero out of a request.
func given[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// sortedTags has a fixed order, as a repeated call must be the same to the byte.
func sortedTags(tags map[string]string) []types.Tag {
	var sorted []types.Tag
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		sorted = append(sorted, types.Tag{Key: new(key), Value: new(tags[key])})
	}
	return sorted
}
