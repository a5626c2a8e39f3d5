package decide_test

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"joiner.sh/joiner/internal/decide"
	"joiner.sh/joiner/internal/decide/snapshot"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// The pool allows one type, with room for three of shadowPod's, and no more nodes than Karpenter has.
const shadowPool = `
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: default}
spec:
  limits: {nodes: 3}
  template:
    spec:
      requirements:
        - {key: node.kubernetes.io/instance-type, operator: In, values: [m5.xlarge]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
`

func shadowNode(name, pool, instanceType string) string {
	return fmt.Sprintf(`---
apiVersion: v1
kind: Node
metadata:
  name: %[1]s
  labels: {kubernetes.io/hostname: %[1]s, karpenter.sh/nodepool: %q, node.kubernetes.io/instance-type: %s, topology.kubernetes.io/zone: us-east-1a}
status:
  allocatable: {cpu: 4, memory: 14Gi, pods: 58}
  conditions: [{type: Ready, status: "True"}]
`, name, pool, instanceType)
}

func shadowPod(name, cpu, spec string) string {
	return fmt.Sprintf(`---
apiVersion: v1
kind: Pod
metadata: {name: %s}
spec:
  containers: [{name: app, image: app, resources: {requests: {cpu: %s}}}]
  %s
`, name, cpu, spec)
}

func shadowStage(t *testing.T, manifests ...string) (s *stage, price int64) {
	t.Helper()
	s = newStage(t, map[string]string{"cluster": shadowPool + strings.Join(manifests, "")})
	s.apply("cluster")
	s.Settings.ShadowInterval = s.Settings.GetLaunchDeadline() // a minute
	return s, snapshot.Price(s.World, &pb.Offering{InstanceType: "m5.xlarge", Zone: "us-east-1a", CapacityType: pb.CapacityType_CAPACITY_TYPE_ON_DEMAND})
}

// report runs a round, and returns nil if it published nothing.
func (s *stage) report() *pb.Shadow {
	s.t.Helper()
	last := s.World.Shadow
	for _, event := range decide.Shadow(s.World, s.Settings, s.Now).Events(s.World) {
		if event.GetShadowReported() == nil {
			s.t.Fatalf("shadow mode published %s", event.Type())
		}
	}
	if s.Run(decide.Shadow); s.World.Shadow == last {
		return nil
	}
	return s.World.Shadow
}

func TestShadowPacksThePoolsAfresh(t *testing.T) {
	s, price := shadowStage(t,
		shadowNode("a", "default", "m5.xlarge"), shadowPod("a", "1", "nodeName: a"),
		shadowNode("b", "default", "m5.xlarge"), shadowPod("b", "1", "nodeName: b"),
		shadowNode("c", "default", "unheard.of"), shadowPod("pinned", "1", "nodeName: c\n  nodeSelector: {kubernetes.io/hostname: c}"),
		// It has room for them all, and is none of the pools'.
		shadowNode("other", "", "m5.xlarge"), shadowPod("other", "100m", "nodeName: other"),
	)
	s.run([]string{"pause", "which changes no report"})
	report := s.report()
	want := &pb.ShadowPool{
		Name: "default", Pods: 3, UnplacedPods: 1, UnpricedNodes: 1,
		Current: &pb.ShadowBill{Nodes: 3, CostMicros: 2 * price}, Packed: &pb.ShadowBill{Nodes: 1, CostMicros: price},
	}
	if pools := report.GetPacking().GetPools(); price == 0 || len(pools) != 1 || !proto.Equal(pools[0], want) {
		t.Errorf("got %v\nwant %v", pools, want)
	}
	if want.Name = ""; !proto.Equal(report.GetPacking().GetTotal(), want) {
		t.Errorf("the total is %v", report.GetPacking().GetTotal())
	}
	if refusals := report.GetPacking().GetRefusals(); len(refusals) != 1 || refusals[0].GetPods().GetNames()[0] != "default/pinned" {
		t.Errorf("the refusals are %v", refusals)
	}

	s.run([]string{"delete", "pinned"})
	if report := s.report(); report != nil {
		t.Errorf("it packed again within the interval: %v", report)
	}
	s.run([]string{"silence", "1m"})
	if report := s.report(); report != nil {
		t.Errorf("it reported on a stale world: %v", report)
	}
	s.run([]string{"wait", "1s"})
	if total := s.report().GetPacking().GetTotal(); total.GetPods() != 2 || total.GetUnplacedPods() != 0 {
		t.Errorf("after the interval the total is %v", total)
	}
	s.run([]string{"wait", "2m"})
	if report := s.report(); report != nil {
		t.Errorf("it reported no change: %v", report)
	}
}

func TestShadowReportsWhatItWouldLaunch(t *testing.T) {
	s, price := shadowStage(t, shadowPod("web-0", "3", ""), shadowPod("web-1", "3", ""), shadowPod("huge", "100", ""))
	report := s.report()
	pending := report.GetPending()
	if pending.GetPods() != 3 || pending.GetRefusedPods() != 1 || !proto.Equal(pending.GetLaunched(), &pb.ShadowBill{Nodes: 2, CostMicros: 2 * price}) {
		t.Errorf("got %v", pending)
	}
	var names []string
	for _, launch := range pending.GetLaunches() {
		names = append(names, launch.GetPods().GetNames()...)
	}
	if got := strings.Join(names, " "); got != "default/web-0 default/web-1" {
		t.Errorf("the launches are for %s", got)
	}
	if nodes := report.GetPacking().GetTotal().GetPacked().GetNodes(); nodes != 0 {
		t.Errorf("the packing has %d nodes for pods that have none now", nodes)
	}
	s.run([]string{"delete", ""})
	if report := s.report(); report == nil || report.GetPending() != nil {
		t.Errorf("with the pods gone the report is %v", report)
	}
}

func TestAShadowReportIsBounded(t *testing.T) {
	var pods []string
	for i := range 1000 {
		pods = append(pods, shadowPod(fmt.Sprintf("%s-%d", strings.Repeat("x", 240), i), "1m", fmt.Sprintf("nodeSelector: {team: t%d}", i%50)))
	}
	s, _ := shadowStage(t, pods...)
	report := s.report()
	if pending := report.GetPending(); pending.GetRefusedPods() != 1000 || proto.Size(report) > 64<<10 {
		t.Errorf("it refuses %s in %d bytes", model.Count(pending.GetRefusedPods(), "pod"), proto.Size(report))
	}
}
