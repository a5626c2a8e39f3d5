package provision

import (
	"cmp"
	"slices"

	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Pods that are each within the limits can still be too many. So a round takes on all whose rules
// have an ordinary weight, and the others only up to a total.
const (
	ordinaryWeight = 256
	roundWeight    = 4096
)

// screening is what a round makes of the pods of one spec.
type screening struct {
	pod    fit.Pod // one of them
	weight int
	// bare is set if they get a refusal whatever the pools offer. It is their spec without its rules.
	bare  *pb.PodSpec
	later bool
}

// screen returns the pods that this round takes on, before any work is spent on their rules.
func screen(r *round, waiting []fit.Pod) []fit.Pod {
	type key struct {
		spec    *pb.PodSpec
		storage int
		excess  string
	}
	var heavy []*screening
	byKey, of := map[key]*screening{}, make([]*screening, len(waiting))
	for i, pod := range waiting {
		storage, excess := screenStorage(pod)
		k := key{pod.GetSpec(), storage, excess.GetMessage()}
		of[i] = byKey[k]
		if of[i] != nil {
			continue
		}
		s := &screening{pod: pod, weight: weigh(k.spec) + storage}
		byKey[k], of[i] = s, s
		if problems := k.spec.GetUnmodelled(); len(problems) > 0 {
			excess = problems[0]
		}
		// The watcher has looked already, unless it is of the first release.
		excess = cmp.Or(excess, model.Excess(k.spec))
		if excess != nil {
			s.bare = &pb.PodSpec{Hash: k.spec.GetHash(), Priority: k.spec.GetPriority(), Unmodelled: []*pb.Problem{excess}}
			s.bare.Requests = &pb.Resources{CpuMilli: k.spec.GetRequests().GetCpuMilli(), MemoryBytes: k.spec.GetRequests().GetMemoryBytes()}
		} else if s.weight > ordinaryWeight {
			heavy = append(heavy, s)
		}
	}
	left := roundWeight
	for i, s := range inTurn(r, heavy, func(s *screening) (fit.Pod, int) { return s.pod, 0 }) {
		left -= s.weight
		if left < 0 && i > 0 {
			s.later = true
			r.putOff(s.pod)
		}
	}
	taken := make([]fit.Pod, 0, len(waiting))
	for i, pod := range waiting {
		if of[i].bare != nil {
			pod = fit.WithSpec(pod.Pod, of[i].bare)
		}
		if !of[i].later {
			taken = append(taken, pod)
		}
	}
	return taken
}

// weigh estimates what a spec costs a round. The unit is one set of offers.
func weigh(spec *pb.PodSpec) int {
	others := model.PodExtent(spec)
	return weighExtent(model.NodeExtent(spec.GetNodeAffinity(), spec.GetPreferredNodeTerms()...)) + weighExtent(others) + 8*others.Terms +
		len(spec.GetNodeSelector()) + len(spec.GetHostPorts()) + len(spec.GetTolerations())/4
}

func weighExtent(e model.Extent) int { return 2*e.Terms + e.Requirements + e.Values/16 }

// screenStorage weighs what a pod's volumes ask of a node, and returns any limit that one of them is past.
func screenStorage(pod fit.Pod) (weight int, excess *pb.Problem) {
	var all model.Extent
	for _, need := range pod.Storage().Needs {
		e := model.NodeExtent(need.Affinity)
		if excess = model.AffinityExcess("", e); excess != nil {
			excess.Message = "the node affinity of claim " + need.Claim + " " + excess.GetMessage()
			return 0, excess
		}
		all.Terms, weight = all.Terms+e.Terms, weight+weighExtent(e)
	}
	return weight, model.Past("spec.volumes", all.Terms, maxVolumeTerms, "terms in its volumes' node affinities", "mount fewer volumes")
}

const maxVolumeTerms = 1024

// inTurn orders things that compete for a round's work, each of which stands for some pods and has a cost.
// Those that have been refused go last, or they could keep the others out for ever. Equals take turns as time passes.
func inTurn[T any](r *round, all []T, about func(T) (pod fit.Pod, cost int)) []T {
	all = slices.Clone(all)
	model.Rotate(all, r.now)
	slices.SortStableFunc(all, func(a, b T) int {
		x, costX := about(a)
		y, costY := about(b)
		return cmp.Or(cmp.Compare(one(r.refused(x)), one(r.refused(y))),
			cmp.Compare(y.GetSpec().GetPriority(), x.GetSpec().GetPriority()), cmp.Compare(costX, costY))
	})
	return all
}

func (r *round) refused(pod fit.Pod) bool { return r.world.Pods[pod.GetUid()].GetRefusal() != "" }

// putOff has another round follow at once for a pod that this one has no time for, unless the pod has its answer already.
func (r *round) putOff(pod fit.Pod) {
	if !r.refused(pod) {
		r.wake = r.now
	}
}
