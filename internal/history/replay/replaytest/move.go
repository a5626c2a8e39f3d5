package replaytest

import (
	"maps"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// What a move adds to the log.
const (
	MoveID, MoveLaunch   = "move-1", "launch-1"
	NewNode, NewInstance = "node-2", "i-2"
	Successor            = "shop/web-2"
)

// Stay records why Node stays, after FallBack.
func (l *Log) Stay(rule, reason string, wanted pb.RetirementReason) *Log {
	l.Publish(pb.Scheduler, &pb.Event{Body: &pb.Event_NodeStayed{NodeStayed: &pb.Stay{
		InstanceIds: []string{Instance}, Rule: rule, Reason: reason, Wanted: wanted,
	}}})
	return l
}

func (l *Log) editWeb(edit func(*pb.Pod)) {
	pod := proto.CloneOf(l.World.Pods["uid-web"].GetPod())
	edit(pod)
	l.Publish(pb.Watcher, &pb.Event{Body: &pb.Event_PodUpdated{PodUpdated: pod}})
}

func (l *Log) own() {
	l.editWeb(func(pod *pb.Pod) {
		pod.Owner, pod.Ready = &pb.Owner{Kind: "ReplicaSet", Name: "web", Uid: "uid-set"}, true
	})
}

// PlanMove scripts a move of Web back to spot, after FallBack. No round decided it, so its words are fixed.
func (l *Log) PlanMove() *Log {
	const reason = pb.RetirementReason_RETIREMENT_REASON_PREFERENCE
	l.own()
	launch := proto.CloneOf(l.Find("launch.requested")[0].Events[0].GetLaunchRequested())
	launch.Id, launch.MoveId, launch.Nodes = MoveLaunch, MoveID, []*pb.PlannedNode{{Id: "planned-1"}}
	launch.Deadline = timestamppb.New(l.now.Add(time.Minute))
	l.Publish(pb.Scheduler, &pb.Event{Body: &pb.Event_LaunchRequested{LaunchRequested: launch}},
		&pb.Event{Body: &pb.Event_MovePlanned{MovePlanned: &pb.Move{
			Id: MoveID, Reason: reason, Evictions: 1, SavingMicros: 115_000,
			Retirements: []*pb.Retirement{
				{InstanceId: Instance, NodeName: Node, Pool: "default", Reason: reason, Message: "spot is back", MoveId: MoveID},
			},
			Destinations: []*pb.Destination{{PlannedId: "planned-1", PodUids: []string{"uid-web"}}},
			ReadyBy:      timestamppb.New(Start.Add(10 * time.Minute)), Deadline: timestamppb.New(Start.Add(20 * time.Minute)),
		}}})
	return l
}

// DecideMove plays a round that moves Web back to spot, after FallBack: its pool now allows that, and the mark has expired.
func (l *Log) DecideMove() *Log {
	l.t.Helper()
	l.own()
	pool, node := proto.CloneOf(l.World.PoolNamed("default")), proto.CloneOf(l.World.NodeNamed(Node))
	pool.Disruption.Policy = pb.ConsolidationPolicy_CONSOLIDATION_POLICY_UNDERUSED
	maps.Copy(node.Labels, l.World.Types["m5.xlarge"].GetLabels())
	node.Labels[model.LabelCapacityType], node.Labels[model.LabelZone], node.Fallback = "on-demand", "us-west-2a", true
	l.Publish(pb.Watcher, &pb.Event{Body: &pb.Event_PoolUpdated{PoolUpdated: pool}}, &pb.Event{Body: &pb.Event_NodeUpdated{NodeUpdated: node}})
	l.Wait(5 * time.Minute)
	l.Publish(pb.Scheduler, l.Decide(pb.RoundKind_ROUND_KIND_MOVE)...)
	return l
}

// Taint is the steward's answer to a move, which a retirement round waits for.
func (l *Log) Taint() *Log {
	node := proto.CloneOf(l.World.NodeNamed(Node))
	node.Hold = &pb.Hold{Owner: model.HoldRetirement, Deadline: timestamppb.New(l.now.Add(time.Hour))}
	l.Publish(pb.Watcher, &pb.Event{Body: &pb.Event_NodeUpdated{NodeUpdated: node}})
	return l
}

// move returns the one move under way.
func (l *Log) move() *pb.Move {
	l.t.Helper()
	if len(l.World.Moves) != 1 {
		l.t.Fatalf("%d moves are under way, want 1", len(l.World.Moves))
	}
	return world.Sorted(l.World.Moves)[0].GetMove()
}

// CallOff scripts the failure of the move's launch, and the move's end.
func (l *Log) CallOff(message string) *Log {
	l.Publish(pb.Launcher, &pb.Event{Body: &pb.Event_LaunchFailed{LaunchFailed: &pb.LaunchFailure{LaunchId: MoveLaunch, Code: "UnfulfillableCapacity"}}})
	l.Publish(pb.Scheduler, &pb.Event{Body: &pb.Event_MoveEnded{MoveEnded: &pb.MoveEnd{MoveId: MoveID, CalledOff: true, Message: message}}})
	return l
}

// Replace brings the move's replacement up as NewNode.
func (l *Log) Replace() *Log {
	l.t.Helper()
	launch := l.World.Launches[l.World.Boots[l.move().GetDestinations()[0].GetPlannedId()].GetLaunchId()].GetLaunch()
	l.Publish(pb.Launcher, &pb.Event{Body: &pb.Event_LaunchSucceeded{LaunchSucceeded: &pb.LaunchSuccess{
		LaunchId: launch.GetId(), Instances: []*pb.Instance{{
			Id: NewInstance, Offering: launch.GetOfferings()[0], Pool: "default", LaunchId: launch.GetId(), LaunchedAt: timestamppb.New(l.now),
		}},
	}}})
	node := proto.CloneOf(l.World.NodeNamed(Node))
	node.Uid, node.Name, node.InstanceId, node.Fallback = "uid-new-node", NewNode, NewInstance, false
	node.Labels[model.LabelHostname], node.Labels[model.LabelCapacityType] = NewNode, "spot"
	l.Publish(pb.Watcher, &pb.Event{Body: &pb.Event_NodeUpdated{NodeUpdated: node}})
	l.Publish(pb.Steward, &pb.Event{Body: &pb.Event_NodeAdmitted{NodeAdmitted: &pb.Step{InstanceId: NewInstance, NodeName: NewNode}}})
	return l
}

// StartMove scripts the retirement of Node, after Replace.
func (l *Log) StartMove() *Log {
	l.t.Helper()
	l.Publish(pb.Scheduler, &pb.Event{Body: &pb.Event_NodeRetired{NodeRetired: l.move().GetRetirements()[0]}})
	return l
}

// Evict scripts the rest of a started move: Web goes, Successor takes its seat, and Node is drained.
func (l *Log) Evict() *Log {
	l.t.Helper()
	move, successor := l.move(), proto.CloneOf(l.World.Pods["uid-web"].GetPod())
	l.editWeb(func(pod *pb.Pod) { pod.Deleting = true })
	successor.Uid, successor.Name, successor.NodeName, successor.CreatedAt = "uid-web-2", "web-2", "", timestamppb.New(l.now)
	successor.Unschedulable, successor.Ready, successor.Phase = true, false, pb.Phase_PHASE_PENDING
	l.Publish(pb.Watcher, &pb.Event{Body: &pb.Event_PodUnschedulable{PodUnschedulable: successor}})
	l.Publish(pb.Scheduler, &pb.Event{Body: &pb.Event_PodAssigned{PodAssigned: &pb.PlannedNode{
		Id: move.GetDestinations()[0].GetPlannedId(), PodUids: []string{successor.GetUid()},
	}}})
	successor.NodeName, successor.Unschedulable = NewNode, false
	l.Publish(pb.Watcher, &pb.Event{Body: &pb.Event_PodUpdated{PodUpdated: successor}},
		&pb.Event{Body: &pb.Event_PodDeleted{PodDeleted: &pb.Deletion{Uid: "uid-web", Namespace: "shop", Name: "web"}}})
	l.Publish(pb.Steward, &pb.Event{Body: &pb.Event_NodeDrained{NodeDrained: &pb.Step{InstanceId: Instance, NodeName: Node}}})
	l.Publish(pb.Scheduler, &pb.Event{Body: &pb.Event_MoveEnded{MoveEnded: &pb.MoveEnd{MoveId: move.GetId()}}})
	return l
}
