package ec2sim_test

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"joiner.sh/joiner/e2e/stack/ec2sim/cloud"
)

func TestAnInstanceProfileFromCreationToDeletion(t *testing.T) {
	a := newAccount(t).withTemplate()
	ctx, client, name, role := t.Context(), iam.NewFromConfig(a.aws), new("any-profile"), new("nodes")
	get := &iam.GetInstanceProfileInput{InstanceProfileName: name}
	create := &iam.CreateInstanceProfileInput{InstanceProfileName: name, Path: new("/team/")}
	add := &iam.AddRoleToInstanceProfileInput{InstanceProfileName: name, RoleName: role}
	remove := &iam.DeleteInstanceProfileInput{InstanceProfileName: name}

	is(a, "get at first", code(client.GetInstanceProfile(ctx, get)), "NoSuchEntity")
	is(a, "create", code(client.CreateInstanceProfile(ctx, create)), "OK")
	is(a, "create again", code(client.CreateInstanceProfile(ctx, create)), "EntityAlreadyExists")
	a.launch(oneM5())
	is(a, "add a role", code(client.AddRoleToInstanceProfile(ctx, add)), "OK")
	is(a, "add another", code(client.AddRoleToInstanceProfile(ctx, add)), "LimitExceeded")
	a.launch(oneM5())
	is(a, "kept out without a role", strings.Contains(a.instances()[0].JoinProblem, "with a role"), "true")
	is(a, "the problem with one", a.instances()[1].JoinProblem, "")

	list, err := client.ListInstanceProfiles(ctx, &iam.ListInstanceProfilesInput{PathPrefix: create.Path})
	a.ok(err)
	listed := list.InstanceProfiles[0]
	is(a, "listed", *listed.Arn+" "+*listed.Roles[0].RoleName, "arn:aws:iam::123456789012:instance-profile/team/any-profile nodes")
	users, err := a.ec2.DescribeInstances(ctx, &ec2.DescribeInstancesInput{Filters: filter("iam-instance-profile.arn", *listed.Arn)})
	a.ok(err)
	is(a, "launches with the profile", len(users.Reservations), "2")
	is(a, "their security group", *users.Reservations[0].Instances[0].SecurityGroups[0].GroupId, cloud.NodeGroupID)

	is(a, "delete with its role", code(client.DeleteInstanceProfile(ctx, remove)), "DeleteConflict")
	_, err = client.RemoveRoleFromInstanceProfile(ctx, &iam.RemoveRoleFromInstanceProfileInput{InstanceProfileName: name, RoleName: role})
	a.ok(err)
	is(a, "delete", code(client.DeleteInstanceProfile(ctx, remove)), "OK")
	is(a, "get at last", code(client.GetInstanceProfile(ctx, get)), "NoSuchEntity")
}
