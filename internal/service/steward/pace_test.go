package steward

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"joiner.sh/joiner/internal/decide/disruption"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// pacedRig drains node n at the default pace. Node "other" has room for every pod.
type pacedRig struct {
	*rig
	// refused is the pod that the eviction API will not let go.
	refused string
}

func newPacedRig(t *testing.T) *pacedRig {
	r := retiringInAMove(t, &pb.Retirement{Reason: disruption.Drifted, MaxUnreadyPercent: 10, MaxWorkloadUnreadyPercent: 25})
	r.opened("other")
	return &pacedRig{rig: r}
}

// run adds a workload's Ready pods, of which the first few are on node n.
func (r *pacedRig) run(kind, name string, replicas, onN int) {
	for i := range replicas {
		p := pod(fmt.Sprint(name, i), serving, onNode("other"))
		if p.Owner = (&pb.Owner{Kind: kind, Name: name, Uid: name}); i < onN {
			p.NodeName = "n"
		}
		r.putPod(p)
	}
}

func (r *pacedRig) edit(uid string, change func(*pb.Pod)) {
	p := proto.CloneOf(r.w.Pods[uid].GetPod())
	change(p)
	r.putPod(p)
}

// starts adds a pod of a workload, which is not Ready yet.
func (r *pacedRig) starts(kind, workload, name string) {
	r.putPod(pod(name, onNode("other"), func(p *pb.Pod) {
		p.Owner, p.CreatedAt, p.Unschedulable = &pb.Owner{Kind: kind, Name: workload, Uid: workload}, timestamppb.New(r.now), false
	}))
}

// remakes adds a StatefulSet's pod under a name that it has had before.
func (r *pacedRig) remakes(set, name, uid string) {
	r.starts("StatefulSet", set, uid)
	r.edit(uid, func(p *pb.Pod) { p.Name = name })
}

// evicts lets a few seconds pass, and compares the evictions that were granted. Those pods are terminating from then on.
func (r *pacedRig) evicts(want ...string) {
	r.t.Helper()
	var got []string
	for range 3 {
		r.wait(r.settings.DrainInterval)
		for r.pass(); len(r.running) > 0; r.pass() { // As in the loop, each result is followed by a pass.
			evict, is := r.running[0].(Evict)
			switch {
			case !is:
				r.finish(Result{Inspection: r.residents()})
			case evict.Pod.GetName() == r.refused:
				r.finish(Result{Err: &RefusedError{"no budget"}})
			default:
				r.finish(Result{})
				got = append(got, evict.Pod.GetName())
				r.edit(evict.Pod.GetUid(), func(p *pb.Pod) { p.Deleting, p.GoneBy = true, timestamppb.New(r.now.Add(30*time.Second)) })
			}
		}
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("it evicted %q, want %q", got, want)
	}
}

func (r *pacedRig) residents() *Inspection {
	inspection := &Inspection{}
	for _, state := range world.Sorted(r.w.Pods) {
		if p := state.GetPod(); p.GetNodeName() == "n" {
			inspection.Pods = append(inspection.Pods, Resident{Pod: p, GoneBy: p.GetGoneBy().AsTime()})
		}
	}
	return inspection
}

func TestATenthOfTheClusterIsUnreadyAtMost(t *testing.T) {
	r := newPacedRig(t)
	r.run("ReplicaSet", "web", 30, 6)
	r.evicts("web0", "web1", "web2")
	for _, name := range []string{"x", "y", "z"} {
		r.starts("ReplicaSet", "web", name)
	}
	r.wait(2 * successorWait)
	r.evicts()
	r.edit("x", serving)
	r.evicts("web3")
}

func TestAQuarterOfAWorkloadIsUnreadyAtMost(t *testing.T) {
	r := newPacedRig(t)
	r.run("ReplicaSet", "api", 8, 4)
	r.run("ReplicaSet", "pair", 2, 2)
	r.run("ReplicaSet", "web", 90, 1)
	r.evicts("api0", "api1", "pair0", "web0")
	r.starts("ReplicaSet", "pair", "x")
	r.evicts()
	r.edit("x", serving)
	r.evicts("pair1")
}

