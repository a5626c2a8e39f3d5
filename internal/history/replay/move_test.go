package replay_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"joiner.sh/joiner/internal/history/replay"
	"joiner.sh/joiner/internal/history/replay/replaytest"
	"joiner.sh/joiner/internal/history/story"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// ends checks how the summary of a story ends, at the end of a log.
func ends(t *testing.T, l *replaytest.Log, kind story.Kind, name, want string) *story.Story {
	t.Helper()
	told := why(t, open(t, l.File()), kind, name, 0)
	if !strings.HasSuffix(told.Summary, want) {
		t.Errorf("%s %s\nwant it to end with %q", name, told.Summary, want)
	}
	return told
}

func says(t *testing.T, told *story.Story, want string) {
	t.Helper()
	if !slices.ContainsFunc(told.Steps, func(step story.Event) bool { return strings.Contains(step.Text, want) }) {
		t.Errorf("no step of %s says %q: %+v", told.Name, want, told.Steps)
	}
}

func TestWhyANodeStays(t *testing.T) {
	l := replaytest.New(t).FallBack()
	ends(t, l, story.KindNode, replaytest.Node, "with 1 pod")
	ends(t, l.Vacate(), story.KindNode, replaytest.Node, "its pool retires empty nodes after 10s")
	told := ends(t, l.Stay("budget", "its pool allows none", pb.RetirementReason_RETIREMENT_REASON_EMPTY), story.KindNode, replaytest.Node,
		"with 0 pods; it stays (budget), though empty: its pool allows none; waiting costs $0.192 an hour, for the 100% of it that is unused")
	says(t, told, "the node stays (budget)")
}

func TestAMoveIsToldFromEverySide(t *testing.T) {
	const move = "move move-1 (preference)"
	l := replaytest.New(t).FallBack().PlanMove()
	waits := move + ", which waits for 1 replacement, until 14:10:00Z: launch launch-1 is waiting for the launcher"
	ends(t, l, story.KindNode, replaytest.Node, "it is in "+waits)
	ends(t, l, story.KindPod, replaytest.Web, "it is to be evicted by "+waits+"; its successor is planned for a new node")

	ends(t, l.Replace(), story.KindNode, replaytest.NewNode, "it replaces node-1 in "+move+", which waits for the scheduler to start it, until 14:10:00Z")
	ends(t, l.StartMove(), story.KindNode, replaytest.Node, "it is retired in move move-1 (preference): spot is back")
	ends(t, l, story.KindNode, replaytest.NewNode, "waits for the drain of node-1")

	ends(t, l.Evict(), story.KindPod, replaytest.Web, "it was evicted by "+move+": spot is back; its successor was planned for node-2")
	says(t, ends(t, l, story.KindPod, replaytest.Successor, "is bound to node-2"), "assigned the pod to i-2, which move move-1 bought")
	told := ends(t, l, story.KindNode, replaytest.NewNode, "with 1 pod")
	if got, _ := plot(told); got != "launch.requested move.planned launch.succeeded node.updated node.admitted pod.assigned move.ended" {
		t.Errorf("the replacement's story is %s", got)
	}
	bought := "It was bought as a replacement: " + move + " replaces node-1 with 1 new node, evicts 1 pod and saves $0.115 an hour: spot is back."
	if told.Choice == nil || !slices.Contains(told.Choice.Reasons, bought) || !strings.Contains(told.Choice.Reasons[0], "shop/web, requesting 3 CPU") {
		t.Errorf("the choice is %+v", told.Choice)
	}
}

func TestAMoveThatFailedIsTold(t *testing.T) {
	l := replaytest.New(t).FallBack().PlanMove().CallOff("no spot after all")
	told := ends(t, l, story.KindNode, replaytest.Node, "Z: no spot after all")
	says(t, told, "move move-1 was called off, with its nodes untouched: no spot after all")
	ends(t, l, story.KindPod, replaytest.Web, "is ready on node-1")
	ends(t, l.Vacate(), story.KindPod, replaytest.Web, "and had been on node-1")

	l = replaytest.New(t).FallBack().PlanMove()
	l.Wait(time.Hour)
	says(t, ends(t, l, story.KindNode, replaytest.Node, ": its time ran out"), "move move-1 ended: its time ran out")
}

func TestAPodThatWentBeforeItsMoveStartedWasNotEvicted(t *testing.T) {
	l := replaytest.New(t).FallBack().PlanMove().Replace().Vacate().StartMove()
	ends(t, l, story.KindPod, replaytest.Web, "and had been on node-1")
}

func TestARecordingThatBeginsInAMove(t *testing.T) {
	l := replaytest.New(t).FallBack().PlanMove().Replace().StartMove().Evict()
	s := cut(t, open(t, l.File()), replay.Range{Since: replay.Point{Sequence: l.Find("node.retired")[0].Sequence}})
	if told := why(t, s, story.KindPod, replaytest.Web, 0); !strings.Contains(told.Summary, "evicted by move move-1") {
		t.Errorf("the pod %s", told.Summary)
	}
	says(t, why(t, s, story.KindNode, replaytest.Node, 0), "move move-1 ended")
}
