package decide_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"joiner.sh/joiner/internal/decide"
	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/decide/snapshot"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// step is how far the clock goes each time that everyone has had a turn.
const step = 10 * time.Second

// live gives the scheduler and all the actors their turns for a time.
func (s *stage) live(length time.Duration) {
	for end := s.now.Add(length); s.now.Before(end); s.wait(step) {
		s.turn(decide.Retire)
		s.turn(decide.Move)
		s.taint()
		s.drain()
		s.terminate()
		s.schedule()
		s.turn(decide.Decide)
		s.answer()
		s.register(nil)
		s.open()
	}
}

// turn spares a round that says nothing the cost of its checks.
func (s *stage) turn(decider func(*world.World, *pb.Settings, time.Time) decide.Plan) {
	if s.hasty || len(decider(s.world, s.settings, s.now).Events(s.world)) > 0 {
		s.round(decider)
	}
}

func (s *stage) wait(length time.Duration) {
	s.now = s.now.Add(length)
	beat := &pb.Event{Body: &pb.Event_HeartbeatSent{HeartbeatSent: &pb.Heartbeat{}}}
	s.publish(pb.Watcher, beat)
	s.publish(pb.Launcher, beat)
}

func (s *stage) putPod(pod *pb.Pod) {
	s.publish(pb.Watcher, &pb.Event{Body: &pb.Event_PodUpdated{PodUpdated: pod}})
}

func (s *stage) deletePod(pod *pb.Pod) {
	s.publish(pb.Watcher, &pb.Event{Body: &pb.Event_PodDeleted{PodDeleted: &pb.Deletion{Uid: pod.GetUid()}}})
}

func (s *stage) editPod(name string, change func(*pb.Pod)) {
	for _, state := range world.Sorted(s.world.Pods) {
		if state.GetPod().GetName() == name {
			pod := proto.CloneOf(state.GetPod())
			change(pod)
			s.putPod(pod)
			return
		}
	}
	s.t.Fatalf("no pod is called %s", name)
}

func (s *stage) editNode(node *pb.Node, change func(*pb.Node)) {
	node = proto.CloneOf(node)
	change(node)
	s.publish(pb.Watcher, &pb.Event{Body: &pb.Event_NodeUpdated{NodeUpdated: node}})
}

func (s *stage) bind(pod *pb.Pod, nodeName string) {
	pod = proto.CloneOf(pod)
	pod.NodeName, pod.Unschedulable, pod.Phase, pod.Ready = nodeName, false, pb.Phase_PHASE_RUNNING, true
	pod.StartedAt = timestamppb.New(s.now)
	s.putPod(pod)
}

// taint plays the steward, which holds the nodes that are leaving and releases the others.
func (s *stage) taint() {
	for _, state := range world.Sorted(s.world.Instances) {
		node := s.world.NodeOf(state.GetInstance().GetId())
		leaving := state.GetMoveId() != "" || state.GetRetirement() != nil
		if node == nil || leaving == (node.GetHold().GetOwner() == model.HoldRetirement) {
			continue
		}
		s.editNode(node, func(n *pb.Node) {
			n.Hold, n.Taints = nil, slices.DeleteFunc(n.Taints, func(t *pb.Taint) bool { return t.GetKey() == model.TaintDisrupted })
			if leaving {
				n.Hold = &pb.Hold{Owner: model.HoldRetirement}
				n.Taints = append(n.Taints, &pb.Taint{Key: model.TaintDisrupted, Effect: pb.Effect_EFFECT_NO_SCHEDULE})
			}
		})
	}
}

// drain evicts the pods of retired nodes, and plays their controllers. Successors come in a shuffled order.
func (s *stage) drain() {
	var successors []*pb.Pod
	for _, state := range world.Sorted(s.world.Pods) {
		old := state.GetPod()
		if s.world.Instances[s.world.NodeNamed(old.GetNodeName()).GetInstanceId()].GetRetirement() == nil {
			continue
		}
		if s.deletePod(old); old.GetOwner() != nil && !model.Overhead(old) {
			next := proto.CloneOf(old)
			next.NodeName, next.Unschedulable, next.Phase = "", true, pb.Phase_PHASE_PENDING
			successors = append(successors, next)
		}
	}
	random := rand.New(rand.NewPCG(s.world.Sequence, 0))
	for _, i := range random.Perm(len(successors)) {
		s.evictions++
		successors[i].Uid = fmt.Sprintf("successor-%06d", s.evictions)
		s.putPod(successors[i])
	}
}

