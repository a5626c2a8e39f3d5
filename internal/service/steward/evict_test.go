package steward

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"joiner.sh/joiner/internal/decide/disruption"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func serving(p *pb.Pod) { p.Ready, p.Phase, p.Unschedulable = true, pb.Phase_PHASE_RUNNING, false }

func onNode(name string) func(*pb.Pod) { return func(p *pb.Pod) { p.NodeName = name } }

// replica is a Ready pod that tolerates every taint.
func replica(name string) Resident { return Resident{Pod: pod(name, owned, serving), Tolerates: true} }

// guarded has node n retired in a move, and every pod in one PodDisruptionBudget.
func guarded(t *testing.T, retirement *pb.Retirement) *rig {
	r := retiringInAMove(t, retirement)
	r.apply(pb.Watcher, &pb.Event{Body: &pb.Event_PodbudgetUpdated{PodbudgetUpdated: &pb.PodBudget{
		Uid: "budget", Namespace: "ns", Name: "web", Selector: &pb.Selector{},
	}}})
	return r
}

func TestAPodThatToleratesTheTaintIsEvictedWithinItsBudget(t *testing.T) {
	r := guarded(t, &pb.Retirement{Reason: disruption.Drifted})
	r.inspect(Inspection{Pods: []Resident{replica("a")}})
	r.expect("evict a")
	r.finish(Result{Err: &RefusedError{"no budget"}})
	r.wait(r.settings.BackoffMin)
	r.expect("evict a")
	r.finish(Result{})

	// It gets its grace period, though its successor has come back to the node.
	ending := replica("a")
	ending.Pod.Deleting, ending.GoneBy = true, r.now.Add(time.Minute)
	r.inspect(Inspection{Pods: []Resident{ending, replica("b")}})
	r.expect()

	// The successor is evicted last, and the node goes before a third can matter.
	r.inspect(Inspection{Pods: []Resident{replica("b")}})
	r.expect("evict b")
	r.finish(Result{})
	r.expect("node.drained")
}

// returnTooOften has a drain evict all the pods that it will, of those that come back.
func returnTooOften(t *testing.T, reason pb.RetirementReason) *rig {
	r := guarded(t, &pb.Retirement{Reason: reason})
	r.inspect(Inspection{})
	for i := range maxReturns {
		// The budget lets only one of the two go.
		r.wait(r.settings.DrainInterval)
		r.pass()
		r.running = r.running[len(r.running)-1:] // the last round's refused eviction is still being asked for
		r.finish(Result{Inspection: &Inspection{Pods: []Resident{replica(fmt.Sprint("goes", i)), replica(fmt.Sprint("stays", i))}}})
		r.expect(fmt.Sprint("evict goes", i), fmt.Sprint("evict stays", i))
		r.finish(Result{})
		r.finish(Result{Err: &RefusedError{"no budget"}})
	}
	return r
}

func TestTheDrainOfADeletedNodeWhosePodsKeepComingBackRestsAndGoesOn(t *testing.T) {
	r := returnTooOften(t, nodeDeleted)
	r.inspect(Inspection{Pods: []Resident{replica("last")}})
	r.expect()
	r.wait(returnsPause)
	r.expect("evict last", "inspect n")
}

func TestADrainWhosePodsKeepComingBackIsCalledOff(t *testing.T) {
	r := returnTooOften(t, disruption.Drifted)
	r.expect("release n retirement")
	r.finish(Result{})
	r.expect("node.kept")
	if message := r.last().GetNodeKept().GetMessage(); !strings.Contains(message, "coming back") {
		t.Errorf("it was kept with %q", message)
	}
}

