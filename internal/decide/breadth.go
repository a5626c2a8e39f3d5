package decide

import (
	"slices"

	"joiner.sh/joiner/internal/decide/pack"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// breadthPercent is how much more a plan may cost for its spot nodes to have enough types.
const breadthPercent = 5

// broaden packs again if a spot node is of a type, such as the very largest, for which few others could stand in.
// It keeps the pods off all such types, unless that leaves a pod out or costs much more.
func (r *round) broaden(o *order) *order {
	used := r.market.setOf(o.shapes)
	bought := r.market.none()
	for _, node := range o.result.Nodes {
		bought.add(o.shapes[node.Shape])
	}
	narrow := func(planned offer) bool { return !r.hasStandIns(planned, used) }
	if r.market.where(bought, narrow).empty() {
		return o
	}
	broad := used.without(r.market.where(used, narrow))
	other := &order{problem: pack.Problem{Items: slices.Clone(o.problem.Items)}, items: slices.Clone(o.items)}
	for i, it := range other.items {
		if it.offers.meets(broad) {
			other.items[i].offers = it.offers.and(broad)
		}
	}
	r.addShapes(other)
	other.result = pack.Solve(other.problem)
	if !slices.Equal(other.result.Left, o.result.Left) || other.price() > o.price()+o.price()*breadthPercent/100 {
		return o
	}
	return other
}

// hasStandIns reports whether a full node on an offer would have enough types in its place, within the ceiling.
func (r *round) hasStandIns(planned offer, among set) bool {
	m, missing := r.market, r.leastTypes(planned)
	if missing == 0 {
		return true
	}
	at, ceiling := m.place(planned), r.spotCeiling(planned)
	for _, o := range m.byPrice(planned) {
		if missing == 0 || m.price(o) > ceiling {
			break
		}
		if among.has(o) && m.place(o) == at && covers(m.resources.rooms[o], m.resources.rooms[planned]) {
			missing--
		}
	}
	return missing == 0
}

func covers(room, need []int64) bool {
	for d := range need {
		if room[d] < need[d] {
			return false
		}
	}
	return true
}

func (o *order) price() (micros int64) {
	for _, node := range o.result.Nodes {
		micros += o.problem.Shapes[node.Shape].Price
	}
	return micros
}

// leastTypes is how many instance types a launch should have. Spot needs many, so that Fleet can choose deep pools.
func (r *round) leastTypes(planned offer) int32 {
	if r.market.place(planned).capacityType != pb.CapacityType_CAPACITY_TYPE_SPOT {
		return 0
	}
	return min(r.settings.GetSpotInstanceTypes(), r.settings.GetMaxInstanceTypes())
}

// spotCeiling is the most that a launch may pay to have leastTypes.
func (r *round) spotCeiling(planned offer) int64 {
	price := r.market.price(planned)
	return price + price*int64(max(r.settings.GetSpotAlternativePercent(), r.settings.GetAlternativePercent()))/100
}
