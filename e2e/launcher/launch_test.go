package launcher_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"joiner.sh/joiner/e2e/stack/ec2sim"
	"joiner.sh/joiner/e2e/stack/ec2sim/control"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func scopes(failure *pb.LaunchFailure) (marks []string) {
	for _, m := range failure.GetMarks() {
		marks = append(marks, fmt.Sprintf("%s/%s/%s/%s", m.GetPoolUid(), m.GetInstanceType(), m.GetZone(), model.CapacityTypeName(m.GetCapacityType())))
	}
	slices.Sort(marks)
	return marks
}

func TestNoCapacityThenOnDemand(t *testing.T) {
	r := newRig(newAccount(t))
	r.check(r.sim.TakeCapacity(t.Context(), control.Outage{CapacityType: control.Spot}))
	r.request("l1", 1, spot, "m5.large")
	_, failure := r.outcome("l1")
	if failure.GetClass() != pb.FailureClass_FAILURE_CLASS_CAPACITY || failure.GetCode() != "UnfulfillableCapacity" ||
		!slices.Equal(scopes(failure), []string{"/m5.large/us-west-2a/spot", "/m5.large/us-west-2b/spot"}) {
		t.Errorf("got %v", failure)
	}
	r.request("l2", 1, onDemand, "m5.large")
	offering, live := r.launched("l2").GetOffering(), r.live()
	if len(live) != 1 || live[0].Zone != offering.GetZone() || live[0].CapacityType != control.OnDemand ||
		live[0].Tags[model.TagCluster] != "test" || live[0].Tags[model.TagPool] != "web" || live[0].Tags[model.TagLaunch] != "l2" {
		t.Errorf("published %v, and EC2 has %+v", offering, live)
	}
}

func TestPartialFulfilment(t *testing.T) {
	r := newRig(newAccount(t))
	r.check(r.sim.TakeCapacity(t.Context(), control.Outage{Remaining: 2}))
	r.request("l1", 5, onDemand, "c5.large", "m5.xlarge")
	instances, failure := r.outcome("l1")
	if len(instances) != 2 || len(r.live()) != 2 || failure.GetCode() != "InsufficientInstanceCapacity" || len(failure.GetMarks()) != 4 {
		t.Errorf("got %v and %v", instances, failure)
	}
}

func TestShortagesBesideACompleteFleetAreMarked(t *testing.T) {
	r := newRig(newAccount(t))
	r.check(r.sim.TakeCapacity(t.Context(), control.Outage{InstanceType: "c5.large", Zone: zoneA}))
	r.request("l1", 1, spot, "c5.large", "m5.xlarge")
	r.launched("l1")
	r.follower.View(func(w *world.World) {
		if got := scopes(&pb.LaunchFailure{Marks: w.SortedMarks()}); !slices.Equal(got, []string{"/c5.large/us-west-2a/spot"}) {
			t.Errorf("marked %q", got)
		}
	})
}

func TestACrashBetweenCallAndOutcomeBuysOnce(t *testing.T) {
	for name, test := range map[string]struct {
		delay time.Duration
		calls int
	}{"listed at once": {0, 1}, "listed late": {time.Hour, 2}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(newAccount(t, func(c *ec2sim.Config) { c.Cloud.VisibilityDelay = test.delay }))
			r.inject(control.Fault{Action: "CreateFleet", Count: 1, Reply: control.Hold})
			r.request("l1", 1, spot, "m5.large", "m6g.xlarge")
			r.await("the call", func() bool { return len(r.live()) == 1 })
			r.stop()
			r.start()
			instance, live := r.launched("l1"), r.live()
			if calls := r.calls("CreateFleet"); len(live) != 1 || live[0].ID != instance.GetId() || len(calls) != test.calls {
				t.Errorf("published %v; EC2 has %+v after %+v", instance, live, calls)
			}
		})
	}
}

