package provision

import (
	"maps"
	"slices"
	"strings"

	"joiner.sh/joiner/internal/decide/offer"
)

// outageFilter rules out the zones that have an outage.
func outageFilter(r *round, m *offer.Market) filter {
	var failed offer.Set
	if len(r.world.Outages) > 0 {
		failed = m.WherePlace(m.Offers, func(p *offer.Place) bool { return r.world.Outages[p.Zone] != nil })
	}
	return filter{ruleOutage, allBut(failed), func(lost offer.Set) string {
		zones := slices.DeleteFunc(slices.Sorted(maps.Keys(r.world.Outages)), func(zone string) bool {
			return m.WherePlace(lost, func(p *offer.Place) bool { return p.Zone == zone }).Empty()
		})
		return "are ruled out by the outage of zone " + strings.Join(zones, " and ")
	}}
}
