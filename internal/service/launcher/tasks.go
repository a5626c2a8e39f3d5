package launcher

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"google.golang.org/protobuf/types/known/timestamppb"

	"joiner.sh/joiner/internal/aws/nodeclass"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// A Task is one request to AWS. The core sets its inputs, run stores the answer in it, and finish gives that to the core.
type Task interface {
	run(context.Context, *Cloud) error
	failed(nodeclass.Fault)
	finish(*Core)
}

// outcome is a task's fault, or nil.
type outcome struct{ fault *nodeclass.Fault }

func (o *outcome) failed(fault nodeclass.Fault) { o.fault = &fault }

func (c *Cloud) ownFilter() []types.Filter {
	return []types.Filter{{Name: new("tag:" + model.TagCluster), Values: []string{c.cluster}}}
}

func (t *listTypes) run(ctx context.Context, c *Cloud) (err error) {
	c.marketMu.Lock()
	defer c.marketMu.Unlock()
	t.types, err = c.Market.Types(ctx, time.Now())
	if err == nil && len(t.types) == 0 {
		return errors.New("EC2 sells no instance type here on demand or as spot")
	}
	return err
}

func (t *resolveClass) run(ctx context.Context, c *Cloud) (err error) {
	t.resolved, err = c.Resolver.Resolve(ctx, t.class, time.Now())
	return err
}

func (t *deleteProfiles) run(ctx context.Context, c *Cloud) error {
	err := c.Resolver.DeleteProfiles(ctx, t.roles, t.before)
	if len(t.roles) == 0 {
		err = nil // a launcher that is given no role needs no access to IAM
	}
	return err
}

func (t *listInstances) run(ctx context.Context, c *Cloud) (err error) {
	t.instances, err = c.ownInstances(ctx)
	return err
}

// run uses a filter, as a call that names IDs fails as a whole for one that EC2 has forgotten.
func (t *listShutdowns) run(ctx context.Context, c *Cloud) (err error) {
	t.instances, err = c.ownInstances(ctx, types.Filter{Name: new("instance-id"), Values: t.ids})
	return err
}

func (c *Cloud) ownInstances(ctx context.Context, filters ...types.Filter) ([]listedInstance, error) {
	input := &ec2.DescribeInstancesInput{Filters: append(c.ownFilter(), filters...), MaxResults: new(int32(1000))}
	reservations, err := nodeclass.All(ctx, ec2.NewDescribeInstancesPaginator(c.EC2, input),
		func(page *ec2.DescribeInstancesOutput) []types.Reservation { return page.Reservations })
	var instances []listedInstance
	for _, reservation := range reservations {
		for _, instance := range reservation.Instances {
			instances = append(instances, readInstance(instance))
		}
	}
	return instances, err
}

// securityGroups prefers the first interface's, as the CNI may add interfaces with groups of their own.
// They are sorted, so that EC2's order never looks like a change.
func securityGroups(i types.Instance) []string {
	groups := i.SecurityGroups
	for _, eni := range i.NetworkInterfaces {
		if a := eni.Attachment; a != nil && aws.ToInt32(a.DeviceIndex) == 0 && aws.ToInt32(a.NetworkCardIndex) == 0 {
			groups = eni.Groups
		}
	}
	var ids []string
	for _, group := range groups {
		ids = append(ids, aws.ToString(group.GroupId))
	}
	slices.Sort(ids)
	return ids
}

func readInstance(i types.Instance) listedInstance {
	seen := listedInstance{instance: &pb.Instance{
		Id:       aws.ToString(i.InstanceId),
		Offering: &pb.Offering{InstanceType: string(i.InstanceType), CapacityType: pb.CapacityType_CAPACITY_TYPE_ON_DEMAND},
		ImageId:  aws.ToString(i.ImageId), SubnetId: aws.ToString(i.SubnetId), SecurityGroupIds: securityGroups(i),
	}}
	if i.InstanceLifecycle == types.InstanceLifecycleTypeSpot {
		seen.instance.Offering.CapacityType = pb.CapacityType_CAPACITY_TYPE_SPOT
	}
	if i.Placement != nil {
		seen.instance.Offering.Zone = aws.ToString(i.Placement.AvailabilityZone)
	}
	if i.LaunchTime != nil {
		seen.instance.LaunchedAt = timestamppb.New(*i.LaunchTime)
	}
	if i.State != nil {
		seen.terminated = i.State.Name == types.InstanceStateNameTerminated
		seen.instance.Stopping = i.State.Name != types.InstanceStateNamePending && i.State.Name != types.InstanceStateNameRunning
	}
	if i.StateReason != nil {
		seen.reason = nodeclass.Brief(aws.ToString(i.StateReason.Message))
	}
	for _, tag := range i.Tags {
		switch aws.ToString(tag.Key) {
		case model.TagPool:
			seen.instance.Pool = aws.ToString(tag.Value)
		case model.TagLaunch:
			seen.instance.LaunchId = aws.ToString(tag.Value)
		}
	}
	return seen
}

func (t *terminateInstances) run(ctx context.Context, c *Cloud) error {
	_, err := c.EC2.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: t.ids, Force: nodeclass.Given(t.force)})
	return err
}

