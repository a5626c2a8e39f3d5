package console

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"joiner.sh/joiner/internal/history/story"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

const (
	maxTimelineRows = 200
	maxTextBytes    = 1000
	// burst is how long a row goes on counting events like it, in logged time.
	burst = 5 * time.Second
)

// subject is whose story a link opens.
type subject struct {
	Kind story.Kind `json:"kind"`
	Name string     `json:"name"`
}

type timelineRow struct {
	story.Event
	Index   int     `json:"index"`          // in its message
	More    int     `json:"more,omitempty"` // events like it that followed at once
	Subject subject `json:"subject,omitzero"`
}

// timeline keeps the latest events in words, oldest first.
type timeline struct {
	details bool
	rows    []timelineRow
}

func (t *timeline) observe(w *world.World, entry pb.Entry) {
	if entry.Damaged {
		t.add(story.Events(w, entry)[0], 0, subject{})
	}
	// A sync's listing is not news.
	if w.Sources[entry.Publisher].Syncing() {
		return
	}
	for i, event := range entry.Events {
		if t.shows(event) && entry.Publisher.Allows(event) && !t.absorb(event, entry.Time) {
			t.add(story.Word(w, entry, event), i, subjectOf(w, event))
		}
	}
}

func (t *timeline) shows(event *pb.Event) bool {
	switch event.GetBody().(type) {
	case *pb.Event_HeartbeatSent, *pb.Event_SyncStarted, *pb.Event_TypeUpdated:
		return false
	case *pb.Event_LaunchStarted, *pb.Event_PodAssigned, *pb.Event_PodBound, *pb.Event_PodNominated,
		*pb.Event_NodeAdmitted, *pb.Event_NodeDrained, *pb.Event_NodeDeleted:
		return t.details
	default:
		return t.details || !story.Routine(event)
	}
}

// absorb counts an event in the latest row, so that a burst cannot push all else off the timeline.
// The first few launches or refusals of a burst get rows of their own, as each says something different.
func (t *timeline) absorb(event *pb.Event, at time.Time) bool {
	own, kind := 3, event.Type()
	if strings.HasPrefix(kind, "pod.") && event.GetPodRefused() == nil && event.GetPodRelaxed() == nil {
		own = 1
	}
	n := len(t.rows)
	if n < own || slices.ContainsFunc(t.rows[n-own:], func(row timelineRow) bool { return row.Type != kind || at.Sub(row.Time) > burst }) {
		return false
	}
	t.rows[n-1].More++
	return true
}

func (t *timeline) add(event story.Event, index int, about subject) {
	event.Text, event.Causes = shorten(event.Text), nil
	if len(t.rows) == maxTimelineRows {
		t.rows = t.rows[1:]
	}
	t.rows = append(t.rows, timelineRow{Event: event, Index: index, Subject: about})
}

// prepend takes the rows of an earlier timeline, as far as there is room.
func (t *timeline) prepend(earlier timeline) {
	rows := slices.Concat(earlier.rows, t.rows)
	t.rows = rows[max(len(rows)-maxTimelineRows, 0):]
}

func (t *timeline) newestFirst() []timelineRow {
	rows := append([]timelineRow{}, t.rows...)
	slices.Reverse(rows)
	return rows
}

func shorten(text string) string {
	if len(text) <= maxTextBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxTextBytes], "") + "…"
}

// subjectOf returns the pod or node whose story best explains an event, if there is one.
func subjectOf(w *world.World, event *pb.Event) subject {
	pod := func(uids ...string) subject {
		if len(uids) == 0 || w.Pods[uids[0]] == nil {
			return subject{}
		}
		return subject{story.KindPod, model.PodName(w.Pods[uids[0]].GetPod())}
	}
	switch body := event.GetBody().(type) {
	case *pb.Event_PodUnschedulable:
		return pod(body.PodUnschedulable.GetUid())
	case *pb.Event_PodUpdated:
		return pod(body.PodUpdated.GetUid())
	case *pb.Event_PodDeleted:
		return subject{story.KindPod, body.PodDeleted.GetNamespace() + "/" + body.PodDeleted.GetName()}
	case *pb.Event_PodAssigned:
		return pod(body.PodAssigned.GetPodUids()...)
	case *pb.Event_PodRelaxed:
		return pod(body.PodRelaxed.GetPodUids()...)
	case *pb.Event_PodRefused:
		return pod(body.PodRefused.GetPodUids()...)
	case *pb.Event_PodBound, *pb.Event_PodNominated:
		return pod(cmp.Or(event.GetPodBound(), event.GetPodNominated()).GetPodUid())
	case *pb.Event_LaunchRequested:
		if nodes := body.LaunchRequested.GetNodes(); len(nodes) > 0 {
			return pod(nodes[0].GetPodUids()...)
		}
	case *pb.Event_MovePlanned:
		if retirements := body.MovePlanned.GetRetirements(); len(retirements) > 0 {
			return subject{story.KindNode, cmp.Or(retirements[0].GetNodeName(), retirements[0].GetInstanceId())}
		}
	case *pb.Event_NodeStayed:
		if ids := body.NodeStayed.GetInstanceIds(); len(ids) > 0 {
			return subject{story.KindNode, cmp.Or(w.NodeOf(ids[0]).GetName(), ids[0])}
		}
	case *pb.Event_LaunchSucceeded:
		if instances := body.LaunchSucceeded.GetInstances(); len(instances) > 0 {
			return subject{story.KindNode, instances[0].GetId()}
		}
	}
	name := cmp.Or(
		event.GetNodeUpdated().GetName(), event.GetNodeDeleted().GetName(), event.GetNodeOpened().GetNodeName(),
		cmp.Or(event.GetNodeAdmitted(), event.GetNodeDrained(), event.GetNodeKept()).GetNodeName(),
		event.GetNodeRetired().GetNodeName(), event.GetNodeRetired().GetInstanceId(),
		event.GetInstanceUpdated().GetId(), event.GetInstanceTerminated().GetInstanceId(), event.GetNodeclaimUpdated().GetInstanceId(),
	)
	if name == "" {
		return subject{}
	}
	return subject{story.KindNode, name}
}
