package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.sh/joiner/internal/decide/disruption"
)

func TestANodeThatGrowsTooLargeStaysUntilItIsDeleted(t *testing.T) {
	s := brisk(t, nil)
	pods := s.start("", "")
	node := pods[0].Spec.NodeName

	labels := make([]string, 12_000) // 950 KiB
	for i := range labels {
		labels[i] = fmt.Sprintf(`"label-%06d": "%063d"`, i, i)
	}
	s.patchNode(node, `{"metadata": {"labels": {`+strings.Join(labels, ",")+`}}}`)
	s.awaitWhy(node, "too large for Joiner to read")
	s.checkUntouched(pods)
	s.must(s.CheckLaunched(s.ctx, 1))

	s.must(s.Kube.CoreV1().Nodes().Delete(s.ctx, node, metav1.DeleteOptions{}))
	s.awaitMoved(pods, disruption.NodeDeleted)
}
