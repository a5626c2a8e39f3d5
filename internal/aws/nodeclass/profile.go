package nodeclass

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"joiner.sh/joiner/internal/model"
)

// IAM is what Joiner needs of IAM, to keep an instance profile for each role that a class names.
type IAM interface {
	iam.ListInstanceProfilesAPIClient
	iam.GetInstanceProfileAPIClient
	CreateInstanceProfile(context.Context, *iam.CreateInstanceProfileInput, ...func(*iam.Options)) (*iam.CreateInstanceProfileOutput, error)
	AddRoleToInstanceProfile(context.Context, *iam.AddRoleToInstanceProfileInput, ...func(*iam.Options)) (*iam.AddRoleToInstanceProfileOutput, error)
	RemoveRoleFromInstanceProfile(
		context.Context, *iam.RemoveRoleFromInstanceProfileInput, ...func(*iam.Options),
	) (*iam.RemoveRoleFromInstanceProfileOutput, error)
	DeleteInstanceProfile(context.Context, *iam.DeleteInstanceProfileInput, ...func(*iam.Options)) (*iam.DeleteInstanceProfileOutput, error)
}

// profilePath holds this cluster's profiles and no others. IAM is global, so it names the region.
func (r *Resolver) profilePath() string {
	return "/joiner/" + r.Account.Region + "/" + r.ClusterName + "/"
}

// profileName is by role, so that editing a class never changes the role of running nodes.
func (r *Resolver) profileName(role string) string {
	digest := sha256.Sum256([]byte(r.profilePath() + role))
	return fmt.Sprintf("joiner-%s-%x", r.ClusterName, digest[:8])
}

func (s *resolving) profile(ctx context.Context) error {
	switch {
	case len(s.class.GetInstanceProfile()) > maxName:
		s.problem(s.fields.profile, "the instance profile's name has over %d characters: give its name alone", maxName)
	case s.class.GetInstanceProfile() != "":
		s.Resolution.InstanceProfile = s.class.GetInstanceProfile()
	case s.class.GetRole() != "":
		return s.ensureProfile(ctx, s.class.GetRole(), s.now)
	default:
		s.problem(s.fields.profile, "give a role or an instance profile: nodes need one to join")
	}
	return nil
}

func (s *resolving) ensureProfile(ctx context.Context, role string, now time.Time) error {
	name := s.profileName(role)
	var profile types.InstanceProfile
	got, err := s.Account.IAM.GetInstanceProfile(ctx, &iam.GetInstanceProfileInput{InstanceProfileName: &name})
	switch {
	case err == nil:
		profile = value(got.InstanceProfile)
	case FaultOf(err).Code != "NoSuchEntity":
		return err
	}
	if s.ReadOnly && len(profile.Roles) == 0 {
		return nil
	}
	if err != nil {
		profile.CreateDate = &now
		_, err := s.Account.IAM.CreateInstanceProfile(ctx, &iam.CreateInstanceProfileInput{
			InstanceProfileName: &name, Path: aws.String(s.profilePath()),
			Tags: []types.Tag{{Key: aws.String(model.TagCluster), Value: &s.ClusterName}},
		})
		if err != nil && FaultOf(err).Code != "EntityAlreadyExists" {
			return err
		}
	}
	if len(profile.Roles) == 0 {
		// A role may be given with its path, which this call does not take.
		_, err := s.Account.IAM.AddRoleToInstanceProfile(ctx, &iam.AddRoleToInstanceProfileInput{
			InstanceProfileName: &name, RoleName: aws.String(role[strings.LastIndex(role, "/")+1:]),
		})
		// A profile holds one role, so the limit means that another class with this role came first.
		if err != nil && FaultOf(err).Code != "LimitExceeded" {
			return err
		}
	}
	if s.ProfileDelay > 0 && now.Sub(value(profile.CreateDate)) < s.ProfileDelay {
		return fmt.Errorf("instance profile %s is too new for EC2 to know it", name)
	}
	s.Resolution.InstanceProfile = name
	return nil
}

// DeleteProfiles deletes the instance profiles that Joiner made before the given
// time, if they are for none of roles and no instance has them.
func (r *Resolver) DeleteProfiles(ctx context.Context, roles []string, before time.Time) error {
	profiles, err := All(ctx, iam.NewListInstanceProfilesPaginator(r.Account.IAM, &iam.ListInstanceProfilesInput{PathPrefix: aws.String(r.profilePath())}),
		func(page *iam.ListInstanceProfilesOutput) []types.InstanceProfile { return page.InstanceProfiles })
	for _, profile := range profiles {
		wanted := slices.ContainsFunc(roles, func(role string) bool { return r.profileName(role) == value(profile.InstanceProfileName) })
		if !wanted && value(profile.CreateDate).Before(before) {
			err = errors.Join(err, r.deleteProfile(ctx, profile))
		}
	}
	return err
}

func (r *Resolver) deleteProfile(ctx context.Context, profile types.InstanceProfile) error {
	users, err := All(ctx, ec2.NewDescribeInstancesPaginator(r.Account.EC2, &ec2.DescribeInstancesInput{Filters: []ec2types.Filter{
		{Name: aws.String("iam-instance-profile.arn"), Values: []string{value(profile.Arn)}},
		{Name: aws.String("instance-state-name"), Values: []string{"pending", "running", "stopping", "stopped"}},
	}}), func(page *ec2.DescribeInstancesOutput) []ec2types.Reservation { return page.Reservations })
	if err != nil || len(users) > 0 {
		return err
	}
	for _, role := range profile.Roles {
		if _, err := r.Account.IAM.RemoveRoleFromInstanceProfile(ctx, &iam.RemoveRoleFromInstanceProfileInput{
			InstanceProfileName: profile.InstanceProfileName, RoleName: role.RoleName,
		}); err != nil {
			return err
		}
	}
	_, err = r.Account.IAM.DeleteInstanceProfile(ctx, &iam.DeleteInstanceProfileInput{InstanceProfileName: profile.InstanceProfileName})
	return err
}
