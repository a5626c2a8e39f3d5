package disruption

import (
	"fmt"
	"slices"
	"sync"

	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/decide/snapshot"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// RuleSurge keeps a node for a single replica that must move without downtime, and cannot.
const RuleSurge Rule = "surge"

// Surges says which single replicas need a Ready successor before they are evicted, for the scheduler and the steward alike.
type Surges struct {
	snapshot *snapshot.Snapshot
	// workloads reads every pod, so it is called only once a pod has opted in.
	workloads func() map[model.WorkloadKey][]*pb.Pod
}

// NewSurges reads nothing until it is asked.
func NewSurges(s *snapshot.Snapshot) *Surges {
	return &Surges{s, sync.OnceValue(func() map[model.WorkloadKey][]*pb.Pod {
		workloads := map[model.WorkloadKey][]*pb.Pod{}
		for _, state := range s.World.Pods {
			if pod := state.GetPod(); !model.Overhead(pod) && !model.Finished(pod) {
				key := model.Workload(pod)
				workloads[key] = append(workloads[key], pod)
			}
		}
		return workloads
	})}
}

// Needs reports whether a pod has opted in, and is the single replica that keeps its workload Ready.
func (x *Surges) Needs(pod *pb.Pod) bool {
	if !x.optedIn(pod) || !pod.GetReady() || pod.GetDeleting() || pod.GetOwner() == nil || model.Overhead(pod) || pod.GetOwner().GetKind() == "Job" {
		return false
	}
	return !slices.ContainsFunc(x.workloads()[model.Workload(pod)], func(other *pb.Pod) bool {
		// Only a ReplicaSet is known to stop counting a pod as soon as that terminates.
		replica := other.GetOwner().GetUid() == pod.GetOwner().GetUid() && (!other.GetDeleting() || pod.GetOwner().GetKind() != "ReplicaSet")
		return other.GetUid() != pod.GetUid() && (replica || other.GetNodeName() != pod.GetNodeName() && x.staysReady(other))
	})
}

func (x *Surges) optedIn(pod *pb.Pod) bool {
	if pod.GetSurge() != pb.Surge_SURGE_UNSPECIFIED {
		return pod.GetSurge() != pb.Surge_SURGE_OFF
	}
	pool := x.snapshot.World.NodeInfo(pod.GetNodeName()).Machine.Pool()
	return x.snapshot.Pool(pool).GetDisruption().GetSurge()
}

// staysReady reports whether a pod serves, and is not on its way out itself.
func (x *Surges) staysReady(pod *pb.Pod) bool {
	node := x.snapshot.World.NodeNamed(pod.GetNodeName())
	return pod.GetReady() && !pod.GetDeleting() && pod.GetSurging() == nil && node.GetReady() && !x.snapshot.World.MachineOfNode(node).Going()
}

// Successor returns the pod that has been Ready for longest in a surging pod's place, or nil. It may be of a later revision.
func (x *Surges) Successor(pod *pb.Pod) (first *pb.Pod) {
	for _, other := range x.workloads()[model.Workload(pod)] {
		if x.staysReady(other) && (first == nil || other.GetReadyAt().AsTime().Before(first.GetReadyAt().AsTime())) {
			first = other
		}
	}
	return first
}

// Alone reports whether a pod's workload has no other pod, but for those that are terminating.
func (x *Surges) Alone(pod *pb.Pod) bool {
	return !slices.ContainsFunc(x.workloads()[model.Workload(pod)], func(other *pb.Pod) bool {
		return other.GetUid() != pod.GetUid() && !other.GetDeleting()
	})
}

// Obstacle says why a second pod cannot run beside a single replica, or "".
func (x *Surges) Obstacle(pod *pb.Pod) string {
	if pod.GetSurge() == pb.Surge_SURGE_INVALID {
		return "its annotation " + model.AnnotationSurge + " must be true or false"
	}
	if kind := model.Workload(pod).Kind; kind != "Deployment" {
		return fmt.Sprintf("it belongs to a %s, and only a Deployment's pod can be surged", kind)
	}
	for _, name := range pod.GetClaims() {
		if claim := x.snapshot.Claim(pod, name); !claim.GetShared() && !claim.GetEphemeral() {
			return fmt.Sprintf("its claim %s can be mounted on only one node", name)
		}
	}
	for _, term := range pod.GetSpec().GetAntiAffinity() {
		if term.GetTopologyKey() != model.LabelHostname && model.Selects(term.GetSelector(), pod.GetLabels()) {
			return fmt.Sprintf("its anti-affinity would keep a second pod out of its %s", term.GetTopologyKey())
		}
	}
	if fit.Repels(disrupted, pod.GetSpec()) == nil {
		return "it tolerates the taint " + model.TaintDisrupted + ", so a second pod could land on the same node"
	}
	return pod.GetSurgeRefusal()
}

// CannotSurge words an obstacle, to follow a pod's name.
func CannotSurge(obstacle string) string {
	return fmt.Sprintf("cannot move without downtime: %s (to accept the downtime, annotate the pod %s=false)", obstacle, model.AnnotationSurge)
}

// forbids says why an optional retirement would cost a pod the downtime that it has opted out of, or "".
func (x *Surges) forbids(pod *pb.Pod) string {
	if !x.Needs(pod) {
		return ""
	}
	return x.Obstacle(pod)
}

// frees reports whether a surge will give an exhausted PodDisruptionBudget the one pod more that it needs to allow an eviction.
func (x *Surges) frees(pod *pb.Pod, budget *pb.PodBudget, reason pb.RetirementReason) bool {
	return Voluntary(reason) && budget.GetMet() && x.Needs(pod) && x.Obstacle(pod) == ""
}
