package steward

import (
	"errors"
	"net/http"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

var (
	admission = Admit{
		Node: known, Labels: map[string]string{"team": "a"}, Annotations: map[string]string{"note": "b"}, CordonUntil: start,
		Taints: []*pb.Taint{{Key: "dedicated", Effect: pb.Effect_EFFECT_NO_SCHEDULE}}, StartupTaints: []*pb.Taint{cni},
	}
	isReady = corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}}
)

func tainted(keys ...string) (node corev1.Node) {
	for _, key := range keys {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	}
	return node
}

func taintKeys(node *corev1.Node) (keys []string) {
	for _, taint := range node.Spec.Taints {
		keys = append(keys, taint.Key)
	}
	return keys
}

func must(t *testing.T, p Performer, action Action) Result {
	t.Helper()
	result := p.Perform(t.Context(), action)
	if result.Err != nil {
		t.Fatalf("%s: %v", action.task().verb, result.Err)
	}
	return result
}

func TestAdmissionIsOneWriteThatRespectsARival(t *testing.T) {
	s, p := newAPIServer(t, tainted(model.TaintUnregistered, "dedicated", "cni"))
	s.locked(func() { s.rival = func(node *corev1.Node) { removeTaint(node, "cni") } })
	if result := must(t, p, admission); !result.Admitted || result.Warning != "" {
		t.Errorf("the first admission gave %+v", result)
	}
	if must(t, p, admission).Admitted {
		t.Error("a duplicate counts as an admission")
	}
	node, writes := s.state()
	if writes != 1 || !slices.Equal(taintKeys(node), []string{"dedicated"}) || !node.Spec.Unschedulable ||
		!slices.Equal(node.Finalizers, []string{model.Finalizer}) || node.Labels["team"] != "a" || node.Labels[model.LabelRegistered] != "true" ||
		node.Annotations["note"] != "b" || node.Annotations[model.AnnotationHoldDeadline] != "2026-01-02T03:00:00Z" {
		t.Errorf("after %d writes the node is %v", writes, node)
	}

	must(t, p, Release{Node: known, Owner: model.HoldAdmission, Initialised: true})
	s.locked(func() { s.node.Spec.Taints = nil })
	must(t, p, admission)
	node, _ = s.state()
	if node.Spec.Unschedulable || len(node.Spec.Taints) > 0 || len(node.Annotations) != 1 || node.Labels[model.LabelInitialized] != "true" {
		t.Errorf("after its release and a late duplicate the node is %v", node)
	}
}

func TestANodeWithoutTheUnregisteredTaintGetsAWarning(t *testing.T) {
	for name, tc := range map[string]struct {
		status corev1.NodeStatus
		want   []string
	}{
		"still starting": {want: []string{"dedicated", "cni"}},
		"already Ready":  {isReady, []string{"dedicated"}},
	} {
		t.Run(name, func(t *testing.T) {
			s, p := newAPIServer(t, corev1.Node{Status: tc.status})
			warning := must(t, p, admission).Warning
			if node, _ := s.state(); warning == "" || !slices.Equal(taintKeys(node), tc.want) {
				t.Errorf("the warning is %q and the taints %q, want %q", warning, taintKeys(node), tc.want)
			}
		})
	}
}

func TestSomeoneElsesCordonIsNeverLifted(t *testing.T) {
	s, p := newAPIServer(t, corev1.Node{Spec: corev1.NodeSpec{Unschedulable: true}})
	must(t, p, admission)
	must(t, p, Release{Node: known, Owner: model.HoldAdmission})
	if node, _ := s.state(); !node.Spec.Unschedulable {
		t.Error("the node is uncordoned")
	}
}

func TestTheSweepLiftsOnlyAnExpiredHold(t *testing.T) {
	s, p := newAPIServer(t, tainted(model.TaintUnregistered))
	must(t, p, admission)
	for _, now := range []time.Time{start.Add(-time.Second), start} {
		s.check(p.Sweep(t.Context(), now))
		if node, _ := s.state(); node.Spec.Unschedulable != now.Before(start) {
			t.Errorf("at %s, cordoned is %t", now, node.Spec.Unschedulable)
		}
	}
}

func TestInspectionTaintsBeforeItReads(t *testing.T) {
	s, p := newAPIServer(t, tainted(model.TaintUnregistered))
	s.HandleFunc("GET /api/v1/pods", func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		if !slices.Contains(taintKeys(s.node), model.TaintDisrupted) || query.Has("resourceVersion") || query.Get("fieldSelector") != "spec.nodeName=n" {
			t.Errorf("listed with %v, while the taints were %q", query, taintKeys(s.node))
		}
		s.reply(w, corev1.PodList{Items: []corev1.Pod{
			{Status: corev1.PodStatus{Phase: corev1.PodSucceeded}},
			{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: &metav1.Time{Time: start}}},
			{Spec: corev1.PodSpec{Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}}},
		}})
	})
	must(t, p, admission)
	pods := must(t, p, Inspect{Node: known, Deadline: start}).Inspection.Pods
	if len(pods) != 2 || !pods[0].GoneBy.Equal(start) || pods[0].Tolerates || !pods[1].Tolerates {
		t.Errorf("it found %+v", pods)
	}
	must(t, p, Inspect{Node: known, Deadline: start.Add(time.Hour)})
	must(t, p, Release{Node: known, Owner: model.HoldRetirement})
	if node, writes := s.state(); writes != 3 || node.Spec.Unschedulable || len(node.Annotations) != 1 || len(node.Spec.Taints) != 1 {
		t.Errorf("after %d writes the node is %v, want neither hold left", writes, node)
	}
}

func TestRemoval(t *testing.T) {
	s, p := newAPIServer(t, corev1.Node{ObjectMeta: metav1.ObjectMeta{Finalizers: []string{model.Finalizer}}, Status: isReady})
	earlier := &pb.Node{Uid: "earlier", Name: "n"}
	for _, action := range []Action{
		Remove{Node: earlier}, Admit{Node: earlier}, Inspect{Node: earlier}, Release{Node: earlier, Initialised: true},
		Remove{Node: known, UnlessAlive: true},
	} {
		err := p.Perform(t.Context(), action).Err
		if node, _ := s.state(); !errors.Is(err, ErrOutdated) || node.ResourceVersion != "1" {
			t.Fatalf("%+v gave %v, and left %v", action, err, node)
		}
	}
	for range 2 {
		must(t, p, Remove{Node: known})
		if node, _ := s.state(); node != nil {
			t.Fatalf("the node is still there: %v", node)
		}
	}
}

func TestAdmissionNeverReplacesADigest(t *testing.T) {
	s, p := newAPIServer(t, tainted(model.TaintUnregistered))
	must(t, p, Admit{Node: known, Digests: map[string]string{"b": "launched"}, Fallback: true})
	must(t, p, Admit{Node: known, Digests: map[string]string{"a": "today", "b": "today"}})
	node, _ := s.state()
	if node.Annotations[model.AnnotationDigests] != "a=today,b=launched" || node.Annotations[model.AnnotationFallback] != "true" {
		t.Errorf("the annotations are %v", node.Annotations)
	}
}
