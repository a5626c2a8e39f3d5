package steward

import (
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

const (
	empty       = pb.RetirementReason_RETIREMENT_REASON_EMPTY
	nodeDeleted = pb.RetirementReason_RETIREMENT_REASON_NODE_DELETED
)

func retiring(t *testing.T, reason pb.RetirementReason) *rig {
	r := newRig(t)
	r.opened("n")
	r.apply(pb.Scheduler, &pb.Event{Body: &pb.Event_NodeRetired{NodeRetired: &pb.Retirement{InstanceId: "i-n", Reason: reason, Message: "why"}}})
	return r
}

// inspect expects the next read of the node, and answers it.
func (r *rig) inspect(inspection Inspection) {
	r.t.Helper()
	r.wait(r.settings.DrainInterval)
	r.expect("inspect n")
	r.finish(Result{Inspection: &inspection})
}

func daemon(p *pb.Pod)    { p.Owner = &pb.Owner{Kind: "DaemonSet"} }
func static(p *pb.Pod)    { p.Owner = &pb.Owner{Kind: "Node"} }
func critical(p *pb.Pod)  { p.Spec.Priority = criticalPriority }
func protected(p *pb.Pod) { p.DoNotDisrupt = true }

func (r *rig) terminate(name string) {
	r.apply(pb.Launcher, &pb.Event{Body: &pb.Event_InstanceTerminated{InstanceTerminated: &pb.InstanceEnd{InstanceId: "i-" + name}}})
}

func TestAnEmptyNodeIsGivenBackThroughCrashes(t *testing.T) {
	r := retiring(t, empty)
	overhead := Inspection{Pods: []Resident{{Pod: pod("agent", daemon)}, {Pod: pod("proxy", static)}}}
	r.inspect(overhead)
	r.expect() // one read is not enough
	r.crash()
	r.inspect(overhead)
	r.inspect(overhead)
	r.expect("node.drained")
	if want := []uint64{r.w.Instances["i-n"].GetRetirementSequence()}; !slices.Equal(r.last().GetCauses(), want) {
		t.Errorf("its causes are %v, want %v", r.last().GetCauses(), want)
	}
	r.crash()
	r.expect()
	r.expectTold(reasonRetiring, "why")
	r.terminate("n")
	r.expect("remove n")
	r.crash()
	r.expect("remove n")
	r.finish(Result{})
	r.apply(pb.Watcher, &pb.Event{Body: &pb.Event_NodeDeleted{NodeDeleted: &pb.Deletion{Uid: "uid-n"}}})
	r.expect()
	if n := r.remembered(); n != 0 {
		t.Errorf("the core still remembers %d things", n)
	}
}

func TestWhatTheWatcherMissedCallsARetirementOff(t *testing.T) {
	landed := Inspection{Pods: []Resident{{Pod: pod("late", protected)}}}
	for name, tc := range map[string]struct {
		reason pb.RetirementReason
		reads  []Inspection
		says   string
	}{
		"a pod":                        {empty, []Inspection{landed}, "ns/late"},
		"a bind in flight":             {empty, []Inspection{{}, landed}, "ns/late"},
		"a pod that ignores the taint": {empty, []Inspection{{Pods: []Resident{{Pod: pod("late"), Tolerates: true}}}}, "ns/late"},
		"an annotation":                {empty, []Inspection{{DoNotDisrupt: true}}, model.AnnotationDoNotDisrupt},
		"a deleted pool's pod":         {pb.RetirementReason_RETIREMENT_REASON_POOL_DELETED, []Inspection{landed}, "ns/late"},
		"a newer scheduler's reason":   {99, []Inspection{landed}, "ns/late"},
	} {
		t.Run(name, func(t *testing.T) {
			r := retiring(t, tc.reason)
			for range 2 { // the second time after a crash between the untaint and its event
				r.crash()
				for _, read := range tc.reads {
					r.inspect(read)
				}
				r.expect("release n retirement")
				r.finish(Result{})
			}
			r.expect("node.kept")
			r.expect()
			if told := r.told(reasonKept); len(told) != 1 || !strings.Contains(told[0], tc.says) {
				t.Errorf("the node's Events say %q, want %q", told, tc.says)
			}
		})
	}
}

func TestNothingIsRetiredWhileTheWorldIsStale(t *testing.T) {
	r := retiring(t, empty)
	r.inspect(Inspection{})
	r.inspect(Inspection{})
	r.now = r.now.Add(time.Minute)
	r.expect()
	r.inspect(Inspection{}) // what was read before is not trusted
	r.expect()
}

func TestADeletedNodeIsDrainedInOrder(t *testing.T) {
	r := retiring(t, nodeDeleted)
	stay := []Resident{{Pod: pod("proxy", static)}, {Pod: pod("stubborn"), Tolerates: true}}
	order := []Resident{{Pod: pod("web")}, {Pod: pod("logs", daemon)}, {Pod: pod("dns", critical)}, {Pod: pod("cni", daemon, critical)}}
	for i, next := range order {
		pods := slices.Concat(stay, order[i:])
		slices.Reverse(pods)
		r.inspect(Inspection{Pods: pods, DoNotDisrupt: true})
		r.expect("evict " + next.Pod.GetName())
		r.finish(Result{})
	}
	r.inspect(Inspection{Pods: stay})
	r.expect("node.drained")
}

func TestADrainWaitsForBudgetsAndProtectedPods(t *testing.T) {
	r := retiring(t, nodeDeleted)
	r.inspect(Inspection{Pods: []Resident{{Pod: pod("job", protected)}, {Pod: pod("web")}, {Pod: pod("logs", daemon)}}})
	r.expect("evict web")
	r.finish(Result{Err: &RefusedError{"no budget"}})
	r.expect()
	r.wait(r.settings.BackoffMin)
	r.expect("evict web")
	r.finish(Result{})
	r.inspect(Inspection{Pods: []Resident{{Pod: pod("job", protected)}, {Pod: pod("logs", daemon)}}})
	r.expect()
	r.expectTold(reasonDrainBlocked,
		"Waiting for pod ns/job: it has the annotation karpenter.sh/do-not-disrupt", "Waiting for pod ns/web: no budget")
}

func TestTheWaitsForStuckPodsAndVolumesAreBounded(t *testing.T) {
	r := retiring(t, nodeDeleted)
	stuck := Inspection{Volumes: []string{ebs}, Pods: []Resident{{Pod: pod("db", func(p *pb.Pod) { p.Deleting = true }), GoneBy: r.now}}}
	r.inspect(stuck)
	r.inspect(stuck)
	r.expect()
	r.wait(r.settings.StuckPodTimeout)
	r.inspect(stuck)
	r.wait(r.settings.DetachTimeout - 2*r.settings.DrainInterval)
	r.inspect(stuck)
	r.wait(r.settings.DrainInterval)
	r.expect("node.drained")
	if message := r.last().GetNodeDrained().GetMessage(); !strings.Contains(message, "volumes still attached") {
		t.Errorf("drained with %q", message)
	}
}

func TestAnInstanceThatEndsInMidDrainLosesItsNode(t *testing.T) {
	r := retiring(t, nodeDeleted)
	r.inspect(Inspection{Pods: []Resident{{Pod: pod("job", protected)}}})
	r.terminate("n")
	r.expect("remove n")
}

func TestANodeThatReusesANameIsLeftAlone(t *testing.T) {
	r := newRig(t)
	r.opened("n")
	r.terminate("n")
	r.showNode("n", func(n *pb.Node) { n.Uid, n.InstanceId, n.Finalizer, n.Ready = "new", "i-new", false, false })
	r.wait(time.Minute)
	r.expect()
}

func TestNodesWhoseInstanceIsUnknown(t *testing.T) {
	old := timestamppb.New(start.Add(-time.Hour))
	hold := func(d time.Duration) *pb.Hold {
		return &pb.Hold{Owner: model.HoldRetirement, Deadline: timestamppb.New(start.Add(d))}
	}
	for name, tc := range map[string]struct {
		node  *pb.Node
		stale bool
		want  []string
	}{
		"deleting":               {node: &pb.Node{Finalizer: true, Deleting: true, Ready: true}, want: []string{"remove n"}},
		"deleting, but new":      {node: &pb.Node{Finalizer: true, Deleting: true, Ready: true, CreatedAt: timestamppb.New(start)}},
		"not Ready":              {node: &pb.Node{Finalizer: true, CreatedAt: old}, want: []string{"remove n"}},
		"not Ready, but new":     {node: &pb.Node{Finalizer: true, CreatedAt: timestamppb.New(start)}},
		"Ready":                  {node: &pb.Node{Finalizer: true, Ready: true, CreatedAt: old}},
		"in a stale world":       {node: &pb.Node{Finalizer: true, Deleting: true}, stale: true},
		"someone else's":         {node: &pb.Node{Deleting: true, CreatedAt: old}},
		"tainted until later":    {node: &pb.Node{Finalizer: true, Ready: true, Hold: hold(time.Second)}},
		"tainted until just now": {node: &pb.Node{Finalizer: true, Ready: true, Hold: hold(0)}, want: []string{"release n retirement"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			tc.node.Uid, tc.node.Name, tc.node.InstanceId = "uid", "n", "i-lost"
			r.apply(pb.Watcher, &pb.Event{Body: &pb.Event_NodeUpdated{NodeUpdated: tc.node}})
			if tc.stale {
				r.now = r.now.Add(time.Minute)
			}
			r.expect(tc.want...)
		})
	}
}

func TestAnInterruptedNodeIsDrainedUnlessPaused(t *testing.T) {
	r := retiring(t, pb.RetirementReason_RETIREMENT_REASON_INTERRUPTED)
	pause := func(reason string) {
		r.apply(pb.Watcher, &pb.Event{Body: &pb.Event_NamespaceUpdated{NamespaceUpdated: &pb.Namespace{Uid: "system", Paused: reason}}})
	}
	pause("maintenance")
	r.expect()
	pause("")
	r.inspect(Inspection{Pods: []Resident{{Pod: pod("web")}}})
	r.expect("evict web")
}
