package ec2sim_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/smithy-go"
	"k8s.io/apimachinery/pkg/util/wait"

	"joiner.sh/joiner/e2e/stack/ec2sim"
	"joiner.sh/joiner/e2e/stack/ec2sim/cloud"
	"joiner.sh/joiner/e2e/stack/ec2sim/control"
)

const (
	subnetA  = "subnet-0000000000000a001"
	subnetA2 = "subnet-0000000000000a002"
	subnetB  = "subnet-0000000000000b001"

	al2023 = "/aws/service/eks/optimized-ami/1.37/amazon-linux-2023/x86_64/standard/recommended/image_id"
)

// An account is a simulator with a clock that moves only when told to, and SDK clients that never retry.
type account struct {
	*testing.T
	sim     *ec2sim.Simulator
	url     string
	aws     aws.Config
	ec2     *ec2.Client
	control *control.Client
	elapsed atomic.Int64
}

func newAccount(t *testing.T, changes ...func(*ec2sim.Config)) *account {
	a := &account{T: t}
	config := ec2sim.Defaults()
	config.Cloud.Seed = 1
	config.Clock = func() time.Time { return time.Unix(1_800_000_000, a.elapsed.Load()) }
	for _, change := range changes {
		change(&config)
	}
	a.sim = ec2sim.New(config)
	server := httptest.NewServer(a.sim)
	t.Cleanup(server.Close)
	a.url = server.URL
	a.aws = aws.Config{
		Region: cloud.Region, BaseEndpoint: &server.URL, RetryMaxAttempts: 1, HTTPClient: plainBodies{server.Client()},
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "test", SecretAccessKey: "test"}, nil
		}),
	}
	a.ec2, a.control = ec2.NewFromConfig(a.aws), control.New(server.URL)
	return a
}

// plainBodies avoids a race in the SDK that its retries usually cover. It closes a request's body once
// the answer begins, after which the body's WriteTo fails, and net/http may then drop the connection
// in mid-answer. Hiding WriteTo leaves Read, which ends cleanly.
type plainBodies struct{ client *http.Client }

func (p plainBodies) Do(r *http.Request) (*http.Response, error) {
	if r.ContentLength > 0 {
		r.Body = struct{ io.ReadCloser }{r.Body}
	}
	return p.client.Do(r)
}

func (a *account) advance(d time.Duration) { a.elapsed.Add(int64(d)) }

func (a *account) ok(err error) {
	a.Helper()
	if err != nil {
		a.Fatal(err)
	}
}

// is compares a value with how it should print.
func is[T any](a *account, what string, got T, want string) {
	a.Helper()
	if fmt.Sprint(got) != want {
		a.Errorf("%s: got %v, want %s", what, got, want)
	}
}

// code is the AWS error code of a call's results, or "OK".
func code[T any](_ T, err error) string {
	var failure smithy.APIError
	if errors.As(err, &failure) {
		return failure.ErrorCode()
	} else if err != nil {
		return err.Error()
	}
	return control.OK
}

func (a *account) eventually(what string, holds func() bool) {
	a.Helper()
	if err := wait.PollUntilContextTimeout(a.Context(), 5*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		return holds(), nil
	}); err != nil {
		a.Fatalf("never saw that %s", what)
	}
}

func (a *account) image(parameter string) *string {
	a.Helper()
	out, err := ssm.NewFromConfig(a.aws).GetParameter(a.Context(), &ssm.GetParameterInput{Name: &parameter})
	a.ok(err)
	return out.Parameter.Value
}

// templateData is enough for an instance to join.
func (a *account) templateData() *types.RequestLaunchTemplateData {
	a.Helper()
	out, err := eks.NewFromConfig(a.aws).DescribeCluster(a.Context(), &eks.DescribeClusterInput{Name: new("prod")})
	a.ok(err)
	c := out.Cluster
	userData := fmt.Sprintf(`{apiVersion: node.eks.aws/v1alpha1, kind: NodeConfig, spec: {kubelet: {flags: ["--node-labels=team=a"]},
  cluster: {name: %q, apiServerEndpoint: %q, certificateAuthority: %q, cidr: %q}}}`,
		*c.Name, *c.Endpoint, *c.CertificateAuthority.Data, *c.KubernetesNetworkConfig.ServiceIpv4Cidr)
	return &types.RequestLaunchTemplateData{
		ImageId: a.image(al2023), UserData: new(base64.StdEncoding.EncodeToString([]byte(userData))),
		SecurityGroupIds:   []string{*c.ResourcesVpcConfig.ClusterSecurityGroupId},
		IamInstanceProfile: &types.LaunchTemplateIamInstanceProfileSpecificationRequest{Name: new("any-profile")},
	}
}

// withTemplate creates the template that fleet uses.
func (a *account) withTemplate(changes ...func(*types.RequestLaunchTemplateData)) *account {
	a.Helper()
	data := a.templateData()
	for _, change := range changes {
		change(data)
	}
	_, err := a.ec2.CreateLaunchTemplate(a.Context(), &ec2.CreateLaunchTemplateInput{LaunchTemplateName: new("nodes"), LaunchTemplateData: data})
	a.ok(err)
	return a
}

type override = types.FleetLaunchTemplateOverridesRequest

func in(subnet string, instanceType types.InstanceType) override {
	return override{InstanceType: instanceType, SubnetId: &subnet}
}

func fleet(count int32, capacityType types.DefaultTargetCapacityType, overrides ...override) *ec2.CreateFleetInput {
	return &ec2.CreateFleetInput{
		Type:                        types.FleetTypeInstant,
		TargetCapacitySpecification: &types.TargetCapacitySpecificationRequest{TotalTargetCapacity: &count, DefaultTargetCapacityType: capacityType},
		LaunchTemplateConfigs: []types.FleetLaunchTemplateConfigRequest{{
			LaunchTemplateSpecification: &types.FleetLaunchTemplateSpecificationRequest{LaunchTemplateName: new("nodes"), Version: new("$Latest")},
			Overrides:                   overrides,
		}},
	}
}

func oneM5() *ec2.CreateFleetInput { return fleet(1, control.OnDemand, in(subnetA, "m5.large")) }

func tagged(resource types.ResourceType, key, value string) []types.TagSpecification {
	return []types.TagSpecification{{ResourceType: resource, Tags: []types.Tag{{Key: &key, Value: &value}}}}
}

func filter(name string, values ...string) []types.Filter {
	return []types.Filter{{Name: &name, Values: values}}
}

// launch returns the IDs that a fleet launched, and a line for each item of its answer.
func (a *account) launch(input *ec2.CreateFleetInput) (ids, items []string) {
	a.Helper()
	out, err := a.ec2.CreateFleet(a.Context(), input)
	a.ok(err)
	for _, i := range out.Instances {
		ids = append(ids, i.InstanceIds...)
		items = append(items, fmt.Sprintf("%d*%s:%s", len(i.InstanceIds), i.InstanceType, i.Lifecycle))
	}
	for _, e := range out.Errors {
		items = append(items, fmt.Sprintf("%s:%s", e.LaunchTemplateAndOverrides.Overrides.InstanceType, *e.ErrorCode))
	}
	return ids, items
}

func (a *account) launches(input *ec2.CreateFleetInput, want string) {
	a.Helper()
	_, items := a.launch(input)
	is(a, "fleet", items, want)
}

func (a *account) instances() []control.Instance {
	a.Helper()
	instances, err := a.control.Instances(a.Context())
	a.ok(err)
	return instances
}

func (a *account) calls(action string) []control.Call {
	a.Helper()
	calls, err := a.control.Calls(a.Context(), action)
	a.ok(err)
	return calls
}
