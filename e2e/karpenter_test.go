package e2e_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"joiner.sh/joiner/e2e/scenario"
	"joiner.sh/joiner/e2e/stack"
	"joiner.sh/joiner/e2e/stack/ec2sim/control"
	"joiner.sh/joiner/internal/aws/nodeclass"
	"joiner.sh/joiner/internal/cli"
)

const karpenterFinalizer = "karpenter.sh/termination"

// karpenter leaves what Karpenter would in ec2sim and Kubernetes. Karpenter itself does not run.
type karpenter struct {
	scenario.Scene
	t   *testing.T
	ctx context.Context
}

// karpenterNode is one of its nodes.
type karpenterNode struct{ name, claim, instanceID string }

func (k karpenter) aws() aws.Config {
	return aws.Config{Region: "us-west-2", BaseEndpoint: &k.Addresses.EC2URL, Credentials: credentials.NewStaticCredentialsProvider("local", "local", "")}
}

// launch returns an initialised m5.2xlarge of a pool.
func (k karpenter) launch(pool, claim string) karpenterNode {
	k.t.Helper()
	n := karpenterNode{claim: claim, instanceID: k.runInstance(pool, claim)}
	n.name = k.instance(n).NodeName
	var node *corev1.Node
	must(k.t, scenario.Await(k.ctx, n.name+" to register", func(ctx context.Context) (err error) {
		node, err = k.Kube.CoreV1().Nodes().Get(ctx, n.name, metav1.GetOptions{})
		return err
	}))
	must(k.t, k.Apply(k.ctx, fmt.Appendf(nil, `
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata: {name: %s, labels: {karpenter.sh/nodepool: %s}, finalizers: [%s]}
spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, requirements: []}`, claim, pool, karpenterFinalizer)))
	owner, err := k.Dynamic.Resource(stack.NodeClaims).Patch(k.ctx, claim, types.MergePatchType,
		fmt.Appendf(nil, `{"status": {"providerID": %q, "nodeName": %q}}`, node.Spec.ProviderID, n.name), metav1.PatchOptions{}, "status")
	must(k.t, err)
	_, err = k.Kube.CoreV1().Nodes().Patch(k.ctx, n.name, types.MergePatchType, fmt.Appendf(nil, `{"metadata": {
		"finalizers": [%q], "ownerReferences": [{"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "name": %q, "uid": %q, "blockOwnerDeletion": true}],
		"labels": {"karpenter.sh/nodepool": %q, "karpenter.sh/capacity-type": "on-demand", "karpenter.k8s.aws/instance-category": "m",
			"karpenter.k8s.aws/ec2nodeclass": "default", "karpenter.sh/registered": "true", "karpenter.sh/initialized": "true"}}}`,
		karpenterFinalizer, claim, owner.GetUID(), pool), metav1.PatchOptions{})
	must(k.t, err)
	must(k.t, k.AwaitOpen(k.ctx, n.name))
	return n
}

func (k karpenter) runInstance(pool, claim string) string {
	k.t.Helper()
	account := nodeclass.NewAccount(k.aws())
	described, err := account.EKS.DescribeCluster(k.ctx, &eks.DescribeClusterInput{Name: new(stack.Cluster)})
	must(k.t, err)
	c := described.Cluster
	image, err := account.SSM.GetParameter(k.ctx, &ssm.GetParameterInput{
		Name: new("/aws/service/eks/optimized-ami/" + *c.Version + "/amazon-linux-2023/x86_64/standard/recommended/image_id"),
	})
	must(k.t, err)
	discovered := []ec2types.Filter{{Name: new("tag:karpenter.sh/discovery"), Values: []string{stack.Cluster}}}
	groups, err := account.EC2.DescribeSecurityGroups(k.ctx, &ec2.DescribeSecurityGroupsInput{Filters: discovered})
	must(k.t, err)
	userData := fmt.Appendf(nil, `{apiVersion: node.eks.aws/v1alpha1, kind: NodeConfig, spec: {cluster: {name: %q, apiServerEndpoint: %q, certificateAuthority: %q, cidr: %q}}}`,
		*c.Name, *c.Endpoint, *c.CertificateAuthority.Data, *c.KubernetesNetworkConfig.ServiceIpv4Cidr)
	_, err = account.EC2.CreateLaunchTemplate(k.ctx, &ec2.CreateLaunchTemplateInput{LaunchTemplateName: &claim, LaunchTemplateData: &ec2types.RequestLaunchTemplateData{
		ImageId: image.Parameter.Value, UserData: new(base64.StdEncoding.EncodeToString(userData)),
		SecurityGroupIds:   []string{*groups.SecurityGroups[0].GroupId},
		IamInstanceProfile: &ec2types.LaunchTemplateIamInstanceProfileSpecificationRequest{Name: new("karpenter-node")},
	}})
	must(k.t, err)
	subnets, err := account.EC2.DescribeSubnets(k.ctx, &ec2.DescribeSubnetsInput{Filters: discovered})
	must(k.t, err)
	tags := ec2types.TagSpecification{ResourceType: ec2types.ResourceTypeInstance}
	for key, value := range map[string]string{
		"kubernetes.io/cluster/" + stack.Cluster: "owned", "eks:eks-cluster-name": stack.Cluster,
		"karpenter.sh/nodepool": pool, "karpenter.sh/nodeclaim": claim, "karpenter.k8s.aws/ec2nodeclass": "default",
	} {
		tags.Tags = append(tags.Tags, ec2types.Tag{Key: &key, Value: &value})
	}
	fleet, err := account.EC2.CreateFleet(k.ctx, &ec2.CreateFleetInput{
		Type: ec2types.FleetTypeInstant, TagSpecifications: []ec2types.TagSpecification{tags},
		TargetCapacitySpecification: &ec2types.TargetCapacitySpecificationRequest{TotalTargetCapacity: new(int32(1)), DefaultTargetCapacityType: control.OnDemand},
		LaunchTemplateConfigs: []ec2types.FleetLaunchTemplateConfigRequest{{
			LaunchTemplateSpecification: &ec2types.FleetLaunchTemplateSpecificationRequest{LaunchTemplateName: &claim, Version: new("$Latest")},
			Overrides:                   []ec2types.FleetLaunchTemplateOverridesRequest{{InstanceType: "m5.2xlarge", SubnetId: subnets.Subnets[0].SubnetId}},
		}},
	})
	must(k.t, err)
	return fleet.Instances[0].InstanceIds[0]
}

