package disruption_test

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"joiner.sh/joiner/internal/decide/disruption"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// newer is a value that a later release adds to an enum.
const newer = 99

func watch(w *world.World, events ...*pb.Event) {
	w.Apply(pb.Entry{Sequence: w.Sequence + 1, Publisher: pb.Watcher, Events: events})
}

// consolidating returns a world whose pool would consolidate its nodes.
func consolidating(edit func(*pb.Pool)) *world.World {
	w := nodes(0)
	pool := &pb.Pool{Uid: "pool", Name: "default", Disruption: &pb.Disruption{
		ConsolidateAfter: durationpb.New(0), Policy: pb.ConsolidationPolicy_CONSOLIDATION_POLICY_UNDERUSED,
	}}
	edit(pool)
	watch(w, &pb.Event{Body: &pb.Event_PoolUpdated{PoolUpdated: pool}})
	return w
}

func TestAnUnknownPolicyEvictsNoPod(t *testing.T) {
	for policy, want := range map[pb.ConsolidationPolicy]disruption.Rule{
		pb.ConsolidationPolicy_CONSOLIDATION_POLICY_BALANCED: "", newer: disruption.RulePolicy,
	} {
		w := consolidating(func(p *pb.Pool) { p.Disruption.Policy = policy })
		if got := checker(w, time.Time{}.Add(time.Hour)).Forbids(w.Machine("0"), disruption.Underused); got.Rule != want {
			t.Errorf("under policy %v the node has the stay %+v, want %q", policy, got, want)
		}
	}
}

func TestAnUnknownOperatorDriftsNoNode(t *testing.T) {
	for operator, drifts := range map[pb.Operator]bool{pb.Operator_OPERATOR_IN: true, newer: false} {
		w := consolidating(func(p *pb.Pool) {
			p.Requirements = []*pb.Requirement{{Key: model.LabelInitialized, Operator: operator, Values: []string{"other"}}}
		})
		watch(w, &pb.Event{Body: &pb.Event_PodUpdated{PodUpdated: &pb.Pod{Uid: "busy", NodeName: "0"}}})
		if reason, message := checker(w, time.Time{}.Add(time.Hour)).Want(w.Machine("0")); (reason == disruption.Drifted) != drifts {
			t.Errorf("with operator %v the node is wanted gone as %v: %s", operator, reason, message)
		}
	}
}

func TestAnUnknownReasonCostsNoPodMoreThanARestart(t *testing.T) {
	w := consolidating(func(*pb.Pool) {})
	watch(w, &pb.Event{Body: &pb.Event_PodUpdated{PodUpdated: &pb.Pod{Uid: "bare", NodeName: "0"}}})
	if got := checker(w, time.Time{}.Add(time.Hour)).Forbids(w.Machine("0"), newer); got.Rule != disruption.RuleUnmovablePod {
		t.Errorf("a pod with no controller gives its node the stay %+v", got)
	}
}
