package decide_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"joiner.sh/joiner/internal/decide"
	"joiner.sh/joiner/internal/history/actors"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func onDemandPool(types string) string {
	return poolOf("p", in(model.LabelInstanceType, types)+", "+in(model.LabelCapacityType, "on-demand"))
}

func asking(cpu string) string {
	return "containers: [{name: a, image: a, resources: {requests: {cpu: " + cpu + "}}}], "
}

func TestOnlyAPoolThatGrowsSteadilyBuysAhead(t *testing.T) {
	rising, flat := []int64{60, 70, 80, 90, 105}, []int64{105, 105, 105, 105, 105}
	for name, test := range map[string]struct {
		cpus   []int64
		change func(*stage)
		want   string
	}{
		"a steady rise": {cpus: rising, want: "m5.4xlarge"},
		"a flat load":   {cpus: flat, want: "m5.large"},
		"one step":      {cpus: []int64{60, 60, 60, 105, 105}, want: "m5.large"},
		"a slow rise":   {cpus: []int64{101, 102, 103, 104, 105}, want: "m5.large"},
		"a Job's pod":   {rising, func(s *stage) { s.editPod("next", func(p *pb.Pod) { p.Owner = &pb.Owner{Kind: "Job"} }) }, "m5.large"},
		"a limit": {rising, func(s *stage) {
			s.editPool(s.World.PoolNamed("p"), func(p *pb.Pool) { p.Limits = map[string]int64{model.CPU: 114_000} })
		}, "m5.large"},
		"idle room that the pod cannot use": {rising, func(s *stage) {
			for _, node := range world.Sorted(s.World.Nodes)[:3] {
				s.EditNode(node, func(n *pb.Node) { n.Cordoned = true })
				for _, state := range slices.Collect(s.World.PodsOn(node.GetName())) {
					s.DeletePod(state.GetPod())
				}
			}
		}, "m5.large"},
	} {
		t.Run(name, func(t *testing.T) {
			s := hostile(t, onDemandPool("m5.large, m5.4xlarge")+deploymentOf("full", 7, asking("15500m")))
			s.Live(2 * actors.Step)
			pool, history := s.World.PoolNamed("p"), &pb.PoolHistory{}
			for i, cpus := range test.cpus {
				at := timestamppb.New(s.Now.Add(time.Duration(i+1-len(test.cpus)) * world.LoadInterval))
				history.Loads = append(history.Loads, &pb.Load{At: at, Requested: &pb.Resources{CpuMilli: 1000 * cpus}})
			}
			s.World.Histories[pool.GetUid()] = history
			s.PutPod(&pb.Pod{
				Uid: "next", Name: "next", Unschedulable: true, Owner: &pb.Owner{Kind: "ReplicaSet"},
				Spec: &pb.PodSpec{Requests: &pb.Resources{CpuMilli: 1000, Pods: 1}},
			})
			if test.change != nil {
				test.change(s)
			}
			nodes := decide.Decide(s.World, s.Settings, s.Now).Nodes
			if len(nodes) != 1 || nodes[0].Launch.GetOfferings()[0].GetInstanceType() != test.want {
				t.Errorf("it plans %v, want one %s", nodes, test.want)
			}
		})
	}
}

func TestPodsThatCannotBeEvictedShareANodeWithThoseThatEndWithThem(t *testing.T) {
	const minutes, hours = 300, 36_000
	// A class is a spec, so the two Jobs differ a little.
	job := func(name, pods, annotations string) string {
		return manifestOf("batch/v1", "Job", name, "spec: {parallelism: "+pods+", template: {metadata: {annotations: {"+annotations+"}}, spec: {"+
			asking(map[string]string{"a": "1900m", "b": "1901m"}[name])+"restartPolicy: Never}}}")
	}
	const protected = "karpenter.sh/do-not-disrupt: 'true'"
	short, long, mostlyShort := slices.Repeat([]int64{minutes}, 8), slices.Repeat([]int64{hours}, 8), append(slices.Repeat([]int64{minutes}, 15), hours)
	for name, test := range map[string]struct {
		manifests string
		runs      map[string][]int64
		// most is how many Jobs' pods share a node.
		most  int
		mixed bool
	}{
		"short and long":      {job("a", "14", protected) + job("b", "2", protected), map[string][]int64{"a": short, "b": long}, 2, false},
		"a few may run long":  {job("a", "16", protected), map[string][]int64{"a": mostlyShort}, 1, false},
		"all alike":           {job("a", "16", protected), map[string][]int64{"a": long}, 16, false},
		"no history":          {job("a", "14", protected) + job("b", "2", protected), nil, 16, true},
		"a burst, no history": {job("a", "32", protected), nil, 16, false},
		"they can be evicted": {job("a", "30", "") + job("b", "2", ""), map[string][]int64{"a": short, "b": long}, 32, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := hostile(t, onDemandPool("m5.large, m5.xlarge, m5.8xlarge, m5.16xlarge")+test.manifests)
			play(s, "> delete web\n> set --node-hourly-cost=0.01")
			history := &pb.PoolHistory{}
			for name, seconds := range test.runs {
				history.RunTimes = append(history.RunTimes, &pb.RunTimes{Class: model.Class(s.World.Pods["default/"+name+"-0"].GetPod()), Seconds: seconds})
			}
			s.World.Histories[s.World.PoolNamed("p").GetUid()] = history
			most, mixed := 0, false
			for _, node := range planForAll(t, s.World, s.Settings).Nodes {
				uids := node.Planned.GetPodUids()
				most, mixed = max(most, len(uids)), mixed || strings.Contains(s.pods(uids), "+")
			}
			if most != test.most || mixed != test.mixed {
				t.Errorf("up to %d share a node (of both Jobs: %t), want %d (%t)", most, mixed, test.most, test.mixed)
			}
		})
	}
}
