package provision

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
