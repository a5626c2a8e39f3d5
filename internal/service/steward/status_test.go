package steward

import (
	"maps"
	"testing"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestAnotherControllersPoolGetsNoStatus(t *testing.T) {
	r := newRig(t)
	r.apply(pb.Watcher, &pb.Event{Body: &pb.Event_PoolUpdated{PoolUpdated: &pb.Pool{
		Uid: "auto", Name: "auto", Kind: pb.PoolKind_POOL_KIND_NODE_POOL, Foreign: true, Problems: []*pb.Problem{{Message: "not Joiner's"}},
	}}})
	r.expect()
	reported := map[string]bool{}
	for _, report := range r.reports {
		reported[report.Name] = true
	}
	if !maps.Equal(reported, map[string]bool{"default": true}) {
		t.Errorf("wrote the status of %v", reported)
	}
}

func TestAnOlderNodeGetsTheRequirementsDigestUnlessThatHidesADrift(t *testing.T) {
	r := newRig(t)
	for name, team := range map[string]string{"fitting": "a", "drifted": "b"} {
		r.opened(name)
		r.showNode(name, func(n *pb.Node) { n.Labels["team"] = team })
	}
	edited := pool()
	edited.Requirements = []*pb.Requirement{{Key: "team", Operator: pb.Operator_OPERATOR_IN, Values: []string{"a"}}}
	edited.RequirementsDigest = model.RequirementsDigest(edited.GetRequirements())
	r.apply(pb.Watcher, &pb.Event{Body: &pb.Event_PoolUpdated{PoolUpdated: edited}})
	r.expect("admit fitting")
	// Nodes keep this value across releases.
	if admit, _ := r.finish(Result{}).(Admit); !maps.Equal(admit.Digests, map[string]string{"requirements": "v1.dad65f52"}) {
		t.Errorf("the digests are %v", admit.Digests)
	}
}
