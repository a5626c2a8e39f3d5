package launcher

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"joiner.sh/joiner/internal/aws/fleet"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// terminating returns a rig in which EC2 has just accepted the termination of i-1, a drained node.
func terminating(t *testing.T) *rig {
	r := running(t, "i-1")
	r.register("i-1")
	r.retire("i-1")
	r.apply(pb.Steward, &pb.Event{Body: &pb.Event_NodeDrained{NodeDrained: &pb.Step{InstanceId: "i-1"}}})
	r.settle()
	r.settle(only[*terminateInstances](r))
	if !r.said("instance.updated")[0].GetInstanceUpdated().GetStopping() {
		t.Fatal("the instance is not published as stopping")
	}
	return r
}

func (r *rig) listAs(state types.InstanceStateName) {
	r.instances = []fleet.Listed{fleet.ReadInstance(types.Instance{InstanceId: new("i-1"), State: &types.InstanceState{Name: state}})}
}

func TestAnInstanceEndsOnlyOnceListedAsTerminated(t *testing.T) {
	r := terminating(t)
	// A listing can lag behind the call.
	for _, state := range []types.InstanceStateName{types.InstanceStateNameRunning, types.InstanceStateNameShuttingDown} {
		r.listAs(state)
		r.pass(time.Minute)
		r.said()
		r.idle()
	}
	r.listAs(types.InstanceStateNameTerminated)
	r.pass(r.core.PollInterval)
	end := r.said("instance.terminated")[0]
	if end.GetInstanceTerminated().GetMessage() != "terminated by Joiner" || len(end.GetCauses()) != 1 {
		t.Errorf("got %v, want it to name Joiner and the retirement", end)
	}
	if len(r.core.terminations) > 0 {
		t.Errorf("remembers %v", r.core.terminations)
	}
}

func TestANewTermFinishesATermination(t *testing.T) {
	r := terminating(t)
	r.listAs(types.InstanceStateNameRunning)
	r.restart()
	if !r.world.Instances["i-1"].GetInstance().GetStopping() {
		t.Error("a listing that lags brought the instance back")
	}
	// The world does not say whether it is shutting down or only stopped, and a second call does no harm.
	r.settle(only[*terminateInstances](r))
	r.listAs(types.InstanceStateNameTerminated)
	r.restart()
	r.idle()
	if r.world.Ended["i-1"] == nil {
		t.Error("the instance has not ended")
	}
}

func TestAnInstanceStuckShuttingDownIsForced(t *testing.T) {
	r := terminating(t)
	r.listAs(types.InstanceStateNameShuttingDown)
	for range 2 {
		r.pass(forceAfter - time.Second)
		r.idle()
		r.pass(time.Second)
		again := only[*terminateInstances](r)
		if !again.force {
			t.Error("the call is not forced")
		}
		r.settle(again)
	}
	r.said()
}

func TestATerminatedInstanceThatEC2ForgotEnds(t *testing.T) {
	r := terminating(t)
	r.instances = nil
	r.apply(pb.Watcher, &pb.Event{Body: &pb.Event_NodeUpdated{NodeUpdated: &pb.Node{Uid: "i-1", Name: "i-1", InstanceId: "i-1"}}})
	r.pass(r.core.AbsentAfter + time.Minute)
	r.said("instance.terminated")
	r.idle()
}

func TestTheNoticeOfJoinersOwnTerminationIsNoInterruption(t *testing.T) {
	r := terminating(t)
	r.apply(pb.Watcher, &pb.Event{Body: &pb.Event_NamespaceUpdated{NamespaceUpdated: &pb.Namespace{Uid: "system", Paused: "maintenance"}}})
	r.restart()
	r.events, r.core.InterruptionQueue = nil, "queue"
	r.core.inbox = []message{{notices: []*pb.Interruption{{InstanceId: "i-1", Kind: pb.InterruptionKind_INTERRUPTION_KIND_TERMINATED}}}}
	r.settle()
	r.said()
}

func TestAShutdownIsSeenSoonWithFewCalls(t *testing.T) {
	for _, takes := range []time.Duration{0, 3 * time.Second, 21 * time.Second, 4 * time.Minute} {
		r := terminating(t)
		r.listAs(types.InstanceStateNameShuttingDown)
		r.pass(takes)
		r.listAs(types.InstanceStateNameTerminated)
		r.pass(min(max(takes/4, time.Second), r.core.PollInterval))
		r.said("instance.terminated")
		if r.pass(time.Hour); r.shutdownListings > 15 {
			t.Errorf("%d calls for a shutdown of %s", r.shutdownListings, takes)
		}
	}
}

func TestANoticeOfTerminationDoesNotEndAnInstance(t *testing.T) {
	r := running(t, "i-1")
	r.register("i-1")
	r.core.InterruptionQueue = "queue"
	r.core.inbox = []message{{notices: []*pb.Interruption{{InstanceId: "i-1", Kind: pb.InterruptionKind_INTERRUPTION_KIND_TERMINATED}}}}
	r.listAs(types.InstanceStateNameShuttingDown)
	r.pass(time.Hour)
	r.said("instance.interrupted", "instance.updated")
}
