package decide

import (
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// A ban doubles at most this many times.
const maxBanDoublings = 5

// mark is a mark that is in force, as the offers that it covers.
type mark struct {
	*pb.Mark
	offers []offer
}

func (r *round) gatherMarks() {
	m := r.market
	r.marked = m.none()
	for _, logged := range r.world.SortedMarks() {
		if !r.until(logged.GetUntil().AsTime()) {
			continue
		}
		var types []string
		if logged.GetInstanceType() != "" {
			types = []string{logged.GetInstanceType()}
		}
		offers := m.find(logged.GetPoolUid(), logged.GetZone(), logged.GetCapacityType(), types)
		for _, o := range offers {
			r.marked.add(o)
		}
		r.marks = append(r.marks, mark{logged, offers})
	}
}

// find returns the offers in a scope, in which an empty field matches everything.
func (m *market) find(poolUID, zone string, capacityType pb.CapacityType, types []string) []offer {
	var indexes []int
	for _, name := range types {
		if t, found := slices.BinarySearchFunc(m.types, name, func(t *pb.InstanceType, name string) int {
			return strings.Compare(t.GetName(), name)
		}); found {
			indexes = append(indexes, t)
		}
	}
	for t := 0; len(types) == 0 && t < len(m.types); t++ {
		indexes = append(indexes, t)
	}
	var offers []offer
	for i, p := range m.places {
		if poolUID != "" && poolUID != p.pool.GetUid() || zone != "" && zone != p.zone ||
			capacityType != pb.CapacityType_CAPACITY_TYPE_UNSPECIFIED && capacityType != p.capacityType {
			continue
		}
		for _, t := range indexes {
			if o := offer(i*m.stride + t); m.offers.has(o) {
				offers = append(offers, o)
			}
		}
	}
	return offers
}

func (m *market) fromLog(sets []*pb.OfferingSet) set {
	s := m.none()
	for _, logged := range sets {
		for _, o := range m.find(logged.GetPoolUid(), logged.GetZone(), logged.GetCapacityType(), logged.GetInstanceTypes()) {
			s.add(o)
		}
	}
	return s
}

// toLog merges places that differ only in custom labels, or a ban could outgrow a message.
func (m *market) toLog(s set) []*pb.OfferingSet {
	type scope struct {
		pool *pool
		priceKey
	}
	var sets []*pb.OfferingSet
	byScope := map[scope]*pb.OfferingSet{}
	for o := range s.all() {
		at := m.place(o)
		key := scope{at.pool, priceKey{at.zone, at.capacityType}}
		if byScope[key] == nil {
			byScope[key] = &pb.OfferingSet{PoolUid: at.pool.GetUid(), Zone: at.zone, CapacityType: at.capacityType}
			sets = append(sets, byScope[key])
		}
		byScope[key].InstanceTypes = append(byScope[key].InstanceTypes, m.instanceType(o).GetName())
	}
	for _, logged := range sets {
		slices.Sort(logged.GetInstanceTypes())
		logged.InstanceTypes = slices.Compact(logged.GetInstanceTypes())
	}
	return sets
}

// briefly is toLog for a ban. A large one lists no types where it has all that are possible, or an outage would fill the log.
func (m *market) briefly(s, possible set) []*pb.OfferingSet {
	sets := m.toLog(s)
	if proto.Size(&pb.Ban{Offerings: sets}) <= maxBanBytes {
		return sets
	}
	for _, logged := range sets {
		all := m.find(logged.GetPoolUid(), logged.GetZone(), logged.GetCapacityType(), nil)
		if !slices.ContainsFunc(all, func(o offer) bool { return possible.has(o) && !s.has(o) }) {
			logged.InstanceTypes = nil
		}
	}
	return sets
}

// bans returns the bans in force for a class, this round's included.
func (r *round) bans(c *class) []*pb.Ban {
	name := model.Class(c.pod.Pod)
	return slices.DeleteFunc(slices.Concat(r.world.Classes[name].GetBans(), r.plan.Bans), func(ban *pb.Ban) bool {
		return ban.GetClass() != name || !r.until(ban.GetUntil().AsTime())
	})
}

// applyBans bounds the search of a class whose launches keep failing.
func (r *round) applyBans(c *class) {
	m, history := r.market, r.world.Classes[model.Class(c.pod.Pod)]
	if history == nil {
		return
	}
	c.banned = m.none()
	for _, ban := range r.bans(c) {
		c.banned = c.banned.or(m.fromLog(ban.GetOfferings()))
	}
	if history.GetFailures() >= r.settings.GetBanAfterFailures() {
		r.ban(c, history)
	}
	if open := c.usable.without(c.banned); !m.diverse(open).empty() {
		c.usable = open
		return
	}
	// Bans leave nothing, so the rest get their turn slowly, those not yet tried first.
	if r.until(history.GetFailedAt().AsTime().Add(r.settings.GetBannedPace().AsDuration())) {
		c.usable = c.usable.without(c.banned)
	} else if untried := c.usable.without(m.fromLog(history.GetTried())); !m.diverse(untried).empty() {
		c.usable = untried
	}
}

// ban rules out all that the class had been narrowed to when its last launch failed, in that launch's capacity type.
func (r *round) ban(c *class, history *pb.ClassState) {
	m := r.market
	failed := m.fromLog(history.GetFailed()).and(c.possible).without(c.banned)
	if failed.empty() {
		return
	}
	left, n := r.best(c, c.usable.without(c.banned).or(failed))
	alike := m.wherePlace(func(p *place) bool { return p.capacityType == m.place(failed.first()).capacityType })
	if left.meets(failed) {
		// What failed earlier on this rung is only marked, and must not come back before the rest.
		left = left.or(m.fromLog(history.GetTried()).and(r.rung(c, n, left)))
	} else {
		left = failed // a mark has ended since, and what it frees has not failed three times
	}
	for _, cell := range c.cells {
		if !cell.offers.meets(failed) { // its topology rules had kept it out of this cell
			alike = alike.without(cell.offers)
		}
	}
	offers := left.and(alike)
	length := r.settings.GetBanFor().AsDuration()
	for _, earlier := range history.GetBans() {
		if m.fromLog(earlier.GetOfferings()).meets(offers) {
			length = max(length, min(2*earlier.GetLength().AsDuration(), r.settings.GetBanFor().AsDuration()<<maxBanDoublings))
		}
	}
	r.plan.Bans = append(r.plan.Bans, &pb.Ban{
		Class: history.GetClass(), Offerings: m.briefly(offers, c.possible), Code: model.Clip(history.GetCode(), maxQuote), Length: durationpb.New(length),
		Until: timestamppb.New(r.now.Add(length)), RememberUntil: timestamppb.New(r.now.Add(3 * length)),
	})
	c.banned = c.banned.or(offers)
	r.until(r.now.Add(length))
}

// until reports whether t is still to come, and if so has the scheduler decide again then.
func (r *round) until(t time.Time) bool {
	if !t.After(r.now) {
		return false
	}
	if r.plan.Wake.IsZero() || t.Before(r.plan.Wake) {
		r.plan.Wake = t
	}
	return true
}
