package replay_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"joiner.sh/joiner/internal/history/replay"
	"joiner.sh/joiner/internal/history/replay/replaytest"
	"joiner.sh/joiner/internal/history/story"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func why(t *testing.T, s *replay.Source, kind story.Kind, name string, at uint64) *story.Story {
	t.Helper()
	told, err := s.Why(t.Context(), replay.Question{Kind: kind, Name: name, At: replay.Point{Sequence: at}})
	must(t, err)
	return told
}

// plot is the types of a story's steps, without the relaxations, whose place in a round is the scheduler's affair.
func plot(told *story.Story) (types string, relaxations int) {
	var steps []string
	for _, step := range told.Steps {
		if step.Type == "pod.relaxed" {
			relaxations++
		} else {
			steps = append(steps, step.Type)
		}
	}
	return strings.Join(steps, " "), relaxations
}

func TestStoriesOfDeletedObjects(t *testing.T) {
	s := open(t, incident(t).File())
	const node = "launch.requested launch.started launch.succeeded node.updated node.admitted pod.bound node.opened " +
		"node.emptied node.retired node.drained instance.terminated node.deleted"
	const pod = "pod.unschedulable launch.requested launch.started launch.failed " +
		"launch.requested launch.started launch.succeeded node.admitted pod.bound pod.updated pod.deleted"
	for _, test := range []struct {
		kind       story.Kind
		name, want string
	}{
		{story.KindPod, replaytest.Web, pod}, {story.KindPod, "uid-web", pod},
		{story.KindNode, replaytest.Node, node}, {story.KindNode, replaytest.Instance, node},
	} {
		told := why(t, s, test.kind, test.name, 0)
		if got, relaxations := plot(told); got != test.want || relaxations != 1 || !told.Deleted {
			t.Errorf("%s: %d relaxations, deleted %t, and\n%s, want\n%s", test.name, relaxations, told.Deleted, got, test.want)
		}
		if c := told.Choice; c == nil || c.InstanceType != "m5.xlarge" || c.CapacityType != "on-demand" ||
			!slices.ContainsFunc(c.Reasons, func(r string) bool { return strings.Contains(r, " alone: among cheaper") }) ||
			!slices.ContainsFunc(c.Reasons, func(r string) bool { return strings.Contains(r, "spot m5.xlarge in us-west-2a was cheaper") }) {
			t.Errorf("%s: the choice is %+v", test.name, c)
		}
	}
	if _, err := s.Why(t.Context(), replay.Question{Kind: story.KindPod, Name: "shop/nobody"}); !errors.Is(err, replay.ErrNotFound) {
		t.Errorf("an unknown pod gave %v", err)
	}
}

func TestWhyAPodStillWaits(t *testing.T) {
	l := incident(t)
	s := open(t, l.File())
	for after, want := range map[string]string{
		"pod.unschedulable": "no launch is planned",
		"launch.requested":  "waiting for the launcher",
		"launch.started":    "waiting for EC2",
		"launch.failed":     "failed with InsufficientInstanceCapacity",
		"launch.succeeded":  "i-1 is booting",
		"node.updated":      "node-1 is Ready, and Kubernetes does not show",
	} {
		if got := why(t, s, story.KindPod, replaytest.Web, l.Find(after)[0].Sequence).Summary; !strings.Contains(got, want) {
			t.Errorf("after %s it %s, want %q", after, got, want)
		}
	}
	if got := why(t, s, story.KindPod, replaytest.Huge, 0).Summary; !strings.HasSuffix(got, l.World.Pods["uid-huge"].GetRefusal()) || !strings.Contains(got, "CPU") {
		t.Errorf("the huge pod %s", got)
	}
	told, err := s.Why(t.Context(), replay.Question{Kind: story.KindPod, Name: replaytest.Huge, Now: l.World.Time.Add(time.Hour)})
	if err != nil || !strings.Contains(told.Summary, "the watcher has been silent") {
		t.Errorf("an hour later: %+v, %v", told, err)
	}
}

func TestALapsedLaunchIsTold(t *testing.T) {
	l := replaytest.New(t)
	l.Publish(pb.Scheduler, l.Decide(launchRound)...)
	l.Wait(time.Hour)
	told := why(t, open(t, l.File()), story.KindPod, replaytest.Web, 0)
	if last := told.Steps[len(told.Steps)-1]; !strings.Contains(last.Text, "not started by its deadline") || told.Choice != nil {
		t.Errorf("got %+v", told)
	}
}

func TestAReusedNameMeansItsLatestBearer(t *testing.T) {
	l := incident(t)
	pod := proto.CloneOf(l.Find("pod.unschedulable")[0].Events[0].GetPodUnschedulable())
	pod.Uid = "uid-second"
	l.Publish(pb.Watcher, &pb.Event{Body: &pb.Event_PodUnschedulable{PodUnschedulable: pod}})
	told := why(t, open(t, l.File()), story.KindPod, replaytest.Web, 0)
	if told.ID != "uid-second" || len(told.Steps) != 1 || told.Deleted || len(told.Notes) != 1 {
		t.Errorf("got %+v", told)
	}
}

func TestAStoryThatBeganBeforeTheRecordingSaysSo(t *testing.T) {
	l := incident(t)
	s := cut(t, open(t, l.File()), replay.Range{Since: replay.Point{Sequence: l.Find("round.decided")[1].Sequence}})
	if told := why(t, s, story.KindPod, replaytest.Web, 0); told.Choice != nil || len(told.Notes) != 2 {
		t.Errorf("got %+v", told)
	}
}

func TestALongStoryKeepsItsEnds(t *testing.T) {
	l := replaytest.New(t)
	for i := range 1000 {
		l.Publish(pb.Scheduler, &pb.Event{Body: &pb.Event_PodRefused{PodRefused: &pb.Refusal{PodUids: []string{"uid-web"}, Reason: fmt.Sprint(i)}}})
	}
	told := why(t, open(t, l.File()), story.KindPod, replaytest.Web, 0)
	if n := len(told.Steps); n != 200 || told.Steps[0].Type != "pod.unschedulable" || !strings.HasSuffix(told.Steps[n-1].Text, "999") ||
		!strings.Contains(strings.Join(told.Notes, ""), "801 steps") {
		t.Errorf("got %d steps, and %q", n, told.Notes)
	}
}
