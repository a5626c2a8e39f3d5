package scenario

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"joiner.sh/joiner/e2e/stack/ec2sim/control"
)

const (
	packedPods = 200
	fewNodes   = 12
	// The yardstick for cheap is the pods' CPU at the m5 family's list price, as if no node had
	// overhead or a gap. The pool has cheaper families, which a good plan must use to meet it.
	m5DollarsPerCPUHour = 0.048
)

// PackingApps returns the Deployments that Pack creates.
func PackingApps() []string { return []string{"web", "api", "cache", "batch", "late"} }

// A Packing is what Pack ended with.
type Packing struct {
	Pods         []corev1.Pod
	Instances    []control.Instance
	PricePerHour float64
	Yardstick    float64 // dollars an hour
}

// Pack runs 200 pods of several sizes, some of which arrive while the first nodes boot.
// It checks that they get a few cheap nodes, and that none is launched for twice.
func (s Scene) Pack(ctx context.Context) (Packing, error) {
	before, err := s.EC2.Instances(ctx)
	if err != nil {
		return Packing{}, err
	}
	var p Packing
	launched := func(ctx context.Context) error {
		all, err := s.EC2.Instances(ctx)
		if err != nil {
			return err
		}
		if len(all) <= len(before) {
			return errors.New("EC2 has launched none")
		}
		p.Instances = all[len(before):]
		return nil
	}

	if err := s.AddPool(ctx, General); err != nil {
		return p, err
	}
	if err := s.Apply(ctx, Manifest("packing.yaml")); err != nil {
		return p, err
	}
	if err := Await(ctx, "the first instance", launched); err != nil {
		return p, err
	}
	if err := s.Apply(ctx, Manifest("packing-late.yaml")); err != nil {
		return p, err
	}
	if p.Pods, err = s.AwaitPods(ctx, packedPods, corev1.PodRunning, PackingApps()...); err != nil {
		return p, err
	}
	if err := launched(ctx); err != nil {
		return p, err
	}
	for _, instance := range p.Instances {
		p.PricePerHour += instance.PricePerHour
	}
	for _, pod := range p.Pods {
		p.Yardstick += pod.Spec.Containers[0].Resources.Requests.Cpu().AsApproximateFloat64() * m5DollarsPerCPUHour
	}
	return p, s.checkPacking(ctx, p)
}

func (s Scene) checkPacking(ctx context.Context, p Packing) error {
	if len(p.Instances) > fewNodes || p.PricePerHour > p.Yardstick {
		return fmt.Errorf("the pods got %d nodes for $%.3f an hour, want at most %d for $%.3f",
			len(p.Instances), p.PricePerHour, fewNodes, p.Yardstick)
	}
	rejections, err := s.EC2.Rejections(ctx)
	if err != nil {
		return err
	}
	if rejections.Total > 0 {
		return fmt.Errorf("kubelets rejected pods: %+v", rejections.Latest)
	}
	// The log must have been read this far before what it lacks means anything.
	for _, instance := range p.Instances {
		if err := s.Log.AwaitInOrder(ctx, launchOf(instance.ID)); err != nil {
			return err
		}
	}
	launches := map[string]int{}
	for _, event := range s.Log.Events() {
		for _, node := range event.GetLaunchRequested().GetNodes() {
			for _, uid := range node.GetPodUids() {
				launches[uid]++
			}
		}
	}
	for _, pod := range p.Pods {
		if count := launches[string(pod.UID)]; count > 1 {
			return fmt.Errorf("pod %s is in %d launch requests, though none failed", pod.Name, count)
		}
	}
	return nil
}