func TestASmallClusterLosesOnePodAtATime(t *testing.T) {
	r := newPacedRig(t)
	r.run("ReplicaSet", "api", 1, 1)
	r.run("ReplicaSet", "web", 1, 1)
	r.evicts("api0")
	// Its controller wants no successor, as after a scale-down.
	r.wait(successorWait)
	r.evicts("web0")
	r.wait(successorWait)
	if r.evicts(); len(r.core.vacancies) > 0 {
		t.Errorf("it still waits for the successors of %v", r.core.vacancies)
	}
}

func TestAStatefulSetsPodCountsUntilItsSuccessorIsReady(t *testing.T) {
	r := newPacedRig(t)
	r.run("StatefulSet", "db", 8, 4)
	r.run("ReplicaSet", "web", 90, 0)
	r.evicts("db0", "db1")
	r.wait(2 * successorWait)
	r.evicts()
	r.crash()
	r.evicts()
	r.apply(pb.Watcher, &pb.Event{Body: &pb.Event_PodDeleted{PodDeleted: &pb.Deletion{Uid: "db0"}}})
	r.remakes("db", "db0", "x")
	r.evicts()
	r.edit("x", serving)
	r.evicts("db2")
}

func TestAnotherPodOfAStatefulSetIsNoSuccessor(t *testing.T) {
	r := newPacedRig(t)
	r.run("StatefulSet", "db", 2, 1)
	r.run("ReplicaSet", "web", 1, 1)
	r.evicts("db0")
	for _, uid := range []string{"db0", "db1"} {
		r.apply(pb.Watcher, &pb.Event{Body: &pb.Event_PodDeleted{PodDeleted: &pb.Deletion{Uid: uid}}})
	}
	r.remakes("db", "db1", "x")
	r.edit("x", serving)
	r.evicts()
	r.remakes("db", "db0", "y")
	r.edit("y", serving)
	r.evicts("web0")
}

func TestAPodThatNeverStopsHoldsUpOtherWorkloadsOnlyForAWhile(t *testing.T) {
	r := newPacedRig(t)
	r.run("StatefulSet", "db", 2, 2)
	r.run("ReplicaSet", "web", 1, 1)
	r.evicts("db0")
	r.wait(9 * time.Minute)
	r.evicts()
	r.wait(time.Minute)
	r.evicts("web0")
	r.wait(time.Hour)
	r.evicts("db1")
}

func TestARefusedEvictionLeavesItsTurnToAnotherPod(t *testing.T) {
	r := newPacedRig(t)
	r.run("ReplicaSet", "api", 1, 1)
	r.run("ReplicaSet", "web", 1, 1)
	r.refused = "api0"
	r.evicts("web0")
}

func TestABrokenPodStopsNoDrainForGood(t *testing.T) {
	r := newPacedRig(t)
	r.run("ReplicaSet", "api", 2, 1)
	r.run("ReplicaSet", "web", 1, 1)
	r.edit("api1", func(p *pb.Pod) { p.Ready, p.UnreadyAt = false, timestamppb.New(r.now) })
	r.evicts()
	r.expectTold(reasonDrainBlocked)
	r.wait(10 * time.Minute)
	r.evicts("web0")
	r.expectTold(reasonDrainBlocked, "Waiting to evict more pods: too many in the cluster, or in their workloads, are not Ready")
	r.wait(40 * time.Minute)
	r.evicts()
	r.wait(10 * time.Minute)
	r.evicts("api0")
}

func TestWhatThePaceDoesNotHold(t *testing.T) {
	for name, change := range map[string]func(*pacedRig){
		"pods that are not Ready": func(r *pacedRig) {
			for _, uid := range []string{"web0", "web1"} {
				r.edit(uid, func(p *pb.Pod) { p.Ready, p.UnreadyAt = false, timestamppb.New(r.now) })
			}
		},
		"a node that AWS is taking": func(r *pacedRig) {
			r.apply(pb.Launcher, &pb.Event{Body: &pb.Event_InstanceInterrupted{InstanceInterrupted: &pb.Interruption{
				InstanceId: "i-n", Kind: pb.InterruptionKind_INTERRUPTION_KIND_SPOT_WARNING,
			}}})
		},
		"a retirement that states no pace": func(r *pacedRig) {
			r.rig = retiring(t, disruption.NodeDeleted)
			r.run("ReplicaSet", "web", 2, 2)
		},
	} {
		t.Log(name)
		r := newPacedRig(t)
		r.run("ReplicaSet", "web", 2, 2)
		change(r)
		r.evicts("web0", "web1")
	}
}
