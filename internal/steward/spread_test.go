package steward

import (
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
