package ec2sim_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"joiner.sh/joiner/e2e/stack/ec2sim/control"
)

func TestFaultsApplyInOrderAndRunOut(t *testing.T) {
	a := newAccount(t).withTemplate()
	for _, f := range []control.Fault{
		{Action: "CreateFleet", Code: "Mystery", CapacityType: control.Spot},
		{Action: "CreateFleet", Code: "UnauthorizedOperation", Count: 2},
		{Action: "CreateFleet", Code: "VcpuLimitExceeded", Count: 1, Inside200: true},
	} {
		a.ok(a.control.Inject(t.Context(), f))
	}
	for range 2 {
		is(a, "code", code(a.ec2.CreateFleet(t.Context(), oneM5())), "UnauthorizedOperation")
	}
	a.launches(oneM5(), "[m5.large:VcpuLimitExceeded]")
	a.launches(oneM5(), "[1*m5.large:on-demand]")
	spot := fleet(1, control.Spot, in(subnetA, "m5.large"))
	is(a, "spot", code(a.ec2.CreateFleet(t.Context(), spot)), "Mystery")
	a.ok(a.control.ClearFaults(t.Context()))
	a.launches(spot, "[1*m5.large:spot]")

	var outcomes []string
	for _, call := range a.calls("CreateFleet") {
		outcomes = append(outcomes, call.Fleet.CapacityType+":"+call.Outcome)
	}
	is(a, "calls", outcomes, "[on-demand:UnauthorizedOperation on-demand:UnauthorizedOperation on-demand:OK on-demand:OK spot:Mystery spot:OK]")
}

func TestAHeldReplyWaitsForRelease(t *testing.T) {
	a := newAccount(t).withTemplate()
	a.ok(a.control.Inject(t.Context(), control.Fault{Action: "CreateFleet", Reply: control.Hold, Count: 1}))
	outcome := make(chan string, 1)
	go func() { outcome <- code(a.ec2.CreateFleet(t.Context(), oneM5())) }()
	a.eventually("the instance exists", func() bool { return len(a.instances()) == 1 })
	is(a, "the listed reply", a.calls("CreateFleet")[0].Reply, "hold")
	is(a, "answers before the release", len(outcome), "0")
	a.ok(a.control.Release(t.Context()))
	is(a, "the answer", <-outcome, "OK")
}

func TestADroppedReplyIsRecoveredByItsToken(t *testing.T) {
	a := newAccount(t).withTemplate()
	a.ok(a.control.Inject(t.Context(), control.Fault{Action: "CreateFleet", Reply: control.Drop, Count: 1}))
	input := oneM5()
	input.ClientToken = new("token")
	if _, err := a.ec2.CreateFleet(t.Context(), input); err == nil {
		t.Fatal("the reply arrived")
	}
	launched := a.instances()[0].ID
	ids, _ := a.launch(input)
	is(a, "the repeat", ids, "["+launched+"]")
}

func TestTheControlAPIExplainsMistakes(t *testing.T) {
	a := newAccount(t)
	a.ok(a.control.Healthz(t.Context()))
	for _, tc := range []struct{ method, path, body, want string }{
		{"POST", "outages", `{"zone": "us-east-1a"}`, "no offering matches"},
		{"POST", "outages", `{"type": "m5.large"}`, `unknown field "type"`},
		{"POST", "outages", "", "must be a JSON object"},
		{"DELETE", "outages?type=m5.large", "", `unknown parameter "type"`},
		{"DELETE", "outages", `{"zone": "us-west-2a"}`, "in the query"},
		{"POST", "faults", `{"action": "createfleet", "code": "X"}`, `"createfleet" is not one of`},
		{"POST", "faults", `{"action": "CreateFleet"}`, "either code or reply"},
		{"POST", "faults", `{"action": "CreateTags", "code": "X", "inside200": true}`, "only to CreateFleet"},
		{"POST", "dark-zones", `{"zone": "us-east-1a"}`, "zone must be one of"},
		{"PUT", "balancer", `{"deregistrationDelay": "-1s"}`, "cannot be negative"},
		{"PUT", "quirks", `{"instanceType": "m5.huge", "neverReady": true}`, "no offering matches"},
		{"PUT", "quirks", `{"sickDevices": -1}`, "cannot be negative"},
		{"PUT", "quirks", `{"taint": "slow"}`, "the effect must be"},
		{"PUT", "quirks", `{"taint": "slow:NoSchedule", "taintFor": "soon"}`, "invalid duration"},
	} {
		req, err := http.NewRequestWithContext(t.Context(), tc.method, a.url+"/sim/"+tc.path, strings.NewReader(tc.body))
		a.ok(err)
		resp, err := http.DefaultClient.Do(req)
		a.ok(err)
		body, err := io.ReadAll(resp.Body)
		a.ok(err)
		a.ok(resp.Body.Close())
		if resp.StatusCode != http.StatusBadRequest || !strings.Contains(string(body), tc.want) {
			t.Errorf("%s %s %s: got %s %q, want a 400 with %q", tc.method, tc.path, tc.body, resp.Status, body, tc.want)
		}
	}
}