// schedule plays kube-scheduler: each pod in turn goes to the open node that it prefers, and then to the emptiest.
func (s *stage) schedule() {
	view := snapshot.New(s.world)
	pods := slices.DeleteFunc(view.Waiting(), func(pod fit.Pod) bool { return pod.GetSpec().GetSchedulerName() != "" })
	if len(pods) == 0 {
		return
	}
	var all, open []*fit.Node
	for _, h := range view.Hosts() {
		if node := s.world.NodeNamed(h.Name); node != nil {
			if all = append(all, h.Node); !node.GetCordoned() && !h.Machine.Going() {
				open = append(open, h.Node)
			}
		}
	}
	topology := fit.NewTopology(view.Namespaces(), pods, all)
	tally := topology.Tally(all)
	placed := map[*pb.Pod]string{}
	for _, pod := range pods {
		subject := topology.Subject(pod)
		fitting := slices.DeleteFunc(slices.Clone(open), func(n *fit.Node) bool { return !n.Check(pod).OK() || !tally.On(n).Check(subject).OK() })
		if len(fitting) > 0 {
			best := slices.MaxFunc(fitting, func(a, b *fit.Node) int {
				return cmp.Compare(score(pod, subject, tally.On(a)), score(pod, subject, tally.On(b)))
			})
			best.Add(pod)
			tally.Add(subject, best)
			placed[pod.Pod] = best.Name
		}
	}
	for _, pod := range pods {
		if name := placed[pod.Pod]; name != "" {
			s.bind(pod.Pod, name)
		}
	}
}

func score(pod fit.Pod, subject fit.Subject, view fit.View) int64 {
	n := view.Node()
	score := -n.Requested.GetCpuMilli()*100/n.Allocatable.GetCpuMilli() - n.Requested.GetMemoryBytes()*100/n.Allocatable.GetMemoryBytes()
	for _, preferred := range pod.GetSpec().GetPreferredNodeTerms() {
		if n.MeetsTerm(preferred.GetTerm()) {
			score += 200 * int64(preferred.GetWeight())
		}
	}
	for _, g := range subject.PreferredAntiAffinity {
		score -= 200 * int64(view.Members(g))
	}
	return score
}

// scale deletes a controller's pods until some are left, from each of its nodes in turn.
func (s *stage) scale(owner string, left int) {
	var pods []*pb.Pod
	nth, onNode := map[*pb.Pod]int{}, map[string]int{}
	for _, state := range world.Sorted(s.world.Pods) {
		if pod := state.GetPod(); strings.TrimRight(pod.GetName(), "0123456789") == owner+"-" {
			pods, nth[pod] = append(pods, pod), onNode[pod.GetNodeName()]
			onNode[pod.GetNodeName()]++
		}
	}
	slices.SortStableFunc(pods, func(a, b *pb.Pod) int { return cmp.Compare(nth[a], nth[b]) })
	for _, pod := range pods[left:] {
		s.deletePod(pod)
	}
}

// nodes lists each node with its pods, and why it stays.
func (s *stage) nodes() {
	for _, state := range world.Sorted(s.world.Instances) {
		id := state.GetInstance().GetId()
		var uids []string
		for pod := range s.world.PodsOn(s.world.NodeOf(id).GetName()) {
			uids = append(uids, pod.GetPod().GetUid())
		}
		stay := state.GetStay()
		line := fmt.Sprint(id, " ", offeringName(state.GetInstance().GetOffering()), " has ", cmp.Or(s.pods(uids), "nothing"))
		if stay != nil {
			line += "; " + stay.GetRule() + ": " + stay.GetReason()
		}
		s.say(line)
	}
}
