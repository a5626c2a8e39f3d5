package steward

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

const onDemand = pb.CapacityType_CAPACITY_TYPE_ON_DEMAND

var errRefused = errors.New("the API server said no")

func TestANodeIsAdmittedFilledAndOpened(t *testing.T) {
	r := newRig(t)
	r.request("n", onDemand, pod("a"))
	r.apply(pb.Launcher, &pb.Event{Body: &pb.Event_InstanceUpdated{InstanceUpdated: instance("n")}})
	r.register("n")
	r.expect() // its launch is open, so its template is not known

	r.succeed("n")
	r.expect("admit n")
	r.expect()
	admit, _ := r.finish(Result{Admitted: true, Warning: "odd"}).(Admit)
	want := model.ZoneLabels("us-west-2a", "usw2-az1")
	want["team"], want[model.LabelInstanceType] = "then", "m5.large"
	if !maps.Equal(admit.Labels, want) || !admit.CordonUntil.Equal(start.Add(2*time.Minute)) {
		t.Fatalf("admitted with %v until %s, want %v", admit.Labels, admit.CordonUntil, want)
	}
	r.expect("node.admitted")

	r.showAdmitted("n")
	r.expect("bind a")
	r.finish(Result{})
	r.expect("pod.bound")
	if len(r.last().GetCauses()) == 0 {
		t.Error("pod.bound has no cause")
	}
	r.showBound("a", "n", false)
	r.wait(time.Second)
	r.expect() // the kubelet has not seen it

	r.showBound("a", "n", true)
	r.expect()
	r.wait(r.settings.UncordonDelay)
	r.expect("release n admission initialised")
	r.finish(Result{})
	r.expect()
	r.showReleased("n", true)
	r.expect("node.opened")
	if opening := r.last().GetNodeOpened(); opening.GetUntil() != nil || opening.GetMessage() != "" {
		t.Errorf("opened with %v, want nothing left", opening)
	}
	r.expect()
	r.expectTold(reasonAdmitted, "odd")
	if n := r.remembered(); n != 0 {
		t.Errorf("the core still remembers %d things", n)
	}
}

func TestPlacingResumesAfterACrashAtEachStep(t *testing.T) {
	r := newRig(t)
	r.request("n", onDemand, pod("a"))
	r.succeed("n")
	r.register("n")
	r.expect("admit n")
	r.crash()
	r.expect("admit n")
	r.showAdmitted("n")
	r.crash()
	r.expect("node.admitted", "bind a")
	r.crash()
	r.expect("bind a")
	r.showBound("a", "n", true)
	r.crash()
	r.expect()
	r.wait(time.Second)
	r.expect("release n admission initialised")
	r.showReleased("n", true)
	r.crash()
	r.expect("node.opened")
	r.crash()
	r.expect()
}

func TestALostHistoryAdmitsFromThePoolWithoutACordon(t *testing.T) {
	r := newRig(t)
	r.register("n")
	r.expect() // not Joiner's, as far as the world knows
	r.apply(pb.Launcher, &pb.Event{Body: &pb.Event_InstanceUpdated{InstanceUpdated: instance("n")}})
	r.expect("admit n")
	admit, _ := r.finish(Result{}).(Admit)
	if l := admit.Labels; l["team"] != "now" || l[model.LabelCapacityType] != "on-demand" || l[model.LabelZoneID] != "usw2-az1" ||
		l[model.LabelProvisioner] != "default" || !admit.CordonUntil.IsZero() {
		t.Errorf("admitted with %+v", admit)
	}
}

func TestAStartupTaintIsWaitedForPastTheCordon(t *testing.T) {
	r := newRig(t)
	r.boot("n", []*pb.Taint{cni}, pod("a"))
	r.expect()
	r.wait(r.settings.CordonTimeout)
	r.expect("release n admission")
	r.finish(Result{})
	r.showReleased("n", false)
	r.expect()
	r.showNode("n", func(n *pb.Node) { n.Taints = nil })
	r.expect("nominate a") // a bind would race with kube-scheduler's
	r.finish(Result{})
	r.expect("pod.nominated", "release n initialised")
}

