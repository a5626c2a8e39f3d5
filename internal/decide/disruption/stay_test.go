package disruption_test

import (
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"joiner.sh/joiner/internal/decide"
	"joiner.sh/joiner/internal/decide/disruption"
	"joiner.sh/joiner/internal/decide/snapshot"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// cluster is what a case may change. Node 0 has one pod of a Deployment, and its pool would consolidate it at once.
type cluster struct {
	pool     *pb.Pool
	node     *pb.Node
	instance *pb.Instance
	pod      *pb.Pod
	others   []*pb.Event
}

var today = time.Date(2026, 1, 5, 14, 0, 0, 0, time.UTC)

// check returns node 0, an hour after the log learnt of it.
func check(edit func(*cluster)) (*disruption.Checker, world.Machine) {
	w := nodes(0)
	c := &cluster{
		pool: &pb.Pool{Uid: "pool", Name: "default", Digests: map[string]string{"taints": "a"}, Disruption: &pb.Disruption{
			ConsolidateAfter: durationpb.New(0), Policy: pb.ConsolidationPolicy_CONSOLIDATION_POLICY_UNDERUSED,
		}},
		node: proto.CloneOf(w.NodeOf("0")), instance: &pb.Instance{Id: "0", Pool: "default", LaunchedAt: timestamppb.New(today.Add(-time.Hour))},
		pod: &pb.Pod{
			Uid: "web", Namespace: "shop", Name: "web", NodeName: "0", Ready: true, Phase: pb.Phase_PHASE_RUNNING,
			Owner: &pb.Owner{Kind: "ReplicaSet", Uid: "web"}, Spec: &pb.PodSpec{},
		},
	}
	c.node.Digests = map[string]string{"taints": "a"}
	edit(c)
	w.Apply(pb.Entry{Sequence: w.Sequence + 1, Time: today.Add(-time.Hour), Publisher: pb.Launcher, Events: []*pb.Event{
		{Body: &pb.Event_InstanceUpdated{InstanceUpdated: c.instance}},
	}})
	watch(w, &pb.Event{Body: &pb.Event_PoolUpdated{PoolUpdated: c.pool}}, &pb.Event{Body: &pb.Event_NodeUpdated{NodeUpdated: c.node}},
		&pb.Event{Body: &pb.Event_PodUpdated{PodUpdated: c.pod}})
	watch(w, c.others...)
	return disruption.NewChecker(snapshot.New(w), decide.DefaultSettings(), today), w.Machine("0")
}

func notReadyFor(d time.Duration) func(*cluster) {
	return func(c *cluster) {
		c.node.Ready, c.node.Ailment = false, &pb.Ailment{Condition: "Ready=False", Since: timestamppb.New(today.Add(-d))}
	}
}

func expiresAfter(d time.Duration) func(*cluster) {
	return func(c *cluster) { c.pool.Disruption.ExpireAfter = durationpb.New(d) }
}

func all(edits ...func(*cluster)) func(*cluster) {
	return func(c *cluster) {
		for _, edit := range edits {
			edit(c)
		}
	}
}

func drifted(c *cluster)      { c.pool.Digests["taints"] = "b" }
func empty(c *cluster)        { c.pod.Owner.Kind = "DaemonSet" }
func deleted(c *cluster)      { c.node.Deleting = true }
func protectedPod(c *cluster) { c.pod.DoNotDisrupt = true }
func withGrace(c *cluster)    { c.pool.Disruption.GracePeriod = durationpb.New(time.Hour) }

func TestWant(t *testing.T) {
	for name, test := range map[string]struct {
		edit func(*cluster)
		want pb.RetirementReason
	}{
		"a busy node":                 {all(), disruption.Underused},
		"only a DaemonSet's pod":      {empty, disruption.Empty},
		"a deleted Node":              {all(deleted, drifted), disruption.NodeDeleted},
		"a deleted pool":              {func(c *cluster) { c.pool.Deleting = true }, disruption.PoolDeleted},
		"an edited pool":              {drifted, disruption.Drifted},
		"old, and drifted too":        {all(expiresAfter(time.Hour), drifted), disruption.Expired},
		"not old yet":                 {expiresAfter(61 * time.Minute), disruption.Underused},
		"empty, and old too":          {all(empty, expiresAfter(time.Hour)), disruption.Empty},
		"not Ready for long, and old": {all(notReadyFor(30*time.Minute), expiresAfter(time.Hour)), disruption.Unhealthy},
		"not Ready for a while":       {notReadyFor(29 * time.Minute), disruption.Underused},
	} {
		checker, m := check(test.edit)
		if got, message := checker.Want(m); got != test.want {
			t.Errorf("%s: got %v (%s), want %v", name, got, message, test.want)
		}
	}
}

func TestKeeps(t *testing.T) {
	with := func(events ...*pb.Event) func(*cluster) { return func(c *cluster) { c.others = events } }
	paused := with(&pb.Event{Body: &pb.Event_NamespaceUpdated{NamespaceUpdated: &pb.Namespace{Uid: "system", Paused: "an incident"}}})
	exhausted := with(&pb.Event{Body: &pb.Event_PodbudgetUpdated{PodbudgetUpdated: &pb.PodBudget{
		Uid: "budget", Namespace: "shop", Selector: &pb.Selector{}, Exhausted: true,
	}}})
	localVolume := with(
		&pb.Event{Body: &pb.Event_ClaimUpdated{ClaimUpdated: &pb.Claim{Uid: "data", Name: "data", VolumeName: "disk"}}},
		&pb.Event{Body: &pb.Event_VolumeUpdated{VolumeUpdated: &pb.Volume{Uid: "disk", Name: "disk", NodeAffinity: &pb.NodeAffinity{Terms: []*pb.NodeTerm{{
			Fields: []*pb.Requirement{{Key: "metadata.name", Operator: pb.Operator_OPERATOR_IN, Values: []string{"0"}}},
		}}}}}})
	bare := func(c *cluster) { c.pod.Owner = nil }
	noBudget := func(c *cluster) { c.pool.Disruption.Budgets = []*pb.Budget{{Nodes: 0}} }
	protectedNode := func(c *cluster) { c.node.DoNotDisrupt = true }
	for name, test := range map[string]struct {
		edit   func(*cluster)
		reason pb.RetirementReason
		want   disruption.Rule
	}{
		"nothing":                        {all(), disruption.Underused, ""},
		"a pause, even of a delete":      {paused, disruption.NodeDeleted, disruption.RulePaused},
		"a boot":                         {func(c *cluster) { c.node.Labels = nil }, disruption.Drifted, disruption.RuleBooting},
		"an invalid pool":                {func(c *cluster) { c.pool.Problems = []*pb.Problem{{}} }, disruption.Drifted, disruption.RuleInvalidPool},
		"a pool that never consolidates": {func(c *cluster) { c.pool.Disruption.ConsolidateAfter = nil }, disruption.Underused, disruption.RulePolicy},
		"consolidateAfter": {
			func(c *cluster) { c.pool.Disruption.ConsolidateAfter = durationpb.New(2 * time.Hour) }, disruption.Underused, disruption.RuleConsolidateAfter,
		},
		"a protected pod":                        {protectedPod, disruption.Drifted, disruption.RuleDoNotDisrupt},
		"a protected pod, with a grace period":   {all(protectedPod, withGrace), disruption.Drifted, ""},
		"a protected pod, on a deleted Node":     {protectedPod, disruption.NodeDeleted, ""},
		"a protected node, drifted with a grace": {all(protectedNode, withGrace), disruption.Drifted, disruption.RuleDoNotDisrupt},
		"a protected node, expired with a grace": {all(protectedNode, withGrace), disruption.Expired, ""},
		"a bare pod, for a saving":               {bare, disruption.Underused, disruption.RuleUnmovablePod},
		"a bare pod, for drift":                  {bare, disruption.Drifted, ""},
		"a PodDisruptionBudget":                  {exhausted, disruption.Drifted, disruption.RulePodBudget},
		"a local volume, whatever the grace":     {all(localVolume, withGrace), disruption.Expired, disruption.RuleLocalVolume},
		"a local volume, in a deleted pool":      {localVolume, disruption.PoolDeleted, ""},
		"a StatefulSet's pod that restarts": {
			func(c *cluster) { c.pod.Owner.Kind, c.pod.Deleting = "StatefulSet", true }, disruption.Drifted, disruption.RuleReturningPod,
		},
		"a budget of none, for drift":  {noBudget, disruption.Drifted, disruption.RuleBudget},
		"a budget of none, for expiry": {noBudget, disruption.Expired, ""},
	} {
		checker, m := check(test.edit)
		if got := checker.Keeps(m, test.reason); got.Rule != test.want {
			t.Errorf("%s: got %+v, want the rule %q", name, got, test.want)
		}
	}
}

func TestGrace(t *testing.T) {
	for name, test := range map[string]struct {
		edit   func(*cluster)
		reason pb.RetirementReason
		want   time.Duration // zero: the drain may take for ever
	}{
		"drift":                           {all(), disruption.Drifted, 0},
		"drift, with a grace period":      {withGrace, disruption.Drifted, time.Hour},
		"a saving never forces a pod out": {withGrace, disruption.Underused, 0},
		"a repair takes one move timeout": {withGrace, disruption.Unhealthy, 10 * time.Minute},
	} {
		checker, m := check(test.edit)
		if got := checker.Grace(m, test.reason).AsDuration(); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}