func (k karpenter) instance(n karpenterNode) control.Instance {
	k.t.Helper()
	instances, err := k.EC2.Instances(k.ctx)
	must(k.t, err)
	for _, instance := range instances {
		if instance.ID == n.instanceID {
			return instance
		}
	}
	k.t.Fatalf("ec2sim has no instance %s", n.instanceID)
	return control.Instance{}
}

// writtenByJoiner lists the objects that a service of Joiner's has made or changed.
func (k karpenter) writtenByJoiner() (written []string) {
	k.t.Helper()
	core := func(resource string) schema.GroupVersionResource {
		return corev1.SchemeGroupVersion.WithResource(resource)
	}
	for _, resource := range []schema.GroupVersionResource{core("nodes"), core("pods"), core("events"), stack.NodePools, stack.NodeClasses, stack.NodeClaims} {
		list, err := k.Dynamic.Resource(resource).List(k.ctx, metav1.ListOptions{})
		must(k.t, err)
		for _, object := range list.Items {
			if slices.ContainsFunc(object.GetManagedFields(), byJoiner) {
				written = append(written, object.GetKind()+" "+object.GetName())
			}
		}
	}
	return written
}

func byJoiner(fields metav1.ManagedFieldsEntry) bool {
	return strings.HasPrefix(fields.Manager, "joiner") && fields.Manager != "joiner-stack"
}

// joiner runs the command against the stack, with none of the user's own settings.
func (k karpenter) joiner(wantStatus int, args ...string) string {
	k.t.Helper()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "JOINER_") {
			k.t.Setenv(name, "")
		}
	}
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": k.Addresses.EC2URL, "AWS_REGION": "us-west-2", "AWS_ACCESS_KEY_ID": "local", "AWS_SECRET_ACCESS_KEY": "local",
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		"KUBECONFIG": k.Addresses.Kubeconfig, "JOINER_NATS_URL": k.Addresses.NATSURL, "JOINER_CLUSTER": stack.Cluster,
	} {
		k.t.Setenv(name, value)
	}
	var out strings.Builder
	if status := cli.Run(args, nil, &out, &out); status != wantStatus {
		k.t.Fatalf("joiner %q: status %d, want %d:\n%s", args, status, wantStatus, &out)
	}
	return out.String()
}

// says runs the command, and checks that its output has some phrases.
func (k karpenter) says(wantStatus int, command string, phrases ...string) {
	k.t.Helper()
	out := k.joiner(wantStatus, strings.Fields(command)...)
	k.t.Logf("joiner %s\n%s", command, out)
	for _, phrase := range phrases {
		if !strings.Contains(out, phrase) {
			k.t.Errorf("joiner %s does not say %q", command, phrase)
		}
	}
}

// lonePod has no controller, so it would not come back after an eviction.
func lonePod(name, cpu string) []byte {
	return fmt.Appendf(nil, `
apiVersion: v1
kind: Pod
metadata: {name: %[1]s, labels: {app: %[1]s}}
spec:
  nodeSelector: {karpenter.sh/nodepool: general}
  containers: [{name: app, image: "registry.k8s.io/pause:3.10", resources: {requests: {cpu: %[2]q}}}]`, name, cpu)
}
