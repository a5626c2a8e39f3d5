package model

import pb "joiner.sh/joiner/proto/joiner/v1"

// Finished reports whether a pod has ended, and so holds no resources.
func Finished(p *pb.Pod) bool {
	return p.GetPhase() == pb.Phase_PHASE_SUCCEEDED || p.GetPhase() == pb.Phase_PHASE_FAILED
}

// Daemon reports whether a DaemonSet owns the pod.
func Daemon(p *pb.Pod) bool { return p.GetOwner().GetKind() == "DaemonSet" }

// Overhead reports whether a pod comes and goes with its node: a DaemonSet's, or a static pod.
func Overhead(p *pb.Pod) bool { return Daemon(p) || p.GetOwner().GetKind() == "Node" }

// Pending reports whether a pod is waiting for a node that Joiner might buy.
func Pending(p *pb.Pod) bool {
	return p.GetUnschedulable() && p.GetNodeName() == "" && !p.GetDeleting() && !Finished(p) && !Overhead(p)
}

// Class names the pods that share this one's spec and namespace. Launch failures are counted by class.
func Class(p *pb.Pod) string { return p.GetNamespace() + "/" + p.GetSpec().GetHash() }

// PodName returns NAMESPACE/NAME.
func PodName(p *pb.Pod) string { return p.GetNamespace() + "/" + p.GetName() }
