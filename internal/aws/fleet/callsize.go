package fleet

import (
	"net/url"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// These are upper bounds on the encoded size of each part of what Request builds.

const templateBytes = 2*len("&LaunchTemplateConfigs.50.LaunchTemplateSpecification.LaunchTemplateName=") + 160

func overrideBytes(o *pb.Override) int {
	const names = 4*len("&LaunchTemplateConfigs.50.Overrides.500.=") + len("InstanceType"+"AvailabilityZone"+"ImageId"+"SubnetId")
	size := names + len(o.GetInstanceType()) + len(o.GetZone()) + len(o.GetImageId()) + len("subnet-0123456789abcdef0")
	if o.GetPriority() > 0 {
		size += len("&LaunchTemplateConfigs.50.Overrides.500.Priority=500")
	}
	return size
}

// fixedBytes is for the tags, which are sent for four kinds of resource, and the few other parameters.
func fixedBytes(tags map[string]string) int {
	size := 1024
	for key, value := range tags {
		size += 4 * (2*len("&TagSpecification.1.Tag.50.Value=") + len(url.QueryEscape(key)) + len(url.QueryEscape(value)))
	}
	return size
}
