package audit

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
)

func parse[T corev1.Pod | corev1.Node](t *testing.T, text string) *T {
	t.Helper()
	var object T
	if err := yaml.UnmarshalStrict([]byte(text), &object); err != nil {
		t.Fatal(err)
	}
	return &object
}

func TestReplay(t *testing.T) {
	const (
		term   = `topologyKey: zone, labelSelector: {matchLabels: {app: web}}`
		spread = `topologySpreadConstraints: [{maxSkew: 1, whenUnsatisfiable: DoNotSchedule, ` + term + `}]`
		terms  = `{requiredDuringSchedulingIgnoredDuringExecution: [{` + term + `}]}`
	)
	// In a story, a capital is a node that registers in a zone of that name, and a small letter a bind to it.
	for _, c := range []struct {
		name, hold, nodeSpec, podSpec, story, want string
		late                                       int
	}{
		{name: "a full node", story: "Aaa"},
		{name: "one pod too many", story: "Aaaa", want: "no room for its cpu"},
		{name: "a taint", nodeSpec: "taints: [{key: gpu, effect: NoSchedule}]", story: "Aa", want: "taint gpu"},
		{name: "a drain", nodeSpec: "taints: [{key: karpenter.sh/disrupted, effect: NoSchedule}]", story: "Aa", want: "disrupted", late: 1},
		{name: "no node", story: "a", want: "no such node", late: 1},
		{name: "a node closed by steering", nodeSpec: "taints: [{key: joiner.sh/emptying, effect: NoSchedule}]", story: "Aa", want: "emptying", late: 1},
		{name: "a node that is only avoided", nodeSpec: "taints: [{key: joiner.sh/emptying, effect: PreferNoSchedule}]", story: "Aa"},
		{name: "a user's cordon", nodeSpec: "unschedulable: true", story: "Aa", want: "taint node.kubernetes.io/unschedulable"},
		{name: "a reserved node", hold: "admission", nodeSpec: "taints: [{key: joiner.sh/reserved, effect: NoSchedule}]", story: "Aa"},
		{name: "its taint without a hold", nodeSpec: "taints: [{key: joiner.sh/reserved, effect: NoSchedule}]", story: "Aa", want: "reserved"},
		{name: "a user's cordon on it", hold: "admission", nodeSpec: "unschedulable: true, taints: [{key: joiner.sh/reserved, effect: NoSchedule}]", story: "Aa", want: "taint"},
		{name: "a selector", podSpec: "nodeSelector: {zone: a}", story: "ABab", want: "node selector"},
		{name: "a zone that comes after the binds", podSpec: spread, story: "AaaBb"},
		{name: "a zone that comes between them", podSpec: spread, story: "AaBab", want: "spread over zone"},
		{name: "affinity", podSpec: "affinity: {podAffinity: " + terms + "}", story: "ABaab", want: ": affinity over zone"},
		{name: "anti-affinity", podSpec: "affinity: {podAntiAffinity: " + terms + "}", story: "ABaba", want: "anti-affinity over zone"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var changes []change
			for i, step := range strings.Split(c.story, "") {
				if name := strings.ToLower(step); name != step {
					changes = append(changes, change{node: parse[corev1.Node](t, fmt.Sprintf(
						"metadata: {name: %[1]s, labels: {zone: %[1]s}, annotations: {joiner.sh/hold-owner: %q}}\nspec: {%s}\nstatus: {allocatable: {cpu: 2, pods: 9}}", name, c.hold, c.nodeSpec))})
					continue
				}
				changes = append(changes, change{pod: parse[corev1.Pod](t, fmt.Sprintf(
					"metadata: {uid: p%d, labels: {app: web}}\nspec: {nodeName: %s, containers: [{resources: {requests: {cpu: 1}}}], %s}", i, step, c.podSpec))})
			}
			report := replay(changes)
			if len(report.Late) != c.late {
				t.Errorf("the late binds are %q, want %d", report.Late, c.late)
			}
			broken := report.Broken
			if len(broken) != min(len(c.want), 1) || !strings.Contains(strings.Join(broken, ""), c.want) {
				t.Errorf("the audit found %q, want %q", broken, c.want)
			}
		})
	}
}
