package translate_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"joiner.sh/joiner/internal/kube/translate"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestTheSurgeAnnotation(t *testing.T) {
	for value, want := range map[string]struct {
		pod       pb.Surge
		pool, bad bool
	}{
		"true":  {pod: pb.Surge_SURGE_ON, pool: true},
		"false": {pod: pb.Surge_SURGE_OFF},
		"yse":   {pod: pb.Surge_SURGE_INVALID, bad: true},
	} {
		object := `metadata: {name: a, annotations: {joiner.sh/surge: "` + value + `"}}`
		if pod := translate.Pod(read[corev1.Pod](t, object)); pod.GetSurge() != want.pod {
			t.Errorf("%s: the pod is %v", value, pod)
		}
		pool := translate.LiveNodePool(&unstructured.Unstructured{Object: *read[map[string]any](t, object)})
		if pool.GetDisruption().GetSurge() != want.pool || len(pool.GetWarnings()) > 0 != want.bad {
			t.Errorf("%s: the pool is %v", value, pool)
		}
	}
}
