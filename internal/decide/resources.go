package decide

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// volumes is the dimension for EBS attachments, which pack like any other resource.
const volumes = "EBS volumes"

// resources holds each offer's room for pods, in the dimensions that some waiting pod asks for.
type resources struct {
	names []string
	rooms [][]int64 // by offer, after DaemonSets; offers that are alike share a slice
	// habitable holds the offers that have room for their own DaemonSets.
	habitable set
	levels    [][]int64 // by dimension: the rooms that occur, ascending
	atLeast   [][]set   // by dimension and level, filled as needed
}

func (m *market) measure(classes []*class) {
	r := &m.resources
	asked := map[string]bool{}
	offered := sync.OnceValue(m.extendedResources)
	for _, c := range classes {
		requests := c.pod.GetSpec().GetRequests()
		for name := range model.Amounts(requests) {
			// Pods can make up any number of names, and each dimension costs memory for every offer.
			if _, extended := requests.GetExtended()[name]; extended && !offered()[name] {
				c.lacking = cmp.Or(c.lacking, name)
			} else {
				asked[name] = true
			}
		}
		if ebsVolumes(c.pod) > 0 {
			asked[volumes] = true
		}
	}
	// Devices come first, as the lack of one is the best thing to tell.
	plain := []string{model.CPU, model.Memory, model.EphemeralStorage, model.Pods, volumes}
	r.names = slices.DeleteFunc(slices.Sorted(maps.Keys(asked)), func(name string) bool { return slices.Contains(plain, name) })
	r.names = append(r.names, slices.DeleteFunc(plain, func(name string) bool { return !asked[name] })...)
	for _, c := range classes {
		c.need = r.vector(c.pod.GetSpec().GetRequests(), ebsVolumes(c.pod))
	}

	r.rooms, r.habitable = make([][]int64, len(m.places)*m.stride), m.none()
	r.levels, r.atLeast = make([][]int64, len(r.names)), make([][]set, len(r.names))
	for _, p := range m.pools {
		parts := split([]set{p.offers}, p.offers)
		for _, runs := range m.daemons {
			parts = split(parts, runs)
		}
		for _, part := range parts {
			m.measurePart(p, part)
		}
	}
	for d := range r.names {
		slices.Sort(r.levels[d])
		r.levels[d] = slices.Compact(r.levels[d])
		r.atLeast[d] = make([]set, len(r.levels[d])+1)
	}
}

// extendedResources returns the names of those that some instance type has in some pool.
func (m *market) extendedResources() map[string]bool {
	names := map[string]bool{}
	for _, p := range m.pools {
		for o := range p.offers.all() {
			for name := range p.Allocatable(m.instanceType(o)).GetExtended() {
				names[name] = true
			}
		}
	}
	return names
}

// measurePart measures offers of one pool that run the same DaemonSets.
func (m *market) measurePart(p *pool, part set) {
	r := &m.resources
	daemons := m.node(part.first()).Requested
	overhead := r.vector(daemons, 0)
	rooms, habitable := make([][]int64, len(m.types)), make([]bool, len(m.types))
	for o := range part.all() {
		t := m.typeIndex(o)
		if rooms[t] == nil {
			allocatable := p.Allocatable(m.types[t])
			rooms[t] = r.vector(allocatable, p.EBSVolumes(m.types[t]))
			for d := range rooms[t] {
				rooms[t][d] = max(rooms[t][d]-overhead[d], 0)
				if r.names[d] == model.Pods {
					rooms[t][d] = min(rooms[t][d], maxEventPods)
				}
				r.levels[d] = append(r.levels[d], rooms[t][d])
			}
			habitable[t] = daemons.GetCpuMilli() <= allocatable.GetCpuMilli() && daemons.GetMemoryBytes() <= allocatable.GetMemoryBytes()
		}
		r.rooms[o] = rooms[t]
		if habitable[t] {
			r.habitable.add(o)
		}
	}
}

func ebsVolumes(pod fit.Pod) int64 {
	var n int64
	for _, need := range pod.Storage().Needs {
		if need.Driver == model.DriverEBS {
			n++
		}
	}
	return n
}

func (r *resources) vector(amounts *pb.Resources, attached int64) []int64 {
	v := make([]int64, len(r.names))
	for d, name := range r.names {
		if v[d] = max(model.Amount(amounts, name), 0); name == volumes {
			v[d] = attached
		}
	}
	return v
}

// withRoom returns the offers that have an amount of one dimension. The result is shared.
func (m *market) withRoom(d int, amount int64) set {
	r := &m.resources
	level, _ := slices.BinarySearch(r.levels[d], amount)
	if r.atLeast[d][level] == nil {
		r.atLeast[d][level] = m.where(m.offers, func(o offer) bool { return r.rooms[o][d] >= amount })
	}
	return r.atLeast[d][level]
}

// holding narrows s to the offers with room for need.
func (m *market) holding(s set, need []int64) set {
	s = slices.Clone(s)
	for d, amount := range need {
		s.keep(m.withRoom(d, amount))
	}
	return s
}

func (m *market) resourceFilters(need []int64) []filter {
	filters := make([]filter, 0, len(need)+1)
	for d, name := range m.resources.names {
		rule := fit.RuleResources
		if name == volumes {
			rule = fit.RuleAttachLimit
		}
		filters = append(filters, filter{rule, m.withRoom(d, need[d]),
			saying("lack %s", func() string { return model.DescribeAmount(name, need[d]) })})
	}
	return append(filters, filter{fit.RuleResources, m.resources.habitable, says("lack room for the DaemonSets")})
}