func TestANodeWhosePodWentElsewhereWaitsForThePodThatLostItsRoom(t *testing.T) {
	r := newRig(t)
	r.opened("other")
	r.boot("n", nil)
	r.showReleased("n", false)
	r.putPod(pod("loser"))
	r.expect()
	r.showBound("loser", "n", true)
	r.expect("release n initialised")
}

func TestAnUndeclaredTaintIsNamedAfterABoundedWait(t *testing.T) {
	r := newRig(t)
	r.boot("n", []*pb.Taint{{Key: "example.com/agent", Effect: pb.Effect_EFFECT_NO_SCHEDULE}}, pod("a"))
	r.wait(r.settings.CordonTimeout)
	r.showReleased("n", false)
	r.expect()
	r.wait(r.settings.InitializationTimeout - r.settings.CordonTimeout)
	r.expect("release n initialised")
	r.finish(Result{})
	r.showReleased("n", true)
	r.expect("node.opened")
	told := r.told(reasonNotPlaced)
	if message := r.last().GetNodeOpened().GetMessage(); !strings.Contains(message, "example.com/agent") ||
		len(told) != 1 || !strings.Contains(told[0], "example.com/agent") {
		t.Errorf("the log says %q and the pod's Events %q, want the taint named in both", message, told)
	}
	if id := r.w.Pods["a"].GetPlannedId(); id != "" {
		t.Errorf("the pod is still assigned to %s", id)
	}
}

func TestAnUndeclaredTaintIsWaitedForOnBehalfOfASuccessor(t *testing.T) {
	r := newRig(t)
	r.opened("old")
	moving := pod("a", func(p *pb.Pod) { p.NodeName, p.Unschedulable, p.Owner = "old", false, &pb.Owner{Uid: "web"} })
	r.putPod(moving)
	r.apply(pb.Launcher, &pb.Event{Body: &pb.Event_InstanceInterrupted{InstanceInterrupted: &pb.Interruption{
		InstanceId: "i-old", Kind: pb.InterruptionKind_INTERRUPTION_KIND_SPOT_WARNING,
	}}})
	r.boot("n", []*pb.Taint{{Key: "example.com/agent", Effect: pb.Effect_EFFECT_NO_SCHEDULE}}, moving)
	r.showReleased("n", false)
	r.expect()
	r.showNode("n", func(n *pb.Node) { n.Taints = nil })
	r.expect("release n initialised")
}

func TestANodeThatComesRightLateIsLabelled(t *testing.T) {
	r := newRig(t)
	r.boot("n", nil)
	r.showNode("n", func(n *pb.Node) { n.Ready, n.Cordoned, n.Hold = false, false, nil })
	r.wait(r.settings.InitializationTimeout)
	r.expect("node.opened")
	r.showNode("n", func(n *pb.Node) { n.Ready = true })
	r.expect("release n initialised")
}

func TestNominationsComeJustBeforeTheUncordon(t *testing.T) {
	r := newRig(t)
	r.boot("n", nil, pod("grouped", func(p *pb.Pod) { p.Spec.Grouped = true }), pod("other", func(p *pb.Pod) { p.Spec.SchedulerName = "volcano" }))
	r.expect()
	r.wait(r.settings.UncordonDelay)
	r.expect("nominate grouped")
	r.expect()
	r.finish(Result{})
	r.expect("pod.nominated", "release n admission initialised")
	r.finish(Result{})
	r.showReleased("n", true)
	r.expect("node.opened")
	if until := r.last().GetNodeOpened().GetUntil().AsTime(); !until.Equal(r.now.Add(r.settings.NominationGrace)) {
		t.Errorf("the pods keep their room until %s", until)
	}
	r.wait(r.settings.BackoffMax)
	r.expect()
	if told := r.told(reasonPlaced); len(told) != 1 {
		t.Errorf("the Placed Events are %q, want one", told)
	}
}

