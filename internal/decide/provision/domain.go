package provision

import (
	"cmp"
	"fmt"
	"slices"

	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/decide/offer"
)

// domain is the offers that some topology rules cannot tell apart. For a zone spread it is a zone.
// Once a pod has a domain it can be counted, though it has no node yet.
type domain struct {
	offers offer.Set
	node   *fit.Node // stands for any of them
}

// Each domain is a set of offers, so both their number and the memory that they take are bounded.
const (
	maxDomains = 4096
	// A class may always have this many, however many offers it has.
	leastDomains  = 256
	divisionWords = 1 << 22
	// Divisions into more than fewDomains share roundWords.
	fewDomains = 64
	roundWords = 1 << 24
)

// divider divides offers into domains. Classes with the same rules and the same pools share the result.
type divider struct {
	market    *offer.Market
	topology  *fit.Topology
	divisions map[string]division
	// involved holds where each DaemonSet runs whose pods some rule counts.
	involved []offer.Set
}

// division has no domains, and is not whole, if there would be more than most.
type division struct {
	domains []*domain
	most    int
	whole   bool
}

func newDivider(m *offer.Market, topology *fit.Topology) *divider {
	d := &divider{market: m, topology: topology, divisions: map[string]division{}}
	for _, daemon := range m.Daemons {
		if topology.Involves(daemon.Pod) {
			d.involved = append(d.involved, daemon.Offers)
		}
	}
	return d
}

func mostDomains(s offer.Set) int {
	return min(maxDomains, max(leastDomains, divisionWords/max(s.Words(), 1)))
}

// giveDomains returns the classes that this round can take on. One that needs too many domains is refused.
// If that is only because others have used the round's share, it is put off.
func (d *divider) giveDomains(r *round, classes []*Class) []*Class {
	left, later := roundWords, map[*Class]bool{}
	for _, c := range inTurn(r, classes, func(c *Class) (fit.Pod, int) { return c.pod, 0 }) {
		offers := d.market.Reach(c.possible)
		most := mostDomains(offers)
		if left <= 0 {
			most = fewDomains
		}
		// Other pods' rules that count this one must not get it refused, so its own rules are tried next. Verify still checks them all.
		var divided division
		for _, groups := range [][]*fit.Group{c.groups, fit.Subject{Rules: c.subject.Rules}.Groups()} {
			known := len(d.divisions)
			divided = d.divide(offers, groups, most)
			if len(d.divisions) > known && (!divided.whole || len(divided.domains) > fewDomains) {
				left -= cmp.Or(len(divided.domains), most) * offers.Words()
			}
			if divided.whole {
				break
			}
		}
		c.domains = divided.domains
		if divided.whole {
			continue
		}
		if most == fewDomains {
			later[c] = true
			r.putOff(c.pod)
		}
		c.possible = nil
		c.excess = fmt.Sprintf("its spreads and pod affinities divide the pools' offerings into more groups than Joiner's limit of %d: use fewer topology keys", most)
	}
	return slices.DeleteFunc(classes, func(c *Class) bool { return later[c] })
}

// divide divides some offers as a list of groups sees them.
func (d *divider) divide(offers offer.Set, groups []*fit.Group, most int) division {
	m := d.market
	switch {
	case offers.Empty():
		return division{whole: true}
	case len(groups) == 0:
		return division{domains: []*domain{{offers, m.Node(offers.First())}}, whole: true}
	}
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
	name := fmt.Sprintf("%q %d ", keys, scopes) + offers.Key()
	if known, ok := d.divisions[name]; ok && (known.whole || known.most >= most) {
		return known
	}

	parts := []offer.Set{offers}
	for _, key := range keys {
		if len(parts) <= most {
			parts = m.SplitByLabel(parts, key, most)
		}
	}
	for _, id := range scopes {
		if len(parts) <= most {
			parts = offer.Split(parts, m.Rules.Including(offers, d.topology.Scopes[id]))
		}
	}
	for _, runs := range d.involved {
		if len(parts) <= most {
			parts = offer.Split(parts, runs)
		}
	}
	divided := division{most: most, whole: len(parts) <= most}
	for i := 0; divided.whole && i < len(parts); i++ {
		divided.domains = append(divided.domains, &domain{parts[i], m.Node(parts[i].First())})
	}
	d.divisions[name] = divided
	return divided
}

func domainOf(domains []*domain, o offer.ID) *domain {
	return domains[slices.IndexFunc(domains, func(d *domain) bool { return d.offers.Has(o) })]
}
