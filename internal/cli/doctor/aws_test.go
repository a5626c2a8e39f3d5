package doctor

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/smithy-go"

	"joiner.sh/joiner/internal/aws/nodeclass"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestPermitted(t *testing.T) {
	answer := func(code string) error { return &smithy.GenericAPIError{Code: code, Message: "no"} }
	for _, test := range []struct {
		err  error
		want string
	}{
		{nil, "ok call: allowed;"},
		{answer("DryRunOperation"), "ok call: allowed, by dry run"},
		{answer("UnauthorizedOperation"), "failed call: denied: no; fix: allow it to the launcher's role"},
		{answer("AccessDeniedException"), "failed call: denied: no; fix: allow it to the launcher's role"},
		{answer("RequestLimitExceeded"), "failed call: api error RequestLimitExceeded: no; fix: check the"},
		{errors.New("connection refused"), "failed call: connection refused; fix: check the"},
		{answer("ResourceNotFoundException"), "failed call: ResourceNotFoundException: no; fix: check --cluster"},
	} {
		a := awsExam{exam: &exam{}}
		a.permitted("call", test.err)
		wantChecks(t, a.checks, test.want)
	}
}

// stubEC2 lists the given resources, denies one action, and fails the test on a change that is not a dry run.
func stubEC2(t *testing.T, resources, denied string) *nodeclass.Account {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		action, code := r.FormValue("Action"), "DryRunOperation"
		switch {
		case action == denied:
			code = "UnauthorizedOperation"
		case strings.HasPrefix(action, "Describe"):
			_, _ = fmt.Fprintf(w, "<Response>%s</Response>", resources)
			return
		case r.FormValue("DryRun") != "true":
			t.Errorf("%s is not a dry run", action)
		}
		w.WriteHeader(http.StatusBadRequest)
		_, _ = fmt.Fprintf(w, "<Response><Errors><Error><Code>%s</Code><Message>no</Message></Error></Errors></Response>", code)
	}))
	t.Cleanup(server.Close)
	return nodeclass.NewAccount(aws.Config{
		Region: "us-east-1", BaseEndpoint: &server.URL, Credentials: credentials.NewStaticCredentialsProvider("test", "test", ""),
	})
}

func TestTemplatesAndInstancesGetOnlyDryRuns(t *testing.T) {
	const launched = `<launchTemplates><item><launchTemplateName>joiner-a</launchTemplateName></item></launchTemplates>
		<reservationSet><item><instancesSet><item><instanceId>i-1</instanceId></item></instancesSet></item></reservationSet>`
	for name, test := range map[string]struct {
		resources, denied string
		want              []string
	}{
		"before the first launch": {"", "", []string{
			"ok ec2:CreateLaunchTemplate: allowed, by dry run", "skipped ec2:CreateFleet, ec2:DeleteLaunchTemplate", "skipped ec2:TerminateInstances",
		}},
		"after it":              {launched, "", []string{"ok ec2:DeleteLaunchTemplate: allowed, by dry run", "ok ec2:TerminateInstances: allowed, by dry run"}},
		"terminating is denied": {launched, "TerminateInstances", []string{"failed ec2:TerminateInstances: denied"}},
		"listing is denied":     {launched, "DescribeInstances", []string{"failed ec2:DescribeInstances: denied", "skipped ec2:TerminateInstances"}},
	} {
		t.Run(name, func(t *testing.T) {
			a := awsExam{exam: &exam{cluster: "prod"}, Account: stubEC2(t, test.resources, test.denied)}
			a.templatesAndInstances(t.Context())
			wantChecks(t, a.checks, test.want...)
		})
	}
}

func TestTheTypeOfADryLaunch(t *testing.T) {
	in := func(key, value string) []*pb.Requirement {
		return []*pb.Requirement{{Key: key, Operator: pb.Operator_OPERATOR_IN, Values: []string{value}}}
	}
	offered := []nodeclass.Offered{
		{Zones: []string{"a", "b"}, Type: &pb.InstanceType{Name: "large", Vcpus: 8, Labels: map[string]string{model.LabelArch: "amd64", "size": "large"}}},
		{Zones: []string{"a"}, Type: &pb.InstanceType{Name: "small", Vcpus: 2, Labels: map[string]string{model.LabelArch: "amd64", "size": "small"}}},
		{Zones: []string{"a"}, Type: &pb.InstanceType{Name: "arm", Vcpus: 1, Labels: map[string]string{model.LabelArch: "arm64"}}},
	}
	for name, test := range map[string]struct {
		zone string
		pool []*pb.Requirement
		want string
	}{
		"the smallest that suits the image":     {"a", nil, "small"},
		"one that is offered in the subnet":     {"b", nil, "large"},
		"one that the pool allows":              {"a", in("size", "large"), "large"},
		"any, if the pool allows none":          {"a", in("size", "huge"), "small"},
		"none, if none is offered in the zones": {"c", nil, ""},
	} {
		resolution := &pb.Resolution{Subnets: []*pb.Subnet{{Zone: test.zone}}, Images: []*pb.Image{{Requirements: in(model.LabelArch, "amd64")}}}
		got, found := choose(class{pools: []*pb.Pool{{Requirements: test.pool}}}, resolution, offered)
		if got.instanceType.GetName() != test.want || found != (test.want != "") {
			t.Errorf("%s: got %q, %t", name, got.instanceType.GetName(), found)
		}
	}
}
