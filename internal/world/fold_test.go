package world_test

import (
	"slices"
	"testing"
	"time"

	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestSyncDeletesWhatItDoesNotMention(t *testing.T) {
	l := newLog()
	l.sync(pb.Watcher, pod("kept", ""), pod("missed", ""))
	l.sync(pb.Launcher, listed("i-1"))

	l.say(pb.Watcher, syncStarted("second"), pod("kept", ""))
	expect(t, "pods in mid-sync", len(l.Pods), 2)
	changes := l.say(pb.Watcher, syncFinished("second", 1))
	expect(t, "pods", len(l.Pods), 1)
	expect(t, "the delete is reported", slices.Contains(changes, world.Change{Kind: world.KindPod, Key: "missed"}), true)

	l.sync(pb.Launcher)
	expect(t, "instances, which EC2 lists late", len(l.Instances), 1)
}

func TestSyncWithAMessageMissingDeletesNothing(t *testing.T) {
	l := newLog()
	l.sync(pb.Launcher)
	l.sync(pb.Watcher, pod("a", ""), pod("b", ""))
	l.say(pb.Watcher, syncStarted("second"), pod("a", ""), syncFinished("second", 2))
	expect(t, "pods", len(l.Pods), 2)
	expect(t, "staleness", l.Stale(l.now, time.Minute), "waiting for the watcher's sync")
}

func TestStaleWithoutBothSourcesSpeaking(t *testing.T) {
	l := newLog()
	l.sync(pb.Watcher)
	expect(t, "with one sync", l.Stale(l.now, time.Minute), "waiting for the launcher's sync")
	l.sync(pb.Launcher)
	expect(t, "with both", l.Stale(l.now, time.Minute), "")
	l.wait(61 * time.Second)
	l.say(pb.Watcher, heartbeat())
	expect(t, "after silence", l.Stale(l.now, time.Minute), "the launcher has been silent since 2026-01-05T14:00:00Z")
}

func TestLaunchLapsesOnlyBeforeItsCall(t *testing.T) {
	l := newLog()
	l.say(pb.Watcher, pod("a", ""), pod("b", ""))
	l.say(pb.Scheduler, requested("idle", l.in(time.Minute), "a"), requested("called", l.in(time.Minute), "b"))
	l.say(pb.Launcher, started("called", "first"), started("called", "second"))
	l.wait(time.Hour)
	l.say(pb.Launcher, started("idle", "late"))

	expect(t, "open launches", len(l.Launches), 1)
	expect(t, "the call that counts", l.Launches["called"].GetCall().GetClientToken(), "first")
	expect(t, "a's node", l.Pods["a"].GetPlannedId(), "")
	expect(t, "b's node", l.Pods["b"].GetPlannedId(), "called-b")
}

func TestPartialLaunchSendsBackOnlyTheRest(t *testing.T) {
	l := newLog()
	l.say(pb.Watcher, pod("a", ""), pod("b", ""))
	l.say(pb.Scheduler, requested("x", nil, "a", "b"))
	l.say(pb.Launcher, succeeded("x", "i-1"))
	l.say(pb.Launcher, succeeded("x", "i-1")) // repeated after a crash
	expect(t, "open launches", len(l.Launches), 1)
	l.say(pb.Launcher, failed("x", pb.FailureClass_FAILURE_CLASS_CAPACITY, &pb.Mark{Zone: "a", Until: l.in(time.Minute)}))

	expect(t, "a's instance", l.Boots[l.Pods["a"].GetPlannedId()].GetInstanceId(), "i-1")
	expect(t, "b's node", l.Pods["b"].GetPlannedId(), "")
	expect(t, "b's failure", l.Pods["b"].GetFailure().GetCode(), "No")
	expect(t, "marks", len(l.Marks), 1)
	l.wait(time.Minute)
	expect(t, "marks later", len(l.Marks), 0)
}

func TestPassingFaultCountsAgainstNothing(t *testing.T) {
	l := newLog()
	l.say(pb.Watcher, pod("a", ""))
	l.say(pb.Scheduler, requested("x", nil, "a"))
	l.say(pb.Launcher, failed("x", pb.FailureClass_FAILURE_CLASS_PASSING))
	expect(t, "a's node", l.Pods["a"].GetPlannedId(), "")
	expect(t, "classes with failures", len(l.Classes), 0)
}

func TestLateListingDoesNotReviveAnInstance(t *testing.T) {
	l := newLog()
	l.say(pb.Launcher, listed("i-1"), terminated("i-1"), listed("i-1"))
	expect(t, "instances", len(l.Instances), 0)
}

func TestReusedNodeNameIsToldApartByInstance(t *testing.T) {
	l := newLog()
	l.say(pb.Launcher, listed("i-old"), listed("i-new"))
	l.say(pb.Watcher, node("old", "ip-1", "i-old"), node("new", "ip-1", "i-new"))
	expect(t, "the old instance's node", l.NodeOf("i-old"), nil)
	expect(t, "the name's instance", l.NodeNamed("ip-1").GetInstanceId(), "i-new")
	expect(t, "nodes", len(l.Nodes), 1)
}

func TestEmptyTimeRestartsWithEachPod(t *testing.T) {
	l := newLog()
	l.say(pb.Watcher, node("n", "n", "i-1"), pod("a", "n"))
	l.say(pb.Launcher, listed("i-1"))
	expect(t, "empty with a pod", l.Instances["i-1"].GetEmptySince(), nil)
	l.wait(time.Minute)
	l.say(pb.Watcher, podDeleted("a"))
	expect(t, "empty since", l.Instances["i-1"].GetEmptySince().AsTime(), l.now)
}
