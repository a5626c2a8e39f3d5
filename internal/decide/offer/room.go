package offer

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Rooms knows how much room each offer has for pods, after its DaemonSets. It measures a place when that is first asked about.
type Rooms struct {
	// Dimensions are what some waiting pod asks for. Every room and every need has one amount for each.
	Dimensions []Dimension

	market   *Market
	mostPods int64
	offered  func() map[string]bool
	byPlace  []*roomTable
	tables   map[tableKey]*roomTable
}

// Dimension is a resource, or else the volumes of one CSI driver, which pack like a resource.
type Dimension struct{ Name, Driver string }

// roomTable serves all the places that have the same sizes and run the same DaemonSets.
type roomTable struct {
	rooms [][]int64 // by type
	// habitable holds the types that have room for their own DaemonSets.
	habitable typeSet
	levels    [][]int64   // by dimension: the rooms that occur, ascending
	atLeast   [][]typeSet // by dimension and level, filled as needed
}

type tableKey struct {
	supply Supply
	types  string
}

// NewRooms chooses the dimensions for some pods. No node gets room for more than mostPods.
func NewRooms(m *Market, pods []fit.Pod, mostPods int64) *Rooms {
	r := &Rooms{market: m, mostPods: mostPods, byPlace: make([]*roomTable, len(m.places)), tables: map[tableKey]*roomTable{}}
	r.offered = sync.OnceValue(r.extendedResources)
	asked, drivers := map[string]bool{}, map[string]bool{}
	for _, pod := range pods {
		for name := range model.Amounts(pod.GetSpec().GetRequests()) {
			// Pods can make up any number of names, and each dimension costs memory for every type.
			asked[name] = !r.unheardOf(pod, name)
		}
		for _, need := range pod.Storage().Needs {
			drivers[need.Driver] = true
		}
	}
	// Devices come first, as the lack of one is the best thing to tell.
	plain := []string{model.CPU, model.Memory, model.EphemeralStorage, model.Pods}
	devices := slices.DeleteFunc(slices.Sorted(maps.Keys(asked)), func(name string) bool { return slices.Contains(plain, name) })
	for _, name := range slices.Concat(devices, plain) {
		if asked[name] {
			r.Dimensions = append(r.Dimensions, Dimension{Name: name})
		}
	}
	for _, driver := range slices.Sorted(maps.Keys(m.Attachments)) {
		if drivers[driver] {
			r.Dimensions = append(r.Dimensions, Dimension{m.Attachments[driver], driver})
		}
	}
	return r
}

func (r *Rooms) unheardOf(pod fit.Pod, name string) bool {
	_, extended := pod.GetSpec().GetRequests().GetExtended()[name]
	return extended && !r.offered()[name]
}

// extendedResources returns the names of those that some offer has.
func (r *Rooms) extendedResources() map[string]bool {
	names := map[string]bool{}
	for _, p := range r.market.Pools {
		for t := range p.types.all() {
			for name := range p.Supply.Size(r.market.Types[t]).Allocatable.GetExtended() {
				names[name] = true
			}
		}
	}
	return names
}

// Need returns what one of NewRooms' pods takes of each dimension. Lacking is a resource that it asks for and no offer has.
func (r *Rooms) Need(pod fit.Pod) (need []int64, lacking string) {
	for name := range model.Amounts(pod.GetSpec().GetRequests()) {
		if r.unheardOf(pod, name) {
			lacking = cmp.Or(lacking, name)
		}
	}
	volumes := map[string]int64{}
	for _, volume := range pod.Storage().Needs {
		volumes[volume.Driver]++
	}
	return r.vector(pod.GetSpec().GetRequests(), volumes), lacking
}

func (r *Rooms) vector(amounts *pb.Resources, volumes map[string]int64) []int64 {
	v := make([]int64, len(r.Dimensions))
	for d, dimension := range r.Dimensions {
		if dimension.Driver != "" {
			v[d] = volumes[dimension.Driver]
		} else {
			v[d] = max(model.Amount(amounts, dimension.Name), 0)
		}
	}
	return v
}

// Of returns an offer's room. The result is shared.
func (r *Rooms) Of(o ID) []int64 { return r.table(o.place()).rooms[o.Type()] }

