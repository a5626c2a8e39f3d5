package decide_test

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"joiner.sh/joiner/internal/decide"
	"joiner.sh/joiner/internal/decide/snapshot"
	"joiner.sh/joiner/internal/decide/workload"
	"joiner.sh/joiner/internal/history/actors"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// running returns a stage on which all of a workload's pods have their nodes.
func running(t testing.TB, manifests []byte, narrowing ...*pb.Requirement) *stage {
	t.Helper()
	s := newStage(t, nil)
	s.World, s.hasty = generatedWorld(t, workload.OnDemand, manifests), true
	s.Now, s.Kubelets.NoDaemons, s.Steward.Unbound = s.World.Time, false, nil
	pool := s.World.PoolNamed("general")
	s.editPool(pool, func(p *pb.Pool) { p.Requirements = append(p.Requirements, narrowing...) })
	defer s.editPool(pool, func(*pb.Pool) {})
	for range 3 {
		s.Run(decide.Decide)
		s.Market.Answer(&s.Cluster)
		s.register(nil)
		s.Steward.Open(&s.Cluster)
		actors.Schedule(&s.Cluster)
	}
	for state := range s.World.Pending() {
		t.Fatalf("pod %s has no node", state.GetPod().GetName())
	}
	return s
}

func (s *stage) editPool(pool *pb.Pool, change func(*pb.Pool)) {
	pool = proto.CloneOf(pool)
	change(pool)
	s.Publish(pb.Watcher, &pb.Event{Body: &pb.Event_PoolUpdated{PoolUpdated: pool}})
}

// halve deletes every other pod of each controller, and returns those that are left.
func (s *stage) halve() (left []*pb.Pod) {
	seen := map[string]int{}
	for _, state := range world.Sorted(s.World.Pods) {
		pod := state.GetPod()
		if model.Overhead(pod) {
			continue
		}
		if seen[pod.GetOwner().GetUid()]++; seen[pod.GetOwner().GetUid()]%2 == 0 {
			s.DeletePod(pod)
		} else {
			left = append(left, pod)
		}
	}
	return left
}

func freshMicros(t testing.TB, manifests []byte, pods []*pb.Pod) int64 {
	t.Helper()
	s := newStage(t, nil)
	s.World = generatedWorld(t, workload.OnDemand, manifests)
	s.Now = s.World.Time
	for _, state := range world.Sorted(s.World.Pods) {
		s.DeletePod(state.GetPod())
	}
	for _, pod := range pods {
		pod = proto.CloneOf(pod)
		pod.NodeName, pod.Unschedulable = "", true
		s.PutPod(pod)
	}
	return plannedMicros(planForAll(t, s.World, s.Settings))
}

// halveAndSettle returns the cost at which a halved workload comes to rest, over that of a fresh plan, and the evictions per pod.
func halveAndSettle(t testing.TB, manifests []byte) (cost, evictions float64) {
	t.Helper()
	s := running(t, manifests)
	left := s.halve()
	for start, before := s.Now, -1; before != s.Controllers.Successors; {
		if s.Now.Sub(start) > 3*time.Hour {
			t.Fatalf("it still moves after %s:\n%s", s.Now.Sub(start), strings.Join(s.said, "\n"))
		}
		before = s.Controllers.Successors
		s.Live(time.Minute)
		if before == s.Controllers.Successors { // a regret may be all that holds it
			s.Wait(time.Hour)
			start = start.Add(time.Hour)
			s.Live(2 * actors.Step)
			s.Live(2 * actors.Step)
		}
	}
	for state := range s.World.Pending() {
		t.Errorf("pod %s has no node", state.GetPod().GetName())
	}
	if n := len(s.World.Pods) - len(s.World.Nodes)*len(s.World.DaemonSets); n != len(left) {
		t.Errorf("%d of %d pods are left", n, len(left))
	}
	spent := snapshot.PoolUsage(snapshot.New(s.World))["general"].CostMicros
	return float64(spent) / float64(freshMicros(t, manifests, left)), float64(s.Controllers.Successors) / float64(len(left))
}

func TestAHalvedClusterComesToRestNearAFreshPlan(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		if cost, evictions := halveAndSettle(t, workload.Services(seed, 600)); cost > 1.10 {
			t.Errorf("seed %d: it costs %.3f times a fresh plan, after %.2f evictions for each pod", seed, cost, evictions)
		}
	}
}

func BenchmarkSettle(b *testing.B) {
	for name, generate := range map[string]workloadGenerator{"services": workload.Services, "crowded": workload.Crowded, "uniform": workload.Uniform} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				cost, evictions := halveAndSettle(b, generate(1, 4000))
				b.ReportMetric(cost, "×fresh")
				b.ReportMetric(evictions, "evictions/pod")
			}
		})
	}
}

// BenchmarkMoveRound times one search over more than 2,000 nodes and 60,000 pods, and the copy that holds the fold up.
func BenchmarkMoveRound(b *testing.B) {
	small := &pb.Requirement{Key: model.LabelPrefixInstance + "cpu", Operator: pb.Operator_OPERATOR_LT, Values: []string{"33"}}
	s := running(b, workload.Services(1, 72_000), small)
	measure := func(name string) {
		b.Run(name, func(b *testing.B) {
			var plan decide.Plan
			for b.Loop() {
				plan = decide.Move(s.World.Fork()(), s.Settings, s.Now)
			}
			if took := b.Elapsed() / time.Duration(b.N); took > 2*time.Second {
				b.Errorf("a round took %s, and the target is 2s", took)
			}
			b.ReportMetric(float64(len(s.World.Nodes)), "nodes")
			b.ReportMetric(float64(len(s.World.Pods)), "pods")
			b.ReportMetric(float64(len(plan.Move.GetRetirements())), "nodes-moved")
		})
	}
	b.Run("fold-held", func(b *testing.B) {
		for b.Loop() {
			s.World.Fork()
		}
	})
	measure("packed")
	for i, state := range world.Sorted(s.World.Pods) {
		if i%10 == 0 && !model.Overhead(state.GetPod()) {
			s.DeletePod(state.GetPod())
		}
	}
	measure("thinned")
	s.runRetiring("image", []string{"ami-new"})
	measure("drifted")
}
