package steward

import (
	"slices"
	"strings"
	"testing"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestASpreadCountsTheZoneOfAnInstanceThatHasNotRegistered(t *testing.T) {
	r := newRig(t)
	r.request("late", pb.CapacityType_CAPACITY_TYPE_ON_DEMAND, pod("l1", spread))
	r.succeed("late")
	r.boot("m", nil, pod("m1", spread), pod("m2", spread))
	r.expect("bind m1")
	r.finish(Result{})
	r.showBound("m1", "m", true)
	r.expect("pod.bound")
	r.wait(r.settings.UncordonDelay)
	r.expect() // m2 keeps its room
}

func TestASpreadCountsTheZoneOfANodeThatHasNoZoneLabelYet(t *testing.T) {
	r := newRig(t)
	r.request("bare", pb.CapacityType_CAPACITY_TYPE_ON_DEMAND, pod("b1", spread))
	r.succeed("bare")
	r.register("bare")
	r.boot("m", nil, pod("m1", spread), pod("m2", spread))
	r.expect("admit bare", "bind m1")
}

func TestASpreadThatCannotFinishAsPlannedStopsWaiting(t *testing.T) {
	r := newRig(t)
	r.boot("m", nil, pod("m1", spread), pod("m2", spread))
	r.boot("n", nil, pod("n1", spread))
	r.showBound("n1", "m", true) // it leaves n's zone empty, so m can take no more
	r.pass()
	r.wait(r.settings.UncordonDelay)
	r.expect("release m admission initialised", "release n admission initialised")
	r.finish(Result{})
	r.showReleased("m", true)
	r.expect("node.opened")
	if told := r.told(reasonNotPlaced); len(told) != 2 || !strings.Contains(told[0], "did not go where they were planned") {
		t.Errorf("the NotPlaced Events say %q", told)
	}
}

func TestUnrelatedSpreadsAreBoundSideBySide(t *testing.T) {
	other := func(p *pb.Pod) {
		p.Labels["app"], p.Spec.Spreads[0].Selector.Requirements[0].Values = "api", []string{"api"}
	}
	r := newRig(t)
	r.boot("m", nil, pod("a1", spread, other), pod("w1", spread))
	r.boot("n", nil, pod("a2", spread, other), pod("w2", spread))
	got := r.pass()
	if slices.Sort(got); !slices.Equal(got, []string{"bind a1 a2", "bind w1 w2"}) {
		t.Errorf("the pass did %q, want a series for each spread", got)
	}
}

func TestASeriesAndAnUncordonNeverOverlap(t *testing.T) {
	r := newRig(t)
	r.boot("done", nil)
	r.showNode("done", func(n *pb.Node) { n.Allocatable = &pb.Resources{} })
	r.boot("m", nil, pod("m1", spread))
	r.expect("bind m1")
	r.wait(r.settings.UncordonDelay)
	r.expect()
	r.finish(Result{})
	r.boot("n", nil, pod("n1", spread))
	r.expect("pod.bound", "release done admission initialised")
	r.finish(Result{})
	r.expect()
	r.showReleased("done", true)
	r.expect("node.opened", "bind n1")
}
