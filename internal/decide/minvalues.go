package decide

import (
	"slices"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// variety counts the values that some offers have for a pool's minValues requirements.
type variety struct {
	market *market
	pool   *pool
	seen   []map[string]bool
}

func (m *market) variety(p *pool) *variety {
	v := &variety{market: m, pool: p, seen: make([]map[string]bool, len(p.minValues))}
	for i := range v.seen {
		v.seen[i] = map[string]bool{}
	}
	return v
}

// add reports whether an offer brings a value that was still needed.
func (v *variety) add(o offer) bool {
	helped := false
	for i, r := range v.pool.minValues {
		if value, ok := v.market.label(o, r.GetKey()); ok && !v.seen[i][value] {
			helped = helped || len(v.seen[i]) < int(r.GetMinValues())
			v.seen[i][value] = true
		}
	}
	return helped
}

func (v *variety) enough() bool {
	for i, r := range v.pool.minValues {
		if len(v.seen[i]) < int(r.GetMinValues()) {
			return false
		}
	}
	return true
}

// allowsEnough reports whether a pool allows as many values of a label as a requirement asks.
// Translation has counted those of a custom label, of which the market holds only the ones in demand.
func (m *market) allowsEnough(p *pool, r *pb.Requirement) bool {
	values := map[string]bool{}
	for o := range p.offers.all() {
		if value, ok := m.label(o, r.GetKey()); ok {
			values[value] = true
		}
	}
	return custom(r.GetKey()) || len(values) >= int(r.GetMinValues())
}

func (m *market) wantsVariety() bool {
	return slices.ContainsFunc(m.pools, func(p *pool) bool { return len(p.minValues) > 0 })
}

// diverse drops the places in which s has too few values for its pool's minValues.
func (m *market) diverse(s set) set {
	if !m.wantsVariety() {
		return s
	}
	varieties := map[*place]*variety{}
	for o := range s.all() {
		at := m.place(o)
		if varieties[at] == nil {
			varieties[at] = m.variety(at.pool)
		}
		if !varieties[at].enough() {
			varieties[at].add(o)
		}
	}
	return s.and(m.wherePlace(func(p *place) bool { return varieties[p] != nil && varieties[p].enough() }))
}

// replaceable returns the offers that can be filled and still leave enough
// types as large for minValues. It keeps the packer off the very largest.
func (m *market) replaceable() set {
	s := slices.Clone(m.offers)
	for _, p := range m.pools {
		if len(p.minValues) == 0 {
			continue
		}
		var sizes []offer // one of each type
		index := map[int]bool{}
		for o := range p.offers.all() {
			if _, seen := index[m.typeIndex(o)]; !seen {
				index[m.typeIndex(o)], sizes = false, append(sizes, o)
			}
		}
		for _, o := range sizes {
			index[m.typeIndex(o)] = m.hasReplacements(p, o, sizes)
		}
		s = s.without(m.where(p.offers, func(o offer) bool { return !index[m.typeIndex(o)] }))
	}
	return s
}

func (m *market) hasReplacements(p *pool, o offer, sizes []offer) bool {
	v, own := m.variety(p), m.largest(o)
	for _, other := range sizes {
		if size := m.largest(other); size.GetCpuMilli() >= own.GetCpuMilli() && size.GetMemoryBytes() >= own.GetMemoryBytes() &&
			model.Amount(size, model.NvidiaGPU) >= model.Amount(own, model.NvidiaGPU) && v.add(other) && v.enough() {
			return true
		}
	}
	return false
}
