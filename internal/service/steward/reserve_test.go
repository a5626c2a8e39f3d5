package steward

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"joiner.sh/joiner/internal/decide/disruption"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestAReplacementKeepsItsCordonWhileDaemonSetsMayNeedIt(t *testing.T) {
	withDaemonSet := func(t *testing.T) *rig {
		r := admittingReplacement(t, false)
		r.apply(pb.Watcher, &pb.Event{Body: &pb.Event_DaemonsetUpdated{DaemonsetUpdated: &pb.DaemonSet{Uid: "logs", Name: "logs", Spec: &pb.PodSpec{}}}})
		r.expect("node.admitted")
		return r
	}
	t.Run("until their pods are on it", func(t *testing.T) {
		r := withDaemonSet(t)
		r.putPod(pod("logs", func(p *pb.Pod) { p.Owner, p.NodeName = &pb.Owner{Kind: "DaemonSet", Uid: "logs"}, "new" }))
		r.expect("reserve new")
	})
	t.Run("but not for ever", func(t *testing.T) {
		r := withDaemonSet(t)
		r.wait(daemonWait)
		r.expect("reserve new")
	})
	t.Run("until it has the devices that its pods need", func(t *testing.T) {
		r := admittingReplacement(t, false)
		r.putPod(pod("old", owned, func(p *pb.Pod) { p.NodeName, p.Spec.Requests.Extended = "n", map[string]int64{"gpu": 1} }))
		r.expect("node.admitted")
		r.wait(time.Minute)
		r.expect()
		r.showNode("new", func(n *pb.Node) { n.Allocatable.Extended = map[string]int64{"gpu": 1} })
		r.expect("reserve new")
	})
}

// started has the move of moving under way, with a drain that never ends.
func started(t *testing.T) *rig {
	r := moving(t, false)
	r.apply(pb.Scheduler, &pb.Event{Body: &pb.Event_NodeRetired{NodeRetired: &pb.Retirement{InstanceId: "i-n", MoveId: "m", Reason: disruption.Drifted}}})
	r.expect("inspect n")
	r.running = nil
	r.wait(2 * r.settings.InitializationTimeout)
	r.expect()
	return r
}

func TestAReplacementOpensWithoutWaitingForItsMove(t *testing.T) {
	t.Run("once its last successor is on it", func(t *testing.T) {
		r := started(t)
		r.assignSuccessor(owned)
		r.w.Moves["m"].Seats = nil
		r.expect("bind next")
		r.finish(Result{})
		r.expect("pod.bound")
		r.showBound("next", "new", true)
		r.expect("release new admission initialised")
	})
	t.Run("once no successor can come", func(t *testing.T) {
		r := started(t)
		r.apply(pb.Watcher, &pb.Event{Body: &pb.Event_PodDeleted{PodDeleted: &pb.Deletion{Uid: "old"}}})
		r.wait(seatWait - time.Second)
		r.expect()
		r.wait(time.Second)
		r.expect("release new admission initialised")
	})
	t.Run("and then binds no pod that kube-scheduler could race", func(t *testing.T) {
		r := started(t)
		r.w.Moves["m"].Seats = nil
		r.expect("release new admission initialised")
		r.assignSuccessor()
		r.expect("nominate next")
	})
}

func TestAStrayReservationIsLifted(t *testing.T) {
	stray := func(n *pb.Node) {
		n.Reserved, n.Taints = false, []*pb.Taint{{Key: model.TaintReserved, Effect: pb.Effect_EFFECT_NO_SCHEDULE}}
	}
	r := moving(t, false)
	r.showNode("new", stray)
	r.expect("release new admission")

	r = newRig(t)
	r.opened("n")
	r.showNode("n", stray)
	r.expect("release n admission")
}

func TestEveryEndOfAHoldLiftsTheReservation(t *testing.T) {
	reserved := func(t *testing.T) (*apiServer, Performer) {
		s, p := newAPIServer(t, tainted(model.TaintUnregistered, model.TaintUnschedulable))
		must(t, p, Admit{Node: known, CordonUntil: start})
		must(t, p, Reserve{Node: known})
		if node, writes := s.state(); writes != 2 || node.Spec.Unschedulable || !slices.Equal(taintKeys(node), []string{model.TaintReserved}) {
			t.Fatalf("after %d writes the node is %v", writes, node)
		}
		return s, p
	}
	expect := func(t *testing.T, s *apiServer, cordoned bool) {
		t.Helper()
		if node, _ := s.state(); node.Spec.Unschedulable != cordoned || len(node.Spec.Taints)+len(node.Annotations) > 0 {
			t.Errorf("the node is %v", node)
		}
	}
	release := Release{Node: known, Owner: model.HoldAdmission}
	t.Run("a release, which a late repeat does not undo", func(t *testing.T) {
		s, p := reserved(t)
		must(t, p, release)
		must(t, p, Reserve{Node: known})
		expect(t, s, false)
	})
	t.Run("the sweep", func(t *testing.T) {
		s, p := reserved(t)
		if err := p.Sweep(t.Context(), start); err != nil {
			t.Fatal(err)
		}
		expect(t, s, false)
	})
	t.Run("a user's cordon stays", func(t *testing.T) {
		s, p := reserved(t)
		s.locked(func() { s.node.Spec.Unschedulable = true })
		must(t, p, Reserve{Node: known})
		must(t, p, release)
		expect(t, s, true)
	})
	t.Run("a retirement", func(t *testing.T) {
		_, p := reserved(t)
		node, err := p.closeNode(t.Context(), Inspect{Node: known})
		if err != nil || !slices.Equal(node.Spec.Taints, []corev1.Taint{disrupted}) {
			t.Errorf("got %v and %v", node, err)
		}
	})
}
