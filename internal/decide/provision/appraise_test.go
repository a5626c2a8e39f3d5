package provision_test

import (
	"bytes"
	"slices"
	"testing"

	"joiner.sh/joiner/internal/decide"
	"joiner.sh/joiner/internal/decide/provision"
	"joiner.sh/joiner/internal/decide/snapshot"
	"joiner.sh/joiner/internal/decide/workload"
	"joiner.sh/joiner/internal/kube/manifest"
)

func plannerOf(t *testing.T, manifests []byte) *provision.Planner {
	t.Helper()
	var set manifest.Set
	if err := set.Read("manifests", bytes.NewReader(slices.Concat(workload.Pool(workload.OnDemand), manifests))); err != nil {
		t.Fatal(err)
	}
	w, err := set.World(manifest.Offline{})
	if err != nil {
		t.Fatal(err)
	}
	s := snapshot.New(w)
	return provision.NewPlanner(s, decide.DefaultSettings(), w.Time, s.Hosts(), s.Waiting())
}

// worthAndPrice returns what some pods are worth, and what the packer's nodes for them cost.
func worthAndPrice(t *testing.T, p *provision.Planner, pods []provision.Pod) (worth, price int64) {
	t.Helper()
	a, result := provision.NewAppraiser(p), p.Provision(provision.Demand{Pods: pods}, p.Hosts, p.Limits)
	if result.AnyWaiting() {
		t.Fatalf("some pods have no node: %v", result.Refusals())
	}
	for _, pod := range pods {
		worth += a.Worth(pod.Class)
	}
	for _, each := range prices(result) {
		price += each
	}
	return worth, price
}

func TestNoPackingCostsLessThanItsPodsAreWorth(t *testing.T) {
	for seed := range uint64(4) {
		for name, generate := range map[string]func(uint64, int) []byte{"services": workload.Services, "distinct": workload.Distinct} {
			p := plannerOf(t, generate(seed, 120))
			all := p.Pods()
			for _, pods := range [][]provision.Pod{all, all[:60], all[90:], all[:1]} {
				worth, price := worthAndPrice(t, p, pods)
				// A bound of zero would hold too, and be of no use.
				if worth > price || len(pods) == len(all) && worth < price*3/4 {
					t.Errorf("%s, seed %d: %d pods are worth %d, and cost %d", name, seed, len(pods), worth, price)
				}
			}
		}
	}
}

func TestPodsThatSelectTheSameNodesInOtherWordsShareTheirRates(t *testing.T) {
	p := plannerOf(t, []byte(`---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: compute}, spec: {replicas: 60, selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a}},
  spec: {nodeSelector: {kubernetes.io/os: linux}, containers: [{name: a, image: a, resources: {requests: {cpu: 2, memory: 100Mi}}}]}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: cache}, spec: {replicas: 60, selector: {matchLabels: {app: b}}, template: {metadata: {labels: {app: b}},
  spec: {containers: [{name: a, image: a, resources: {requests: {cpu: 10m, memory: 8Gi}}}]}}}}
`))
	if worth, price := worthAndPrice(t, p, p.Pods()); worth > price {
		t.Errorf("they are worth %d, and cost %d", worth, price)
	}
}
