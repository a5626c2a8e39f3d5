package steward

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"joiner.sh/joiner/internal/decide/disruption"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func owned(p *pb.Pod) { p.Owner = &pb.Owner{Kind: "ReplicaSet", Uid: "web"} }

// moving has node n in a move, with the replacement "new" registered.
func moving(t *testing.T, open bool) *rig {
	r := admittingReplacement(t, open)
	if open {
		r.expect("node.admitted")
		return r
	}
	r.expect("node.admitted", "reserve new")
	r.finish(Result{})
	r.showNode("new", func(n *pb.Node) { n.Reserved = true })
	return r
}

// admittingReplacement stops short of the pass that first sees the replacement admitted.
func admittingReplacement(t *testing.T, open bool) *rig {
	r := newRig(t)
	r.opened("n")
	r.putPod(pod("old", owned, func(p *pb.Pod) { p.NodeName, p.Unschedulable = "n", false }))
	r.apply(pb.Scheduler, &pb.Event{Body: &pb.Event_LaunchRequested{LaunchRequested: &pb.Launch{
		Id: "new", MoveId: "m", Nodes: []*pb.PlannedNode{{Id: "new"}}, Template: &pb.Template{Pool: "default", PoolUid: "pool"},
	}}})
	r.apply(pb.Scheduler, &pb.Event{Body: &pb.Event_MovePlanned{MovePlanned: &pb.Move{
		Id: "m", Open: open, Deadline: timestamppb.New(r.now.Add(20 * time.Minute)),
		Retirements: []*pb.Retirement{{InstanceId: "i-n"}}, Destinations: []*pb.Destination{{PlannedId: "new", PodUids: []string{"old"}}},
	}}})
	r.expect("inspect n")
	r.finish(Result{Inspection: &Inspection{}})
	r.showNode("n", func(n *pb.Node) {
		n.Hold = &pb.Hold{Owner: model.HoldRetirement, Deadline: r.w.Moves["m"].GetMove().GetDeadline()}
	})
	r.succeed("new")
	r.register("new")
	r.expect("admit new")
	admit, _ := r.finish(Result{}).(Admit)
	r.showAdmitted("new")
	r.showNode("new", func(n *pb.Node) { n.Hold.Deadline = timestamppb.New(admit.CordonUntil) })
	return r
}

func (r *rig) assignSuccessor(changes ...func(*pb.Pod)) {
	r.putPod(pod("next", changes...))
	r.apply(pb.Scheduler, &pb.Event{Body: &pb.Event_PodAssigned{PodAssigned: &pb.PlannedNode{Id: "new", PodUids: []string{"next"}}}})
}

func TestAReplacementIsHeldForSuccessorsUntilItsMoveEnds(t *testing.T) {
	r := moving(t, false)
	r.wait(2 * r.settings.InitializationTimeout)
	r.crash()
	r.expect()
	r.assignSuccessor()
	r.expect("bind next")
	r.finish(Result{})
	r.showBound("next", "new", true)
	r.expect("pod.bound")
	r.apply(pb.Scheduler, &pb.Event{Body: &pb.Event_MoveEnded{MoveEnded: &pb.MoveEnd{MoveId: "m", CalledOff: true}}})
	r.crash()
	r.expect("release n retirement", "release new admission initialised")
}

func TestAReplacementOpensForKubeScheduler(t *testing.T) {
	t.Run("if its move says so", func(t *testing.T) {
		r := moving(t, true)
		r.wait(r.settings.UncordonDelay)
		r.expect("release new admission initialised")
	})
	t.Run("if only it can bind a successor", func(t *testing.T) {
		r := moving(t, false)
		r.assignSuccessor(func(p *pb.Pod) { p.Spec.Grouped = true })
		r.wait(r.settings.UncordonDelay)
		r.expect("nominate next")
		r.finish(Result{})
		r.expect("pod.nominated", "release new admission initialised")
	})
}

func retiringInAMove(t *testing.T, retirement *pb.Retirement) *rig {
	r := newRig(t)
	r.opened("n")
	retirement.InstanceId, retirement.MoveId = "i-n", "m"
	r.apply(pb.Scheduler, &pb.Event{Body: &pb.Event_NodeRetired{NodeRetired: retirement}})
	return r
}

