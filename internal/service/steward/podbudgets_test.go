package steward

import (
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.sh/joiner/internal/decide/disruption"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestASuccessorOnADrainedNodeStopsAnEvictionBeforeTheLogShowsIt(t *testing.T) {
	r := guarded(t, &pb.Retirement{Reason: disruption.Drifted})
	r.opened("other")
	r.apply(pb.Scheduler, &pb.Event{Body: &pb.Event_NodeRetired{NodeRetired: &pb.Retirement{InstanceId: "i-other"}}})
	r.apply(pb.Steward, &pb.Event{Body: &pb.Event_NodeDrained{NodeDrained: &pb.Step{InstanceId: "i-other"}}})
	r.inspect(Inspection{Pods: []Resident{replica("a")}})
	r.expect("evict a")

	for successorOn, want := range map[string]string{"other": "refused", "sound": "ok"} {
		s, p := newAPIServer(t, corev1.Node{})
		evicted := false
		s.HandleFunc("POST /api/v1/namespaces/ns/pods/a/eviction", func(http.ResponseWriter, *http.Request) { evicted = true })
		s.HandleFunc("GET /api/v1/namespaces/ns/pods", func(w http.ResponseWriter, _ *http.Request) {
			s.reply(w, corev1.PodList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}, Items: []corev1.Pod{{
				ObjectMeta: metav1.ObjectMeta{Name: "b", Labels: replica("b").Pod.GetLabels()}, Spec: corev1.PodSpec{NodeName: successorOn},
			}}})
		})
		got := outcome(p.Perform(t.Context(), r.running[0]).Err)
		s.locked(func() {
			if got != want || evicted != (want == "ok") {
				t.Errorf("with the successor on %s the outcome is %s, and the eviction was asked for: %t", successorOn, got, evicted)
			}
		})
	}
}
