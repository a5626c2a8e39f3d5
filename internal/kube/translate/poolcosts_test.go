package translate_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"joiner.sh/joiner/internal/kube/apis"
	"joiner.sh/joiner/internal/kube/translate"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func annotatedPool(t *testing.T, annotations map[string]string) *pb.Pool {
	t.Helper()
	pool := read[apis.NodePool](t, `{metadata: {name: p}, spec: {template: {spec: {expireAfter: Never}}, disruption: {consolidationPolicy: WhenEmpty, budgets: []}}}`)
	pool.Annotations = annotations
	return translate.NodePool(pool)
}

func TestAPoolOverridesTheCostsOfAMove(t *testing.T) {
	for want, texts := range map[string][3]string{
		`eviction_cost_micros: 50000 eviction_time {seconds: 21600} min_saving_percent: 20`: {"0.05", "6h", "20"},
		`eviction_cost_micros: 1000000 eviction_time {seconds: 90} min_saving_percent: 100`: {" $1 ", "1m30s\n", "100"},
		`eviction_cost_micros: 0 eviction_time {} min_saving_percent: 0`:                    {"0", "0", "0"},
	} {
		pool := annotatedPool(t, map[string]string{
			model.AnnotationEvictionCost: texts[0], model.AnnotationEvictionTime: texts[1], model.AnnotationMinSavingPercent: texts[2],
		})
		expectFields(t, pool.GetWarnings())
		expect(t, pool.GetDisruption(), `consolidate_after {} `+want)
	}
}

func TestAnOverrideThatCannotBeReadIsOnlyAWarning(t *testing.T) {
	huge := strings.Repeat("9", 10_000)
	for name, texts := range map[string][]string{
		model.AnnotationEvictionCost:     {"", "-1", "0,05", "0.0000001", "1/0", "NaN", "1e999999999", huge},
		model.AnnotationEvictionTime:     {"", "-1h", "30", "1d", huge + "h"},
		model.AnnotationMinSavingPercent: {"", "-1", "101", "5%", "2.5", huge},
	} {
		for _, text := range texts {
			pool := annotatedPool(t, map[string]string{name: text})
			expectFields(t, pool.GetProblems())
			expect(t, pool.GetDisruption(), `consolidate_after {}`)
			if w := pool.GetWarnings(); len(w) != 1 || !strings.Contains(w[0].GetField(), name) || !strings.Contains(w[0].GetMessage(), "has no effect: write ") {
				t.Errorf("%s: %.20q has the warnings %v", name, text, w)
			}
		}
	}
}

func TestAPodsDeletionCost(t *testing.T) {
	for text, want := range map[string]int32{"100": 100, "-2147483648": -1 << 31, "2147483648": 0, "dear": 0} {
		pod := &corev1.Pod{}
		pod.Annotations = map[string]string{corev1.PodDeletionCost: text}
		if got := translate.Pod(pod).GetDeletionCost(); got != want {
			t.Errorf("%q: got %d, want %d", text, got, want)
		}
	}
}
