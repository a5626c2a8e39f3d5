package main

import (
	"context"
	"encoding/base64"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"joiner.sh/joiner/e2e/stack"
	"joiner.sh/joiner/e2e/stack/ec2sim/cloud"
	"joiner.sh/joiner/e2e/stack/ec2sim/control"
	"joiner.sh/joiner/internal/model"
)

// launchStrangers launches two instances that Joiner would retire if they were its own. One joins the cluster, with the
// label of a pool, and stays empty. The other has the tags of another cluster's Joiner, and never joins.
func launchStrangers(ctx context.Context, client *stack.Client) ([]control.Instance, error) {
	account := aws.Config{
		Region: cloud.Region, BaseEndpoint: &client.Addresses.EC2URL, Credentials: credentials.NewStaticCredentialsProvider("local", "local", ""),
	}
	described, err := eks.NewFromConfig(account).DescribeCluster(ctx, &eks.DescribeClusterInput{Name: new(stack.Cluster)})
	if err != nil {
		return nil, err
	}
	cluster := described.Cluster
	image, err := ssm.NewFromConfig(account).GetParameter(ctx, &ssm.GetParameterInput{
		Name: new("/aws/service/eks/optimized-ami/" + *cluster.Version + "/amazon-linux-2023/x86_64/standard/recommended/image_id"),
	})
	if err != nil {
		return nil, err
	}
	joining := fmt.Sprintf(`{apiVersion: node.eks.aws/v1alpha1, kind: NodeConfig, spec: {kubelet: {flags: ["--node-labels=%s=%s"]},
		cluster: {name: %q, apiServerEndpoint: %q, certificateAuthority: %q, cidr: %q}}}`, model.LabelPool, openPool,
		*cluster.Name, *cluster.Endpoint, *cluster.CertificateAuthority.Data, *cluster.KubernetesNetworkConfig.ServiceIpv4Cidr)
	tag := func(key, value string) types.Tag { return types.Tag{Key: &key, Value: &value} }

	api := ec2.NewFromConfig(account)
	subnets, err := api.DescribeSubnets(ctx, &ec2.DescribeSubnetsInput{})
	if err != nil {
		return nil, err
	}
	for _, stranger := range []struct {
		name, userData string
		tags           []types.Tag
	}{
		{"node-group", joining, []types.Tag{tag("kubernetes.io/cluster/"+stack.Cluster, "owned")}},
		{"other-cluster", "#!/bin/sh", []types.Tag{tag(model.TagCluster, "other"), tag(model.TagPool, openPool), tag(model.TagLaunch, "other")}},
	} {
		_, err := api.CreateLaunchTemplate(ctx, &ec2.CreateLaunchTemplateInput{
			LaunchTemplateName: &stranger.name,
			LaunchTemplateData: &types.RequestLaunchTemplateData{
				ImageId: image.Parameter.Value, UserData: new(base64.StdEncoding.EncodeToString([]byte(stranger.userData))),
				SecurityGroupIds:   []string{*cluster.ResourcesVpcConfig.ClusterSecurityGroupId},
				IamInstanceProfile: &types.LaunchTemplateIamInstanceProfileSpecificationRequest{Name: &stranger.name},
			},
		})
		if err != nil {
			return nil, err
		}
		_, err = api.CreateFleet(ctx, &ec2.CreateFleetInput{
			Type: types.FleetTypeInstant,
			TargetCapacitySpecification: &types.TargetCapacitySpecificationRequest{
				TotalTargetCapacity: new(int32(1)), DefaultTargetCapacityType: types.DefaultTargetCapacityTypeOnDemand,
			},
			LaunchTemplateConfigs: []types.FleetLaunchTemplateConfigRequest{{
				LaunchTemplateSpecification: &types.FleetLaunchTemplateSpecificationRequest{LaunchTemplateName: &stranger.name, Version: new("$Latest")},
				Overrides: []types.FleetLaunchTemplateOverridesRequest{
					{InstanceType: types.InstanceTypeM5Large, SubnetId: subnets.Subnets[0].SubnetId},
				},
			}},
			TagSpecifications: []types.TagSpecification{{ResourceType: types.ResourceTypeInstance, Tags: stranger.tags}},
		})
		if err != nil {
			return nil, err
		}
	}
	var strangers []control.Instance
	err = stack.Await(ctx, startTimeout, "an instance that is not Joiner's to join", func(ctx context.Context) (err error) {
		if strangers, err = client.EC2.Instances(ctx); err == nil && (len(strangers) != 2 || !strangers[0].Joined) {
			return fmt.Errorf("EC2 has %+v", strangers)
		}
		return err
	})
	return strangers, err
}
