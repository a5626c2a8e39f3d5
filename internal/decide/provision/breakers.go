package provision

import (
	"cmp"
	"fmt"
	"slices"

	"joiner.sh/joiner/internal/decide/offer"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// applyBreakers keeps a class from the pools whose nodes have failed it, while they are paused for it or one node is tried.
func (s *shortages) applyBreakers(c *Class) {
	if len(s.world.ClassBreakers) == 0 || s.settings.GetPausePoolAfter() == 0 {
		return
	}
	// A gang starts only when all its pods have room, so one node would prove nothing.
	gang := c.pod.GetSpec().GetGrouped() || c.pod.GetSpec().GetSchedulerName() != ""
	var doubted offer.Set
	var why string
	for _, p := range s.market.PoolsOf(c.possible) {
		breaker := s.world.ClassBreakers[world.ClassKey{PoolUID: p.GetUid(), Class: model.Class(c.pod.Pod)}]
		if breaker == nil {
			continue
		}
		offers := s.market.WherePlace(p.Offers, func(at *offer.Place) bool { return breaker.GetZone() == "" || at.Zone == breaker.GetZone() })
		pause, meanwhile := breaker.GetPause(), "must wait while one node is tried, as "+DescribeWaste(breaker)
		paused := pause != nil && s.until(pause.GetUntil().AsTime())
		switch {
		case paused:
			c.withhold(filter{rulePaused, allBut(offers),
				says(fmt.Sprintf("are paused for pods like this until %s UTC (%s)", pause.GetUntil().AsTime().Format("15:04"), pause.GetReason()))})
		case gang:
		case probing(s.world, breaker):
			c.withhold(filter{rulePaused, allBut(offers), says(meanwhile)})
		default:
			doubted, why = doubted.Or(offers), cmp.Or(why, meanwhile)
		}
	}
	if why != "" {
		c.probe = &filter{rulePaused, allBut(doubted), says(why)}
	}
}

// probing reports whether a node is booting that will show if a class breaker's fault is still there.
func probing(w *world.World, breaker *pb.BreakerState) bool {
	for id, boot := range w.Boots {
		zone := w.PlannedMachine(id).State.GetInstance().GetOffering().GetZone()
		if boot.GetTemplate().GetPoolUid() == breaker.GetPoolUid() && (zone == "" || breaker.GetZone() == "" || zone == breaker.GetZone()) &&
			slices.ContainsFunc(w.Assigned(id), func(s *pb.PodState) bool { return model.Class(s.GetPod()) == breaker.GetClass() }) {
			return true
		}
	}
	return false
}

// splitProbes lets one waiting pod of each class try the offers that have failed the class. Its other pods use the rest, or wait.
func splitProbes(queues []*queue) []*queue {
	var split []*queue
	for _, q := range queues {
		split = append(split, q)
		if q.probe == nil || q.evicted || len(q.pods) < 2 {
			continue
		}
		rest := &queue{Class: new(*q.Class), pods: q.pods[1:]}
		rest.withhold(*q.probe)
		q.pods, split = q.pods[:1:1], append(split, rest)
	}
	return split
}

// JoinAdvice says what to do about an instance that never registers.
const JoinAdvice = "check its console output, its role's access entry and its security groups"

// DescribeWaste words the latest node that a breaker has counted.
func DescribeWaste(breaker *pb.BreakerState) string {
	id := breaker.GetInstanceId()
	switch {
	case !breaker.GetRegistered():
		return id + " never registered: " + JoinAdvice
	case breaker.GetLacked() != "":
		return id + " went unused: " + model.Clip(breaker.GetLacked(), model.MaxQuote)
	default:
		return id + " went unused: see its pods' Events"
	}
}
