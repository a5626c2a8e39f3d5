package model

import (
	"strings"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// WorkloadKey names the object that a person manages a pod through.
type WorkloadKey struct{ Namespace, Kind, Name string }

// String returns NAMESPACE/NAME.
func (k WorkloadKey) String() string { return k.Namespace + "/" + k.Name }

// LabelTemplateHash is what a Deployment labels each revision's pods with. It also ends the name of their ReplicaSet.
const LabelTemplateHash = "pod-template-hash"

// A CronJob ends its Jobs' names with the minutes since 1970, which have this many digits until 2160.
const cronDigits = 8

// Workload returns a pod's Deployment, Argo Rollout or CronJob, or else its controller, or else the pod itself.
// The log does not hold the objects in between, so this goes by how their controllers name them.
func Workload(p *pb.Pod) WorkloadKey {
	owner, hash := p.GetOwner(), p.GetLabels()[LabelTemplateHash]
	if surging := p.GetSurging(); surging != nil {
		owner, hash = surging.GetOwner(), p.GetLabels()[LabelSurging]
	}
	if owner == nil {
		return WorkloadKey{p.GetNamespace(), "Pod", p.GetName()}
	}
	key := WorkloadKey{p.GetNamespace(), owner.GetKind(), owner.GetName()}
	dash := strings.LastIndexByte(key.Name, '-')
	if dash <= 0 || dash == len(key.Name)-1 {
		return key
	}
	parent, suffix := key.Name[:dash], key.Name[dash+1:]
	switch {
	case key.Kind == "ReplicaSet" && suffix == hash:
		key.Kind, key.Name = "Deployment", parent
	case key.Kind == "ReplicaSet" && suffix == p.GetLabels()["rollouts-pod-template-hash"]:
		key.Kind, key.Name = "Rollout", parent
	case key.Kind == "Job" && len(suffix) == cronDigits && strings.Trim(suffix, "0123456789") == "":
		key.Kind, key.Name = "CronJob", parent
	}
	return key
}
