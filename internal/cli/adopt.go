package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/spf13/cobra"

	"joiner.sh/joiner/internal/cli/adopt"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/service"
)

type adoptOptions struct {
	adopt.Options
	all     bool
	kube    kubeAccess
	account awsAccess
	timeout time.Duration
	output  format
}

func newAdopt() *cobra.Command {
	o := adoptOptions{output: formatTable}
	cmd := &cobra.Command{
		Use:   "adopt (--all | --pool NAME | NODE...)",
		Short: "Take over Karpenter's nodes in place",
		Long: `Take over Karpenter's nodes in place: nothing restarts, and no pod is evicted. Stop Karpenter first.
Name a node by its Node, its NodeClaim or its instance ID.

It uses your own credentials for Kubernetes and AWS. If it is cut short, run it again.

Exit status: 0 if every node is Joiner's or gone, 1 if not, 2 for bad usage.`,
		Example: `  # What would happen? This works while Karpenter runs.
  joiner adopt --cluster prod --all --dry-run

  # One pool first
  joiner adopt --cluster prod --pool batch`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              o.run,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&o.Cluster, "cluster", "", "the EKS cluster's `name`, as Joiner's services have it (default: JOINER_CLUSTER)")
	flags.BoolVar(&o.all, "all", false, "adopt the nodes of every pool")
	flags.StringSliceVar(&o.Pools, "pool", nil, "adopt the nodes of the pools with these `names`")
	flags.BoolVar(&o.DryRun, "dry-run", false, "have Kubernetes and EC2 check each step, and change nothing")
	flags.StringVar(&o.Lease, "karpenter-lease", adopt.DefaultLease, "the `name` of Karpenter's leader-election Lease")
	o.kube.addFlags(cmd)
	o.account.addFlags(cmd)
	flags.DurationVar(&o.timeout, "timeout", time.Minute, "how long to wait for each answer")
	o.output.addFlag(cmd)
	return cmd
}

func (o *adoptOptions) run(cmd *cobra.Command, args []string) (err error) {
	o.Nodes, o.Cluster = args, cmp.Or(o.Cluster, os.Getenv(service.Variable("cluster")))
	switch {
	case o.all == (len(o.Pools)+len(o.Nodes) > 0):
		return errors.New("give either --all, or else --pool or some nodes")
	case o.Cluster == "":
		return errors.New("give --cluster, as Joiner's services have it")
	case o.Lease == "":
		return errors.New("--karpenter-lease must not be empty")
	}
	if o.Kubernetes, err = o.kube.config(); err != nil {
		return err
	}
	if o.AWS, err = o.account.config(cmd.Context()); err != nil {
		return err
	}
	o.Kubernetes.Timeout = o.timeout
	client, ok := o.AWS.HTTPClient.(*awshttp.BuildableClient) // It has one only for a custom CA bundle.
	if !ok {
		client = awshttp.NewBuildableClient()
	}
	o.AWS.HTTPClient = client.WithTimeout(o.timeout)
	report, err := adopt.Run(cmd.Context(), o.Options)
	if err != nil {
		return &exitError{exitFailed, fmt.Errorf("nothing was changed: %w", err)}
	}
	if err := write(cmd, o.output, report, func(w io.Writer) { adoptTable(w, report) }); err != nil || report.Complete() {
		return err
	}
	return &exitError{status: exitFailed}
}

func adoptTable(w io.Writer, report adopt.Report) {
	var b strings.Builder
	counts := map[adopt.Outcome]int{}
	rows(&b, -1, "NODE\tINSTANCE\tPOOL\tOUTCOME\tDETAIL", report.Nodes, func(n adopt.Node) []string {
		counts[n.Outcome]++
		steps := make([]string, len(n.Steps))
		for i, step := range n.Steps {
			steps[i] = string(step)
		}
		return []string{n.Name, cmp.Or(n.InstanceID, "-"), cmp.Or(n.Pool, "-"), string(n.Outcome), cmp.Or(n.Reason, strings.Join(steps, ", "), "-")}
	})
	fmt.Fprintf(&b, "\n%d adopted, %d unchanged, %d released, %d refused, %d failed\n",
		counts[adopt.Adopted], counts[adopt.Unchanged], counts[adopt.Released], counts[adopt.Refused], counts[adopt.Failed])
	if report.DryRun {
		fmt.Fprintln(&b, "This was a dry run, and changed nothing.")
	}
	if report.Blocked != "" {
		fmt.Fprintln(&b, "A real run would not start: "+model.Printable(report.Blocked))
	}
	_, _ = io.WriteString(w, strings.TrimPrefix(b.String(), "\n"))
}
