package world_test

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// log feeds a world, as NATS would.
type log struct {
	*world.World
	now time.Time
}

func newLog() *log { return &log{world.New(), time.Date(2026, 1, 5, 14, 0, 0, 0, time.UTC)} }

func (l *log) say(publisher pb.Publisher, events ...*pb.Event) []world.Change {
	return l.Apply(pb.Entry{Epoch: "e", Sequence: l.Sequence + 1, Time: l.now, Publisher: publisher, Events: events})
}

func (l *log) sync(publisher pb.Publisher, listing ...*pb.Event) {
	l.say(publisher, syncStarted("s"))
	l.say(publisher, listing...)
	l.say(publisher, syncFinished("s", len(listing)))
}

func (l *log) wait(d time.Duration) {
	l.now = l.now.Add(d)
	l.say(pb.Scheduler, heartbeat())
}

func (l *log) in(d time.Duration) *timestamppb.Timestamp { return timestamppb.New(l.now.Add(d)) }

func expect[V comparable](t *testing.T, what string, got, want V) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func heartbeat() *pb.Event {
	return &pb.Event{Body: &pb.Event_HeartbeatSent{HeartbeatSent: &pb.Heartbeat{}}}
}

func syncStarted(id string) *pb.Event {
	return &pb.Event{Body: &pb.Event_SyncStarted{SyncStarted: &pb.Sync{Id: id}}}
}

func syncFinished(id string, count int) *pb.Event {
	return &pb.Event{Body: &pb.Event_SyncFinished{SyncFinished: &pb.Sync{Id: id, Count: int64(count)}}}
}

// pod is pending if it has no node.
func pod(uid, node string) *pb.Event {
	return &pb.Event{Body: &pb.Event_PodUpdated{PodUpdated: &pb.Pod{
		Uid: uid, Name: uid, NodeName: node, Unschedulable: node == "", Spec: &pb.PodSpec{Hash: "h"},
	}}}
}

func podDeleted(uid string) *pb.Event {
	return &pb.Event{Body: &pb.Event_PodDeleted{PodDeleted: &pb.Deletion{Uid: uid}}}
}

func node(uid, name, instance string) *pb.Event {
	return &pb.Event{Body: &pb.Event_NodeUpdated{NodeUpdated: &pb.Node{Uid: uid, Name: name, InstanceId: instance, Ready: true}}}
}

// requested asks for a node for each pod.
func requested(id string, deadline *timestamppb.Timestamp, pods ...string) *pb.Event {
	launch := &pb.Launch{
		Id: id, RoundId: id, Deadline: deadline, Classes: []string{"/h"}, Template: &pb.Template{PoolUid: "pool"},
		Offerings: []*pb.Offering{{InstanceType: "m5.large", Zone: "a"}},
	}
	for _, uid := range pods {
		launch.Nodes = append(launch.Nodes, &pb.PlannedNode{Id: id + "-" + uid, PodUids: []string{uid}})
	}
	return &pb.Event{Body: &pb.Event_LaunchRequested{LaunchRequested: launch}}
}

func started(launch, token string) *pb.Event {
	return &pb.Event{Body: &pb.Event_LaunchStarted{LaunchStarted: &pb.Call{LaunchId: launch, ClientToken: token}}}
}

func succeeded(launch string, instances ...string) *pb.Event {
	success := &pb.LaunchSuccess{LaunchId: launch}
	for _, id := range instances {
		success.Instances = append(success.Instances, &pb.Instance{Id: id, LaunchId: launch})
	}
	return &pb.Event{Body: &pb.Event_LaunchSucceeded{LaunchSucceeded: success}}
}

func failed(launch string, class pb.FailureClass, marks ...*pb.Mark) *pb.Event {
	return &pb.Event{Body: &pb.Event_LaunchFailed{LaunchFailed: &pb.LaunchFailure{LaunchId: launch, Class: class, Code: "No", Marks: marks}}}
}

func listed(id string) *pb.Event {
	return &pb.Event{Body: &pb.Event_InstanceUpdated{InstanceUpdated: &pb.Instance{Id: id}}}
}

func terminated(id string) *pb.Event {
	return &pb.Event{Body: &pb.Event_InstanceTerminated{InstanceTerminated: &pb.InstanceEnd{InstanceId: id}}}
}
