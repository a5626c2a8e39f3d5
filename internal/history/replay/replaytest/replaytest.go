// Package replaytest writes logs for tests, with rounds that this build decides.
package replaytest

import (
	"bytes"
	_ "embed"
	"os"
	"path/filepath"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"joiner.sh/joiner/internal/decide"
	"joiner.sh/joiner/internal/history/recording"
	"joiner.sh/joiner/internal/kube/manifest"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// What the log holds.
const (
	Cluster = "test"
	// Secret is the node class's user data.
	Secret = "password=hunter2"
	// Web prefers spot, and needs an m5.xlarge. Nothing fits Huge.
	Web, Huge      = "shop/web", "shop/huge"
	Node, Instance = "node-1", "i-1"
)

// Start is the time of the first message. Each of the others comes 100 ms after the last.
var Start = time.Date(2026, time.January, 31, 14, 0, 0, 0, time.UTC)

//go:embed cluster.yaml
var cluster []byte

// Log is a log that is being written, and its world.
type Log struct {
	Entries []pb.Entry
	World   *world.World

	t   testing.TB
	now time.Time
}

// New returns a log in which the sources have synced, and Web and Huge are pending.
func New(t testing.TB) *Log {
	t.Helper()
	var set manifest.Set
	if err := set.Read("cluster.yaml", bytes.NewReader(cluster)); err != nil {
		t.Fatal(err)
	}
	offline, err := set.World(manifest.Offline{})
	if err != nil {
		t.Fatal(err)
	}
	l := &Log{World: world.New(), t: t, now: Start}
	pool, class := offline.PoolNamed("default"), offline.NodeClassNamed("default")
	class.UserData = Secret
	l.sync(pb.Watcher, &pb.Event{Body: &pb.Event_PoolUpdated{PoolUpdated: pool}},
		&pb.Event{Body: &pb.Event_NodeclassUpdated{NodeclassUpdated: class}})
	offered := []*pb.Event{{Body: &pb.Event_NodeclassResolved{NodeclassResolved: offline.Resolutions[class.GetUid()]}}}
	for _, name := range []string{"m5.large", "m5.xlarge", "m5.4xlarge"} {
		offered = append(offered, &pb.Event{Body: &pb.Event_TypeUpdated{TypeUpdated: offline.Types[name]}})
	}
	l.sync(pb.Launcher, offered...)
	l.Beat()
	for _, name := range []string{Web, Huge} {
		pod := offline.Pods[name].GetPod()
		pod.Uid, pod.CreatedAt = "uid-"+pod.GetName(), timestamppb.New(l.now)
		l.Publish(pb.Watcher, &pb.Event{Body: &pb.Event_PodUnschedulable{PodUnschedulable: pod}})
	}
	return l
}

func (l *Log) sync(source pb.Publisher, listing ...*pb.Event) {
	l.Publish(source, &pb.Event{Body: &pb.Event_SyncStarted{SyncStarted: &pb.Sync{Id: "s"}}})
	l.Publish(source, listing...)
	l.Publish(source, &pb.Event{Body: &pb.Event_SyncFinished{SyncFinished: &pb.Sync{Id: "s", Count: int64(len(listing))}}})
}

// Publish adds a message for each event.
func (l *Log) Publish(publisher pb.Publisher, events ...*pb.Event) {
	for _, event := range events {
		entry := pb.Entry{
			Epoch: "epoch", Sequence: l.World.Sequence + 1, Time: l.now, Publisher: publisher, Events: []*pb.Event{proto.CloneOf(event)},
		}
		l.World.Apply(entry)
		l.Entries, l.now = append(l.Entries, entry), l.now.Add(100*time.Millisecond)
	}
}

// Beat adds a heartbeat of each service.
func (l *Log) Beat() {
	for _, publisher := range []pb.Publisher{pb.Watcher, pb.Launcher, pb.Scheduler, pb.Steward} {
		l.Publish(publisher, &pb.Event{Body: &pb.Event_HeartbeatSent{HeartbeatSent: &pb.Heartbeat{Build: "v1"}}})
	}
}

// Wait lets time pass.
func (l *Log) Wait(d time.Duration) {
	l.now = l.now.Add(d)
	l.Beat()
}

// Decide returns what the scheduler would publish now: a round and its events.
func (l *Log) Decide(kind pb.RoundKind) []*pb.Event {
	l.t.Helper()
	settings := decide.DefaultSettings()
	plan, _ := decide.Again(kind, l.World, settings, l.now)
	events := plan.Events(l.World)
	if len(events) == 0 {
		l.t.Fatalf("the %s after #%d decided nothing", kind, l.World.Sequence)
	}
	return append([]*pb.Event{{Body: &pb.Event_RoundDecided{RoundDecided: &pb.Round{
		Id: plan.RoundID, ReadSequence: l.World.Sequence, Time: timestamppb.New(l.now), Settings: settings,
		Build: model.Build(), Kind: kind, Events: int32(len(events)),
	}}}}, events...)
}

// launch plays a round that requests one launch, and the launcher's call.
func (l *Log) launch() *pb.Launch {
	l.t.Helper()
	events := l.Decide(pb.RoundKind_ROUND_KIND_LAUNCH)
	// The watcher gets in between a round's reading and its logging.
	l.Publish(pb.Watcher, &pb.Event{Body: &pb.Event_HeartbeatSent{HeartbeatSent: &pb.Heartbeat{Build: "v1"}}})
	l.Publish(pb.Scheduler, events...)
	if len(l.World.Launches) != 1 {
		l.t.Fatalf("the round requested %d launches, want 1", len(l.World.Launches))
	}
	launch := world.Sorted(l.World.Launches)[0].GetLaunch()
	l.Publish(pb.Launcher, &pb.Event{Body: &pb.Event_LaunchStarted{LaunchStarted: &pb.Call{
		LaunchId: launch.GetId(), Count: 1, CapacityType: launch.GetOfferings()[0].GetCapacityType(),
	}}})
	return launch
}

// FallBack plays two rounds: EC2 has no spot, and Web ends up running on an on-demand Node.
func (l *Log) FallBack() *Log {
	l.t.Helper()
	const code = "InsufficientInstanceCapacity"
	class := pb.FailureClass_FAILURE_CLASS_CAPACITY
	spot := l.launch()
	l.Publish(pb.Launcher, &pb.Event{Body: &pb.Event_LaunchFailed{LaunchFailed: &pb.LaunchFailure{
		LaunchId: spot.GetId(), Class: class, Code: code, Message: "There is no Spot capacity.", Marks: []*pb.Mark{{
			InstanceType: "m5.xlarge", Zone: "us-west-2a", CapacityType: pb.CapacityType_CAPACITY_TYPE_SPOT,
			Class: class, Code: code, Until: timestamppb.New(l.now.Add(3 * time.Minute)),
		}},
	}}})
	launch := l.launch()
	l.Publish(pb.Launcher, &pb.Event{Body: &pb.Event_LaunchSucceeded{LaunchSucceeded: &pb.LaunchSuccess{
		LaunchId: launch.GetId(), Instances: []*pb.Instance{{
			Id: Instance, Offering: launch.GetOfferings()[0], Pool: "default", LaunchId: launch.GetId(), LaunchedAt: timestamppb.New(l.now),
		}},
	}}})
	size := &pb.Resources{CpuMilli: 3920, MemoryBytes: 14 << 30, EphemeralStorageBytes: 17 << 30, Pods: 58}
	l.Publish(pb.Watcher, &pb.Event{Body: &pb.Event_NodeUpdated{NodeUpdated: &pb.Node{
		Uid: "uid-node", Name: Node, InstanceId: Instance, Ready: true, Finalizer: true, Capacity: size, Allocatable: size,
		Labels: map[string]string{model.LabelPool: "default", model.LabelHostname: Node, model.LabelInitialized: "true"},
	}}})
	l.Publish(pb.Steward, &pb.Event{Body: &pb.Event_NodeAdmitted{NodeAdmitted: &pb.Step{InstanceId: Instance, NodeName: Node}}},
		&pb.Event{Body: &pb.Event_PodBound{PodBound: &pb.Binding{PodUid: "uid-web", InstanceId: Instance, NodeName: Node}}})
	pod := proto.CloneOf(l.World.Pods["uid-web"].GetPod())
	pod.NodeName, pod.Unschedulable, pod.Phase = Node, false, pb.Phase_PHASE_RUNNING
	l.Publish(pb.Watcher, &pb.Event{Body: &pb.Event_PodUpdated{PodUpdated: pod}})
	l.Publish(pb.Steward, &pb.Event{Body: &pb.Event_NodeOpened{NodeOpened: &pb.Opening{InstanceId: Instance, NodeName: Node}}})
	return l
}

// Vacate deletes Web after FallBack, and waits until its node is due to be retired.
func (l *Log) Vacate() *Log {
	l.Publish(pb.Watcher, &pb.Event{Body: &pb.Event_PodDeleted{PodDeleted: &pb.Deletion{Uid: "uid-web", Namespace: "shop", Name: "web"}}})
	l.Wait(time.Minute)
	return l
}

// GiveBack plays a third round after Vacate, and the end of the node.
func (l *Log) GiveBack() *Log {
	l.t.Helper()
	l.Publish(pb.Scheduler, l.Decide(pb.RoundKind_ROUND_KIND_RETIREMENT)...)
	l.Publish(pb.Steward, &pb.Event{Body: &pb.Event_NodeDrained{NodeDrained: &pb.Step{InstanceId: Instance, NodeName: Node}}})
	l.Publish(pb.Launcher, &pb.Event{Body: &pb.Event_InstanceTerminated{InstanceTerminated: &pb.InstanceEnd{InstanceId: Instance}}})
	l.Publish(pb.Watcher, &pb.Event{Body: &pb.Event_NodeDeleted{NodeDeleted: &pb.Deletion{Uid: "uid-node", Name: Node}}})
	return l
}

// Find returns the messages of one type.
func (l *Log) Find(eventType string) []pb.Entry {
	var found []pb.Entry
	for _, entry := range l.Entries {
		if entry.Events[0].Type() == eventType {
			found = append(found, entry)
		}
	}
	return found
}

// Bytes returns the log as a recording.
func (l *Log) Bytes() []byte {
	l.t.Helper()
	var file bytes.Buffer
	empty := world.New()
	empty.Epoch = l.World.Epoch
	w, err := recording.NewWriter(&file, &pb.RecordingHeader{Cluster: Cluster}, empty.Checkpoint())
	for i := 0; err == nil && i < len(l.Entries); i++ {
		err = w.Write(l.Entries[i])
	}
	if err == nil {
		err = w.Close()
	}
	if err != nil {
		l.t.Fatal(err)
	}
	return file.Bytes()
}

// File returns the path of a recording of the log.
func (l *Log) File() string { return WriteFile(l.t, l.Bytes()) }

// WriteFile returns the path of a file that lasts as long as the test.
func WriteFile(t testing.TB, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "test.jlog")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
