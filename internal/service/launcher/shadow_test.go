package launcher

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/smithy-go/middleware"

	"joiner.sh/joiner/internal/aws/nodeclass"
)

var errSent = errors.New("sent")

type noNetwork struct{}

func (noNetwork) Do(*http.Request) (*http.Response, error) { return nil, errSent }

func errorOf[T any](_ *T, err error) error { return err }

func TestShadowModeSendsOnlyReads(t *testing.T) {
	a := nodeclass.NewAccount(aws.Config{
		Region: "us-west-2", BaseEndpoint: new("http://127.0.0.1"), HTTPClient: noNetwork{}, RetryMaxAttempts: 1,
		APIOptions: []func(*middleware.Stack) error{onlyReads},
	})
	ctx, name := t.Context(), new("name")
	for action, err := range map[string]error{
		"DescribeInstances":  errorOf(a.EC2.DescribeInstances(ctx, &ec2.DescribeInstancesInput{})),
		"GetInstanceProfile": errorOf(a.IAM.GetInstanceProfile(ctx, &iam.GetInstanceProfileInput{InstanceProfileName: name})),
	} {
		if !errors.Is(err, errSent) {
			t.Errorf("%s gave %v, want it sent", action, err)
		}
	}
	for action, err := range map[string]error{
		"TerminateInstances":    errorOf(a.EC2.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: []string{"i-1"}})),
		"CreateTags":            errorOf(a.EC2.CreateTags(ctx, &ec2.CreateTagsInput{Resources: []string{"i-1"}, Tags: nodeclass.Tagged(map[string]string{"a": "b"}, "instance")[0].Tags})),
		"DeleteLaunchTemplate":  errorOf(a.EC2.DeleteLaunchTemplate(ctx, &ec2.DeleteLaunchTemplateInput{LaunchTemplateName: name})),
		"CreateInstanceProfile": errorOf(a.IAM.CreateInstanceProfile(ctx, &iam.CreateInstanceProfileInput{InstanceProfileName: name})),
		"ReceiveMessage":        errorOf(a.SQS.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{QueueUrl: name})),
	} {
		if err == nil || !strings.Contains(err.Error(), action+" was not sent") {
			t.Errorf("%s gave %v, want it refused", action, err)
		}
	}
}
