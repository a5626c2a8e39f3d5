package steward

import (
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/service"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

var start = time.Date(2026, 1, 2, 3, 0, 0, 0, time.UTC)

// rig plays the log and the API server to a core. Its world has one pool, "default".
type rig struct {
	t        testing.TB
	settings Settings
	now      time.Time
	log      []pb.Entry
	w        *world.World
	core     *Core

	running   []Action
	published []*pb.Event
	notices   map[string]Notice // as the API server would hold them
	reports   []Report
}

func newRig(t testing.TB, tune ...func(*Settings)) *rig {
	r := &rig{t: t, settings: DefaultSettings(), now: start, w: world.New(), notices: map[string]Notice{}}
	r.settings.NodeClaims, r.settings.LoadBalancerDrainTime = false, 0 // each has tests of its own
	for _, change := range tune {
		change(&r.settings)
	}
	r.core = NewCore(r.settings)
	r.sync(pb.Watcher)
	r.sync(pb.Launcher)
	r.apply(pb.Watcher,
		&pb.Event{Body: &pb.Event_NodeclassUpdated{NodeclassUpdated: &pb.NodeClass{Uid: "class", Name: "default", Generation: 1}}},
		&pb.Event{Body: &pb.Event_PoolUpdated{PoolUpdated: pool()}})
	r.apply(pb.Launcher,
		&pb.Event{Body: &pb.Event_TypeUpdated{TypeUpdated: &pb.InstanceType{
			Name: "m5.large", Labels: map[string]string{model.LabelInstanceType: "m5.large"}, Vcpus: 2, MemoryMib: 8192, Enis: 3, Ipv4PerEni: 10,
			Prices: []*pb.Price{{Zone: "us-west-2a", CapacityType: pb.CapacityType_CAPACITY_TYPE_ON_DEMAND, Micros: 96_000}},
		}}},
		&pb.Event{Body: &pb.Event_NodeclassResolved{NodeclassResolved: &pb.Resolution{
			Uid: "class", Generation: 1, Subnets: []*pb.Subnet{{Id: "subnet-1", Zone: "us-west-2a", ZoneId: "usw2-az1"}},
			SecurityGroups: []*pb.SecurityGroup{{Id: "sg-1"}}, Images: []*pb.Image{{Id: "ami-1"}}, InstanceProfile: "nodes",
		}}})
	return r
}

func pool() *pb.Pool {
	return &pb.Pool{
		Uid: "pool", Name: "default", Kind: pb.PoolKind_POOL_KIND_NODE_POOL, Generation: 1, NodeClass: "default",
		Labels: map[string]string{"team": "now"},
	}
}

func (r *rig) apply(publisher pb.Publisher, events ...*pb.Event) {
	entry := pb.Entry{Epoch: "e", Sequence: r.w.Sequence + 1, Time: r.now, Publisher: publisher, Events: events}
	r.log = append(r.log, entry)
	r.core.Observe(r.w, service.Update{Entry: entry, Changes: r.w.Apply(entry)})
}

func (r *rig) sync(publisher pb.Publisher) {
	r.apply(publisher,
		&pb.Event{Body: &pb.Event_SyncStarted{SyncStarted: &pb.Sync{Id: "s"}}},
		&pb.Event{Body: &pb.Event_SyncFinished{SyncFinished: &pb.Sync{Id: "s"}}})
}

// wait lets time pass with both sources alive.
func (r *rig) wait(d time.Duration) {
	r.now = r.now.Add(d)
	for _, publisher := range []pb.Publisher{pb.Watcher, pb.Launcher} {
		r.apply(publisher, &pb.Event{Body: &pb.Event_HeartbeatSent{HeartbeatSent: &pb.Heartbeat{}}})
	}
}

// crash loses the core and the results of its calls. A new one reads the log from the start.
func (r *rig) crash() {
	r.w, r.core, r.running = world.New(), NewCore(r.settings), nil
	for _, entry := range r.log {
		r.core.Observe(r.w, service.Update{Entry: entry, Changes: r.w.Apply(entry)})
	}
}

// crashToCheckpoint is a crash after which the log's past is not read again.
func (r *rig) crashToCheckpoint() {
	r.core, r.running = NewCore(r.settings), nil
	r.core.Observe(r.w, service.Update{Reset: true})
}

// expect makes one pass, and compares what it started and published. Events and status succeed unseen.
func (r *rig) expect(want ...string) {
	r.t.Helper()
	if got := r.pass(); !slices.Equal(got, want) {
		r.t.Fatalf("the pass did %q, want %q", got, want)
	}
}

func (r *rig) pass() (did []string) {
	out := r.core.Step(r.w, r.now)
	for _, event := range out.Events {
		did = append(did, event.Type())
		r.published = append(r.published, event)
		r.apply(pb.Steward, event)
	}
	for _, action := range out.Calls {
		switch a := action.(type) {
		case Notice:
			if _, exists := r.notices[a.Name]; !exists || a.Again {
				r.notices[a.Name] = a
			}
		case Report:
			r.reports = append(r.reports, a)
		default:
			did = append(did, label(action))
			r.running = append(r.running, action)
			continue
		}
		r.core.Done(action, Result{}, r.now)
	}
	return did
}

func label(action Action) string {
	switch a := action.(type) {
	case Bind:
		text := "bind"
		for _, on := range a.Pods {
			text += " " + on.Pod.GetName()
		}
		return text
	case Release:
		text := strings.TrimSpace("release " + a.Node.GetName() + " " + a.Owner)
		if a.Initialised {
			text += " initialised"
		}
		return text
	default:
		t := action.task()
		return t.verb + " " + strings.TrimPrefix(t.name, "ns/")
	}
}

// finish ends the oldest running action.
func (r *rig) finish(result Result) Action {
	action := r.running[0]
	r.running = r.running[1:]
	if bind, ok := action.(Bind); ok && result.Err == nil {
		result.Bound = len(bind.Pods)
	}
	r.core.Done(action, result, r.now)
	return action
}

func (r *rig) last() *pb.Event { return r.published[len(r.published)-1] }

// told returns the messages of the Events with a reason, in order.
func (r *rig) told(reason string) (messages []string) {
	for _, notice := range r.notices {
		if notice.Reason == reason {
			messages = append(messages, notice.Message)
		}
	}
	slices.Sort(messages)
	return messages
}

func (r *rig) expectTold(reason string, want ...string) {
	r.t.Helper()
	if got := r.told(reason); !slices.Equal(got, want) {
		r.t.Fatalf("the %s Events say %q, want %q", reason, got, want)
	}
}

func pod(name string, changes ...func(*pb.Pod)) *pb.Pod {
	p := &pb.Pod{
		Uid: name, Namespace: "ns", Name: name, Unschedulable: true, Phase: pb.Phase_PHASE_PENDING,
		Spec: &pb.PodSpec{Requests: &pb.Resources{CpuMilli: 10, Pods: 1}},
	}
	for _, change := range changes {
		change(p)
	}
	return p
}

func (r *rig) putPod(p *pb.Pod) {
	r.apply(pb.Watcher, &pb.Event{Body: &pb.Event_PodUpdated{PodUpdated: p}})
}

// showBound has the watcher report a pod on a node, and whether its kubelet has seen it.
func (r *rig) showBound(name, node string, started bool) {
	p := proto.CloneOf(r.w.Pods[name].GetPod())
	p.NodeName, p.Unschedulable = node, false
	if started {
		p.StartedAt = timestamppb.New(r.now)
	}
	r.putPod(p)
}

func (r *rig) showNode(name string, change func(*pb.Node)) {
	node := proto.CloneOf(r.w.NodeNamed(name))
	change(node)
	r.apply(pb.Watcher, &pb.Event{Body: &pb.Event_NodeUpdated{NodeUpdated: node}})
}

func offering(capacity pb.CapacityType) *pb.Offering {
	return &pb.Offering{InstanceType: "m5.large", Zone: "us-west-2a", CapacityType: capacity}
}

func instance(name string) *pb.Instance {
	return &pb.Instance{Id: "i-" + name, Pool: "default", LaunchId: name, Offering: offering(pb.CapacityType_CAPACITY_TYPE_ON_DEMAND)}
}

var cni = &pb.Taint{Key: "cni", Effect: pb.Effect_EFFECT_NO_SCHEDULE}

// request asks for one node. Its launch, planned node and node share a name.
func (r *rig) request(name string, capacity pb.CapacityType, pods ...*pb.Pod) {
	planned := &pb.PlannedNode{Id: name}
	for _, p := range pods {
		r.putPod(p)
		planned.PodUids = append(planned.PodUids, p.GetUid())
	}
	r.apply(pb.Scheduler, &pb.Event{Body: &pb.Event_LaunchRequested{LaunchRequested: &pb.Launch{
		Id: name, Nodes: []*pb.PlannedNode{planned}, Offerings: []*pb.Offering{offering(capacity)},
		Template: &pb.Template{
			Pool: "default", PoolUid: "pool", NodeClassUid: "class", NodeClassGeneration: 1,
			Labels: map[string]string{"team": "then"}, StartupTaints: []*pb.Taint{cni},
		},
	}}})
}

func (r *rig) succeed(name string) {
	r.apply(pb.Launcher, &pb.Event{Body: &pb.Event_LaunchSucceeded{LaunchSucceeded: &pb.LaunchSuccess{
		LaunchId: name, Instances: []*pb.Instance{instance(name)},
	}}})
}

func (r *rig) register(name string) {
	size := &pb.Resources{CpuMilli: 2000, MemoryBytes: 8 << 30, Pods: 110}
	r.apply(pb.Watcher, &pb.Event{Body: &pb.Event_NodeUpdated{NodeUpdated: &pb.Node{
		Uid: "uid-" + name, Name: name, InstanceId: "i-" + name, Ready: true, Capacity: size, Allocatable: size,
		Labels: map[string]string{model.LabelHostname: name, model.LabelPool: "default"}, CreatedAt: timestamppb.New(r.now),
		Taints: []*pb.Taint{{Key: model.TaintUnregistered, Effect: pb.Effect_EFFECT_NO_SCHEDULE}},
	}}})
}

// showAdmitted has the watcher report an admission, and the taints that remain.
func (r *rig) showAdmitted(name string, taints ...*pb.Taint) {
	r.showNode(name, func(n *pb.Node) {
		n.Taints, n.Finalizer, n.Labels[model.LabelRegistered], n.Labels[model.LabelZone] = taints, true, "true", "zone-of-"+name
		if r.settings.Placement == PlacementBind {
			n.Cordoned = true
			n.Hold = &pb.Hold{Owner: model.HoldAdmission, Deadline: timestamppb.New(r.now.Add(r.settings.CordonTimeout))}
		}
	})
}

func (r *rig) showReleased(name string, initialised bool) {
	r.showNode(name, func(n *pb.Node) {
		n.Cordoned, n.Hold = false, nil
		if initialised {
			n.Labels[model.LabelInitialized] = "true"
		}
	})
}

// boot brings a node as far as its admission, which is in the log.
func (r *rig) boot(name string, taints []*pb.Taint, pods ...*pb.Pod) {
	r.request(name, pb.CapacityType_CAPACITY_TYPE_ON_DEMAND, pods...)
	r.succeed(name)
	r.register(name)
	r.showAdmitted(name, taints...)
	r.apply(pb.Steward, &pb.Event{Body: &pb.Event_NodeAdmitted{NodeAdmitted: &pb.Step{InstanceId: "i-" + name}}})
}

// opened adds an empty node whose boot is over.
func (r *rig) opened(name string) {
	r.boot(name, nil)
	r.showReleased(name, true)
	r.apply(pb.Steward, &pb.Event{Body: &pb.Event_NodeOpened{NodeOpened: &pb.Opening{InstanceId: "i-" + name}}})
}

// remembered counts all that the core holds of pods and nodes.
func (r *rig) remembered() int {
	c := r.core
	attempts := 0
	for key := range c.attempts {
		if key.verb != "report" {
			attempts++
		}
	}
	return attempts + len(c.arrivals) + len(c.drains) + len(c.quiet) + len(c.outbox) + len(c.binds.unseen) +
		len(c.binds.failed) + c.binds.running + len(c.narrator.histories) + len(c.narrator.queue) + len(c.narrator.writing)
}
