package world_test

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"

	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func uidsOf(pods iter.Seq[*pb.PodState]) string {
	var uids []string
	for state := range pods {
		uids = append(uids, state.GetPod().GetUid())
	}
	return strings.Join(slices.Sorted(slices.Values(uids)), " ")
}

func TestViews(t *testing.T) {
	cpu := func(milli int64) func(*pb.Pod) {
		return func(p *pb.Pod) {
			p.Spec = &pb.PodSpec{Hash: fmt.Sprint(milli), Requests: &pb.Resources{CpuMilli: milli}}
		}
	}
	s := warned(t)
	s.pod("waiting", "", func(p *pb.Pod) { p.Owner.Uid = "other" })
	s.buy("r2", "new", "a", "waiting")
	s.register("new")
	s.pod("small", "spare", cpu(100), func(p *pb.Pod) { p.Owner = nil })
	s.pod("large", "spare", cpu(2000), func(p *pb.Pod) { p.Owner = nil })
	s.pod("done", "spare", cpu(30), func(p *pb.Pod) { p.Owner, p.Phase = nil, pb.Phase_PHASE_SUCCEEDED })
	s.pod("gone", "spare", cpu(4), func(p *pb.Pod) { p.Owner = nil })
	s.fold(pb.Watcher, podDeleted("gone"))
	s.fold(pb.Watcher, node("uid", "another", ""))
	s.fold(pb.Watcher, node("uid", "another", "i"))
	s.fold(pb.Watcher, &pb.Event{Body: &pb.Event_PoolUpdated{PoolUpdated: &pb.Pool{Uid: "older", Name: "pool", Kind: pb.PoolKind_POOL_KIND_PROVISIONER}}})

	for origin, w := range map[string]*world.World{"folded": s.World, "restored": s.restored, "forked": s.Fork()()} {
		var nodes, losing []string
		for _, info := range w.NodeInfos() {
			nodes = append(nodes, info.Machine.Node.GetName())
		}
		for pod := range w.PodsLosingTheirNodes() {
			losing = append(losing, pod.GetUid())
		}
		for _, view := range []struct{ name, got, want string }{
			{"Pending", uidsOf(w.Pending()), "waiting"},
			{"Displaced", uidsOf(w.Displaced()), "a b c"},
			{"DisplacedOf", uidsOf(slices.Values(w.DisplacedOf("set"))), "a b c"},
			{"Assigned", uidsOf(slices.Values(w.Assigned("new"))), "a waiting"},
			{"Bindable", uidsOf(slices.Values(w.Bindable("new"))), "waiting"},
			{"PodsOn", uidsOf(w.PodsOn("spare")), "large small"},
			{"NodeInfo's sum", fmt.Sprint(w.NodeInfo("spare").Requested.GetCpuMilli()), "2100"},
			{"PodsLosingTheirNodes", strings.Join(slices.Sorted(slices.Values(losing)), " "), "a b c"},
			{"NodeInfos", strings.Join(nodes, " "), "another new old"},
			{"NodeOf", w.NodeOf("i").GetName(), "another"},
			{"PlannedMachine", w.PlannedMachine("new").Node.GetName(), "new"},
			{"PoolNamed", w.PoolNamed("pool").GetUid(), "pool"},
		} {
			expect(t, origin+" "+view.name, view.got, view.want)
		}
	}
}