// With returns the offers of s that have an amount of one dimension.
func (r *Rooms) With(s Set, d int, amount int64) Set {
	return s.edit(func(b block) typeSet { return b.types.and(r.table(b.place).with(d, amount)) })
}

// Holding returns the offers of s that have room for a need.
func (r *Rooms) Holding(s Set, need []int64) Set {
	return s.edit(func(b block) typeSet {
		table, types := r.table(b.place), slices.Clone(b.types)
		for d, amount := range need {
			for i, word := range table.with(d, amount) {
				types[i] &= word
			}
		}
		return b.types.and(types)
	})
}

// Habitable returns the offers of s that have room for their own DaemonSets.
func (r *Rooms) Habitable(s Set) Set {
	return s.edit(func(b block) typeSet { return b.types.and(r.table(b.place).habitable) })
}

// Twins returns the offers of s in places that a packer cannot tell from an earlier place.
// The two have the same prices and rooms, and each of some sets has the same types in both.
func (r *Rooms) Twins(s Set, sets []Set) Set {
	type key struct {
		list  *PriceList
		table *roomTable
		types string
	}
	seen := map[key]bool{}
	return s.edit(func(b block) typeSet {
		var types []byte
		for _, set := range sets {
			types = append(set.in(b.place).appendKey(types), '|')
		}
		k := key{r.market.places[b.place].PriceList, r.table(b.place), string(types)}
		if seen[k] {
			return b.types
		}
		seen[k] = true
		return nil
	})
}

func (t *roomTable) with(d int, amount int64) typeSet {
	level, _ := slices.BinarySearch(t.levels[d], amount)
	if t.atLeast[d][level] == nil {
		t.atLeast[d][level] = typesWhere(len(t.rooms), func(i int) bool { return t.rooms[i] != nil && t.rooms[i][d] >= amount })
	}
	return t.atLeast[d][level]
}

func (r *Rooms) table(place int) *roomTable {
	if r.byPlace[place] != nil {
		return r.byPlace[place]
	}
	m, pool := r.market, r.market.places[place].Pool
	// A DaemonSet that runs on all of a place is taken to run on the pool's other types too, so that the pool's places share a table.
	name, runs := pool.types.appendKey(nil), make([]typeSet, len(m.Daemons))
	for i, daemon := range m.Daemons {
		runs[i] = daemon.Offers.in(place)
		if runs[i] != nil && m.Offers[place].types.within(runs[i]) {
			runs[i] = pool.types
		}
		name = append(runs[i].appendKey(name), '|')
	}
	key := tableKey{pool.Supply, string(name)}
	if r.tables[key] == nil {
		r.tables[key] = r.measure(pool, runs)
	}
	r.byPlace[place] = r.tables[key]
	return r.tables[key]
}

// measure takes, for each DaemonSet, the types on which it runs.
func (r *Rooms) measure(pool *Pool, runs []typeSet) *roomTable {
	m := r.market
	table := &roomTable{rooms: make([][]int64, len(m.Types)), habitable: newTypeSet(len(m.Types))}
	table.levels, table.atLeast = make([][]int64, len(r.Dimensions)), make([][]typeSet, len(r.Dimensions))
	for t := range pool.types.all() {
		var daemons pb.Resources
		for i, daemon := range m.Daemons {
			if runs[i] != nil && runs[i].has(t) {
				model.Add(&daemons, daemon.GetSpec().GetRequests())
			}
		}
		size := pool.Supply.Size(m.Types[t])
		room, overhead := r.vector(size.Allocatable, size.AttachLimits), r.vector(&daemons, nil)
		for d, dimension := range r.Dimensions {
			room[d] = max(room[d]-overhead[d], 0)
			if dimension.Name == model.Pods {
				room[d] = min(room[d], r.mostPods)
			}
			table.levels[d] = append(table.levels[d], room[d])
		}
		table.rooms[t] = room
		if daemons.GetCpuMilli() <= size.Allocatable.GetCpuMilli() && daemons.GetMemoryBytes() <= size.Allocatable.GetMemoryBytes() {
			table.habitable.add(t)
		}
	}
	for d := range r.Dimensions {
		slices.Sort(table.levels[d])
		table.levels[d] = slices.Compact(table.levels[d])
		table.atLeast[d] = make([]typeSet, len(table.levels[d])+1)
	}
	return table
}
