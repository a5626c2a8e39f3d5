package steward

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.sh/joiner/internal/decide"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestANodeThatMayNotBeAdmittedTimesOut(t *testing.T) {
	for name, tc := range map[string]struct {
		err   error
		opens bool
	}{
		"a policy's denial": {apierrors.NewBadRequest("policy no-writes denied the request"), true},
		"no answer":         {errors.New("connection reset"), false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.request("n", pb.CapacityType_CAPACITY_TYPE_ON_DEMAND, pod("a"))
			r.succeed("n")
			r.register("n")
			for r.now.Before(start.Add(r.settings.InitializationTimeout)) {
				r.expect("admit n")
				r.finish(Result{Err: tc.err})
				r.wait(r.settings.BackoffMax)
			}
			if did := r.pass(); slices.Contains(did, "node.opened") != tc.opens {
				t.Fatalf("at the timeout, the pass did %q", did)
			}
			for _, reason := range []string{reasonWriteDenied, reasonNotPlaced} {
				if told := r.told(reason); tc.opens != (len(told) == 1 && strings.Contains(told[0], "no-writes")) {
					t.Errorf("the %s Events say %q", reason, told)
				}
			}
			r.apply(pb.Scheduler, decide.Review(r.w, decide.DefaultSettings(), r.now).Events(r.w)...)
			if useless := r.w.Instances["i-n"].GetUseless(); strings.Contains(useless, "no-writes") != tc.opens {
				t.Errorf("the world says of the instance: %q", useless)
			}
		})
	}
}

func TestAPolicyAgainstTheLoadBalancerLabelStopsNoDrain(t *testing.T) {
	s, p := newAPIServer(t, corev1.Node{})
	s.HandleFunc("PATCH /api/v1/nodes/n", func(w http.ResponseWriter, r *http.Request) {
		if node := s.patched(r); len(node.Labels) > 0 {
			s.refuse(w, http.StatusForbidden, metav1.StatusReasonForbidden, "denied")
		} else {
			s.store(node)
			s.reply(w, node)
		}
	})
	s.HandleFunc("GET /api/v1/pods", func(w http.ResponseWriter, _ *http.Request) { s.reply(w, corev1.PodList{}) })
	must(t, p, Inspect{Node: known, retirement: 1})
	if node, _ := s.state(); !slices.Contains(taintKeys(node), model.TaintDisrupted) {
		t.Errorf("the taints are %q", taintKeys(node))
	}
}

func TestANodeThatMayNotBeTaintedIsReadOnlyIfNoPodCanLandOnIt(t *testing.T) {
	for name, tc := range map[string]struct {
		node corev1.Node
		read bool
	}{
		"never admitted": {tainted(model.TaintUnregistered), true},
		"cordoned":       {corev1.Node{Spec: corev1.NodeSpec{Unschedulable: true}}, true},
		"open":           {corev1.Node{}, false},
	} {
		t.Run(name, func(t *testing.T) {
			s, p := newAPIServer(t, tc.node)
			s.HandleFunc("PATCH /api/v1/nodes/n", func(w http.ResponseWriter, _ *http.Request) {
				s.refuse(w, http.StatusUnprocessableEntity, metav1.StatusReasonInvalid, "denied")
			})
			s.HandleFunc("GET /api/v1/pods", func(w http.ResponseWriter, _ *http.Request) { s.reply(w, corev1.PodList{}) })
			if result := p.Perform(t.Context(), Inspect{Node: known, retirement: 1}); (result.Err == nil) != tc.read {
				t.Errorf("the result is %+v", result)
			}
		})
	}
}
