package cli_test

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/service/console/consoletest"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestWhyOfAWorkload(t *testing.T) {
	s := consoletest.New(time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC), "general")
	web := func(names ...string) []*pb.Pod { return s.Owned("shop", "ReplicaSet", "web-abc", 1000, names...) }
	db := func(name string) []*pb.Pod { return s.Owned("shop", "StatefulSet", "db", 1000, name) }
	why := func(command string, wants ...string) string {
		t.Helper()
		return expect(t, 0, strings.Fields("why "+command+" --from "+s.Record(t)), wants...)
	}
	onA, onB := append(web("web-1", "web-2"), db("db-0")...), web("web-3")
	a, b := s.Node("a", consoletest.Spot, onA), s.Node("b", consoletest.Spot, onB)

	// Neither a scale-down nor a drain that is called off evicts anything.
	s.Retire(a, pb.RetirementReason_RETIREMENT_REASON_UNDERUSED, "")
	s.Add(pb.Steward, &pb.Event{Body: &pb.Event_NodeKept{NodeKept: &pb.Step{InstanceId: a}}})
	s.Delete(onA[0])
	why("deployment shop/web", "Deployment shop/web has 2 pods, 2 of them Ready, on 2 nodes; it has had no eviction.", "launch.requested")

	s.Retire(a, pb.RetirementReason_RETIREMENT_REASON_DRIFTED, "a newer image")
	why("deploy shop/web", "nodes that are leaving hold 1 pod")
	s.Delete(onA[1:]...)
	s.Wait(40 * time.Second)
	s.Node("c", consoletest.Spot, append(web("web-4"), db("db-1")...))
	s.Wait(20 * time.Second)
	s.Node("d", consoletest.Spot, db("db-0"))
	why("sts shop/db", "StatefulSet shop/db has 2 pods", "(drifted): a newer image; that left no pod Ready", "pod db-0 is Ready on d, 1m0s after db-0 was evicted")

	// A pod is deleted only after its instance and its Node have gone.
	s.Wait(time.Hour)
	s.Add(pb.Launcher, &pb.Event{Body: &pb.Event_InstanceInterrupted{InstanceInterrupted: &pb.Interruption{
		InstanceId: b, Kind: pb.InterruptionKind_INTERRUPTION_KIND_SPOT_WARNING,
	}}})
	s.Terminate(b, "b")
	s.Delete(onB...)
	next := s.Owned("shop", "ReplicaSet", "web-def", 900_000, "web-5")
	next[0].Labels["pod-template-hash"] = "def"
	s.Refuse("no type is that large", next)
	s.Beat()
	told := why("deployment shop/web", "2 evictions (1 drifted, 1 interrupted); 1 pod pending, of which web-5 has waited longest", "no type is that large",
		"pod web-2 was evicted from a: the node was retired (drifted): a newer image\n", "pod web-4 is Ready on c, 40.1s after web-2 was evicted",
		"pod web-3 was evicted from b: AWS took the instance away", "pod web-5 is the first of revision def")
	if strings.Contains(told, "web-1 was") || strings.Contains(told, "db-0 was") {
		t.Errorf("it tells of an eviction that is not its own:\n%s", told)
	}
	why("deployment shop/web --since 2026-03-01T12:30:00Z -o json", "1 eviction (1 interrupted)", `"reason": "interrupted"`)

	file := s.Record(t)
	expect(t, 2, []string{"why", "deployment", "shop/db", "--from", file}, "Deployment shop/db is not in the log")
	expect(t, 2, []string{"why", "sts", "shop/db", "--since", "9", "--at", "3", "--from", file}, "later than --at")
	if got := expect(t, 0, []string{"__complete", "why", "deployment", "--from", file, ""}); !strings.HasPrefix(got, "shop/web\n:") {
		t.Errorf("it completes to %q", got)
	}
}

func TestWhyOfAWorkloadThatSurgesAndLosesANode(t *testing.T) {
	s := consoletest.New(time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC), "general")
	web := func(name string) []*pb.Pod { return s.Owned("shop", "ReplicaSet", "web-abc", 1000, name) }
	first := web("web-1")
	s.Retire(s.Node("a", consoletest.Spot, first), pb.RetirementReason_RETIREMENT_REASON_DRIFTED, "")
	surging := proto.CloneOf(first[0])
	surging.NodeName, surging.Ready, surging.Labels = "a", true, map[string]string{model.LabelSurging: "abc"}
	surging.Owner, surging.Surging = nil, &pb.Surging{Owner: first[0].GetOwner()}
	s.Add(pb.Watcher, &pb.Event{Body: &pb.Event_PodUpdated{PodUpdated: surging}})
	second := web("web-2")
	b := s.Node("b", consoletest.Spot, second)
	s.Delete(first...)

	s.Wait(10 * time.Minute)
	s.Add(pb.Watcher, &pb.Event{Body: &pb.Event_NodeUpdated{NodeUpdated: &pb.Node{
		Uid: "node-" + b, Name: "b", InstanceId: b, Ailment: &pb.Ailment{Condition: "Ready=Unknown"},
	}}})
	s.Delete(second...)
	s.Node("c", consoletest.Spot, web("web-3"))
	expect(t, 0, []string{"why", "deploy", "shop/web", "--from", s.Record(t)}, "2 evictions (1 dead, 1 drifted)",
		"(drifted); its successor was Ready first", "pod web-2 was evicted from b: the node was dead (Ready=Unknown)", "after web-2 was evicted")
}