func TestABudgetIsNotSpentWhileItCountsAPodThatIsAboutToDie(t *testing.T) {
	for name, doom := range map[string]func(*rig){
		"terminated": func(r *rig) { r.terminate("other") },
		"drained": func(r *rig) {
			r.apply(pb.Scheduler, &pb.Event{Body: &pb.Event_NodeRetired{NodeRetired: &pb.Retirement{InstanceId: "i-other"}}})
			r.apply(pb.Steward, &pb.Event{Body: &pb.Event_NodeDrained{NodeDrained: &pb.Step{InstanceId: "i-other"}}})
		},
		"warned": func(r *rig) {
			r.apply(pb.Launcher, &pb.Event{Body: &pb.Event_InstanceInterrupted{InstanceInterrupted: &pb.Interruption{
				InstanceId: "i-other", Kind: pb.InterruptionKind_INTERRUPTION_KIND_SPOT_WARNING,
			}}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := guarded(t, &pb.Retirement{Reason: disruption.Drifted})
			r.opened("other")
			r.putPod(pod("b", owned, serving, onNode("other")))
			r.inspect(Inspection{Pods: []Resident{{Pod: pod("a", owned, serving)}}})
			doom(r)
			if did := r.pass(); slices.Contains(did, "evict a") {
				t.Fatalf("the pass did %q", did)
			}
			if told := r.told(reasonDrainBlocked); len(told) != 1 || !strings.Contains(told[0], "node other") {
				t.Errorf("the node's Events say %q", told)
			}
			r.apply(pb.Watcher, &pb.Event{Body: &pb.Event_PodDeleted{PodDeleted: &pb.Deletion{Uid: "b"}}})
			r.expect("evict a")
		})
	}
}

func TestAnUnhealthyNodeThatIsReadyOverridesNoBudget(t *testing.T) {
	for name, tc := range map[string]struct {
		ready bool
		grace *durationpb.Duration
		want  string
	}{
		"Ready":                               {true, nil, "evict web"},
		"Ready, in the pool's grace period":   {true, durationpb.New(time.Hour), "evict web"},
		"Ready, past the pool's grace period": {true, durationpb.New(15 * time.Minute), "delete web"},
		"not Ready":                           {false, nil, "delete web"},
	} {
		t.Run(name, func(t *testing.T) {
			r := guarded(t, &pb.Retirement{
				Reason: disruption.Unhealthy, Pool: "default", ForceAt: timestamppb.New(start.Add(10 * time.Minute)), GracePeriod: durationpb.New(10 * time.Minute),
			})
			graced := pool()
			graced.Disruption = &pb.Disruption{GracePeriod: tc.grace}
			r.apply(pb.Watcher, &pb.Event{Body: &pb.Event_PoolUpdated{PoolUpdated: graced}})
			r.showNode("n", func(n *pb.Node) { n.Ready = tc.ready })
			r.inspect(Inspection{Pods: []Resident{{Pod: pod("web", owned, serving)}}})
			r.wait(20 * time.Minute)
			if did := r.pass(); !slices.Contains(did, tc.want) || slices.Contains(did, "node.drained") != (tc.want == "delete web") {
				t.Errorf("the pass did %q, want %q", did, tc.want)
			}
			if tc.ready && tc.grace == nil {
				r.finish(Result{})
				r.finish(Result{Inspection: &Inspection{Pods: []Resident{{Pod: pod("logs", daemon)}}}})
				r.expect("evict logs") // and is not cut off, now that the last guarded pod has gone
			}
		})
	}
}

func TestProtectionForADurationEndsInADrain(t *testing.T) {
	r := retiring(t, nodeDeleted)
	job := Inspection{Pods: []Resident{{Pod: pod("job", protected, func(p *pb.Pod) {
		p.DoNotDisruptFor, p.StartedAt = durationpb.New(time.Minute), timestamppb.New(start)
	})}}}
	r.inspect(job)
	r.expect()
	r.wait(time.Minute)
	r.expect("evict job", "inspect n")
}

func TestNoPodIsEvictedIntoRoomThatIsGone(t *testing.T) {
	large := func(p *pb.Pod) { p.Spec.Requests.CpuMilli = 1500 }
	for name, roomReturns := range map[string]bool{"for good": false, "for a moment": true} {
		t.Run(name, func(t *testing.T) {
			r := retiringInAMove(t, &pb.Retirement{Reason: disruption.Drifted})
			r.opened("new")
			db := pod("db", owned, serving, large, onNode("n"))
			r.putPod(db)
			r.putPod(pod("surge", serving, large, onNode("new")))
			read := Inspection{Pods: []Resident{{Pod: db}}}
			r.inspect(read)
			r.expect()
			if roomReturns {
				r.apply(pb.Watcher, &pb.Event{Body: &pb.Event_PodDeleted{PodDeleted: &pb.Deletion{Uid: "surge"}}})
				r.wait(r.settings.DrainInterval)
				r.expect("evict db", "inspect n")
				return
			}
			r.wait(disruption.RoomWait)
			r.expect("release n retirement")
			r.finish(Result{})
			r.expect("node.kept")
			r.expect()
			r.expectTold(reasonKept, "pod ns/db would have nowhere to go, as the room for it is gone")
		})
	}
}
