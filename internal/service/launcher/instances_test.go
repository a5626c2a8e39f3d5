package launcher

import (
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"google.golang.org/protobuf/proto"

	"joiner.sh/joiner/internal/aws/fleet"
	"joiner.sh/joiner/internal/aws/nodeclass"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func (r *rig) retire(ids ...string) {
	for _, id := range ids {
		r.apply(pb.Scheduler, &pb.Event{Body: &pb.Event_NodeRetired{NodeRetired: &pb.Retirement{InstanceId: id}}})
	}
	r.settle()
}

func (r *rig) register(id string) {
	r.apply(pb.Watcher, &pb.Event{Body: &pb.Event_NodeUpdated{NodeUpdated: &pb.Node{Uid: id, Name: id, InstanceId: id, Ready: true}}})
}

// running returns a rig whose world holds these instances.
func running(t *testing.T, ids ...string) *rig {
	r := newRig(t)
	for _, id := range ids {
		r.instances = append(r.instances, listed(id, "old"))
	}
	r.pass(10 * time.Second)
	r.said(slices.Repeat([]string{"instance.updated"}, len(ids))...)
	return r
}

func TestOnlyChangesArePublished(t *testing.T) {
	r := running(t, "i-1")
	r.request("l1", 1)
	r.launch(only[*createFleet](r), "i-2")
	r.said("launch.started", "launch.succeeded")
	r.instances = []fleet.Listed{listed("i-1", "old"), {Instance: &pb.Instance{Id: "i-2"}}}
	r.pass(30 * time.Minute)
	r.said()

	r.instances = []fleet.Listed{{Instance: &pb.Instance{Id: "i-1", Stopping: true}}, {Instance: &pb.Instance{Id: "i-2"}, Terminated: true}}
	r.pass(time.Minute)
	r.said("instance.updated", "instance.terminated")

	r.types = []*pb.InstanceType{proto.CloneOf(r.types[0])}
	r.types[0].Prices[1].Micros++
	r.pass(15 * time.Minute)
	r.said("type.updated", "type.deleted")
}

func TestAbsenceEndsOnlyAnInstanceWithNoReadyNode(t *testing.T) {
	r := running(t, "i-gone", "i-ready")
	r.register("i-ready")
	r.instances = nil
	r.pass(5 * time.Minute)
	r.said()
	r.pass(time.Minute)
	if got := r.said("instance.terminated")[0].GetInstanceTerminated().GetInstanceId(); got != "i-gone" {
		t.Errorf("ended %s", got)
	}
	if len(r.core.presence) != 1 {
		t.Errorf("remembers %v", r.core.presence)
	}
}

func TestHeartbeatsStopWithEC2(t *testing.T) {
	r := running(t, "i-1")
	r.listFault = &nodeclass.Fault{Passing: true}
	if r.pass(10 * time.Minute); r.world.Stale(r.now, 30*time.Second) == "" {
		t.Error("the world is fresh")
	}
	r.listFault = nil
	if r.pass(10 * time.Second); r.world.Stale(r.now, 30*time.Second) != "" {
		t.Error("the world is stale")
	}
	r.said()
}

func TestANodeIsTerminatedOnlyOnceDrained(t *testing.T) {
	r := running(t, "i-1")
	r.register("i-1")
	r.retire("i-1")
	r.pass(time.Minute)
	r.idle()
	r.apply(pb.Steward, &pb.Event{Body: &pb.Event_NodeDrained{NodeDrained: &pb.Step{InstanceId: "i-1"}}})
	r.settle()
	r.settle(only[*terminateInstances](r))
	r.said("instance.updated")
	r.idle()
}

func TestAnInstanceThatLostItsTagIsLeft(t *testing.T) {
	r := running(t, "i-1")
	r.pass(10 * time.Second)
	r.instances = nil
	r.pass(10 * time.Second)
	r.retire("i-1")
	r.idle()
}

func TestARefusedBatchIsRetriedSingly(t *testing.T) {
	r := running(t, "i-1", "i-2")
	r.retire("i-1", "i-2")
	for _, fault := range []nodeclass.Fault{{Code: "RequestLimitExceeded", Passing: true}, {Code: "OperationNotPermitted"}} {
		batch := only[*terminateInstances](r)
		batch.failed(fault)
		r.settle(batch)
		r.pass(time.Second)
	}
	if len(r.tasks) != 2 {
		t.Fatalf("%d calls, want two", len(r.tasks))
	}
	r.tasks[0].failed(nodeclass.Fault{Code: "OperationNotPermitted"})
	r.settle(r.tasks...)
	if got := r.said("instance.updated")[0].GetInstanceUpdated().GetId(); got != "i-2" {
		t.Errorf("ended %s", got)
	}
}

func TestAPassingFaultKeepsTheLastResolution(t *testing.T) {
	r := newRig(t)
	r.resolveFault = &nodeclass.Fault{Message: "no route", Passing: true}
	r.pass(5 * time.Minute)
	r.restart()
	if problems := r.world.Resolutions["class"].GetProblems(); len(problems) > 0 {
		t.Fatalf("got %v", problems)
	}
	r.apply(pb.Watcher, &pb.Event{Body: &pb.Event_NodeclassUpdated{NodeclassUpdated: &pb.NodeClass{Uid: "class", Generation: 2}}})
	r.settle()
	if got := r.world.Resolutions["class"]; got.GetGeneration() != 2 || len(got.GetProblems()) != 1 {
		t.Fatalf("got %v, want a problem that says why the edit is not resolved", got)
	}
	r.resolveFault = nil
	if r.pass(time.Second); len(r.world.Resolutions["class"].GetProblems()) > 0 {
		t.Error("the problem stays")
	}
}

func TestAnInstancesImageAndNetworkArePublishedOnce(t *testing.T) {
	r := running(t, "i-1")
	r.instances = []fleet.Listed{fleet.ReadInstance(types.Instance{
		InstanceId: new("i-1"), ImageId: new("ami-1"), SubnetId: new("subnet-1"),
		SecurityGroups: []types.GroupIdentifier{{GroupId: new("sg-pods")}},
		NetworkInterfaces: []types.InstanceNetworkInterface{
			{Attachment: &types.InstanceNetworkInterfaceAttachment{}, Groups: []types.GroupIdentifier{{GroupId: new("sg-2")}, {GroupId: new("sg-1")}}},
			{Attachment: &types.InstanceNetworkInterfaceAttachment{DeviceIndex: new(int32(1))}, Groups: []types.GroupIdentifier{{GroupId: new("sg-pods")}}},
		},
	})}
	r.pass(time.Minute)
	got := r.said("instance.updated")[0].GetInstanceUpdated()
	if got.GetImageId() != "ami-1" || got.GetSubnetId() != "subnet-1" || !slices.Equal(got.GetSecurityGroupIds(), []string{"sg-1", "sg-2"}) {
		t.Errorf("published %v", got)
	}
	r.instances = []fleet.Listed{{Instance: &pb.Instance{Id: "i-1"}}}
	r.pass(time.Minute)
	r.said()
}
