package launcher

import (
	"testing"
	"time"

	"joiner.sh/joiner/internal/nodeclass"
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
		{"Something else is wrong.", true, "CONFIGURATION InvalidFleetConfiguration: pool///spot"},
	} {
		r := newRig(t)
		r.request("l1", 1)
		fleet := only[*createFleet](r)
		fleet.refused = []refused{{Fault: nodeclass.Fault{Code: "InvalidFleetConfiguration", Message: c.message}}}
		if c.named {
			fleet.refused[0].where = overrides(fleet.call)[0]
		}
		r.settle(fleet)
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
			fleet := only[*createFleet](r)
			fleet.failed(fault)
			r.settle(fleet)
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
