package steward

import (
	"testing"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestANodeThatLacksADigestGetsTodays(t *testing.T) {
	r := newRig(t)
	r.opened("a")
	r.showNode("a", func(n *pb.Node) { n.Digests = map[string]string{"old": "then"} })
	edited := pool()
	edited.Digests = map[string]string{"old": "now", "new": "now"}
	r.apply(pb.Watcher, &pb.Event{Body: &pb.Event_PoolUpdated{PoolUpdated: edited}})
	r.expect("admit a")
	if admit, _ := r.finish(Result{}).(Admit); admit.Digests["new"] != "now" || !admit.CordonUntil.IsZero() {
		t.Errorf("the admission is %+v", admit)
	}
	r.showNode("a", func(n *pb.Node) { n.Digests["new"] = "now" })
	r.wait(r.settings.BackoffMax)
	r.expect()
}
