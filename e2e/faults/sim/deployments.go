package sim

import (
	"encoding/json"
	"strconv"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"joiner.sh/joiner/internal/model"
)

// What a surge needs of Kubernetes: a Deployment to read, and a pod that can be taken out of its ReplicaSet.

// progressDeadline is every Deployment's, in seconds. It is short, so that some surges meet it.
const progressDeadline = 20

// nameReplicaSet names a Deployment's revision as its controller does.
func (set *podSet) nameReplicaSet() {
	hash := "r" + strconv.Itoa(set.revision)
	set.template.OwnerReferences = set.owners(set.name + "-" + hash)
	set.template.Labels = map[string]string{"app": set.name, appsv1.DefaultDeploymentUniqueLabelKey: hash}
}

// released reports whether a pod no longer matches its ReplicaSet's selector.
func (p *pod) released() bool {
	return p.set.controller == replicaSet && p.Labels[appsv1.DefaultDeploymentUniqueLabelKey] == ""
}

func (set *podSet) optInToSurge() {
	set.template.Annotations = map[string]string{model.AnnotationSurge: "true"}
}

func (a apiServer) serveDeployment(r request) (runtime.Object, *apierrors.StatusError) {
	set := first(a.sets, func(set *podSet) bool { return set.name == r.name && set.controller == replicaSet })
	if set == nil {
		return nil, apierrors.NewNotFound(appsv1.Resource("deployments"), r.name)
	}
	rolling := &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(0))}
	if set.surges {
		rolling.MaxSurge = new(intstr.FromInt32(1))
	}
	return &appsv1.Deployment{
		TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}, ObjectMeta: metav1.ObjectMeta{Name: set.name},
		Spec: appsv1.DeploymentSpec{Strategy: appsv1.DeploymentStrategy{RollingUpdate: rolling}, ProgressDeadlineSeconds: new(int32(progressDeadline))},
	}, nil
}

func (a apiServer) patchPod(r request, p *pod) (runtime.Object, *apierrors.StatusError) {
	var patched corev1.Pod
	before := must(json.Marshal(&corev1.Pod{ObjectMeta: p.ObjectMeta}))
	check(json.Unmarshal(must(jsonpatch.MergePatch(before, r.body)), &patched))
	if patched.ResourceVersion != p.ResourceVersion {
		return nil, conflict(r)
	}
	was := p.released()
	a.editPod(p, func(p *corev1.Pod) {
		p.Labels, p.Annotations, p.OwnerReferences = patched.Labels, patched.Annotations, patched.OwnerReferences
	})
	a.note(r.by.name, "patches %s: %v %v", p.Name, p.Labels, p.Annotations)
	switch {
	case p.released():
		a.count("surge")
	case was:
		a.count("surge undone")
	default:
		a.count("surge refused")
	}
	return new(*p.Pod), nil
}