func TestKubeSchedulerPlacementNeitherCordonsNorBinds(t *testing.T) {
	r := newRig(t, func(s *Settings) { s.Placement = PlacementKubeScheduler })
	r.request("n", onDemand, pod("a"))
	r.succeed("n")
	r.register("n")
	r.expect("admit n")
	if admit, _ := r.finish(Result{Admitted: true}).(Admit); !admit.CordonUntil.IsZero() {
		t.Error("the node is cordoned")
	}
	r.showAdmitted("n")
	r.expect("node.admitted", "nominate a")
}

func spread(p *pb.Pod) {
	p.Labels = map[string]string{"app": "web"}
	p.Spec.Spreads = []*pb.Spread{{TopologyKey: model.LabelZone, MaxSkew: 1, MinDomains: 1, HonorNodeAffinity: true, Selector: &pb.Selector{
		Requirements: []*pb.Requirement{{Key: "app", Operator: pb.Operator_OPERATOR_IN, Values: []string{"web"}}},
	}}}
}

func TestASpreadIsBoundInSeriesAndCheckedAgainAfterAFailure(t *testing.T) {
	r := newRig(t)
	r.boot("m", nil, pod("m1", spread), pod("m2", spread))
	r.boot("n", nil, pod("n1", spread), pod("n2", spread))
	r.expect("bind m1 n1 n2 m2")
	r.expect()
	r.finish(Result{Bound: 1, Err: errRefused})
	r.expect("pod.bound")
	r.wait(r.settings.BackoffMin)
	r.expect("bind n1 n2 m2") // m2 must not go on the assumption that n1 did
}

func TestASpreadWaitsForTheLogToShowAPodThatIsBoundAlready(t *testing.T) {
	r := newRig(t)
	r.boot("m", nil, pod("m1", spread), pod("m2", spread))
	r.boot("n", nil, pod("n1", spread), pod("n2", spread))
	r.expect("bind m1 n1 n2 m2")
	r.finish(Result{Err: apierrors.NewConflict(schema.GroupResource{Resource: "pods/binding"}, "m1", errRefused)})
	r.wait(r.settings.BackoffMin)
	r.expect()
	r.showBound("m1", "m", true)
	r.expect("bind n1 n2 m2")
}

func TestAFailedBindBacksOffAlone(t *testing.T) {
	r := newRig(t)
	r.boot("n", nil, pod("a"), pod("b"))
	r.expect("bind a", "bind b")
	r.finish(Result{Err: errRefused})
	r.finish(Result{})
	r.expect("pod.bound")
	r.wait(r.settings.BackoffMin)
	r.expect("bind a")
	r.finish(Result{Err: errRefused})
	r.wait(r.settings.BackoffMin)
	r.expect()
	r.wait(r.settings.BackoffMin)
	r.expect("bind a")
}

func TestAStaleWorldBindsNothingButStillLiftsTheCordon(t *testing.T) {
	r := newRig(t)
	r.boot("n", nil, pod("a"))
	r.now = r.now.Add(time.Minute)
	r.expect()
	r.now = r.now.Add(time.Minute)
	r.expect("release n admission")
}

func TestAnotherOwnersCordonStays(t *testing.T) {
	r := newRig(t)
	r.boot("n", nil)
	r.showNode("n", func(n *pb.Node) { n.Hold = nil })
	r.wait(r.settings.InitializationTimeout)
	for _, did := range r.pass() {
		if strings.Contains(did, model.HoldAdmission) {
			t.Errorf("the pass did %q", did)
		}
	}
}

func BenchmarkPassOver7000Pods(b *testing.B) {
	r := newRig(b)
	for n := range 100 {
		pods := make([]*pb.Pod, 70)
		for i := range pods {
			pods[i] = pod(fmt.Sprintf("p-%d-%d", n, i), func(p *pb.Pod) { p.Spec.Hash = "one" })
		}
		r.boot(fmt.Sprint("n", n), nil, pods...)
	}
	for b.Loop() {
		r.core.term = NewCore(r.settings).term
		if out := r.core.Step(r.w, r.now); len(out.Calls) < 7000 {
			b.Fatalf("%d actions", len(out.Calls))
		}
	}
}