func (t *createTemplate) run(ctx context.Context, c *Cloud) error {
	_, err := c.EC2.CreateLaunchTemplate(ctx, &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: &t.template.Name, LaunchTemplateData: &t.template.Data,
		TagSpecifications: nodeclass.Tagged(t.template.Tags, types.ResourceTypeLaunchTemplate),
	})
	if err != nil && nodeclass.FaultOf(err).Code == "InvalidLaunchTemplateName.AlreadyExistsException" {
		return nil // The name is a digest of the content, so the existing template is the right one.
	}
	return err
}

func (t *listTemplates) run(ctx context.Context, c *Cloud) error {
	templates, err := nodeclass.All(ctx,
		ec2.NewDescribeLaunchTemplatesPaginator(c.EC2, &ec2.DescribeLaunchTemplatesInput{Filters: c.ownFilter(), MaxResults: new(int32(200))}),
		func(page *ec2.DescribeLaunchTemplatesOutput) []types.LaunchTemplate { return page.LaunchTemplates })
	for _, found := range templates {
		if name := aws.ToString(found.LaunchTemplateName); strings.HasPrefix(name, nodeclass.TemplatePrefix(c.cluster)) {
			t.names = append(t.names, name)
		}
	}
	return err
}

func (t *deleteTemplate) run(ctx context.Context, c *Cloud) error {
	_, err := c.EC2.DeleteLaunchTemplate(ctx, &ec2.DeleteLaunchTemplateInput{LaunchTemplateName: &t.name})
	if err != nil && kindOf(nodeclass.FaultOf(err).Code) == notFound {
		return nil
	}
	return err
}

func (t *createFleet) run(ctx context.Context, c *Cloud) error {
	// The core repeats this call itself, so that it is never made while the world is stale.
	out, err := c.EC2.CreateFleet(ctx, fleetInput(t.call), func(o *ec2.Options) { o.Retryer = aws.NopRetryer{} })
	if err != nil {
		return err
	}
	sent := overrides(t.call)
	for _, item := range out.Instances {
		where := cmp.Or(echoed(sent, item.LaunchTemplateAndOverrides), &pb.Override{
			InstanceType: string(item.InstanceType), Zone: aws.ToString(item.AvailabilityZone), SubnetId: aws.ToString(item.SubnetId),
		})
		for _, id := range item.InstanceIds {
			t.launched = append(t.launched, placed{id, where})
		}
	}
	for _, item := range out.Errors {
		t.refused = append(t.refused, refused{
			nodeclass.Fault{Code: aws.ToString(item.ErrorCode), Message: aws.ToString(item.ErrorMessage)},
			echoed(sent, item.LaunchTemplateAndOverrides),
		})
	}
	if slices.ContainsFunc(t.refused, func(r refused) bool { return nodeclass.Throttle(r.Code) }) {
		c.meter.throttles.WithLabelValues(actionCreateFleet).Inc()
	}
	return nil
}

// echoed returns the override that an item of an answer is about, or nil.
func echoed(sent []*pb.Override, echo *types.LaunchTemplateAndOverridesResponse) *pb.Override {
	if echo == nil || echo.Overrides == nil {
		return nil
	}
	for _, o := range sent {
		samePlace := o.GetSubnetId() == aws.ToString(echo.Overrides.SubnetId) || o.GetZone() == aws.ToString(echo.Overrides.AvailabilityZone)
		if samePlace && o.GetInstanceType() == string(echo.Overrides.InstanceType) {
			return o
		}
	}
	return nil
}

// fleetInput depends on the logged call alone, so that a repeat is the same request.
func fleetInput(call *pb.Call) *ec2.CreateFleetInput {
	input := &ec2.CreateFleetInput{
		Type: types.FleetTypeInstant, ClientToken: new(call.GetClientToken()),
		TargetCapacitySpecification: &types.TargetCapacitySpecificationRequest{
			TotalTargetCapacity:       new(call.GetCount()),
			DefaultTargetCapacityType: types.DefaultTargetCapacityType(model.CapacityTypeName(call.GetCapacityType())),
		},
	}
	if call.GetCapacityType() == pb.CapacityType_CAPACITY_TYPE_SPOT {
		input.SpotOptions = &types.SpotOptionsRequest{AllocationStrategy: types.SpotAllocationStrategy(call.GetAllocationStrategy())}
	} else {
		input.OnDemandOptions = &types.OnDemandOptionsRequest{AllocationStrategy: types.FleetOnDemandAllocationStrategy(call.GetAllocationStrategy())}
	}
	for _, t := range call.GetTemplates() {
		config := types.FleetLaunchTemplateConfigRequest{LaunchTemplateSpecification: &types.FleetLaunchTemplateSpecificationRequest{
			LaunchTemplateName: new(t.GetName()), Version: new(t.GetVersion()),
		}}
		for _, o := range t.GetOverrides() {
			config.Overrides = append(config.Overrides, types.FleetLaunchTemplateOverridesRequest{
				InstanceType: types.InstanceType(o.GetInstanceType()), ImageId: nodeclass.Given(o.GetImageId()),
				SubnetId: new(o.GetSubnetId()), AvailabilityZone: new(o.GetZone()),
			})
		}
		input.LaunchTemplateConfigs = append(input.LaunchTemplateConfigs, config)
	}
	input.TagSpecifications = nodeclass.Tagged(call.GetTags(),
		types.ResourceTypeFleet, types.ResourceTypeInstance, types.ResourceTypeVolume, types.ResourceTypeNetworkInterface)
	return input
}
