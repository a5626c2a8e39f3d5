package snapshot

import (
	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Replaces judges whether a replacement, as it really is, could take the successors of some pods now.
// The action is Bind if it could, and otherwise Wait or Never.
func (s *Snapshot) Replaces(instance *pb.InstanceState, podUIDs []string) Verdict {
	node := s.World.NodeOf(instance.GetInstance().GetId())
	switch {
	case leaving(instance, node):
		return Verdict{Action: Never, Reason: "it is going away"}
	case !node.GetFinalizer():
		return Verdict{Action: Wait, Reason: "it has not joined the cluster"}
	}
	if lacks := Uninitialised(node, s.Template(instance)); lacks != "" {
		return Verdict{Action: Wait, Reason: lacks}
	}
	n := s.reserved(node, s.real(node))
	n.Labels = append(n.Labels, model.StewardLabels())
	for _, pod := range s.living(podUIDs) {
		if fault := n.Check(pod); !fault.OK() {
			return explain(fault, pod, node, n)
		}
		n.Add(pod)
	}
	return Verdict{Action: Bind}
}

// Takes reports whether an instance's node has room for a pod, and suits it but for other pods.
func (s *Snapshot) Takes(instanceID string, pod fit.Pod) bool {
	return s.real(s.World.NodeOf(instanceID)).Check(pod).OK()
}

func (s *Snapshot) living(podUIDs []string) (pods []fit.Pod) {
	for _, uid := range podUIDs {
		if pod := s.World.Pods[uid].GetPod(); pod != nil && !pod.GetDeleting() && !model.Finished(pod) {
			pods = append(pods, s.Pod(pod))
		}
	}
	return pods
}
