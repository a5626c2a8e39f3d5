package scenario

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Due holds, by instance ID, the time before which an emptied node must not be terminated.
type Due map[string]time.Time

// Vacate deletes Deployments that run on a pool's nodes, and says when those nodes are due.
func (s Scene) Vacate(ctx context.Context, pool Pool, apps ...string) (Due, error) {
	pods, err := s.Pods(ctx, apps...)
	if err != nil {
		return nil, err
	}
	due := Due{}
	seen := map[string]bool{}
	for _, pod := range pods {
		if seen[pod.Spec.NodeName] {
			continue
		}
		seen[pod.Spec.NodeName] = true
		instance, err := s.InstanceOf(ctx, pod)
		if err != nil {
			return nil, err
		}
		due[instance.ID] = time.Now().Add(pool.EmptyAfter)
	}
	for _, app := range apps {
		if err := s.Kube.AppsV1().Deployments(metav1.NamespaceDefault).Delete(ctx, app, metav1.DeleteOptions{}); err != nil {
			return nil, err
		}
	}
	return due, nil
}

// AwaitGivenBack waits until no instance and no Node is left. It checks that each
// vacated node was retired as empty, then drained, then terminated, and not early.
func (s Scene) AwaitGivenBack(ctx context.Context, due Due) error {
	if err := Await(ctx, "every instance and Node to go", s.nothingLeft); err != nil {
		return err
	}
	calls, err := s.EC2.Calls(ctx, "TerminateInstances")
	if err != nil {
		return err
	}
	for _, call := range calls {
		for _, id := range call.InstanceIDs {
			if call.Time.Before(due[id]) {
				return fmt.Errorf("%s was terminated %s before its time", id, due[id].Sub(call.Time))
			}
		}
	}
	for id := range due {
		err := s.Log.AwaitInOrder(ctx,
			Expect{id + " retired as empty", func(e *pb.Event) bool {
				return e.GetNodeRetired().GetInstanceId() == id && e.GetNodeRetired().GetReason() == pb.RetirementReason_RETIREMENT_REASON_EMPTY
			}},
			Expect{id + " drained", func(e *pb.Event) bool { return e.GetNodeDrained().GetInstanceId() == id }},
			Expect{id + " terminated", func(e *pb.Event) bool { return e.GetInstanceTerminated().GetInstanceId() == id }},
		)
		if err != nil {
			return err
		}
	}
	return nil
}

func (s Scene) nothingLeft(ctx context.Context) error {
	instances, err := s.EC2.Instances(ctx)
	if err != nil {
		return err
	}
	nodes, err := s.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	var left []string
	for _, instance := range instances {
		if instance.Live() {
			left = append(left, instance.ID)
		}
	}
	for _, node := range nodes.Items {
		left = append(left, node.Name)
	}
	if len(left) > 0 {
		return fmt.Errorf("%v are left", left)
	}
	return nil
}

func launchOf(id string) Expect {
	return Expect{"the launch of " + id, func(e *pb.Event) bool {
		return slices.ContainsFunc(e.GetLaunchSucceeded().GetInstances(), func(i *pb.Instance) bool { return i.GetId() == id })
	}}
}
