package decide

import (
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// pauses stops the pools that keep buying nodes in vain: for everyone, or else for the classes that it happens to.
func pauses(w *world.World, settings *pb.Settings, now time.Time) []*pb.PoolPause {
	var pauses []*pb.PoolPause
	whole := map[string]bool{}
	for _, breaker := range slices.Concat(world.Sorted(w.Breakers), w.SortedClassBreakers()) {
		if p := pause(breaker, settings, now); p != nil && !whole[p.GetPoolUid()] {
			p.Pool, whole[p.GetPoolUid()] = w.Pools[p.GetPoolUid()].GetName(), p.GetClass() == ""
			pauses = append(pauses, p)
		}
	}
	return pauses
}

// pause returns the pause that a breaker calls for, or nil. After one pause, one more round in vain is enough for the next.
func pause(breaker *pb.BreakerState, settings *pb.Settings, now time.Time) *pb.PoolPause {
	enough, length := settings.GetPausePoolAfter(), settings.GetPausePoolFor().AsDuration()
	lead := fmt.Sprintf("%d rounds in a row", breaker.GetRounds())
	if before := breaker.GetPausedFor(); before != nil {
		enough, length, lead = min(enough, 1), max(min(2*before.AsDuration(), settings.GetLongestPoolPause().AsDuration()), length), "again a round"
	} else if breaker.GetRounds() == 1 {
		lead = "a round"
	}
	if enough == 0 || breaker.GetRounds() < enough {
		return nil
	}
	return &pb.PoolPause{
		PoolUid: breaker.GetPoolUid(), Class: breaker.GetClass(), Zone: breaker.GetZone(),
		Until: timestamppb.New(now.Add(length)), Length: durationpb.New(length),
		Reason: lead + " bought nodes in vain, and " + describeWaste(breaker),
	}
}

// applyBreakers keeps a class from the pools whose nodes have failed it, while they are paused for it or one node is tried.
func (r *round) applyBreakers(c *class) {
	if len(r.world.ClassBreakers) == 0 || r.settings.GetPausePoolAfter() == 0 {
		return
	}
	m := r.market
	for _, p := range m.pools {
		breaker := r.world.ClassBreakers[world.ClassKey{PoolUID: p.GetUid(), Class: model.Class(c.pod.Pod)}]
		if breaker == nil {
			continue
		}
		offers := p.offers.and(m.wherePlace(func(at *place) bool { return breaker.GetZone() == "" || at.zone == breaker.GetZone() }))
		// A gang starts only when all its pods have room, so one node would prove nothing.
		gang := c.pod.GetSpec().GetGrouped() || c.pod.GetSpec().GetSchedulerName() != ""
		meanwhile := "must wait while one node is tried, as " + describeWaste(breaker)
		switch paused := breaker.GetPause(); {
		case paused != nil && r.until(paused.GetUntil().AsTime()):
			c.holdBack(rulePaused, m.offers.without(offers),
				fmt.Sprintf("are paused for pods like this until %s UTC (%s)", paused.GetUntil().AsTime().Format("15:04"), paused.GetReason()))
		case gang:
		case r.probing(breaker):
			c.holdBack(rulePaused, m.offers.without(offers), meanwhile)
		case c.doubted == nil:
			c.doubted = &filter{rulePaused, m.offers.without(offers), says(meanwhile)}
		default:
			c.doubted.offers = c.doubted.offers.without(offers)
		}
	}
}

// holdBack leaves a class only some offers, and notes the rule for its refusals.
func (c *class) holdBack(rule fit.Rule, kept set, detail string) {
	c.usable, c.held = c.usable.and(kept), append(c.held, filter{rule, kept, says(detail)})
}

// probing reports whether a node is booting that will show if a class breaker's fault is still there.
func (r *round) probing(breaker *pb.BreakerState) bool {
	for id, boot := range r.world.Boots {
		zone := r.world.Instances[boot.GetInstanceId()].GetInstance().GetOffering().GetZone()
		if boot.GetTemplate().GetPoolUid() == breaker.GetPoolUid() && (zone == "" || breaker.GetZone() == "" || zone == breaker.GetZone()) &&
			slices.ContainsFunc(r.world.Promised(id), func(s *pb.PodState) bool { return model.Class(s.GetPod()) == breaker.GetClass() }) {
			return true
		}
	}
	return false
}

// splitProbes lets one pod of each class try the offers that have failed the class. Its other pods use the rest, or wait.
func (r *round) splitProbes() {
	var classes []*class
	for _, c := range r.classes {
		classes = append(classes, c)
		if c.doubted == nil || len(c.pods) < 2 {
			continue
		}
		rest := new(*c)
		c.pods, rest.pods, rest.held = c.pods[:1:1], c.pods[1:], slices.Clip(c.held)
		rest.holdBack(rulePaused, c.doubted.offers, c.doubted.detail(nil))
		classes = append(classes, rest)
	}
	r.classes = classes
}

// maxLacked is how many bytes of what a node lacked are repeated in pauses and refusals.
const maxLacked = 400

func describeWaste(breaker *pb.BreakerState) string {
	switch id := breaker.GetInstanceId(); {
	case !breaker.GetRegistered():
		return id + " never registered: " + joinAdvice
	case breaker.GetLacked() != "":
		return id + " went unused: " + model.Clip(breaker.GetLacked(), maxLacked)
	default:
		return id + " went unused: see its pods' Events"
	}
}

// refuseAll gives every waiting pod the same reason.
func refuseAll(waiting []fit.Pod, reason string) []*pb.Refusal {
	var refusals []*pb.Refusal
	for pods := range slices.Chunk(waiting, maxEventPods) {
		refusal := &pb.Refusal{Reason: reason}
		for _, pod := range pods {
			refusal.PodUids = append(refusal.PodUids, pod.GetUid())
		}
		refusals = append(refusals, refusal)
	}
	return refusals
}
