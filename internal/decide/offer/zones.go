package offer

import "slices"

// InOneZone reports whether no two of a set's offers differ in their zone.
func (m *Market) InOneZone(s Set) bool {
	return !slices.ContainsFunc(s, func(b block) bool { return m.places[b.place].Zone != m.places[s[0].place].Zone })
}

// Counterparts returns one offer of s for each of its places in another zone than o's.
// That is o's instance type where it is no dearer, and otherwise the cheapest.
func (m *Market) Counterparts(s Set, o ID) (offers []ID) {
	for _, b := range s {
		list, t := m.places[b.place].PriceList, o.Type()
		if list.Zone == m.Place(o).Zone {
			continue
		}
		if !b.types.has(t) || list.Prices[t] > m.Price(o) {
			t = list.cheapestOf(b.types)
		}
		offers = append(offers, newID(b.place, t))
	}
	return offers
}