func TestUnknownOutcomesLoseNothing(t *testing.T) {
	r := newRig(newAccount(t, func(c *ec2sim.Config) { c.Cloud.VisibilityDelay = time.Hour }))
	r.inject(control.Fault{Action: "CreateLaunchTemplate", Count: 2, Code: "RequestLimitExceeded"})
	r.inject(control.Fault{Action: "CreateFleet", Count: 3, Code: "RequestLimitExceeded"})
	r.inject(control.Fault{Action: "CreateFleet", Count: 1, Code: "InternalError"})
	r.inject(control.Fault{Action: "CreateFleet", Count: 1, Reply: control.Drop})
	r.request("l1", 1, spot, "m5.large")
	r.launched("l1")
	calls := r.calls("CreateFleet")
	if len(r.live()) != 1 || len(calls) != 6 || slices.ContainsFunc(calls, func(c control.Call) bool { return c.Token != calls[0].Token }) {
		t.Errorf("%d instances after %+v", len(r.live()), calls)
	}

	r.inject(control.Fault{Action: "CreateFleet", Count: 1, Code: "RequestLimitExceeded", Inside200: true})
	r.request("l2", 1, spot, "m5.large")
	if _, failure := r.outcome("l2"); failure.GetClass() != pb.FailureClass_FAILURE_CLASS_PASSING || len(failure.GetMarks()) > 0 {
		t.Errorf("got %v", failure)
	}
	families, err := r.env.Registry.Gather()
	r.check(err)
	var throttles float64
	for _, family := range families {
		for _, series := range family.GetMetric() {
			if family.GetName() == "joiner_aws_throttles_total" {
				throttles += series.GetCounter().GetValue()
			}
		}
	}
	if throttles != 6 {
		t.Errorf("counted %v throttles, want 6", throttles)
	}
}

func TestAFullSubnetLeavesItsZoneUsable(t *testing.T) {
	r := newRig(newAccount(t))
	r.check(r.sim.TakeCapacity(t.Context(), control.Outage{Zone: zoneB}))
	r.check(r.sim.TakeCapacity(t.Context(), control.Outage{SubnetID: "*a001", Code: "InsufficientFreeAddressesInSubnet"}))
	r.request("l1", 1, onDemand, "m5.large")
	if _, failure := r.outcome("l1"); !slices.Equal(scopes(failure), []string{"/m5.large/us-west-2b/on-demand"}) {
		t.Errorf("got %v", failure)
	}
	r.request("l2", 1, onDemand, "m5.large")
	if got := r.launched("l2").GetOffering().GetZone(); got != zoneA {
		t.Errorf("launched in %s", got)
	}
}

func TestTemplatesAreReusedAndRecreated(t *testing.T) {
	r := newRig(newAccount(t))
	launch := func(id string, wantCreated int) {
		r.request(id, 1, spot, "m5.large", "c6g.large")
		if r.launched(id); len(r.calls("CreateLaunchTemplate")) != wantCreated {
			t.Fatalf("%s: %+v, want %d calls", id, r.calls("CreateLaunchTemplate"), wantCreated)
		}
	}
	launch("l1", 1)
	launch("l2", 1)
	client := ec2.NewFromConfig(r.access)
	templates, err := client.DescribeLaunchTemplates(t.Context(), &ec2.DescribeLaunchTemplatesInput{})
	r.check(err)
	_, err = client.DeleteLaunchTemplate(t.Context(), &ec2.DeleteLaunchTemplateInput{LaunchTemplateId: templates.LaunchTemplates[0].LaunchTemplateId})
	r.check(err)
	launch("l3", 2)
}

func TestAProvisionersOwnTemplateIsUsed(t *testing.T) {
	r := newRig(newAccount(t))
	image := r.resolve(func(*pb.NodeClass) {}).Resolution.GetImages()[0].GetId()
	_, err := ec2.NewFromConfig(r.access).CreateLaunchTemplate(t.Context(), &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: new("theirs"), LaunchTemplateData: &types.RequestLaunchTemplateData{ImageId: &image},
	})
	r.check(err)
	class := defaultClass()
	class.Generation, class.Name, class.LaunchTemplate = 2, model.ProvisionerClassPrefix+"web", "theirs"
	r.publish(r.watcher, &pb.Event{Body: &pb.Event_NodeclassUpdated{NodeclassUpdated: class}})
	r.request("l1", 1, spot, "m5.large", "m5.xlarge")
	if r.launched("l1"); len(r.calls("CreateLaunchTemplate")) != 1 || r.live()[0].ImageID != image {
		t.Errorf("got %+v after %+v", r.live(), r.calls("CreateLaunchTemplate"))
	}
}

