// Package adopt takes over Karpenter's nodes in place, with an operator's own credentials.
//
// Run first checks that Karpenter is stopped. survey then matches each Node with its NodeClaims and its instance,
// planSteps says which steps the node needs or why it is refused, and perform makes the changes.
//
// It keeps no state. Each run reads what still ties a node to Karpenter and undoes that,
// so a run that was cut short is finished by the next.
package adopt

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"joiner.sh/joiner/internal/aws/nodeclass"
)

// DefaultLease is the name of Karpenter's leader-election Lease, unless it was given another.
const DefaultLease = "karpenter-leader-election"

// Options say what to adopt. With no pools and no nodes, it is everything.
type Options struct {
	Kubernetes *rest.Config
	AWS        aws.Config
	Cluster    string
	Lease      string

	// A node is adopted if either list selects it. Nodes are named by Node, NodeClaim or instance ID.
	Pools, Nodes []string
	// DryRun has Kubernetes and EC2 check each step, and change nothing.
	DryRun bool
}

// Outcome is what became of a node, or in a dry run what would.
type Outcome string

// The outcomes.
const (
	Adopted Outcome = "adopted"
	// Unchanged is for a node that is Joiner's already.
	Unchanged Outcome = "unchanged"
	// Released is for one whose instance has ended. Only what Karpenter would have removed is removed.
	Released Outcome = "released"
	Refused  Outcome = "refused"
	Failed   Outcome = "failed"
)

// Step is one change. Steps are made in the order of these constants, each only after those before it.
type Step string

const (
	// StepTag comes first, so that the instance always has either Karpenter's tags or Joiner's.
	StepTag Step = "add-joiner-tags"
	// StepUntag comes before the NodeClaim goes: Karpenter terminates an instance that has its tags and no NodeClaim.
	StepUntag Step = "remove-karpenter-tags"
	// StepDetach also comes before the NodeClaim is deleted: Kubernetes deletes a Node whose owner has gone.
	StepDetach Step = "detach-node"
	// StepDeleteClaim comes last.
	StepDeleteClaim Step = "delete-nodeclaim"
)

// Node is one node's part of a report.
type Node struct {
	// Name is its NodeClaim's if it has no Node.
	Name       string  `json:"name"`
	InstanceID string  `json:"instanceID"`
	Pool       string  `json:"pool"`
	Outcome    Outcome `json:"outcome"`
	// Steps are those that it needed.
	Steps  []Step `json:"steps"`
	Reason string `json:"reason,omitempty"`
}

// Report is the result of a run. Fields may be added, but never changed, and no array is null.
type Report struct {
	DryRun bool `json:"dryRun"`
	// Blocked says why a real run would not start. Only a dry run goes on regardless.
	Blocked string `json:"blocked,omitempty"`
	Nodes   []Node `json:"nodes"`
}

// Complete reports whether nothing was left to Karpenter.
func (r Report) Complete() bool {
	return r.Blocked == "" && !slices.ContainsFunc(r.Nodes, func(n Node) bool { return n.Outcome == Refused || n.Outcome == Failed })
}

type adopter struct {
	Options
	kube dynamic.Interface
	ec2  *ec2.Client
}

// Run adopts. An error means that nothing was changed; what goes wrong with one node is in the report.
func Run(ctx context.Context, options Options) (Report, error) {
	config := rest.CopyConfig(options.Kubernetes)
	config.QPS, config.Burst = 50, 100
	kube, err := dynamic.NewForConfig(config)
	if err != nil {
		return Report{}, err
	}
	a := &adopter{options, kube, nodeclass.NewAccount(options.AWS).EC2}
	report := Report{DryRun: options.DryRun, Nodes: []Node{}}
	if err := a.karpenterStopped(ctx); err != nil {
		if !options.DryRun {
			return report, err
		}
		report.Blocked = err.Error()
	}
	targets, pools, err := a.survey(ctx)
	if err != nil {
		return report, err
	}
	report.Nodes = make([]Node, len(targets))
	var group errgroup.Group
	group.SetLimit(4) // Tagging shares EC2's allowance with the launcher.
	for i, t := range targets {
		node := &report.Nodes[i]
		if *node = planSteps(t, a.Cluster, pools); len(node.Steps) == 0 {
			continue
		}
		group.Go(func() error {
			if err := a.perform(ctx, t, node.Steps); err != nil {
				node.Outcome, node.Reason = Failed, fmt.Sprintf("%s: mend that, and run adopt again", nodeclass.Brief(err.Error()))
			}
			return nil
		})
	}
	return report, group.Wait()
}
