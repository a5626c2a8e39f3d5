package model

import (
	"slices"
	"time"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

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

// Protected reports whether a pod's do-not-disrupt annotation is in force. A duration counts from when the pod starts.
func Protected(p *pb.Pod, now time.Time) bool {
	if p.GetDoNotDisruptFor() == nil || p.GetStartedAt() == nil {
		return p.GetDoNotDisrupt()
	}
	return now.Before(p.GetStartedAt().AsTime().Add(p.GetDoNotDisruptFor().AsDuration()))
}

// Finite reports whether a pod runs until its work is done, as a Job's does. Nothing makes a pod with no controller again, so it counts too.
func Finite(p *pb.Pod) bool {
	kind := p.GetOwner().GetKind()
	return kind == "" || kind == "Job" || kind == "Workflow" || kind == "TaskRun" || kind == "EphemeralRunner"
}

// Stateful reports whether a StatefulSet owns the pod. It makes a successor only once the pod has gone.
func Stateful(p *pb.Pod) bool { return p.GetOwner().GetKind() == "StatefulSet" }

// Replica reports whether a pod is of a kind that kube-scheduler spreads by default, apart from the others of its controller.
// The pods of a Deployment name it as their owner only when they are read from a manifest.
func Replica(p *pb.Pod) bool {
	kind := p.GetOwner().GetKind()
	return kind == "ReplicaSet" || kind == "StatefulSet" || kind == "ReplicationController" || kind == "Deployment"
}

// ComesBack reports whether a pod's controller is likely to make it again once it has gone, with the same needs.
// Operators and the Recreate strategy do so as a StatefulSet does, and only their claims or their host tell.
func ComesBack(p *pb.Pod) bool {
	if p.GetOwner() == nil || Overhead(p) || p.GetOwner().GetKind() == "Job" {
		return false
	}
	return Stateful(p) || len(p.GetClaims()) > 0 || PinnedTo(p) != ""
}

// PinnedTo returns the name or hostname of the only node that a pod may run on, or "" if it has a choice.
func PinnedTo(p *pb.Pod) string {
	required := p.GetSpec().GetNodeSelector()
	if terms := p.GetSpec().GetNodeAffinity().GetTerms(); len(terms) == 1 {
		required = slices.Concat(required, terms[0].GetLabels(), terms[0].GetFields())
	}
	for _, r := range required {
		if (r.GetKey() == LabelHostname || r.GetKey() == "metadata.name") && r.GetOperator() == pb.Operator_OPERATOR_IN && len(r.GetValues()) == 1 {
			return r.GetValues()[0]
		}
	}
	return ""
}

// MissingDevice returns the first extended resource that a pod requests and a node does not advertise at all, or "".
func MissingDevice(p *pb.Pod, node *pb.Node) (first string) {
	for name, amount := range p.GetSpec().GetRequests().GetExtended() {
		if amount > 0 && Amount(node.GetAllocatable(), name) == 0 && (first == "" || name < first) {
			first = name
		}
	}
	return first
}

// Class names the pods that share this one's spec and namespace. Launch failures are counted by class.
func Class(p *pb.Pod) string { return p.GetNamespace() + "/" + p.GetSpec().GetHash() }

// PodName returns NAMESPACE/NAME.
func PodName(p *pb.Pod) string { return p.GetNamespace() + "/" + p.GetName() }
