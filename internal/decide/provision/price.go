package provision

import (
	"math"

	"joiner.sh/joiner/internal/decide/offer"
)

// Purchase is what is known of a new node.
type Purchase struct {
	// Price is that of the offer that it is planned on, and Dearest the most that its launch may pay.
	Price, Dearest int64
	// FewTypes says that it is a spot node, and its launch has fewer instance types than it should.
	FewTypes bool
}

// Purchases describes the new nodes. Dearest and FewTypes are final once Launches has been called.
func (r *Result) Purchases() (purchases []Purchase) {
	m := r.planner.market
	for _, h := range r.Hosts {
		if !h.New() {
			continue
		}
		planned := h.offers[0]
		x := Purchase{Price: m.Price(planned)}
		for _, o := range h.offers {
			x.Dearest = max(x.Dearest, m.Price(o))
		}
		x.FewTypes = m.SetOf(h.offers...).CountTypes() < leastTypes(m, r.planner.settings, planned)
		purchases = append(purchases, x)
	}
	return purchases
}

// Appraiser estimates what pods would cost if nodes could be bought in fractions.
type Appraiser struct {
	planner *Planner
	best    map[*Class]offer.Set
}

// NewAppraiser returns one for a planner's pods.
func NewAppraiser(p *Planner) *Appraiser { return &Appraiser{p, map[*Class]offer.Set{}} }

// Worth returns the least that some pods would cost together on a part of one node, or most if that is less.
func (a *Appraiser) Worth(pods []Pod, most int64) int64 {
	m, rooms := a.planner.market, a.planner.rooms
	if len(pods) == 0 {
		return 0
	}
	need, offers := make([]int64, len(rooms.Dimensions)), m.Offers
	for i, pod := range pods {
		if _, known := a.best[pod.Class]; !known {
			a.best[pod.Class], _ = narrowByNode(a.planner, pod.Class, pod.Class.usable)
		}
		if i == 0 || pod.Class != pods[i-1].Class {
			offers = offers.And(a.best[pod.Class])
		}
		for d := range need {
			need[d] += pod.Class.need[d]
		}
	}
	const whole = 1 << 12 // the unit of a share
	seen := make([]int64, len(m.Types))
	for o := range offers.All() {
		price := m.Price(o)
		if seen[o.Type()] > 0 && seen[o.Type()] <= price { // The same type was as cheap in another zone.
			continue
		}
		seen[o.Type()] = price
		var share int64
		for d, room := range rooms.Of(o) {
			share = max(share, min(need[d], math.MaxInt64/whole)*whole/max(room, 1))
		}
		most = min(most, price*min(share, whole<<12)/whole)
	}
	return most
}
