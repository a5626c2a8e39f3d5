package launcher

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"joiner.sh/joiner/internal/aws/fleet"
	"joiner.sh/joiner/internal/aws/nodeclass"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestTheLoggedCallIsMade(t *testing.T) {
	r := newRig(t)
	r.request("l1", 2)
	request, state := only[*createFleet](r), r.world.Launches["l1"]
	call := request.call
	if call != state.GetCall() || call.GetClientToken() != "epoch-l1" || call.GetTags()[model.TagLaunch] != "l1" {
		t.Fatalf("made %v, logged %v", call, state.GetCall())
	}
	if got := fleet.Overrides(call)[0].GetSubnetId(); got != "a2" {
		t.Errorf("chose subnet %s, want a2, which has the most addresses", got)
	}
	if len(r.templates) != 2 {
		t.Errorf("%d templates, want one for each pod limit", len(r.templates))
	}
	for _, made := range r.templates {
		if made.Data.MetadataOptions.HttpTokens != "required" || !*made.Data.BlockDeviceMappings[0].Ebs.Encrypted {
			t.Errorf("%s lacks IMDSv2 or an encrypted disk", made.Name)
		}
	}
	r.launch(request, "i-1", "i-2")
	for _, event := range r.said("launch.started", "launch.succeeded") {
		if !slices.Equal(event.GetCauses(), []uint64{state.GetSequence()}) {
			t.Errorf("%s has causes %v, want the request", event.Type(), event.GetCauses())
		}
	}
	r.pass(time.Second)
	if len(r.world.Launches)+len(r.core.attempts) > 0 {
		t.Error("the launch is remembered")
	}
}

func TestFailures(t *testing.T) {
	const everything = " /c5.large/a/spot /c5.large/b/spot /m5.xlarge/a/spot /m5.xlarge/b/spot"
	// Codes are for c5.large in a and b, then m5.xlarge in a and b.
	for _, c := range []struct {
		whole    string
		codes    []string
		launched int
		want     string
	}{
		{codes: []string{"UnfulfillableCapacity", "", "InsufficientInstanceCapacity"}, want: "CAPACITY InsufficientInstanceCapacity: /c5.large/a/spot /m5.xlarge/a/spot"},
		{codes: []string{"", "UnfulfillableCapacity"}, launched: 1, want: "CAPACITY UnfulfillableCapacity: /c5.large/b/spot"},
		{whole: "InsufficientInstanceCapacity", want: "CAPACITY InsufficientInstanceCapacity:" + everything},
		{codes: []string{"Unsupported"}, want: "CAPACITY Unsupported: /c5.large/a/"},
		{codes: []string{"UnfulfillableCapacity", "InvalidParameterValue"}, want: "CONFIGURATION InvalidParameterValue: pool/c5.large/b/spot"},
		{codes: []string{"SpotMaxPriceTooLow", "InvalidAMIID.NotFound"}, want: "CONFIGURATION InvalidAMIID.NotFound: pool/c5.large/b/ /c5.large/a/spot"},
		{codes: []string{"", "", "InvalidParameterValue"}, launched: 1, want: "CONFIGURATION InvalidParameterValue: pool/m5.xlarge/a/spot"},
		{whole: "AuthFailure", want: "AUTHORIZATION AuthFailure: pool///"},
		{codes: []string{"AuthFailure.ServiceLinkedRoleCreationNotPermitted"}, want: "AUTHORIZATION AuthFailure.ServiceLinkedRoleCreationNotPermitted: pool///spot"},
		{codes: []string{"UnfulfillableCapacity", "MaxSpotInstanceCountExceeded"}, want: "QUOTA MaxSpotInstanceCountExceeded: /c5.large//spot /m5.xlarge//spot"},
		{codes: []string{"SomethingNew"}, want: "UNKNOWN SomethingNew: pool/c5.large/a/spot"},
		{want: "UNKNOWN NoReasonGiven: pool///spot"},
		{codes: []string{"UnfulfillableCapacity", "RequestLimitExceeded"}, want: "PASSING RequestLimitExceeded:"},
		{codes: []string{"InvalidLaunchTemplateId.NotFound"}, want: "PASSING InvalidLaunchTemplateId.NotFound:"},
		{codes: []string{codeSubnetFull}, want: "PASSING " + codeSubnetFull + ":"},
		{codes: []string{"", codeSubnetFull, "", codeSubnetFull}, want: "CAPACITY " + codeSubnetFull + ": pool//b/"},
	} {
		t.Run(c.want, func(t *testing.T) {
			r := newRig(t)
			r.request("l1", 2)
			request := only[*createFleet](r)
			if c.whole != "" {
				request.failed(nodeclass.Fault{Code: c.whole})
			}
			for i, code := range c.codes {
				if code != "" {
					request.refused = append(request.refused, fleet.Refused{Fault: nodeclass.Fault{Code: code}, Where: fleet.Overrides(request.call)[i]})
				}
			}
			r.launch(request, []string{"i-1"}[:c.launched]...)
			failure := r.events[len(r.events)-1].GetLaunchFailed()
			if got := summary(failure); got != c.want {
				t.Errorf("got %s", got)
			}
			for _, mark := range failure.GetMarks() {
				if !mark.GetUntil().AsTime().Equal(r.now.Add(3*time.Minute)) || mark.GetCode() == "" {
					t.Errorf("got the mark %v", mark)
				}
			}
			if len(r.world.Launches) > 0 || len(r.world.Instances) != c.launched {
				t.Errorf("%d open launches and %d instances", len(r.world.Launches), len(r.world.Instances))
			}
		})
	}
}