func TestWhatCallsTheDrainOfAMoveOff(t *testing.T) {
	web := Resident{Pod: pod("web", owned)}
	for says, tc := range map[string]struct {
		retirement *pb.Retirement
		read       Inspection
	}{
		"ns/job has the annotation": {&pb.Retirement{Reason: disruption.Drifted}, Inspection{Pods: []Resident{web, {Pod: pod("job", owned, protected)}}}},
		"node has the annotation":   {&pb.Retirement{Reason: disruption.Drifted, ForceAt: timestamppb.New(start)}, Inspection{DoNotDisrupt: true}},
		"ns/bare cannot be moved":   {&pb.Retirement{Reason: disruption.Underused}, Inspection{Pods: []Resident{web, {Pod: pod("bare")}}}},
		"ns/web cannot be moved":    {&pb.Retirement{Reason: disruption.Preference}, Inspection{Pods: []Resident{{Pod: web.Pod, Tolerates: true}}}},
		"CRD":                       {&pb.Retirement{Reason: disruption.PoolDeleted}, Inspection{Pods: []Resident{web}, DefinitionGone: true}},
		"pool is back":              {&pb.Retirement{Reason: disruption.PoolDeleted, Pool: "default"}, Inspection{Pods: []Resident{web}}},
		"in time":                   {&pb.Retirement{Reason: disruption.Underused, GiveUpAt: timestamppb.New(start)}, Inspection{Pods: []Resident{web}}},
	} {
		t.Run(says, func(t *testing.T) {
			r := retiringInAMove(t, tc.retirement)
			r.inspect(tc.read)
			r.expect("release n retirement")
			r.finish(Result{})
			r.expect("node.kept")
			if state := r.w.Instances["i-n"]; state.GetSetbacks() != 1 || !strings.Contains(state.GetSetback(), says) {
				t.Errorf("the node has %d setbacks, the last %q", state.GetSetbacks(), state.GetSetback())
			}
		})
	}
}

func TestAGracePeriodEndsADrainAndLeavesPodsTheirOwn(t *testing.T) {
	r := retiringInAMove(t, &pb.Retirement{Reason: disruption.Expired, ForceAt: timestamppb.New(start.Add(10 * time.Minute))})
	job := Resident{Pod: pod("job", protected), Grace: time.Minute}
	r.inspect(Inspection{Pods: []Resident{job, {Pod: pod("bare")}}, DoNotDisrupt: true})
	r.expect("evict bare")
	r.finish(Result{})
	r.inspect(Inspection{Pods: []Resident{job}})
	r.wait(8 * time.Minute)
	r.inspect(Inspection{Pods: []Resident{job}})
	r.expect()
	r.wait(start.Add(9 * time.Minute).Sub(r.now))
	r.expect("delete job", "inspect n")
	if deletion, _ := r.finish(Result{}).(Delete); deletion.Grace != time.Minute {
		t.Errorf("the pod got %s to end, want its whole minute", deletion.Grace)
	}
	job = Resident{Pod: pod("job", func(p *pb.Pod) { p.Deleting = true }), GoneBy: start.Add(10 * time.Minute)}
	r.finish(Result{Inspection: &Inspection{Pods: []Resident{job}, Volumes: []string{ebs}}})
	r.wait(time.Minute)
	r.expect("node.drained")
}

func TestADrainThatWasHaltedPastItsGracePeriodAsksBudgetsFirst(t *testing.T) {
	r := retiringInAMove(t, &pb.Retirement{
		Reason: disruption.Drifted, ForceAt: timestamppb.New(start.Add(45 * time.Minute)), GracePeriod: durationpb.New(45 * time.Minute),
	})
	web := Inspection{Pods: []Resident{{Pod: pod("web", owned), Grace: 20 * time.Minute}}}
	r.inspect(web)
	r.now = r.now.Add(time.Hour)
	r.expect()
	r.inspect(web)
	r.expect("evict web")
	r.finish(Result{Err: &RefusedError{"no budget"}})
	r.wait(r.settings.ResumedDrainTime)
	r.expect("delete web", "inspect n")
}
