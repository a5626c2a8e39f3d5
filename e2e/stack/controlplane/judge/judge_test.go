package judge

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

const (
	node = `{"metadata":{"name":"n","labels":{"host":"n"}},"status":{"allocatable":{"cpu":"2","pods":"9"}}}`
	// These have limits alone, so they ask for nothing without the API server's defaults.
	small   = `"containers":[{"name":"c","image":"i","resources":{"limits":{"cpu":"500m"}}}]`
	large   = `"containers":[{"name":"c","image":"i","resources":{"limits":{"cpu":"1800m"}}}]`
	placeA  = `"placements":[{"pod":"x/a","node":"n"}]`
	placeAB = `"placements":[{"pod":"x/a","node":"n"},{"pod":"x/b","node":"n"}]`
)

func pod(name, app, spec string) string {
	return fmt.Sprintf(`{"metadata":{"namespace":"x","name":%q,"labels":{"app":%q}},"spec":{%s}}`, name, app, spec)
}

func daemonSet(spec string) string {
	return `"daemonSets":[{"metadata":{"namespace":"x","name":"d"},"spec":{"template":{"spec":{` + spec + `}}}}]`
}

func TestVerdicts(t *testing.T) {
	const selector = `"topologyKey":"host","labelSelector":{"matchLabels":{"app":"db"}}`
	const nearDB = `,"affinity":{"podAffinity":{"requiredDuringSchedulingIgnoredDuringExecution":[{` + selector + `}]}}`
	const loneDB = `,"topologySpreadConstraints":[{"maxSkew":1,"minDomains":2,"whenUnsatisfiable":"DoNotSchedule",` + selector + `}]`
	for _, tc := range []struct{ name, pods, rest, want string }{
		{"room", pod("a", "web", large), placeA, "accepted"},
		{"no room", pod("a", "web", large) + "," + pod("b", "web", small), placeAB, "x/b NodeResourcesFit"},
		{"a DaemonSet takes room", pod("a", "web", large), placeA + "," + daemonSet(small), "x/a NodeResourcesFit"},
		{"a DaemonSet runs elsewhere", pod("a", "web", large), placeA + "," + daemonSet(small+`,"nodeSelector":{"host":"m"}`), "accepted"},
		{"a pod waits for a later one", pod("a", "web", small+nearDB) + "," + pod("b", "db", small), placeAB, "reordered"},
		{"a pod must go first", pod("a", "db", small) + "," + pod("b", "db", small+loneDB), placeAB, "reordered"},
		{"no order works", pod("a", "db", small+loneDB) + "," + pod("b", "db", small+loneDB), placeAB, "x/b PodTopologySpread"},
		{
			"a probe fits one variant", pod("a", "web", small+`,"nodeSelector":{"team":"red"}`),
			`"probes":[{"pods":["x/a"],"node":` + strings.ReplaceAll(node, `"n"`, `"m"`) + `,"variants":[{"team":"blue"},{"team":"red"}]}]`,
			"x/a fits map[team:red]",
		},
		{"an invalid pod", pod("a", "web", ""), placeA, "pod x/a is invalid: spec.containers: Required value"},
		{"an unknown pod", "", placeA, `pod "x/a" is not a pending pod of the case`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var out bytes.Buffer
			if err := Serve(t.Context(), strings.NewReader(`{"nodes":[`+node+`],"pods":[`+tc.pods+`],`+tc.rest+`}`), &out); err != nil {
				t.Fatal(err)
			}
			var v Verdict
			if err := json.Unmarshal(out.Bytes(), &v); err != nil {
				t.Fatal(err)
			}
			if got := summary(v); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func summary(v Verdict) string {
	switch {
	case v.Error != "":
		return v.Error
	case len(v.Rejected) > 0:
		return v.Rejected[0].Pod + " " + v.Rejected[0].Plugin
	case len(v.Fits) > 0:
		return fmt.Sprint(v.Fits[0].Pod, " fits ", v.Fits[0].Variant)
	case v.Reordered:
		return "reordered"
	}
	return "accepted"
}

func TestBadInputNamesItsCase(t *testing.T) {
	var out bytes.Buffer
	err := Serve(t.Context(), strings.NewReader(`{} {"nodez":[]}`), &out)
	if want := `reading case 2: json: unknown field "nodez"`; err == nil || err.Error() != want || out.String() != "{}\n" {
		t.Errorf("got error %v after %q, want %s after one verdict", err, &out, want)
	}
}