func TestAnUnknownOutcomeIsRepeatedPastTheDeadline(t *testing.T) {
	r := newRig(t)
	r.request("l1", 1)
	call := r.world.Launches["l1"].GetCall()
	for range 20 {
		request := only[*createFleet](r)
		if request.call != call {
			t.Fatalf("repeated %v", request.call)
		}
		request.failed(nodeclass.Fault{Passing: true})
		r.settle(request)
		r.idle()
		r.pass(10 * time.Second)
	}
	r.launch(only[*createFleet](r), "i-1")
	r.said("launch.started", "launch.succeeded")
}

func TestANewTermLooksForTheTagThenRepeats(t *testing.T) {
	r := newRig(t)
	r.request("found", 1)
	r.request("late", 1)
	r.instances = []fleet.Listed{listed("i-1", "found")}
	r.restart()
	request := only[*createFleet](r)
	if request.call != r.world.Launches["late"].GetCall() {
		t.Fatalf("made %v", request.call)
	}
	r.launch(request, "i-2")
	if len(r.world.Launches) > 0 || r.world.Boots["found-0"].GetInstanceId() != "i-1" || r.world.Boots["late-0"].GetInstanceId() != "i-2" {
		t.Errorf("boots are %v", r.world.Boots)
	}
}

func TestAStaleWorldLaunchesAndTerminatesNothing(t *testing.T) {
	r := newRig(t)
	r.request("l0", 1)
	r.launch(only[*createFleet](r), "i-1")
	r.request("logged", 1)
	request := only[*createFleet](r)
	r.watcherSilent = true
	r.pass(time.Minute)
	request.failed(nodeclass.Fault{Passing: true})
	r.settle(request)
	r.retire("i-1")
	r.request("new", 1)
	r.pass(20 * time.Second)
	r.idle()
	r.watcherSilent = false
	r.pass(5 * time.Second)
	if len(r.tasks) != 3 {
		t.Errorf("%d calls once the watcher is back, want two launches and a termination", len(r.tasks))
	}
}

func TestAThrottleInsideAnAnswerHoldsLaunchesBack(t *testing.T) {
	r := newRig(t)
	r.request("l0", 1)
	for i, pause := range []time.Duration{250 * time.Millisecond, 500 * time.Millisecond, time.Second} {
		request := only[*createFleet](r)
		request.refused = []fleet.Refused{{Fault: nodeclass.Fault{Code: "RequestLimitExceeded"}}}
		r.settle(request)
		r.request(fmt.Sprint("l", i+1), 1)
		r.pass(pause - time.Millisecond)
		r.idle()
		r.pass(time.Millisecond)
	}
	only[*createFleet](r)
}

func TestLaunchesArePaced(t *testing.T) {
	r := newRig(t)
	for i := range 60 {
		r.request(fmt.Sprint("l", i), 1)
	}
	burst := len(r.tasks)
	if r.pass(1100 * time.Millisecond); burst != 50 || len(r.tasks) != 55 {
		t.Errorf("%d calls at once and %d after a second, want 50 and 55", burst, len(r.tasks))
	}

	r = newRig(t)
	r.request("failed", 1000)
	r.settle(only[*createFleet](r)) // takes nothing from the bucket
	r.request("big", 1000)
	ids := make([]string, 1000)
	for i := range ids {
		ids[i] = fmt.Sprintf("i-%017d", i)
	}
	r.launch(only[*createFleet](r), ids...)
	r.request("next", 10)
	r.pass(4900 * time.Millisecond)
	r.idle()
	r.pass(200 * time.Millisecond)
	only[*createFleet](r)
	for _, event := range r.events {
		if size := proto.Size(event); size > 200<<10 {
			t.Errorf("%s has %d bytes", event.Type(), size)
		}
	}
}

