package bill_test

import (
	"strings"
	"time"

	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

const (
	gib    = 1 << 30
	dollar = 1_000_000
)

var start = time.Date(2026, time.January, 31, 14, 0, 0, 0, time.UTC)

// log folds events into a world, and shows each change to its observers.
type log struct {
	world     *world.World
	now       time.Time
	observers []func(*world.World, []world.Change)
}

// newLog returns a log whose sources have synced. A node of the type "m" costs a dollar an hour.
func newLog() *log {
	l := &log{world: world.New(), now: start}
	l.sync(pb.Watcher)
	l.sync(pb.Launcher, priced("m", dollar))
	return l
}

// publish adds one message.
func (l *log) publish(publisher pb.Publisher, events ...*pb.Event) {
	changes := l.world.Apply(pb.Entry{Sequence: l.world.Sequence + 1, Time: l.now, Publisher: publisher, Events: events})
	for _, observe := range l.observers {
		observe(l.world, changes)
	}
}

func (l *log) wait(d time.Duration) { l.now = l.now.Add(d) }

func (l *log) sync(source pb.Publisher, listing ...*pb.Event) {
	l.publish(source, &pb.Event{Body: &pb.Event_SyncStarted{SyncStarted: &pb.Sync{Id: "s"}}})
	l.publish(source, listing...)
	l.publish(source, &pb.Event{Body: &pb.Event_SyncFinished{SyncFinished: &pb.Sync{Id: "s", Count: int64(len(listing))}}})
}

func priced(name string, micros int64) *pb.Event {
	return &pb.Event{Body: &pb.Event_TypeUpdated{TypeUpdated: &pb.InstanceType{
		Name: name, Vcpus: 4, Prices: []*pb.Price{{Zone: "a", CapacityType: pb.CapacityType_CAPACITY_TYPE_SPOT, Micros: micros}},
	}}}
}

// instanceOf is the instance of the node with this name.
func instanceOf(name, instanceType, pool string) *pb.Instance {
	return &pb.Instance{
		Id: "i-" + name, Pool: pool, LaunchId: "launch-" + name,
		Offering: &pb.Offering{InstanceType: instanceType, Zone: "a", CapacityType: pb.CapacityType_CAPACITY_TYPE_SPOT},
	}
}

// room has CPU and memory that each carry half of a node's price.
func room() *pb.Resources { return &pb.Resources{CpuMilli: 4000, MemoryBytes: 40 * gib} }

func nodeUpdated(uid, name, instanceID string, allocatable *pb.Resources) *pb.Event {
	return &pb.Event{Body: &pb.Event_NodeUpdated{NodeUpdated: &pb.Node{Uid: uid, Name: name, InstanceId: instanceID, Allocatable: allocatable}}}
}

// launch buys a node for some pending pods, or for a move, and registers it.
func (l *log) launch(name, moveID string, podUIDs ...string) {
	l.request(name, moveID, podUIDs...)
	l.deliver(name)
}

func (l *log) request(name, moveID string, podUIDs ...string) {
	l.publish(pb.Scheduler, &pb.Event{Body: &pb.Event_LaunchRequested{LaunchRequested: &pb.Launch{
		Id: "launch-" + name, MoveId: moveID, Nodes: []*pb.PlannedNode{{Id: "planned-" + name, PodUids: podUIDs}},
	}}})
}

func (l *log) deliver(name string) {
	l.publish(pb.Launcher, &pb.Event{Body: &pb.Event_LaunchSucceeded{LaunchSucceeded: &pb.LaunchSuccess{
		LaunchId: "launch-" + name, Instances: []*pb.Instance{instanceOf(name, "m", "general")},
	}}})
	l.publish(pb.Watcher, nodeUpdated(name, name, "i-"+name, room()))
}

func (l *log) retire(name string, reason pb.RetirementReason) {
	l.publish(pb.Scheduler, &pb.Event{Body: &pb.Event_NodeRetired{NodeRetired: &pb.Retirement{InstanceId: "i-" + name, Reason: reason}}})
}

func (l *log) terminate(name string) {
	l.publish(pb.Launcher, &pb.Event{Body: &pb.Event_InstanceTerminated{InstanceTerminated: &pb.InstanceEnd{InstanceId: "i-" + name}}})
}

// pod returns a pod of the namespace shop, whose owner is KIND/NAME. With no node, it is pending.
func pod(uid, owner, node string, requests *pb.Resources) *pb.Pod {
	kind, name, _ := strings.Cut(owner, "/")
	p := &pb.Pod{
		Uid: uid, Namespace: "shop", Name: uid, NodeName: node, Unschedulable: node == "",
		Owner: &pb.Owner{Kind: kind, Name: name}, Spec: &pb.PodSpec{Requests: requests}, Labels: map[string]string{},
	}
	if kind == "ReplicaSet" {
		p.Labels[model.LabelTemplateHash] = name[strings.LastIndexByte(name, '-')+1:]
	}
	return p
}

func cpus(n int64) *pb.Resources { return &pb.Resources{CpuMilli: n * 1000} }

func podUpdated(p *pb.Pod) *pb.Event { return &pb.Event{Body: &pb.Event_PodUpdated{PodUpdated: p}} }

func (l *log) put(pods ...*pb.Pod) {
	for _, p := range pods {
		l.publish(pb.Watcher, podUpdated(p))
	}
}

func (l *log) remove(uid string) {
	l.publish(pb.Watcher, &pb.Event{Body: &pb.Event_PodDeleted{PodDeleted: &pb.Deletion{Uid: uid}}})
}

func (l *log) labelNamespace(uid, name, team string) {
	l.publish(pb.Watcher, &pb.Event{Body: &pb.Event_NamespaceUpdated{NamespaceUpdated: &pb.Namespace{
		Uid: uid, Name: name, Labels: map[string]string{"team": team},
	}}})
}
