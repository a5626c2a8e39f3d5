package scenario

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"joiner.sh/joiner/e2e/stack"
)

// A Family is a metric with series for each live object of one kind.
type Family struct {
	Name  string
	Label string // holds the object's name
}

// The families that must vanish with their objects.
var (
	PodsState        = Family{"karpenter_pods_state", "name"}
	NodesAllocatable = Family{"karpenter_nodes_allocatable", "node_name"}
	PoolsUsage       = Family{"karpenter_nodepools_usage", "nodepool"}
)

// Series returns a family's lines on the metrics service's page, for one object or, given "", for all.
func (s Scene) Series(ctx context.Context, family Family, object string) ([]string, error) {
	page, err := stack.Get(ctx, s.Addresses.Services[stack.Metrics]+"/metrics")
	if err != nil {
		return nil, err
	}
	var series []string
	label := fmt.Sprintf(",%s=%q", family.Label, object)
	for line := range strings.SplitSeq(page, "\n") {
		labels, ok := strings.CutPrefix(line, family.Name+"{")
		if ok && (object == "" || strings.Contains(","+labels, label)) {
			series = append(series, line)
		}
	}
	return series, nil
}

// AwaitSeries waits until an object has series in a family, and returns them.
func (s Scene) AwaitSeries(ctx context.Context, family Family, object string) (series []string, err error) {
	err = Await(ctx, family.Name+" for "+object, func(ctx context.Context) (err error) {
		if series, err = s.Series(ctx, family, object); err == nil && len(series) == 0 {
			return errors.New("there is no such series")
		}
		return err
	})
	return series, err
}

// AwaitNoSeries waits until a family has no series at all.
func (s Scene) AwaitNoSeries(ctx context.Context, family Family) error {
	return Await(ctx, family.Name+" to vanish", func(ctx context.Context) error {
		series, err := s.Series(ctx, family, "")
		if len(series) > 0 {
			return fmt.Errorf("%d series are left, such as %s", len(series), series[0])
		}
		return err
	})
}
