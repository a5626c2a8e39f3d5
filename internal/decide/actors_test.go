package decide_test

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"joiner.sh/joiner/internal/decide/snapshot"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

type outage struct{ glob, code string }

func offeringName(o *pb.Offering) string {
	return o.GetInstanceType() + ":" + o.GetZone() + ":" + model.CapacityTypeName(o.GetCapacityType())
}

func (s *stage) outage(o *pb.Offering) *outage {
	for _, out := range s.outages {
		if matched, _ := path.Match(out.glob, offeringName(o)); matched {
			return &out
		}
	}
	return nil
}

// answer plays the launcher and EC2, which gives the first offering that it has.
func (s *stage) answer() {
	for _, state := range world.Sorted(s.world.Launches) {
		launch := state.GetLaunch()
		i := slices.IndexFunc(launch.GetOfferings(), func(o *pb.Offering) bool { return s.outage(o) == nil })
		if i < 0 {
			s.fail(launch)
			continue
		}
		success := &pb.LaunchSuccess{LaunchId: launch.GetId()}
		for range launch.GetNodes() {
			s.launched++
			success.Instances = append(success.Instances, &pb.Instance{
				Id: fmt.Sprintf("i-%d", s.launched), Offering: launch.GetOfferings()[i],
				Pool: launch.GetTemplate().GetPool(), LaunchId: launch.GetId(),
				ImageId: s.world.Resolutions[launch.GetTemplate().GetNodeClassUid()].GetImages()[0].GetId(),
			})
		}
		if i > 0 {
			s.say("EC2 gives", offeringName(launch.GetOfferings()[i]))
		}
		s.publish(pb.Launcher, &pb.Event{Body: &pb.Event_LaunchSucceeded{LaunchSucceeded: success}})
	}
}

func (s *stage) fail(launch *pb.Launch) {
	until := timestamppb.New(s.now.Add(3 * time.Minute))
	failure := &pb.LaunchFailure{LaunchId: launch.GetId(), Class: pb.FailureClass_FAILURE_CLASS_CAPACITY, Code: "UnfulfillableCapacity"}
	if code := s.outage(launch.GetOfferings()[0]).code; code != "" {
		failure.Class, failure.Code = pb.FailureClass_FAILURE_CLASS_UNKNOWN, code
		failure.Marks = []*pb.Mark{{PoolUid: launch.GetTemplate().GetPoolUid(), Class: failure.GetClass(), Code: code, Until: until}}
	} else {
		for _, o := range launch.GetOfferings() {
			failure.Marks = append(failure.Marks, &pb.Mark{
				InstanceType: o.GetInstanceType(), Zone: o.GetZone(), CapacityType: o.GetCapacityType(),
				Class: failure.GetClass(), Code: failure.GetCode(), Until: until,
			})
		}
	}
	s.say("EC2 says", failure.GetCode())
	s.publish(pb.Launcher, &pb.Event{Body: &pb.Event_LaunchFailed{LaunchFailed: failure}})
}

// register plays the kubelets of instances that have no Node, and the steward's admission.
func (s *stage) register(quirks []string) {
	for _, boot := range world.Sorted(s.world.Boots) {
		id := boot.GetInstanceId()
		offering := s.world.Instances[id].GetInstance().GetOffering()
		if offering == nil || s.world.NodeOf(id) != nil && len(quirks) == 0 && boot.GetMoveId() != "" {
			continue
		}
		t := s.world.Types[offering.GetInstanceType()]
		pool := snapshot.New(s.world).Pool(boot.GetTemplate().GetPool())
		node := &pb.Node{
			Uid: id, Name: "node-" + id, InstanceId: id, Ready: true, Cordoned: true, Hold: &pb.Hold{Owner: model.HoldAdmission},
			Labels: map[string]string{model.LabelHostname: "node-" + id}, Taints: slices.Clone(boot.GetTemplate().GetTaints()),
			Capacity: proto.CloneOf(pool.Supply.Size(t).Capacity), Allocatable: proto.CloneOf(pool.Supply.Size(t).Allocatable),
			CreatedAt: timestamppb.New(s.now), Finalizer: true, Digests: boot.GetTemplate().GetDigests(), Fallback: boot.GetTemplate().GetFallback(),
		}
		for _, labels := range []map[string]string{boot.GetTemplate().GetLabels(), t.GetLabels(), pool.Class.ZoneLabels(offering.GetZone())} {
			maps.Copy(node.GetLabels(), labels)
		}
		for _, quirk := range quirks {
			if key, ok := strings.CutPrefix(quirk, "taint="); ok {
				node.Taints = append(node.Taints, &pb.Taint{Key: key, Effect: pb.Effect_EFFECT_NO_SCHEDULE})
			} else if quirk == "no-devices" {
				node.Allocatable.Extended = nil
			} else {
				node.Allocatable.MemoryBytes = node.GetAllocatable().GetMemoryBytes() * s.number(strings.TrimPrefix(quirk, "memory=")) / 100
			}
		}
		if slices.ContainsFunc(s.sick, func(glob string) bool { matched, _ := path.Match(glob, offeringName(offering)); return matched }) {
			node.Ready = false
			node.Taints = append(node.Taints, &pb.Taint{Key: "node.kubernetes.io/not-ready", Effect: pb.Effect_EFFECT_NO_SCHEDULE})
		}
		s.publish(pb.Watcher, &pb.Event{Body: &pb.Event_NodeUpdated{NodeUpdated: node}})
		s.startDaemons(node)
	}
}

