package steward

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"joiner.sh/joiner/internal/kube/translate"
	"joiner.sh/joiner/internal/model"
)

// serveDeployment adds a Deployment and its one pod. The function returns the pod as it is now.
func serveDeployment(s *apiServer, spec *appsv1.DeploymentSpec) func() *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: "ns", Name: "old", UID: "old", Labels: map[string]string{"app": "api", model.LabelTemplateHash: "h"},
		Annotations:     map[string]string{model.AnnotationSurge: "true"},
		OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", Name: "api-h", UID: "api", Controller: new(true), BlockOwnerDeletion: new(true)}},
	}}
	s.HandleFunc("GET /apis/apps/v1/namespaces/ns/deployments/api", func(w http.ResponseWriter, _ *http.Request) {
		s.reply(w, appsv1.Deployment{Spec: *spec})
	})
	s.HandleFunc("/api/v1/namespaces/ns/pods/old", func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPatch {
			patch, err := io.ReadAll(r.Body)
			s.check(err)
			data, err := json.Marshal(pod)
			s.check(err)
			data, err = jsonpatch.MergePatch(data, patch)
			s.check(err)
			pod = &corev1.Pod{}
			s.check(json.Unmarshal(data, pod))
			s.writes++
		}
		s.reply(w, pod)
	})
	return func() (now *corev1.Pod) {
		s.locked(func() { now = pod.DeepCopy() })
		return now
	}
}

func TestASurgeIsOneWriteThatARejoinUndoes(t *testing.T) {
	s, p := newAPIServer(t, corev1.Node{})
	current := serveDeployment(s, &appsv1.DeploymentSpec{Paused: true, MinReadySeconds: 5, ProgressDeadlineSeconds: new(int32(60))})
	before := current()
	on := PodOnNode{Pod: translate.Pod(before), Node: known}
	must(t, p, Surge{on, start})
	must(t, p, Surge{on, start.Add(time.Hour)})
	got := translate.Pod(current())
	if _, writes := s.state(); writes != 1 || got.GetOwner() != nil || got.GetLabels()[model.LabelTemplateHash] != "" || got.GetLabels()["app"] != "api" ||
		!got.GetSurging().GetDeadline().AsTime().Equal(start.Add(time.Minute)) || got.GetSurging().GetMinReady().GetSeconds() != 5 ||
		model.Workload(got) != model.Workload(on.Pod) {
		t.Errorf("after %d writes the pod is %v", writes, got)
	}
	must(t, p, Rejoin{on})
	must(t, p, Rejoin{on})
	if after := current(); !equality.Semantic.DeepEqual(before, after) {
		t.Errorf("the pod was %v, and is %v", before, after)
	}
}

func TestADeploymentThatAllowsNoSecondPodIsNotedUntilItDoes(t *testing.T) {
	for says, strategy := range map[string]appsv1.DeploymentStrategy{
		"Recreate": {Type: appsv1.RecreateDeploymentStrategyType},
		"maxSurge": {RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromString("0%"))}},
	} {
		s, p := newAPIServer(t, corev1.Node{})
		spec := &appsv1.DeploymentSpec{Strategy: strategy}
		current := serveDeployment(s, spec)
		on := PodOnNode{Pod: translate.Pod(current()), Node: known}
		must(t, p, Surge{on, start})
		must(t, p, Reconsider{PodOnNode: on})
		if got := translate.Pod(current()); got.GetOwner() == nil || !strings.Contains(got.GetSurgeRefusal(), says) {
			t.Errorf("%s: the pod is %v", says, got)
		}
		s.locked(func() { spec.Strategy = appsv1.DeploymentStrategy{} })
		must(t, p, Reconsider{PodOnNode: on})
		if got := translate.Pod(current()).GetSurgeRefusal(); got != "" {
			t.Errorf("%s: the pod is still refused: %s", says, got)
		}
	}
}
