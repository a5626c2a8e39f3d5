package metrics

import (
	"testing"
	"time"

	"joiner.sh/joiner/internal/decide/disruption"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// busy opens nodes that have a pod each.
func busy(t *testing.T, names ...string) *fixture {
	f := opened(t, names...)
	for _, name := range names {
		f.from(pb.Watcher, testPod(name, name, boundTo(name), running))
	}
	return f
}

func dueSeries(node, reason string) string {
	return `joiner_nodes_due{node_name="` + node + `",nodepool="general",reason="` + reason + `"} 1`
}

func TestANodeIsDueThroughEveryStepUntilItsInstanceEnds(t *testing.T) {
	f := busy(t, "a")
	f.want("nodes_due")
	f.stay("a", "pod-budget", expired)
	f.want("nodes_due", dueSeries("a", "expired"))
	move := f.plan("m", expired, "", "a")
	f.want("nodes_due", dueSeries("a", "expired"))
	f.begin(move)
	f.wait(time.Minute)
	f.restart(true)
	f.want("nodes_due", dueSeries("a", "expired"))
	f.from(pb.Steward, &pb.Event{Body: &pb.Event_NodeDrained{NodeDrained: &pb.Step{InstanceId: "i-a"}}})
	f.want("nodes_due", dueSeries("a", "terminating"))
	f.from(pb.Watcher, nodeDeleted("a"))
	f.want("nodes_due", dueSeries("i-a", "terminating"))
	f.terminate("a")
	f.want("nodes_due")
}

func TestEachReasonToBeDue(t *testing.T) {
	f := busy(t, "drifted", "dear", "volume", "idle", "maintenance", "advised", "stuck")
	f.open("unused")
	f.launch("booting")
	f.stay("drifted", string(disruption.RuleLocalVolume), drifted)
	f.stay("dear", "budget", underused)
	f.from(pb.Watcher, podDeleted("volume"), podDeleted("idle"))
	f.stay("volume", string(disruption.RuleLocalVolume), 0)
	f.stay("idle", "policy", 0)
	notice := func(id string, kind pb.InterruptionKind) *pb.Event {
		return &pb.Event{Body: &pb.Event_InstanceInterrupted{InstanceInterrupted: &pb.Interruption{InstanceId: id, Kind: kind}}}
	}
	f.from(pb.Launcher,
		notice("i-maintenance", pb.InterruptionKind_INTERRUPTION_KIND_SCHEDULED_CHANGE), notice("i-advised", pb.InterruptionKind_INTERRUPTION_KIND_REBALANCE),
		&pb.Event{Body: &pb.Event_InstanceUpdated{InstanceUpdated: &pb.Instance{Id: "i-stuck", Pool: "general", Offering: spot, Stopping: true}}})
	f.want("nodes_due", dueSeries("drifted", "drifted"), dueSeries("volume", "empty"), dueSeries("maintenance", "interrupted"),
		dueSeries("stuck", "terminating"), dueSeries("unused", "unused"))
}

func TestDueNodesAreCountedByPoolWithoutPerObjectSeries(t *testing.T) {
	f := busy(t, "a", "b")
	f.stay("a", "budget", drifted)
	f.stay("b", "budget", drifted)
	f.restart(false)
	f.want("nodes_due", `joiner_nodes_due{nodepool="general",reason="drifted"} 2`)
	f.from(pb.Watcher, poolDeleted("pool"))
	f.want("nodes_due", `joiner_nodes_due{reason="drifted"} 2`)
}
