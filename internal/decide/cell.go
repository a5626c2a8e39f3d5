package decide

import (
	"fmt"
	"slices"

	"joiner.sh/joiner/internal/fit"
)

// cell is offers that look alike to some topology groups: for a zone spread, a
// zone. Once a pod has a cell it can be counted, before it has a node.
type cell struct {
	offers set
	node   *fit.Node // stands for any of them
}

// cells divides the market as a list of groups sees it.
func (r *round) cells(groups []*fit.Group) []*cell {
	var keys []string
	var scopes []int
	for _, g := range groups {
		if !g.PerHost() {
			keys = append(keys, g.Key)
		}
		if g.Scope != nil {
			scopes = append(scopes, g.Scope.ID)
		}
	}
	slices.Sort(keys)
	slices.Sort(scopes)
	keys, scopes = slices.Compact(keys), slices.Compact(scopes)
	name := fmt.Sprintf("%q %d %t", keys, scopes, len(groups) > 0)
	if cells, known := r.divisions[name]; known {
		return cells
	}

	m := r.market
	parts := split([]set{m.offers}, m.offers)
	for _, key := range keys {
		parts = m.splitByLabel(parts, key)
	}
	for _, id := range scopes {
		parts = split(parts, m.including(r.topology.Scopes[id]))
	}
	for i, daemon := range m.snapshot.Daemons() {
		if len(groups) > 0 && r.topology.Involves(daemon) {
			parts = split(parts, m.daemons[i])
		}
	}
	cells := make([]*cell, len(parts))
	for i, part := range parts {
		cells[i] = &cell{part, m.node(part.first())}
	}
	r.divisions[name] = cells
	return cells
}

func (m *market) splitByLabel(parts []set, key string) []set {
	var finer []set
	for _, part := range parts {
		byValue := map[string]set{}
		for o := range part.all() {
			value, present := m.label(o, key)
			if !present {
				value = absent
			}
			if byValue[value] == nil {
				byValue[value] = m.none()
				finer = append(finer, byValue[value])
			}
			byValue[value].add(o)
		}
	}
	return finer
}

func cellOf(cells []*cell, o offer) *cell {
	return cells[slices.IndexFunc(cells, func(c *cell) bool { return c.offers.has(o) })]
}
