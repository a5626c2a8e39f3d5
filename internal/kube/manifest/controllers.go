package manifest

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"joiner.sh/joiner/internal/kube/translate"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Controller is a workload as a simulation needs it: what it makes, and how it rolls.
type Controller struct {
	model.WorkloadKey
	// Template is one of its pods, with no name or owner. It has no claims, and Volumes says whether a real one would.
	Template *pb.Pod
	Volumes  bool
	// Revision returns a Deployment's Template with a pod-template-hash, which its matchLabelKeys may select by.
	Revision func(hash string) *pb.Pod
	// Replicas is zero for a Job, which is only a template.
	Replicas int
	Recreate bool
	// These are a rolling update's.
	MaxSurge, MaxUnavailable intstr.IntOrString
}

// PodBudget is a PodDisruptionBudget with what its controller works from. At most one of the two bounds is set.
type PodBudget struct {
	*pb.PodBudget
	MinAvailable, MaxUnavailable *intstr.IntOrString
}

// Controllers returns the input's Deployments, StatefulSets and Jobs, and its PodDisruptionBudgets.
func (s *Set) Controllers() (controllers []Controller, budgets []PodBudget, err error) {
	c, err := s.build()
	if err != nil {
		return nil, nil, err
	}
	controller := func(w *workload, replicas int32) Controller {
		template := translate.Pod(c.firstPod(w))
		volumes := len(w.claims)+len(template.GetClaims()) > 0
		template.Claims = nil
		return Controller{
			WorkloadKey: model.WorkloadKey{Namespace: w.namespace, Kind: w.kind, Name: w.name},
			Template:    template, Volumes: volumes, Replicas: int(replicas), MaxUnavailable: intstr.FromInt32(1),
		}
	}
	for o, deployment := range each[*appsv1.Deployment](c) {
		x := controller(&workload{object: o, template: &deployment.Spec.Template}, ptr.Deref(deployment.Spec.Replicas, 1))
		x.Revision = func(hash string) *pb.Pod {
			return controller(&workload{object: o, template: &deployment.Spec.Template, labels: map[string]string{model.LabelTemplateHash: hash}}, 0).Template
		}
		rolling, quarter := ptr.Deref(deployment.Spec.Strategy.RollingUpdate, appsv1.RollingUpdateDeployment{}), intstr.FromString("25%")
		x.Recreate = deployment.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType
		x.MaxSurge, x.MaxUnavailable = ptr.Deref(rolling.MaxSurge, quarter), ptr.Deref(rolling.MaxUnavailable, quarter)
		controllers = append(controllers, x)
	}
	for o, set := range each[*appsv1.StatefulSet](c) {
		controllers = append(controllers, controller(c.statefulSet(o, set), ptr.Deref(set.Spec.Replicas, 1)))
	}
	for o, job := range each[*batchv1.Job](c) {
		controllers = append(controllers, controller(jobWorkload(o, job), 0))
	}
	for _, budget := range each[*policyv1.PodDisruptionBudget](c) {
		budgets = append(budgets, PodBudget{translate.PodBudget(budget), budget.Spec.MinAvailable, budget.Spec.MaxUnavailable})
	}
	return controllers, budgets, nil
}
