package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// kubeAccess finds a cluster as kubectl does.
type kubeAccess struct{ kubeconfig, context string }

func (k *kubeAccess) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&k.kubeconfig, "kubeconfig", "", "a kubeconfig `file` (default: kubectl's)")
	cmd.Flags().StringVar(&k.context, "context", "", "the `name` of a context in the kubeconfig (default: the current one)")
}

func (k *kubeAccess) config() (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = k.kubeconfig, nil
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: k.context}).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no Kubernetes cluster is configured: set --kubeconfig or KUBECONFIG")
	}
	return config, err
}

// awsAccess finds an account by the standard credential chain.
type awsAccess struct{ region, profile string }

func (a *awsAccess) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.region, "region", "", "the AWS `region` (default: AWS_REGION, or the profile's)")
	// AWS_PROFILE would also reach a kubeconfig's credential plugin, and change who Kubernetes sees.
	cmd.Flags().StringVar(&a.profile, "aws-profile", "", "the `name` of an AWS profile, for calls to AWS alone (default: the standard credential chain)")
}

func (a *awsAccess) config(ctx context.Context) (aws.Config, error) {
	config, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithAppID("joiner"), awsconfig.WithRegion(a.region), awsconfig.WithSharedConfigProfile(a.profile))
	switch {
	case err != nil:
		return config, fmt.Errorf("read the AWS configuration: %w", err)
	case config.Region == "":
		return config, errors.New("no AWS region is configured: set --region or AWS_REGION")
	}
	return config, nil
}
