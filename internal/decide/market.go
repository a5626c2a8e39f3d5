package decide

import (
	"cmp"
	"slices"
	"strings"

	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/decide/snapshot"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// market is everything that the pools can buy. An offer is an instance type in a
// place, so every label of a planned node is known, and a rule is a set of offers.
type market struct {
	snapshot *snapshot.Snapshot
	types    []*pb.InstanceType // by name
	stride   int                // len(types), rounded up to whole words
	pools    []*pool            // heaviest first
	unready  []unreadyPool
	places   []place
	offers   set

	meetings  map[string]set
	cheapest  map[*pb.Template][]offer
	ascending []offer // all of them by price, filled as needed
	daemons   []set   // where each of the snapshot's DaemonSets runs
	resources resources
	nodes     map[offer]*fit.Node
}

type pool struct {
	*snapshot.Pool
	offers    set
	minValues []*pb.Requirement
	largest   []*pb.Resources // by type, filled as needed
}

type unreadyPool struct {
	name    string
	problem *pb.Problem
	foreign bool
}

// place is all that a node is, but for its instance type.
type place struct {
	pool         *pool
	template     *pb.Template
	zone         string
	capacityType pb.CapacityType
	labels       fit.Labels
	prices       []int64 // by type; negative where it is not sold
}

// The cheaper first, so that it wins a tie.
var capacityTypes = []pb.CapacityType{pb.CapacityType_CAPACITY_TYPE_SPOT, pb.CapacityType_CAPACITY_TYPE_ON_DEMAND}

type priceKey struct {
	zone         string
	capacityType pb.CapacityType
}

// newMarket takes the sets of custom labels to try, by pool UID.
func newMarket(s *snapshot.Snapshot, classes []*class, labels map[string][]map[string]string) *market {
	m := &market{
		snapshot: s, types: world.Sorted(s.World.Types),
		meetings: map[string]set{}, cheapest: map[*pb.Template][]offer{}, nodes: map[offer]*fit.Node{},
	}
	m.stride = (len(m.types) + 63) / 64 * 64
	prices := m.priceTables()
	pools := world.Sorted(s.World.Pools)
	slices.SortStableFunc(pools, func(a, b *pb.Pool) int {
		return cmp.Or(cmp.Compare(b.GetWeight(), a.GetWeight()), cmp.Compare(a.GetName(), b.GetName()))
	})
	for _, p := range pools {
		if problems := snapshot.PoolStatus(s.World, p).Problems; len(problems) > 0 {
			m.unready = append(m.unready, unreadyPool{p.GetName(), problems[0], p.GetForeign()})
			continue
		}
		m.pools = append(m.pools, &pool{Pool: s.Pool(p.GetName()), largest: make([]*pb.Resources, len(m.types))})
		sets, offers := labels[p.GetUid()]
		if !offers {
			sets = []map[string]string{nil}
		}
		m.addPlaces(m.pools[len(m.pools)-1], sets, prices)
	}
	m.offers = m.none()
	for _, p := range m.pools {
		m.stock(p)
		m.offers.join(p.offers)
	}
	for _, daemon := range s.Daemons() {
		m.daemons = append(m.daemons, m.tolerated(daemon.GetSpec()).and(m.selected(daemon.GetSpec())))
	}
	m.measure(classes)
	return m
}

func (m *market) priceTables() map[priceKey][]int64 {
	tables := map[priceKey][]int64{}
	for i, t := range m.types {
		for _, price := range t.GetPrices() {
			key := priceKey{price.GetZone(), price.GetCapacityType()}
			table := tables[key]
			if table == nil {
				table = slices.Repeat([]int64{-1}, len(m.types))
				tables[key] = table
			}
			table[i] = price.GetMicros()
		}
	}
	return tables
}

func (m *market) addPlaces(p *pool, sets []map[string]string, prices map[priceKey][]int64) {
	_, hostname := fit.Placeholder("")
	placeRules := slices.DeleteFunc(requirements(p.Pool.Pool), func(r *pb.Requirement) bool { return hardware(r.GetKey()) })
	for _, chosen := range sets {
		for _, capacityType := range capacityTypes {
			template := p.Template(capacityType, chosen)
			for _, zone := range p.Zones() {
				labels := fit.Labels{p.ZoneLabels(zone), template.GetLabels(), model.StewardLabels(), hostname}
				if table := prices[priceKey{zone, capacityType}]; table != nil && labels.Unmet(placeRules) == nil {
					m.places = append(m.places, place{p, template, zone, capacityType, labels, table})
				}
			}
		}
	}
}

// requirements returns a pool's requirements. A fixed label is one too, since it may name a zone or hardware.
func requirements(p *pb.Pool) []*pb.Requirement {
	all := slices.Clone(p.GetRequirements())
	for key, value := range p.GetLabels() {
		all = append(all, &pb.Requirement{Key: key, Operator: pb.Operator_OPERATOR_IN, Values: []string{value}})
	}
	return all
}

// stock works out a pool's offers.
func (m *market) stock(p *pool) {
	p.offers = m.whereType(p.Boots)
	for _, r := range requirements(p.Pool.Pool) {
		p.offers.keep(m.meeting(r))
	}
	p.offers = m.where(p.offers, func(o offer) bool { return m.place(o).pool == p && m.price(o) >= 0 })
	for _, r := range p.GetRequirements() {
		// A place has one value of any other label, so a pool that allows too few of those launches nothing.
		if r.GetMinValues() > 1 && (hardware(r.GetKey()) || !m.allowsEnough(p, r)) {
			p.minValues = append(p.minValues, r)
		}
	}
}

func (m *market) none() set                             { return make(set, len(m.places)*m.stride/64) }
func (m *market) place(o offer) *place                  { return &m.places[int(o)/m.stride] }
func (m *market) typeIndex(o offer) int                 { return int(o) % m.stride }
func (m *market) instanceType(o offer) *pb.InstanceType { return m.types[m.typeIndex(o)] }
func (m *market) price(o offer) int64                   { return m.place(o).prices[m.typeIndex(o)] }

func (m *market) offering(o offer) *pb.Offering {
	return &pb.Offering{
		InstanceType: m.instanceType(o).GetName(), Zone: m.place(o).zone,
		CapacityType: m.place(o).capacityType, PriceMicros: m.price(o),
	}
}

func (m *market) label(o offer, key string) (string, bool) {
	if hardware(key) {
		value, ok := m.instanceType(o).GetLabels()[key]
		return value, ok
	}
	return m.place(o).labels.Get(key)
}

// node returns the node that an offer would become, with its DaemonSets. The result is shared.
func (m *market) node(o offer) *fit.Node {
	if m.nodes[o] == nil {
		at := m.place(o)
		n := at.pool.Predict("", at.template, at.zone, m.instanceType(o))
		for i, daemon := range m.snapshot.Daemons() {
			if m.daemons[i].has(o) {
				n.Add(daemon)
			}
		}
		m.nodes[o] = n
	}
	return m.nodes[o]
}

// byPrice returns the offers that can share a launch with o, cheapest first.
func (m *market) byPrice(o offer) []offer {
	template := m.place(o).template
	if m.cheapest[template] == nil {
		same := m.wherePlace(func(p *place) bool { return p.template == template }).and(m.offers)
		offers := slices.Collect(same.all())
		slices.SortFunc(offers, func(a, b offer) int {
			return cmp.Or(cmp.Compare(m.price(a), m.price(b)), cmp.Compare(m.typeIndex(a), m.typeIndex(b)), cmp.Compare(a, b))
		})
		m.cheapest[template] = offers
	}
	return m.cheapest[template]
}

func (m *market) largest(o offer) *pb.Resources {
	p, t := m.place(o).pool, m.typeIndex(o)
	if p.largest[t] == nil {
		p.largest[t] = p.Largest(m.types[t])
	}
	return p.largest[t]
}

// countTypes is how many instance types have an offer in s.
func (m *market) countTypes(s set) int32 {
	seen, n := make([]bool, len(m.types)), int32(0)
	for o := range s.all() {
		if !seen[m.typeIndex(o)] {
			seen[m.typeIndex(o)] = true
			n++
		}
	}
	return n
}

// hardware reports whether a label follows from the instance type.
func hardware(key string) bool {
	switch key {
	case model.LabelArch, model.LabelOS, model.LabelInstanceType, model.LabelRegion,
		model.LabelBetaArch, model.LabelBetaOS, model.LabelBetaInstanceType, model.LabelBetaRegion:
		return true
	}
	return strings.HasPrefix(key, model.LabelPrefixInstance)
}
