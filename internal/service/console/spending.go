package console

import (
	"cmp"
	"maps"
	"slices"

	"joiner.sh/joiner/internal/history/bill"
	"joiner.sh/joiner/internal/history/story"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// maxSpenders keeps the nodes on the first screen. joiner cost lists every namespace and workload.
const maxSpenders = 6

// spending is who pays the hourly cost. The namespaces and workloads leave out DaemonSets and idle room.
type spending struct {
	Bill       bill.Parts `json:"bill"`
	Namespaces []bill.Row `json:"namespaces"`
	Workloads  []bill.Row `json:"workloads"`
	Pools      []bill.Row `json:"pools"`
}

func spendingOf(rates []bill.Line) spending {
	pools := bill.Group(rates, bill.ByPool)
	pods := slices.DeleteFunc(rates, func(line bill.Line) bool { return line.Part != bill.Pods })
	return spending{
		Bill: bill.Total(pools), Pools: pools,
		Namespaces: bill.GroupTop(pods, bill.ByNamespace, maxSpenders), Workloads: bill.GroupTop(pods, bill.ByWorkload, maxSpenders),
	}
}

type zone struct {
	Name        string  `json:"name"`
	Nodes       int     `json:"nodes"`
	SpotNodes   int     `json:"spotNodes"`
	CostPerHour float64 `json:"costPerHour"`
}

func zonesOf(nodes []story.Node) []zone {
	byName := map[string]zone{}
	for _, node := range nodes {
		z := byName[node.Zone]
		z.Name, z.Nodes, z.CostPerHour = node.Zone, z.Nodes+1, z.CostPerHour+node.PricePerHour
		if node.CapacityType == model.CapacityTypeName(pb.CapacityType_CAPACITY_TYPE_SPOT) {
			z.SpotNodes++
		}
		byName[node.Zone] = z
	}
	zones := slices.AppendSeq([]zone{}, maps.Values(byName))
	slices.SortFunc(zones, func(a, b zone) int { return cmp.Compare(a.Name, b.Name) })
	return zones
}
