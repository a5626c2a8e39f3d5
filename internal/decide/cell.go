package decide

import (
	"cmp"
	"fmt"
	"slices"

	"joiner.sh/joiner/internal/decide/fit"
)

// cell is offers that look alike to some topology groups: for a zone spread, a
// zone. Once a pod has a cell it can be counted, before it has a node.
type cell struct {
	offers set
	node   *fit.Node // stands for any of them
}

// A cell is a set as large as the market, so the number of cells is bounded, and so are the words that they take.
const (
	maxCells = 4096
	// A division may always have this many, however large the market is.
	leastCells    = 256
	divisionWords = 1 << 22
	// Divisions of over fewCells share roundWords.
	fewCells   = 64
	roundWords = 1 << 24
)

// division is the market's cells for some groups. It has none if there would be more than most.
type division struct {
	cells []*cell
	most  int
	whole bool
}

func (m *market) mostCells() int {
	return min(maxCells, max(leastCells, divisionWords/max(len(m.offers), 1)))
}

// divide gives each class its cells. One that needs too many is refused, or put off if others have used the round's share.
func (r *round) divide() {
	left, later := roundWords, map[*class]bool{}
	cells := func(groups []*fit.Group, most int) ([]*cell, bool) {
		known := len(r.divisions)
		d := r.division(groups, most)
		if len(r.divisions) > known && (!d.whole || len(d.cells) > fewCells) {
			left -= cmp.Or(len(d.cells), most) * len(r.market.offers)
		}
		return d.cells, d.whole
	}
	for _, c := range inTurn(r, r.classes, func(c *class) (fit.Pod, int) { return c.pod, 0 }) {
		var whole bool
		most := r.market.mostCells()
		if left <= 0 {
			most = fewCells
		}
		if c.cells, whole = cells(c.groups, most); whole {
			continue
		}
		// Other pods' rules that count this one must not get it refused. The plan is still verified against them.
		own := fit.Subject{Rules: c.subject.Rules}.Groups()
		if c.cells, whole = cells(own, most); whole {
			continue
		}
		if most == fewCells {
			later[c] = true
			r.putOff(c.pod)
		}
		c.excess = fmt.Sprintf("its spreads and pod affinities divide the pools' offerings into more groups than Joiner's limit of %d: use fewer topology keys", most)
		c.cells, _ = cells(nil, most)
	}
	r.classes = slices.DeleteFunc(r.classes, func(c *class) bool { return later[c] })
}

// division divides the market as a list of groups sees it.
func (r *round) division(groups []*fit.Group, most int) division {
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
	if d, known := r.divisions[name]; known && (d.whole || d.most >= most) {
		return d
	}

	m := r.market
	parts := split([]set{m.offers}, m.offers)
	for _, key := range keys {
		if len(parts) <= most {
			parts = m.splitByLabel(parts, key, most)
		}
	}
	for _, id := range scopes {
		if len(parts) <= most {
			parts = split(parts, m.including(r.topology.Scopes[id]))
		}
	}
	for i, daemon := range m.snapshot.Daemons() {
		if len(parts) <= most && len(groups) > 0 && r.topology.Involves(daemon) {
			parts = split(parts, m.daemons[i])
		}
	}
	d := division{most: most, whole: len(parts) <= most}
	for i := 0; d.whole && i < len(parts); i++ {
		d.cells = append(d.cells, &cell{parts[i], m.node(parts[i].first())})
	}
	r.divisions[name] = d
	return d
}

// splitByLabel stops short once it has more than most parts.
func (m *market) splitByLabel(parts []set, key string, most int) []set {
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
				if finer = append(finer, byValue[value]); len(finer) > most {
					return finer
				}
			}
			byValue[value].add(o)
		}
	}
	return finer
}

func cellOf(cells []*cell, o offer) *cell {
	return cells[slices.IndexFunc(cells, func(c *cell) bool { return c.offers.has(o) })]
}
