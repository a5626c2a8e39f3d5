package assess

import (
	"cmp"
	"slices"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// maxStranded is as many workloads as a team would look into.
const maxStranded = 10

// share returns how much of a node some requests take: of its GPUs if it has any, and else the mean of CPU and memory.
func (n boughtNode) share(requests *pb.Resources) float64 {
	of := func(name string) float64 {
		return float64(model.Amount(requests, name)) / float64(max(model.Amount(n.allocatable, name), 1))
	}
	if model.Amount(n.requested, model.NvidiaGPU) > 0 {
		return of(model.NvidiaGPU)
	}
	return (of(model.CPU) + of(model.Memory)) / 2
}

func (n boughtNode) idleShare() float64 { return max(1-n.share(n.requested), 0) }

// stranded ranks workloads by the idle room that is left around their pods even when they are packed.
// A node's idle room is shared among its pods by their requests.
func stranded(packed packing) []Stranded {
	type sum struct {
		pods   int
		micros float64
		spec   *pb.PodSpec
	}
	sums := map[model.WorkloadKey]*sum{}
	for _, n := range packed.bought {
		if n.idleShare() < strandedShare {
			continue
		}
		const leastShare = 1e-6 // Pods that request nothing share alike.
		var total float64
		for _, pod := range n.pods {
			total += n.share(pod.GetSpec().GetRequests()) + leastShare
		}
		for _, pod := range n.pods {
			key := model.Workload(pod.Pod)
			if sums[key] == nil {
				sums[key] = &sum{spec: pod.GetSpec()}
			}
			sums[key].pods++
			sums[key].micros += float64(n.offering.GetPriceMicros()) * n.idleShare() * (n.share(pod.GetSpec().GetRequests()) + leastShare) / total
		}
	}
	all := []Stranded{}
	for key, s := range sums {
		row := Stranded{
			Kind: key.Kind, Workload: key.String(), Pods: s.pods, IdleCostPerHour: model.InDollars(int64(s.micros)), Rules: []string{},
			CPUMilli: s.spec.GetRequests().GetCpuMilli(), MemoryBytes: s.spec.GetRequests().GetMemoryBytes(),
		}
		for _, r := range costlyRules {
			if r.has(s.spec) {
				row.Rules = append(row.Rules, r.name)
			}
		}
		if row.IdleCostPerHour > 0 {
			all = append(all, row)
		}
	}
	slices.SortFunc(all, func(a, b Stranded) int {
		return cmp.Or(cmp.Compare(b.IdleCostPerHour, a.IdleCostPerHour), cmp.Compare(a.Workload, b.Workload), cmp.Compare(a.Kind, b.Kind))
	})
	return all[:min(len(all), maxStranded)]
}