func TestEveryFamilyBoots(t *testing.T) {
	r := newRig(newAccount(t))
	for i, edit := range []func(*pb.NodeClass){
		func(c *pb.NodeClass) { c.UserData, c.AssociatePublicIp = "#!/bin/bash\necho hi", new(false) },
		func(c *pb.NodeClass) { c.Family, c.UserData = pb.ImageFamily_IMAGE_FAMILY_AL2, "echo hi" },
		func(c *pb.NodeClass) {
			c.Family, c.UserData = pb.ImageFamily_IMAGE_FAMILY_BOTTLEROCKET, "settings.motd = 'hi'"
		},
		func(c *pb.NodeClass) { c.RaidInstanceStore = true },
		func(c *pb.NodeClass) {
			c.Family, c.ImageTerms[0].AliasFamily = pb.ImageFamily_IMAGE_FAMILY_CUSTOM, pb.ImageFamily_IMAGE_FAMILY_AL2
			c.UserData = "#!/bin/bash\n/etc/eks/bootstrap.sh test"
		},
	} {
		class := defaultClass()
		class.Generation = int64(i + 2)
		class.Kubelet = &pb.Kubelet{KubeReserved: map[string]string{"cpu": "200m"}, EvictionHard: map[string]string{"memory.available": "5%"}}
		edit(class)
		r.publish(r.watcher, &pb.Event{Body: &pb.Event_NodeclassUpdated{NodeclassUpdated: class}})
		for _, name := range []string{"m5.large", "m6g.large", "g4dn.xlarge"} {
			id := fmt.Sprint(name, i)
			r.request(id, 1, onDemand, name)
			r.launched(id)
		}
	}
	for _, instance := range r.live() {
		if instance.JoinProblem != "" {
			t.Errorf("%s: %s", instance.Tags[model.TagLaunch], instance.JoinProblem)
		}
	}
}

func TestForeignInstancesAreUntouched(t *testing.T) {
	r := newRig(newAccount(t))
	r.request("l1", 1, onDemand, "m5.large")
	own := r.launched("l1").GetId()
	made := r.calls("CreateFleet")[0].Fleet.Overrides[0]

	client := ec2.NewFromConfig(r.access)
	_, err := client.CreateLaunchTemplate(t.Context(), &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: new("theirs"), LaunchTemplateData: &types.RequestLaunchTemplateData{ImageId: &made.ImageID},
	})
	r.check(err)
	fleet, err := client.CreateFleet(t.Context(), &ec2.CreateFleetInput{
		Type:                        types.FleetTypeInstant,
		TargetCapacitySpecification: &types.TargetCapacitySpecificationRequest{TotalTargetCapacity: new(int32(1)), DefaultTargetCapacityType: "spot"},
		LaunchTemplateConfigs: []types.FleetLaunchTemplateConfigRequest{{
			LaunchTemplateSpecification: &types.FleetLaunchTemplateSpecificationRequest{LaunchTemplateName: new("theirs"), Version: new("1")},
			Overrides:                   []types.FleetLaunchTemplateOverridesRequest{{InstanceType: "m5.large", SubnetId: &made.SubnetID}},
		}},
		TagSpecifications: []types.TagSpecification{{ResourceType: types.ResourceTypeInstance, Tags: []types.Tag{
			{Key: new(model.TagCluster), Value: new("test-2")}, {Key: new(model.TagLaunch), Value: new("l1")},
		}}},
	})
	r.check(err)
	foreign, polls := fleet.Instances[0].InstanceIds[0], len(r.calls("DescribeInstances"))
	r.await("two listings", func() bool { return len(r.calls("DescribeInstances")) >= polls+2 })

	for _, id := range []string{foreign, own} {
		r.publish(r.scheduler, &pb.Event{Body: &pb.Event_NodeRetired{NodeRetired: &pb.Retirement{InstanceId: id}}})
	}
	r.awaitWorld("the termination", func(w *world.World) bool { return w.Ended[own] != nil && len(w.Instances) == 0 })
	if live := r.live(); len(live) != 1 || live[0].ID != foreign {
		t.Errorf("EC2 has %+v, want only %s", live, foreign)
	}
}

func TestItWaitsForEC2AndOutlivesTheLog(t *testing.T) {
	a := newAccount(t)
	a.inject(control.Fault{Action: "DescribeInstances", Code: "Unavailable"})
	r := newRig(a)
	r.request("l1", 1, spot, "m5.large")
	r.await("some tries", func() bool { return len(r.calls("DescribeInstances")) >= 5 })
	if len(r.calls("CreateFleet")) > 0 || r.env.Ready() == nil {
		t.Fatal("it acts, or says that it is ready, without a listing")
	}
	r.check(r.sim.ClearFaults(t.Context()))
	first := r.launched("l1").GetId()

	r.nats.Wipe()
	r.beginLog()
	r.awaitWorld("a sync in the new log", func(w *world.World) bool {
		return w.Epoch == r.scheduler.Epoch() && w.Stale(time.Now(), time.Hour) == "" && w.Instances[first].GetInherited()
	})
	r.request("l1", 1, spot, "m5.large")
	r.await("a second instance for the same launch ID", func() bool { return len(r.live()) == 2 })
}
