package provision

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"joiner.sh/joiner/internal/decide/offer"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

const (
	// A ban doubles at most this many times, to about five hours.
	maxBanDoublings = 5
	// MaxBanBytes keeps a ban well within a message.
	MaxBanBytes = 128 << 10
)

// applyBans bounds the search of a class whose launches keep failing. It returns what to say of that, or nil.
func (s *shortages) applyBans(c *Class) *filter {
	m, history := s.market, s.world.Classes[model.Class(c.pod.Pod)]
	if history == nil {
		return nil
	}
	var banned offer.Set
	for _, ban := range slices.Concat(history.GetBans(), s.bans) {
		if ban.GetClass() == history.GetClass() && s.until(ban.GetUntil().AsTime()) {
			banned = banned.Or(offer.FromLog(m, ban.GetOfferings()...))
		}
	}
	if history.GetFailures() >= s.settings.GetBanAfterFailures() {
		banned = banned.Or(s.ban(c, history, banned))
	}
	before, open := c.usable, c.usable.Without(banned)
	untried := c.usable.Without(offer.FromLog(m, history.GetTried()...))
	// If bans leave nothing, the banned offers get their turn slowly, those not yet tried first.
	if !m.Diverse(open).Empty() || s.until(history.GetFailedAt().AsTime().Add(s.settings.GetBannedPace().AsDuration())) {
		c.usable = open
	} else if !m.Diverse(untried).Empty() {
		c.usable = untried
	}
	return &filter{ruleBan, allBut(before.Without(c.usable)), says(fmt.Sprintf("are held back after repeated launch failures (%s)", history.GetCode()))}
}

// ban rules out all that the class had been narrowed to when its last launch failed, in that launch's capacity type. It returns those offers.
func (s *shortages) ban(c *Class, history *pb.ClassState, banned offer.Set) offer.Set {
	m := s.market
	failed := offer.FromLog(m, history.GetFailed()...).And(c.possible).Without(banned)
	if failed.Empty() {
		return nil
	}
	offers, n := narrowByNode(s.planner, c, c.usable.Without(banned).Or(failed))
	if offers.Meets(failed) {
		// What failed earlier with the same preferences is only marked. It must not come back before the rest are tried.
		offers = offers.Or(offer.FromLog(m, history.GetTried()...).And(n.equals(m, c, offers)))
	} else {
		offers = failed // A mark has ended since, and what it frees has not failed three times.
	}
	capacityType := m.Place(failed.First()).CapacityType
	offers = m.WherePlace(offers, func(p *offer.Place) bool { return p.CapacityType == capacityType })
	for _, d := range c.domains {
		if !d.offers.Meets(failed) { // Its topology rules had kept it out of this domain.
			offers = offers.Without(d.offers)
		}
	}
	first := s.settings.GetBanFor().AsDuration()
	length := first
	for _, earlier := range history.GetBans() {
		if offer.FromLog(m, earlier.GetOfferings()...).Meets(offers) {
			length = max(length, min(2*earlier.GetLength().AsDuration(), first<<maxBanDoublings))
		}
	}
	s.bans = append(s.bans, &pb.Ban{
		Class: history.GetClass(), Offerings: briefly(m, offers, c.possible), Code: model.Clip(history.GetCode(), model.MaxQuote),
		Length: durationpb.New(length), Until: timestamppb.New(s.now.Add(length)), RememberUntil: timestamppb.New(s.now.Add(3 * length)),
	})
	s.until(s.now.Add(length))
	return offers
}

// briefly words a ban's offers. A large ban lists no types where it has all that are possible. Otherwise an outage would fill the log.
func briefly(m *offer.Market, banned, possible offer.Set) []*pb.OfferingSet {
	sets := offer.ToLog(m, banned)
	if proto.Size(&pb.Ban{Offerings: sets}) <= MaxBanBytes {
		return sets
	}
	for _, logged := range sets {
		all := offer.FromLog(m, &pb.OfferingSet{PoolUid: logged.GetPoolUid(), Zone: logged.GetZone(), CapacityType: logged.GetCapacityType()})
		if all.And(possible).Within(banned) {
			logged.InstanceTypes = nil
		}
	}
	return sets
}
