package model

import (
	"cmp"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Revision returns the hash of the template that a Deployment, Argo Rollout or StatefulSet made a pod from, or "".
func Revision(p *pb.Pod) string {
	labels := p.GetLabels()
	return cmp.Or(labels[LabelTemplateHash], labels[LabelSurging], labels["rollouts-pod-template-hash"], labels["controller-revision-hash"])
}
