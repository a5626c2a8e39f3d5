package decide_test

import (
	"cmp"
	"math"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"joiner.sh/joiner/internal/decide"
	"joiner.sh/joiner/internal/decide/workload"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// The budget grows by one node before each search, and no move starts, so they are all under way at once.
func TestMovesUnderWayShareNoRoomAndBreakNoAntiAffinity(t *testing.T) {
	t.Parallel()
	small := &pb.Requirement{Key: model.LabelPrefixInstance + "cpu", Operator: pb.Operator_OPERATOR_LT, Values: []string{"9"}}
	shared := 0
	for seed := range uint64(4) {
		s := running(t, workload.Services(seed, 200), small)
		s.halve()
		for nodes := range int32(8) {
			s.editPool(s.World.PoolNamed("general"), func(p *pb.Pool) { p.Disruption.Budgets = []*pb.Budget{{Nodes: nodes + 1}} })
			s.Run(decide.Move)
		}
		if len(s.World.Moves) < 3 {
			t.Fatalf("seed %d: only %d moves are under way", seed, len(s.World.Moves))
		}
		arriving := map[string][]*pb.Pod{} // by node
		for _, state := range s.World.Moves {
			for _, to := range state.GetMove().GetDestinations() {
				if to.GetNodeName() == "" {
					continue
				}
				shared += min(len(arriving[to.GetNodeName()]), 1)
				for _, uid := range to.GetPodUids() {
					arriving[to.GetNodeName()] = append(arriving[to.GetNodeName()], s.World.Pods[uid].GetPod())
				}
			}
		}
		for name, pods := range arriving {
			s.mustHold(s.World.NodeNamed(name), pods)
		}
	}
	if shared == 0 {
		t.Error("no two moves had one destination, so nothing was tested")
	}
}

// mustHold checks that a node stays, and can take some pods beside its own. An anti-affinity is taken to be between replicas.
func (s *stage) mustHold(node *pb.Node, pods []*pb.Pod) {
	if s.World.MachineOfNode(node).InMove() {
		s.t.Errorf("%s is a destination, and is leaving", node.GetName())
	}
	for state := range s.World.PodsOn(node.GetName()) {
		pods = append(pods, state.GetPod())
	}
	requested, replicas := &pb.Resources{}, map[string]int{}
	for _, pod := range pods {
		model.Add(requested, pod.GetSpec().GetRequests())
		if replicas[pod.GetOwner().GetUid()]++; replicas[pod.GetOwner().GetUid()] > 1 && len(pod.GetSpec().GetAntiAffinity()) > 0 {
			s.t.Errorf("%s would have two pods of %s", node.GetName(), pod.GetOwner().GetName())
		}
	}
	for name, amount := range model.Amounts(requested) {
		if has := model.Amount(node.GetAllocatable(), name); amount > has {
			s.t.Errorf("%s has %d of %s, and its pods would request %d", node.GetName(), has, name, amount)
		}
	}
}

// Anyone can bind a pod to a node, whether or not it fits.
func TestAnAbsurdPodStopsNoOtherNodesMove(t *testing.T) {
	most := &pb.Resources{CpuMilli: math.MaxInt64, MemoryBytes: math.MaxInt64, EphemeralStorageBytes: math.MaxInt64, Pods: 1}
	first, last := timestamppb.New(time.Time{}), timestamppb.New(time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC))
	for name, change := range map[string]func(*pb.Pod){
		"no requests":       func(p *pb.Pod) { p.Spec.Requests = nil },
		"the most requests": func(p *pb.Pod) { p.Spec.Requests = most },
		"negative requests": func(p *pb.Pod) {
			p.Spec.Requests = &pb.Resources{CpuMilli: -1, MemoryBytes: math.MinInt64 / 4, Pods: 1}
		},
		"an absent device":  func(p *pb.Pod) { p.Spec.Requests.Extended = map[string]int64{"example.com/x": math.MaxInt64} },
		"the most priority": func(p *pb.Pod) { p.Spec.Priority, p.DeletionCost = math.MaxInt32, math.MaxInt32 },
		"an ancient Job": func(p *pb.Pod) {
			p.Owner.Kind, p.CreatedAt, p.BoundAt, p.StartedAt, p.ReadyAt = "Job", first, first, first, last
		},
		"a Job to come": func(p *pb.Pod) {
			p.Owner.Kind, p.CreatedAt, p.BoundAt, p.StartedAt, p.ReadyAt = "Job", last, last, last, first
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sized := func(name, team, cpu string) string {
				return deploymentOf(name, 1, "nodeSelector: {team: "+team+"}, "+asking(cpu))
			}
			s := hostile(t, poolOf("p", exists("team")+", "+in(model.LabelInstanceType, "m5.large, m5.2xlarge")+", "+in(model.LabelCapacityType, "on-demand"))+
				sized("odd", "a", "1")+sized("api", "b", "1")+sized("spike", "b", "6"))
			play(s, "> live 20s\n> delete spike")
			odd := proto.CloneOf(s.World.Pods["default/odd-0"].GetPod())
			odd.Spec.Hash, odd.Owner.Uid = "absurd", "absurd"
			change(odd)
			for _, odd.Uid = range []string{"default/odd-0", "twin"} {
				s.PutPod(proto.CloneOf(odd))
			}
			for range 5 {
				s.Wait(world.LoadInterval)
			}
			large := s.World.Pods["default/api-0"].GetPod().GetNodeName()
			play(s, "> live 1m")
			if node := s.World.NodeNamed(large); node != nil {
				t.Errorf("the large node stays: %s", cmp.Or(s.World.MachineOfNode(node).State.GetStay().GetReason(), "for no reason"))
			}
		})
	}
}