func (s *stage) startDaemons(node *pb.Node) {
	if !s.hasty { // scenarios list the pods that they have
		return
	}
	for _, daemon := range snapshot.New(s.world).Daemons() {
		pod := proto.CloneOf(daemon.Pod)
		pod.Uid = pod.GetName() + "-" + node.GetName()
		s.bind(pod, node.GetName())
	}
}

// open plays a steward that has stopped waiting, but for the successors that a move has yet to bring.
func (s *stage) open() {
	boots := slices.DeleteFunc(world.Sorted(s.world.Boots), func(boot *pb.BootState) bool { return s.world.NodeOf(boot.GetInstanceId()) == nil })
	for progress := len(boots) > 0; progress; {
		progress = false
		binder := snapshot.NewBinder(s.world, nil)
		for _, boot := range boots {
			node := s.world.NodeOf(boot.GetInstanceId())
			for _, state := range s.world.Bindable(boot.GetPlannedId()) {
				if pod := state.GetPod(); binder.Check(pod, node).Action == snapshot.Bind {
					binder.Bound(pod, node)
					s.bind(pod, node.GetName())
					progress = true
				}
			}
		}
	}
	for _, boot := range boots {
		node := s.world.NodeOf(boot.GetInstanceId())
		if move := s.world.Moves[boot.GetMoveId()].GetMove(); move != nil && !move.GetOpen() && len(s.world.Bindable(boot.GetPlannedId())) == 0 {
			continue
		}
		for _, state := range s.world.Bindable(boot.GetPlannedId()) {
			if !s.hasty {
				s.say(state.GetPod().GetName(), "is not bound:", snapshot.NewBinder(s.world, nil).Check(state.GetPod(), node).Reason)
			}
		}
		s.editNode(node, func(n *pb.Node) { n.Cordoned, n.Hold = false, nil })
		s.publish(pb.Steward, &pb.Event{Body: &pb.Event_NodeOpened{NodeOpened: &pb.Opening{InstanceId: boot.GetInstanceId()}}})
	}
}

func (s *stage) terminate() {
	for _, state := range world.Sorted(s.world.Instances) {
		if id := state.GetRetirement().GetInstanceId(); id != "" {
			s.publish(pb.Launcher, &pb.Event{Body: &pb.Event_InstanceTerminated{InstanceTerminated: &pb.InstanceEnd{InstanceId: id}}})
			s.publish(pb.Watcher, &pb.Event{Body: &pb.Event_NodeDeleted{NodeDeleted: &pb.Deletion{Uid: id}}})
		}
	}
}

func (s *stage) evict(nodeName string) {
	for _, state := range world.Sorted(s.world.Pods) {
		if state.GetPod().GetNodeName() != nodeName {
			continue
		}
		old, successor := proto.CloneOf(state.GetPod()), proto.CloneOf(state.GetPod())
		old.Deleting = true
		successor.Uid, successor.Name, successor.NodeName = old.GetUid()+"-next", "next-"+old.GetName(), ""
		successor.Unschedulable, successor.Phase = true, pb.Phase_PHASE_PENDING
		s.publish(pb.Watcher, &pb.Event{Body: &pb.Event_PodUpdated{PodUpdated: old}}, &pb.Event{Body: &pb.Event_PodUpdated{PodUpdated: successor}})
	}
}
