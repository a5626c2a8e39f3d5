package simulate_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"joiner.sh/joiner/internal/history/simulate"
	"joiner.sh/joiner/internal/kube/manifest"
)

const singleReplica = `
{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: default}, spec: {template: {spec: {requirements: []}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: api}, spec: {strategy: {type: %s}, selector: {matchLabels: {app: api}},
  template: {metadata: {labels: {app: api}, annotations: {joiner.sh/surge: "%t"}}, spec: {containers: [{name: main, resources: {requests: {cpu: 1}}}]}}}}`

func TestASingleReplicaOnADriftedNode(t *testing.T) {
	for name, test := range map[string]struct {
		strategy string
		optedIn  bool
		podStart time.Duration
		want     string
	}{
		"that opted in":             {"RollingUpdate", true, time.Minute, "no downtime"},
		"that did not":              {"RollingUpdate", false, time.Minute, "downtime"},
		"that allows no second pod": {"Recreate", true, time.Minute, "downtime"},
		"that starts too slowly":    {"RollingUpdate", true, 15 * time.Minute, "kept"},
	} {
		t.Run(name, func(t *testing.T) {
			var set manifest.Set
			if err := set.Read("api.yaml", strings.NewReader(fmt.Sprintf(singleReplica, test.strategy, test.optedIn))); err != nil {
				t.Fatal(err)
			}
			in, err := simulate.FromManifests(&set, manifest.Offline{})
			if err != nil {
				t.Fatal(err)
			}
			in.PodStart = test.podStart
			in.Timeline = []simulate.Step{{At: 20 * time.Minute, Action: simulate.Image, Target: "*"}, {At: time.Hour, Action: simulate.End}}
			ledger, err := simulate.Run(t.Context(), in)
			if err != nil || len(ledger.Pods) < 2 {
				t.Fatalf("got %+v and %v, want a second pod", ledger, err)
			}
			got := "downtime"
			switch old, next := ledger.Pods[0], ledger.Pods[1]; {
			case old.Stopped == nil && next.Stopped != nil:
				got = "kept"
			case old.Stopped == nil || next.Ready == nil:
				got = "stuck"
			case *next.Ready <= *old.Stopped:
				got = "no downtime"
			}
			if got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}