func TestAMissingTemplateIsCreatedAgainForAWhile(t *testing.T) {
	r := newRig(t)
	r.request("l1", 1)
	start := r.now
	for r.world.Launches["l1"] != nil && r.now.Sub(start) < time.Hour {
		if len(r.templates) != 2 {
			t.Fatalf("%d templates, want two", len(r.templates))
		}
		clear(r.templates)
		request := only[*createFleet](r)
		request.failed(nodeclass.Fault{Code: "InvalidLaunchTemplateName.NotFoundException"})
		r.settle(request)
		r.pass(10 * time.Second)
	}
	got := summary(r.said("launch.started", "launch.failed")[1].GetLaunchFailed())
	if took := r.now.Sub(start); !strings.HasPrefix(got, "CONFIGURATION") || took != time.Minute {
		t.Errorf("got %s after %s", got, took)
	}
}

func TestTemplatesAreKeptWhileUsed(t *testing.T) {
	r := newRig(t)
	r.request("l1", 1)
	r.launch(only[*createFleet](r), "i-1")
	r.restart()
	r.templateFault = &nodeclass.Fault{Code: "ShouldHaveBeenReused"}
	r.request("l2", 1)
	request := only[*createFleet](r)
	if r.pass(2 * time.Hour); len(r.templates) != 2 {
		t.Fatal("an open call's templates were deleted")
	}
	r.launch(request, "i-2")
	if r.pass(61 * time.Minute); len(r.templates)+len(r.core.templates) > 0 {
		t.Errorf("%d templates are left, and %d remembered", len(r.templates), len(r.core.templates))
	}
}

func TestLaunchesThatCannotBePrepared(t *testing.T) {
	for _, c := range []struct {
		edit  func(*pb.Launch)
		fault *nodeclass.Fault
		want  string
	}{
		{func(l *pb.Launch) { l.Template.Labels = map[string]string{"a": "b c"} }, nil, "CONFIGURATION InvalidLaunch: pool///"},
		{func(l *pb.Launch) { l.Offerings = nil }, nil, "CONFIGURATION InvalidLaunch: pool///"},
		{func(l *pb.Launch) { l.Offerings = l.Offerings[:1]; l.Offerings[0].Zone = "z" }, nil, "CONFIGURATION InvalidLaunch: pool///"},
		{func(l *pb.Launch) { l.Template.NodeClassGeneration = 0 }, nil, "PASSING NodeClassChanged:"},
		{func(*pb.Launch) {}, &nodeclass.Fault{Code: "UnauthorizedOperation"}, "AUTHORIZATION UnauthorizedOperation: pool///"},
	} {
		r := newRig(t)
		r.templateFault = c.fault
		r.request("l1", 1, c.edit)
		if got := summary(r.said("launch.failed")[0].GetLaunchFailed()); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
		r.templateFault = nil
		r.request("l2", 1)
		only[*createFleet](r)
	}
}

func TestEFAInterfacesAreDeclaredOnlyWhenAskedFor(t *testing.T) {
	for efa, want := range map[bool][]int{false: {0, 0}, true: {0, 4}} {
		r := newRig(t)
		r.types[1].Devices = map[string]int64{model.EFA: 4}
		r.request("l1", 1, func(l *pb.Launch) { l.Template.Efa = efa })
		var got []int
		for _, used := range only[*createFleet](r).call.GetTemplates() {
			interfaces := r.templates[used.GetName()].Data.NetworkInterfaces
			got = append(got, len(interfaces))
			for card, i := range interfaces {
				if *i.InterfaceType != "efa" || int(*i.NetworkCardIndex) != card || int(*i.DeviceIndex) != min(card, 1) {
					t.Errorf("interface %d is %+v", card, i)
				}
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("with EFA %t the templates have %d interfaces, want %d", efa, got, want)
		}
	}
}

func TestNothingIsLaunchedOrTerminatedWhilePaused(t *testing.T) {
	r := newRig(t)
	r.request("l1", 1)
	r.launch(only[*createFleet](r), "i-1")
	pause := func(reason string) {
		r.apply(pb.Watcher, &pb.Event{Body: &pb.Event_NamespaceUpdated{NamespaceUpdated: &pb.Namespace{Uid: "system", Paused: reason}}})
		r.settle()
	}
	pause("maintenance")
	r.retire("i-1")
	r.request("l2", 1)
	r.pass(20 * time.Second)
	r.idle()
	if pause(""); len(r.tasks) != 2 {
		t.Errorf("after the pause got %+v, want a launch and a termination", r.tasks)
	}
}
