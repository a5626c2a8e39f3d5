package decide_test

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"joiner.sh/joiner/internal/history/story"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// runConsolidating plays the commands about steering, forecasts and the pace. It passes any other on.
func (s *stage) runConsolidating(command string, args []string) {
	switch command {
	case "steer": // the steward gives each node the taint that the scheduler chose
		for _, m := range s.World.Machines() {
			s.steer(m)
		}
	case "slow": // POD: once evicted, it terminates until it is deleted
		s.Kubelets.Slow = func(pod *pb.Pod) bool { return pod.GetUid() == "default/"+args[0] }
	case "crash": // POD: from now on it is not Ready
		s.editPod(args[0], func(p *pb.Pod) { p.Ready, p.UnreadyAt = false, timestamppb.New(s.Now) })
	case "finish": // POD-PREFIX: they succeed, and are deleted
		for _, state := range world.Sorted(s.World.Pods) {
			if pod := proto.CloneOf(state.GetPod()); strings.HasPrefix(pod.GetName(), args[0]) {
				pod.Phase, pod.Ready = pb.Phase_PHASE_SUCCEEDED, false
				s.PutPod(pod)
				s.DeletePod(pod)
			}
		}
	case "why": // INSTANCE: the summary of joiner why node
		subject := story.Subject{Kind: story.KindNode, Name: args[0]}
		subject.Begin(s.World)
		s.say(args[0], story.NewTeller(subject, s.World).Story(s.World, s.Now, story.DefaultStaleAfter).Summary)
	default:
		s.runRetiring(command, args)
	}
}

func (s *stage) steer(m world.Machine) {
	if m.Node == nil {
		return
	}
	effect := m.State.GetSteering()
	s.EditNode(m.Node, func(n *pb.Node) {
		n.Taints = slices.DeleteFunc(n.Taints, func(t *pb.Taint) bool { return t.GetKey() == model.TaintEmptying })
		if effect != pb.Effect_EFFECT_UNSPECIFIED {
			n.Taints = append(n.Taints, &pb.Taint{Key: model.TaintEmptying, Effect: effect})
		}
	})
	s.say(m.ID(), map[pb.Effect]string{
		pb.Effect_EFFECT_UNSPECIFIED: "has no taint", pb.Effect_EFFECT_PREFER_NO_SCHEDULE: "is avoided", pb.Effect_EFFECT_NO_SCHEDULE: "is closed",
	}[effect])
}
