package steward

import (
	"errors"
	"net/http"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.sh/joiner/internal/kube/apis"
)

func on(name string) PodOnNode { return PodOnNode{Pod: pod(name), Node: known} }

func TestASeriesOfBindsStopsAtItsFirstFailure(t *testing.T) {
	s, p := newAPIServer(t, corev1.Node{})
	var asked []string
	s.HandleFunc("POST /api/v1/namespaces/ns/pods/{name}/binding", func(w http.ResponseWriter, r *http.Request) {
		binding := body[corev1.Binding](s, r)
		asked = append(asked, string(binding.UID)+" on "+binding.Target.Name)
		if binding.Name == "b" {
			s.refuse(w, http.StatusConflict, metav1.StatusReasonConflict, "already bound")
		}
	})
	result := p.Perform(t.Context(), Bind{Pods: []PodOnNode{on("a"), on("b"), on("c")}, Serial: true})
	s.locked(func() {
		if result.Bound != 1 || !errors.Is(result.Err, ErrOutdated) || !slices.Equal(asked, []string{"a on n", "b on n"}) {
			t.Errorf("asked for %q, with the result %+v", asked, result)
		}
	})
}

func TestEveryReplyToAnEviction(t *testing.T) {
	for _, tc := range []struct {
		code   int
		reason metav1.StatusReason
		want   string
	}{
		{http.StatusCreated, "", "ok"},
		{http.StatusNotFound, metav1.StatusReasonNotFound, "ok"},
		{http.StatusConflict, metav1.StatusReasonConflict, "outdated"},
		{http.StatusTooManyRequests, metav1.StatusReasonTooManyRequests, "refused"},
		{http.StatusForbidden, metav1.StatusReasonForbidden, "refused"},
		{http.StatusBadRequest, metav1.StatusReasonBadRequest, "refused"},
		{http.StatusUnprocessableEntity, metav1.StatusReasonInvalid, "refused"},
		{http.StatusInternalServerError, "", "refused"},
		{http.StatusGatewayTimeout, metav1.StatusReasonTimeout, "failed"},
	} {
		t.Run(http.StatusText(tc.code), func(t *testing.T) {
			s, p := newAPIServer(t, corev1.Node{})
			var uids []string
			s.HandleFunc("POST /api/v1/namespaces/ns/pods/a/eviction", func(w http.ResponseWriter, r *http.Request) {
				uids = append(uids, string(*body[policyv1.Eviction](s, r).DeleteOptions.Preconditions.UID))
				if tc.code != http.StatusCreated {
					w.Header().Set("Retry-After", "1")
					s.refuse(w, tc.code, tc.reason, "no")
				}
			})
			got := outcome(p.Perform(t.Context(), Evict{PodOnNode: on("a")}).Err)
			s.locked(func() {
				if got != tc.want || !slices.Equal(uids, []string{"a"}) {
					t.Errorf("%s after calls for %q, want %s after one", got, uids, tc.want)
				}
			})
		})
	}
}

func TestAnEventIsCreatedOnceAndBroughtForwardWhenItRecurs(t *testing.T) {
	s, p := newAPIServer(t, corev1.Node{})
	var stored *corev1.Event
	s.HandleFunc("POST /api/v1/namespaces/ns/events", func(w http.ResponseWriter, r *http.Request) {
		if stored != nil {
			s.refuse(w, http.StatusConflict, metav1.StatusReasonAlreadyExists, "exists")
			return
		}
		stored = new(body[corev1.Event](s, r))
		s.reply(w, stored)
	})
	s.HandleFunc("PATCH /api/v1/namespaces/ns/events/a.1", func(w http.ResponseWriter, r *http.Request) {
		stored.LastTimestamp = body[corev1.Event](s, r).LastTimestamp
		s.reply(w, stored)
	})
	notice := Notice{Name: "a.1", About: aboutPod(pod("a")), Warning: true, Reason: reasonRefused, Message: "no", At: start}
	must(t, p, notice)
	notice.At, notice.Again = start.AddDate(0, 0, 1), true
	must(t, p, notice)
	notice.At, notice.Again = start.AddDate(0, 0, 2), false
	must(t, p, notice)
	s.locked(func() {
		if stored.Type != corev1.EventTypeWarning || stored.Source.Component != "joiner" || stored.InvolvedObject.UID != "a" ||
			!stored.LastTimestamp.Time.Equal(start.AddDate(0, 0, 1)) {
			t.Errorf("the Event is %v", stored)
		}
	})
}

func TestStatusIsWrittenOnceAndKeepsOtherConditions(t *testing.T) {
	s, p := newAPIServer(t, corev1.Node{})
	writes, stored := 0, apis.NodePool{
		TypeMeta:   metav1.TypeMeta{APIVersion: "karpenter.sh/v1", Kind: "NodePool"},
		ObjectMeta: metav1.ObjectMeta{Name: "default", UID: "pool"},
		Status: apis.NodePoolStatus{Nodes: 7, Conditions: []metav1.Condition{
			{Type: "ValidationSucceeded", Status: metav1.ConditionTrue, LastTransitionTime: metav1.NewTime(start)},
		}},
	}
	const path = "/apis/karpenter.sh/v1/nodepools/default"
	s.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) { s.reply(w, stored) })
	s.HandleFunc("PUT "+path+"/status", func(w http.ResponseWriter, r *http.Request) {
		writes, stored = writes+1, body[apis.NodePool](s, r)
		s.reply(w, stored)
	})
	r := newRig(t)
	r.opened("n")
	report := reports(r.w)[0]
	must(t, p, report)
	must(t, p, report)
	report.UID = "an earlier pool"
	if err := p.Perform(t.Context(), report).Err; !errors.Is(err, ErrOutdated) {
		t.Errorf("another pool's status gave %v", err)
	}
	s.locked(func() {
		status := stored.Status
		if writes != 1 || status.Nodes != 1 || status.Resources.Memory().String() != "8Gi" ||
			!meta.IsStatusConditionTrue(status.Conditions, "Ready") || !meta.IsStatusConditionTrue(status.Conditions, "ValidationSucceeded") {
			t.Errorf("after %d writes the status is %+v", writes, status)
		}
	})
}
