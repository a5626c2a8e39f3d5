package simulate

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/service/steward"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// progressDeadline is Kubernetes' default progressDeadlineSeconds.
const progressDeadline = 10 * time.Minute

// surge takes a pod from its controller, which then makes another. PodDisruptionBudgets still count it.
func surge(c *cluster, a steward.Surge) {
	p := c.workloads.pods[a.Pod.GetUid()]
	if p == nil || p.stopping() || !slices.Contains(p.controller.pods, p) {
		return
	}
	x := p.controller
	// A controller that came from a log has no strategy, and so neither bound.
	if extra, _ := x.bounds(); x.Recreate || extra == 0 && x.MaxUnavailable.String() != "0" {
		c.editPod(p.uid, func(pod *pb.Pod) { pod.SurgeRefusal = "its Deployment's strategy allows no second pod" })
		return
	}
	c.editPod(p.uid, func(pod *pb.Pod) {
		pod.Owner, pod.Surging = nil, &pb.Surging{Owner: pod.GetOwner(), Deadline: timestamppb.New(a.Now.Add(progressDeadline))}
		renameLabel(pod, model.LabelTemplateHash, model.LabelSurging)
	})
	x.pods = slices.DeleteFunc(x.pods, func(other *pod) bool { return other == p })
	reconcileSoon(c, x)
}

func rejoin(c *cluster, a steward.Rejoin) {
	p := c.workloads.pods[a.Pod.GetUid()]
	if p == nil || p.stopping() || slices.Contains(p.controller.pods, p) {
		return
	}
	c.editPod(p.uid, func(pod *pb.Pod) {
		pod.Owner, pod.Surging = pod.GetSurging().GetOwner(), nil
		renameLabel(pod, model.LabelSurging, model.LabelTemplateHash)
	})
	p.controller.pods = append(p.controller.pods, p)
	reconcileSoon(c, p.controller)
}

// renameLabel copies the labels, which replicas share.
func renameLabel(pod *pb.Pod, from, to string) {
	pod.Labels = maps.Clone(pod.GetLabels())
	pod.Labels[to] = pod.GetLabels()[from]
	delete(pod.GetLabels(), from)
}
