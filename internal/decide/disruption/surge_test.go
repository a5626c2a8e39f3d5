package disruption_test

import (
	"testing"

	"google.golang.org/protobuf/proto"

	"joiner.sh/joiner/internal/decide/disruption"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestWhatASingleReplicaThatOptedInDoesToItsNode(t *testing.T) {
	optIn := func(c *cluster) {
		c.pod.Surge, c.pod.Owner.Name, c.pod.Labels = pb.Surge_SURGE_ON, "web-h", map[string]string{model.LabelTemplateHash: "h"}
	}
	byPool := func(c *cluster) { c.pod.Surge, c.pool.Disruption.Surge = pb.Surge_SURGE_UNSPECIFIED, true }
	kind := func(kind string) func(*cluster) { return func(c *cluster) { c.pod.Owner.Kind = kind } }
	sibling := func(deleting bool) func(*cluster) {
		return func(c *cluster) {
			other := proto.CloneOf(c.pod)
			other.Uid, other.NodeName, other.Ready, other.Deleting = "other", "elsewhere", false, deleting
			c.others = append(c.others, &pb.Event{Body: &pb.Event_PodUpdated{PodUpdated: other}})
		}
	}
	budget := func(met bool) func(*cluster) {
		return func(c *cluster) {
			c.others = append(c.others, &pb.Event{Body: &pb.Event_PodbudgetUpdated{PodbudgetUpdated: &pb.PodBudget{
				Uid: "budget", Namespace: "shop", Selector: &pb.Selector{}, Exhausted: true, Met: met,
			}}})
		}
	}
	claim := func(shared, ephemeral bool) func(*cluster) {
		return func(c *cluster) {
			c.pod.Claims = []string{"data"}
			c.others = append(c.others, &pb.Event{Body: &pb.Event_VolumeUpdated{VolumeUpdated: &pb.Volume{Uid: "disk", Name: "disk"}}},
				&pb.Event{Body: &pb.Event_ClaimUpdated{ClaimUpdated: &pb.Claim{
					Uid: "data", Namespace: "shop", Name: "data", VolumeName: "disk", Shared: shared, Ephemeral: ephemeral,
				}}})
		}
	}
	apart := func(key string) func(*cluster) {
		return func(c *cluster) {
			c.pod.Spec.AntiAffinity = []*pb.PodTerm{{TopologyKey: key, Selector: &pb.Selector{}}}
		}
	}
	refused, stateful := func(c *cluster) { c.pod.SurgeRefusal = "Recreate" }, kind("StatefulSet")
	const saving, stays = disruption.Underused, disruption.RuleSurge
	for name, test := range map[string]struct {
		edit   func(*cluster)
		reason pb.RetirementReason
		want   disruption.Rule
	}{
		"a Deployment":                     {all(), saving, ""},
		"a refusal":                        {refused, saving, stays},
		"a refusal, for drift":             {refused, disruption.Drifted, ""},
		"a refusal, while it is not Ready": {all(refused, func(c *cluster) { c.pod.Ready = false }), saving, ""},
		"a refusal, beside a replica":      {all(refused, sibling(false)), saving, ""},
		"a refusal, beside one that ends":  {all(refused, sibling(true)), saving, stays},
		"a typo":                           {func(c *cluster) { c.pod.Surge = pb.Surge_SURGE_INVALID }, saving, stays},
		"a StatefulSet":                    {stateful, saving, stays},
		"a StatefulSet that restarts one":  {all(stateful, sibling(true)), saving, ""},
		"by its pool":                      {all(byPool, stateful), saving, stays},
		"against its pool":                 {all(byPool, stateful, func(c *cluster) { c.pod.Surge = pb.Surge_SURGE_OFF }), saving, ""},
		"a Job":                            {all(byPool, kind("Job")), saving, ""},
		"a ReadWriteOnce claim":            {claim(false, false), saving, stays},
		"a ReadWriteMany claim":            {claim(true, false), saving, ""},
		"an ephemeral claim":               {claim(false, true), saving, ""},
		"apart by zone":                    {apart(model.LabelZone), saving, stays},
		"apart by host":                    {apart(model.LabelHostname), saving, ""},
		"a budget that a surge satisfies":  {budget(true), saving, ""},
		"a budget that is short already":   {budget(false), saving, disruption.RulePodBudget},
		"a budget, and a refusal":          {all(budget(true), refused), disruption.Drifted, disruption.RulePodBudget},
		"a budget, and a deleted pool":     {budget(true), disruption.PoolDeleted, disruption.RulePodBudget},
	} {
		checker, m := check(all(optIn, test.edit))
		if got := checker.Forbids(m, test.reason); got.Rule != test.want {
			t.Errorf("%s: got %+v, want the rule %q", name, got, test.want)
		}
	}
}
