package e2e_test

import (
	"testing"
	"time"

	"joiner.sh/joiner/e2e/stack"
	"joiner.sh/joiner/e2e/stack/ec2sim/control"
)

const agentTaint = "example.com/agent-not-ready"

var cni = document(`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: cni}, spec: {selector: {matchLabels: {app: cni}},
  template: {metadata: {labels: {app: cni}, annotations: {` + control.CNI + `: "true"}}, spec: {
    hostNetwork: true, tolerations: [{operator: Exists}], containers: [{name: main, image: pause}]}}}}`)

// startBehindTaint asks for the app's node, whose pool declares a startup taint. It lifts after a time, or never if that is zero.
func (s site) startBehindTaint(lasts time.Duration) control.Instance {
	s.t.Helper()
	s.must(s.EC2.SetQuirks(s.ctx, control.Quirks{Taint: agentTaint + ":NoExecute", TaintFor: control.Duration(lasts)}))
	s.must(s.Apply(s.ctx, cni, s.pool(control.OnDemand)))
	s.patchPool(`{"spec": {"template": {"spec": {"startupTaints": [{"key": "` + agentTaint + `", "effect": "NoExecute"}]}}}}`)
	s.must(s.Apply(s.ctx, s.app("", "")))
	return s.awaitFirstInstance()
}

func TestAStartupTaintThatLiftsLateIsWaitedFor(t *testing.T) {
	s := brisk(t, flags{stack.Steward: {"--initialization-timeout=4s"}, stack.EC2Sim: {"--kubelet-lag=500ms"}})
	first := s.startBehindTaint(10 * time.Second)
	s.awaitWarning(first.NodeName, "SlowStart", agentTaint)
	s.awaitUnmarked(s.awaitServing(nil))
	s.must(s.CheckLaunched(s.ctx, 1))
	rejections, err := s.EC2.Rejections(s.ctx)
	s.must(err)
	if rejections.Total > 0 {
		t.Errorf("the kubelet rejected pods: %+v", rejections.Latest)
	}
}

func TestANodeWhoseStartupTaintNeverLiftsIsReplaced(t *testing.T) {
	const timeout = 6 * time.Second
	s := brisk(t, flags{stack.Steward: {"--initialization-timeout=3s", "--startup-timeout=" + timeout.String()}})
	first := s.startBehindTaint(0)
	s.must(s.EC2.SetQuirks(s.ctx, control.Quirks{Taint: agentTaint + ":NoExecute", TaintFor: control.Duration(time.Second)}))
	if lived := s.awaitShutdown(first.ID).ShutdownTime.Sub(first.LaunchTime); lived < timeout {
		t.Errorf("the node was given up after %s, want at least %s", lived, timeout)
	}
	s.awaitServing(nil)
	s.must(s.CheckLaunched(s.ctx, 2))
}
