package steward

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

const (
	noTaint = pb.Effect_EFFECT_UNSPECIFIED
	avoided = pb.Effect_EFFECT_PREFER_NO_SCHEDULE
	closed  = pb.Effect_EFFECT_NO_SCHEDULE
)

func (r *rig) beat(publishers ...pb.Publisher) {
	for _, publisher := range publishers {
		r.apply(publisher, &pb.Event{Body: &pb.Event_HeartbeatSent{HeartbeatSent: &pb.Heartbeat{Reviews: true}}})
	}
}

func (r *rig) steer(effect pb.Effect) {
	r.beat(pb.Scheduler)
	r.apply(pb.Scheduler, &pb.Event{Body: &pb.Event_NodeSteered{NodeSteered: &pb.Steering{InstanceIds: []string{"i-n"}, Effect: effect}}})
}

// expectTaint expects node n to be given an effect, and has the watcher report that.
func (r *rig) expectTaint(want pb.Effect) {
	r.t.Helper()
	r.expect("steer n")
	if got, _ := r.finish(Result{}).(Steer); got.Effect != want {
		r.t.Fatalf("the taint has the effect %v, want %v", got.Effect, want)
	}
	r.showNode("n", func(n *pb.Node) {
		if n.Taints = nil; want != noTaint {
			n.Taints = []*pb.Taint{{Key: model.TaintEmptying, Effect: want}}
		}
	})
}

// No time passes here, so the steward sees each change without looking at every node.
func TestANodesTaintFollowsTheScheduler(t *testing.T) {
	r := newRig(t)
	r.opened("n")
	r.expect()
	for _, effect := range []pb.Effect{avoided, closed, noTaint, closed} {
		r.steer(effect)
		r.expectTaint(effect)
		r.expect()
	}
	r.showNode("n", func(n *pb.Node) { n.Taints = nil })
	r.expectTaint(closed)
	r.steer(pb.Effect_EFFECT_NO_EXECUTE) // That would evict.
	r.expectTaint(noTaint)
	if r.expect(); len(r.core.survey.watch) > 0 {
		t.Errorf("it still watches %v", r.core.survey.watch)
	}
}

func TestANodeIsClosedOnlyWhileItsPodsCouldGetAnother(t *testing.T) {
	all := []pb.Publisher{pb.Scheduler, pb.Launcher, pb.Watcher}
	for i, silent := range all {
		t.Run(string(silent), func(t *testing.T) {
			r := newRig(t)
			r.opened("n")
			r.steer(closed)
			r.expectTaint(closed)
			r.now = r.now.Add(r.settings.StaleAfter + time.Second)
			r.beat(slices.Delete(slices.Clone(all), i, i+1)...)
			r.expectTaint(avoided)
			r.beat(silent)
			r.now = r.now.Add(r.settings.StatusInterval)
			r.expectTaint(closed)
		})
	}
	r := newRig(t)
	r.opened("n")
	r.steer(closed)
	r.expectTaint(closed)
	r.apply(pb.Watcher, &pb.Event{Body: &pb.Event_NamespaceUpdated{NamespaceUpdated: &pb.Namespace{Uid: "system", Paused: "an incident"}}})
	r.expectTaint(avoided)
}

func TestSteeringChangesOnlyItsOwnTaint(t *testing.T) {
	node := tainted("dedicated", model.TaintEmptying)
	dedicated := node.Spec.Taints[0]
	steerNode(&node, avoided)
	if want := []corev1.Taint{dedicated, {Key: model.TaintEmptying, Effect: corev1.TaintEffectPreferNoSchedule}}; !slices.Equal(node.Spec.Taints, want) {
		t.Errorf("the taints are %v, want %v", node.Spec.Taints, want)
	}
	if steerNode(&node, noTaint); !slices.Equal(node.Spec.Taints, []corev1.Taint{dedicated}) {
		t.Errorf("the taints are %v, want only %v", node.Spec.Taints, dedicated)
	}
}
