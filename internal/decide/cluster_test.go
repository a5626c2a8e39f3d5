package decide_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func (s *stage) editPod(name string, change func(*pb.Pod)) {
	for _, state := range world.Sorted(s.World.Pods) {
		if state.GetPod().GetName() == name {
			pod := proto.CloneOf(state.GetPod())
			change(pod)
			s.PutPod(pod)
			return
		}
	}
	s.t.Fatalf("no pod is called %s", name)
}

// scale deletes a controller's pods until some are left, from each of its nodes in turn.
func (s *stage) scale(owner string, left int) {
	var pods []*pb.Pod
	nth, onNode := map[*pb.Pod]int{}, map[string]int{}
	for _, state := range world.Sorted(s.World.Pods) {
		if pod := state.GetPod(); strings.TrimRight(pod.GetName(), "0123456789") == owner+"-" {
			pods, nth[pod] = append(pods, pod), onNode[pod.GetNodeName()]
			onNode[pod.GetNodeName()]++
		}
	}
	slices.SortStableFunc(pods, func(a, b *pb.Pod) int { return cmp.Compare(nth[a], nth[b]) })
	for _, pod := range pods[left:] {
		s.DeletePod(pod)
	}
}

// nodes lists each node with its pods, and why it stays.
func (s *stage) nodes() {
	for _, state := range world.Sorted(s.World.Instances) {
		id := state.GetInstance().GetId()
		var uids []string
		for pod := range s.World.PodsOn(s.World.NodeOf(id).GetName()) {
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
