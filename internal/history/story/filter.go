package story

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Match picks events. It learns as it goes, so show it every event in order, after the world has folded it.
type Match func(*world.World, *pb.Event) bool

// Types lists the types of event that this release knows.
func Types() []string {
	var types []string
	fields := (&pb.Event{}).ProtoReflect().Descriptor().Oneofs().Get(0).Fields()
	for i := range fields.Len() {
		types = append(types, strings.Replace(string(fields.Get(i).Name()), "_", ".", 1))
	}
	slices.Sort(types)
	return types
}

// OfTypes matches any of some types. Each is NOUN.VERB, a glob or just a noun.
func OfTypes(patterns []string) (Match, error) {
	wanted := map[string]bool{}
	for _, pattern := range patterns {
		found := false
		for _, name := range append(Types(), TypeUnknown) {
			if ok, _ := path.Match(pattern, name); ok || strings.HasPrefix(name, pattern+".") {
				wanted[name], found = true, true
			}
		}
		if !found {
			return nil, fmt.Errorf("no type of event matches %q: the types are %s", pattern, strings.Join(Types(), ", "))
		}
	}
	return func(_ *world.World, event *pb.Event) bool { return wanted[cmp.Or(event.Type(), TypeUnknown)] }, nil
}

// OfPod matches what names a pod, by NAMESPACE/NAME or UID, the outcomes of its launches, and the moves that evict it.
func OfPod(name string) Match {
	subject, launch, move := Subject{Kind: KindPod, Name: name}, "", ""
	return func(w *world.World, event *pb.Event) bool {
		is := func(uid string) bool { return w.Pods[uid] != nil && subject.names(w.Pods[uid].GetPod()) }
		hasPod := func(planned *pb.PlannedNode) bool { return slices.ContainsFunc(planned.GetPodUids(), is) }
		switch body := event.GetBody().(type) {
		case *pb.Event_PodUnschedulable, *pb.Event_PodUpdated:
			return subject.names(cmp.Or(event.GetPodUnschedulable(), event.GetPodUpdated()))
		case *pb.Event_PodDeleted:
			return subject.names(&pb.Pod{Uid: body.PodDeleted.GetUid(), Namespace: body.PodDeleted.GetNamespace(), Name: body.PodDeleted.GetName()})
		case *pb.Event_LaunchRequested:
			if slices.ContainsFunc(body.LaunchRequested.GetNodes(), hasPod) {
				launch = body.LaunchRequested.GetId()
			}
			return launch == body.LaunchRequested.GetId()
		case *pb.Event_PodAssigned:
			return hasPod(body.PodAssigned)
		case *pb.Event_ShadowReported:
			if state := w.Pods[name]; state != nil {
				return shadowVerdict(body.ShadowReported, model.PodName(state.GetPod())) != ""
			}
			return shadowVerdict(body.ShadowReported, name) != ""
		case *pb.Event_PodRelaxed:
			return slices.ContainsFunc(body.PodRelaxed.GetPodUids(), is)
		case *pb.Event_PodRefused:
			return slices.ContainsFunc(body.PodRefused.GetPodUids(), is)
		case *pb.Event_MovePlanned:
			evicts := func(d *pb.Destination) bool { return slices.ContainsFunc(d.GetPodUids(), is) }
			if !slices.ContainsFunc(body.MovePlanned.GetDestinations(), evicts) {
				return false
			}
			move = body.MovePlanned.GetId()
			return true
		case *pb.Event_MoveEnded, *pb.Event_NodeRetired:
			return move != "" && moveOf(event) == move
		default:
			return launch != "" && launchOf(event) == launch || is(field(event, "pod_uid"))
		}
	}
}

// OfNode matches what names a node or its instance, its pods, the launch that it came from, and the moves that it has a part in.
// The subject need not have been found yet.
func OfNode(s Subject) Match {
	moves := map[string]bool{} // that have not ended
	return func(w *world.World, event *pb.Event) bool {
		s.node(event.GetNodeUpdated())
		is := func(name string) bool { return name != "" && (name == s.Name || name == s.known || name == s.ID) }
		if id := w.Instances[s.ID].GetMoveId(); id != "" {
			moves[id] = true // it may have been planned before the range
		}
		switch body := event.GetBody().(type) {
		case *pb.Event_MovePlanned:
			if retirementIn(body.MovePlanned, s.ID) != nil || destinationOn(body.MovePlanned, s.plannedID, s.known) != nil {
				moves[moveOf(event)] = true
			}
			return moves[moveOf(event)]
		case *pb.Event_MoveEnded:
			defer delete(moves, moveOf(event))
			return moves[moveOf(event)]
		case *pb.Event_NodeStayed:
			return slices.ContainsFunc(body.NodeStayed.GetInstanceIds(), is)
		}
		launch := cmp.Or(launchOf(event), event.GetLaunchRequested().GetId())
		return launch != "" && launch == s.launchID || s.plannedID != "" && event.GetPodAssigned().GetId() == s.plannedID ||
			is(event.GetNodeUpdated().GetName()) || is(event.GetNodeDeleted().GetName()) || is(event.GetInstanceUpdated().GetId()) ||
			is(field(event, "instance_id")) || is(field(event, "node_name"))
	}
}

// OfLaunch matches a launch's request, call and outcome, what becomes of its instances, and the move that it is for.
func OfLaunch(id string) Match {
	instances, move := map[string]bool{}, ""
	return func(w *world.World, event *pb.Event) bool {
		if move = cmp.Or(move, w.Launches[id].GetLaunch().GetMoveId()); move != "" && moveOf(event) == move {
			return true
		}
		if slices.ContainsFunc(event.GetNodeStayed().GetInstanceIds(), func(id string) bool { return instances[id] }) {
			return true
		}
		if cmp.Or(launchOf(event), event.GetLaunchRequested().GetId(), event.GetInstanceUpdated().GetLaunchId()) == id {
			for _, instance := range event.GetLaunchSucceeded().GetInstances() {
				instances[instance.GetId()] = true
			}
			return true
		}
		instance := field(event, "instance_id")
		return instances[instance] || w.Instances[instance].GetInstance().GetLaunchId() == id ||
			w.Boots[event.GetPodAssigned().GetId()].GetLaunchId() == id
	}
}

// moveOf returns the move that an event plans, starts or ends, or "".
func moveOf(event *pb.Event) string {
	return cmp.Or(event.GetMovePlanned().GetId(), event.GetNodeRetired().GetMoveId(), event.GetMoveEnded().GetMoveId())
}
