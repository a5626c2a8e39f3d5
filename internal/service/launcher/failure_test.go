package launcher

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"joiner.sh/joiner/internal/aws/fleet"
	"joiner.sh/joiner/internal/aws/nodeclass"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestATypeThatItsZoneLacksLeavesThePoolAlone(t *testing.T) {
	const lacks = "Your requested instance type (c5.large) is not supported in your requested Availability Zone (a)."
	for _, c := range []struct {
		message string
		named   bool
		want    string
	}{
		{lacks, true, "CAPACITY InvalidFleetConfiguration: /c5.large/a/"},
		{lacks, false, "CONFIGURATION InvalidFleetConfiguration: pool///spot"},
		{"Something else is wrong.", true, "CONFIGURATION InvalidFleetConfiguration: pool/c5.large/a/spot"},
	} {
		r := newRig(t)
		r.request("l1", 1)
		request := only[*createFleet](r)
		request.refused = []fleet.Refused{{Fault: nodeclass.Fault{Code: "InvalidFleetConfiguration", Message: c.message}}}
		if c.named {
			request.refused[0].Where = fleet.Overrides(request.call)[0]
		}
		r.settle(request)
		if got := summary(r.said("launch.started", "launch.failed")[1].GetLaunchFailed()); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestOnlyServerErrorsEndTheRepeats(t *testing.T) {
	r := newRig(t)
	r.request("l1", 1)
	answer := func(minutes int, fault nodeclass.Fault) {
		for range minutes {
			request := only[*createFleet](r)
			request.failed(fault)
			r.settle(request)
			r.pass(time.Minute)
		}
	}
	server := nodeclass.Fault{Code: "InternalError", Passing: true, Server: true}
	answer(7, nodeclass.Fault{Code: "RequestLimitExceeded", Passing: true})
	answer(4, server)
	answer(7, nodeclass.Fault{Passing: true})
	answer(5, server)
	r.said("launch.started")
	answer(1, server)
	if got := summary(r.said("launch.failed")[0].GetLaunchFailed()); got != "UNKNOWN InternalError: pool///spot" {
		t.Errorf("got %s", got)
	}
	r.idle()
}

// fails answers a new launch with errors inside a 200, one for each override in turn, and returns its failure.
func (r *rig) fails(id string, faults []nodeclass.Fault, edits ...func(*pb.Launch)) *pb.LaunchFailure {
	r.t.Helper()
	r.request(id, 1, edits...)
	for len(r.tasks) == 0 && r.now.Before(r.world.Launches[id].GetLaunch().GetDeadline().AsTime()) {
		r.pass(250 * time.Millisecond)
	}
	request := only[*createFleet](r)
	for i, o := range fleet.Overrides(request.call) {
		request.refused = append(request.refused, fleet.Refused{Fault: faults[min(i, len(faults)-1)], Where: o})
	}
	r.settle(request)
	return r.said("launch.started", "launch.failed")[1].GetLaunchFailed()
}

func TestAnErrorOfSomeOfferingsSparesThePool(t *testing.T) {
	const c5 = " pool/c5.large/a/spot pool/c5.large/b/spot"
	const m5 = " pool/m5.xlarge/a/spot pool/m5.xlarge/b/spot"
	invalid, short := nodeclass.Fault{Code: "InvalidParameterValue"}, nodeclass.Fault{Code: "InsufficientInstanceCapacity"}
	denied, asIs := nodeclass.Fault{Code: "UnauthorizedOperation"}, func(*pb.Launch) {}
	for _, c := range []struct {
		name   string
		faults []nodeclass.Fault
		edit   func(*pb.Launch)
		want   string
	}{
		{"one type", []nodeclass.Fault{invalid, invalid, short}, asIs, "CONFIGURATION InvalidParameterValue:" + c5 + " /m5.xlarge/a/spot /m5.xlarge/b/spot"},
		{"a policy against one type", []nodeclass.Fault{denied, denied, short}, asIs, "AUTHORIZATION UnauthorizedOperation:" + c5 + " /m5.xlarge/a/spot /m5.xlarge/b/spot"},
		{"a pod's only type", []nodeclass.Fault{invalid}, func(l *pb.Launch) { l.Offerings = l.Offerings[:2] }, "CONFIGURATION InvalidParameterValue:" + c5},
		{"a pod's EFA", []nodeclass.Fault{invalid}, func(l *pb.Launch) { l.Template.Efa = true }, "CONFIGURATION InvalidParameterValue:" + c5 + m5},
		{"every type", []nodeclass.Fault{invalid}, asIs, "CONFIGURATION InvalidParameterValue: pool///spot"},
		{"a security group", []nodeclass.Fault{{Code: "InvalidGroup.NotFound"}, {Code: "UnfulfillableCapacity"}}, asIs, "CONFIGURATION InvalidGroup.NotFound: pool///"},
	} {
		if got := summary(newRig(t).fails("l1", c.faults, c.edit)); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestWhatEC2DoesNotSeeYetIsTriedForAWhile(t *testing.T) {
	for _, fault := range []nodeclass.Fault{
		{Code: "InvalidParameterValue", Message: "Value (node) for parameter iamInstanceProfile.name is invalid. Invalid IAM Instance Profile name"},
		{Code: "InvalidLaunchTemplateId.NotFound"},
	} {
		r, faults := newRig(t), []nodeclass.Fault{fault, {Code: "UnfulfillableCapacity"}}
		for day := range 2 {
			start, tries := r.now, 0
			for ; tries < 20; tries++ {
				if failure := r.fails(fmt.Sprint(day, "-", tries), faults); len(failure.GetMarks()) > 0 {
					if got, want := summary(failure), "CONFIGURATION "+fault.Code+": pool///"; got != want {
						t.Errorf("got %s, want %s", got, want)
					}
					break
				}
			}
			if took := r.now.Sub(start); took < 45*time.Second || took > time.Minute {
				t.Errorf("%s marked the pool after %s and %d tries", fault.Code, took, tries)
			}
			r.pass(time.Hour)
		}
	}
}

func TestAClassThatWaitsHoldsNoOtherBack(t *testing.T) {
	r := newRig(t)
	r.apply(pb.Watcher, &pb.Event{Body: &pb.Event_NodeclassUpdated{NodeclassUpdated: &pb.NodeClass{Uid: "other", Name: "other", Generation: 1}}})
	r.settle()
	r.events = nil
	r.fails("l1", []nodeclass.Fault{{Code: "InvalidLaunchTemplateId.NotFound"}})
	r.request("l2", 1)
	r.request("l3", 1, func(l *pb.Launch) { l.Template.NodeClassUid = "other" })
	if got := only[*createFleet](r).call.GetLaunchId(); got != "l3" {
		t.Errorf("launched %s", got)
	}
}

func TestEventsAreSmallWhateverEC2Says(t *testing.T) {
	long := strings.Repeat("é", 50_000)
	for _, launched := range []int{0, 999} {
		r := newRig(t)
		r.request("l1", 1000, func(l *pb.Launch) {
			for i := range 1000 {
				made := proto.CloneOf(r.types[0])
				made.Name = fmt.Sprint("c", i, ".large")
				r.apply(pb.Launcher, &pb.Event{Body: &pb.Event_TypeUpdated{TypeUpdated: made}})
				l.Offerings = append(l.Offerings, &pb.Offering{InstanceType: made.GetName(), Zone: "a", CapacityType: pb.CapacityType_CAPACITY_TYPE_SPOT})
			}
		})
		request := only[*createFleet](r)
		for _, o := range fleet.Overrides(request.call)[1:] {
			request.refused = append(request.refused, fleet.Refused{Fault: nodeclass.Fault{Code: "x" + long, Message: long}, Where: o})
		}
		for i := range launched {
			seen := listed(fmt.Sprint("i-", i), "l1")
			seen.Instance.Pool = long[:1024] // anyone may edit a tag
			r.instances = append(r.instances, seen)
		}
		r.pass(10 * time.Second)
		r.settle(request)
		if len(r.world.Launches) > 0 || len(r.world.Instances) != launched {
			t.Errorf("%d launches are open, with %d instances", len(r.world.Launches), len(r.world.Instances))
		}
		for _, event := range r.events {
			if data, err := proto.Marshal(event); err != nil || len(data) > 512<<10 {
				t.Errorf("%s has %d bytes: %v", event.Type(), len(data), err)
			}
		}
	}
}
