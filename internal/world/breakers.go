package world

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// rememberBreaker outlasts a registration timeout and a pause, so that the next round still counts as in a row.
const rememberBreaker = 24 * time.Hour

// ClassKey says for which pods a class breaker counts, and in which pool.
type ClassKey struct{ PoolUID, Class string }

// SortedClassBreakers returns the class breakers in a fixed order.
func (w *World) SortedClassBreakers() []*pb.BreakerState {
	return slices.SortedFunc(maps.Values(w.ClassBreakers), func(a, b *pb.BreakerState) int {
		return cmp.Or(cmp.Compare(a.GetPoolUid(), b.GetPoolUid()), cmp.Compare(a.GetClass(), b.GetClass()))
	})
}

// countAgainstPool counts the round that bought an instance in vain, unless that round has been counted or has served a pod.
func (w *World) countAgainstPool(boot *pb.BootState, instance *pb.InstanceState) {
	if boot.GetRoundId() != "" {
		w.closeRound(boot)
		w.count(w.breaker(boot.GetTemplate().GetPoolUid()), boot, instance)
	}
}

// countAgainstClasses counts that round for each class of pods that it left waiting.
func (w *World) countAgainstClasses(boot *pb.BootState, instance *pb.InstanceState, stranded []*pb.Pod) {
	if boot.GetBoughtIn() == "" {
		return
	}
	ready := w.NodeOf(boot.GetInstanceId()).GetReady()
	for _, pod := range stranded {
		// A Ready node is as good in one zone as in another, but for the pod's volumes.
		zone := instance.GetInstance().GetOffering().GetZone()
		if ready && len(pod.GetClaims()) == 0 {
			zone = ""
		}
		key := ClassKey{boot.GetTemplate().GetPoolUid(), model.Class(pod)}
		breaker := w.ClassBreakers[key]
		// Under a spread, the pod may only have waited for a node that failed in another zone. That one is counted.
		if ready && len(pod.GetSpec().GetSpreads()) > 0 && (failedElsewhere(breaker, instance) || w.siblingFailed(boot)) {
			continue
		}
		if breaker == nil {
			breaker = &pb.BreakerState{PoolUid: key.PoolUID, Class: key.Class, Zone: zone}
			w.ClassBreakers[key] = breaker
		}
		if breaker.GetZone() != zone {
			breaker.Zone = ""
		}
		// A node that fails during a pause was launched before it, and is not counted. One in a zone that is not paused is.
		excused := breaker.GetPause() != nil && breaker.GetPause().GetZone() == breaker.GetZone()
		if breaker.GetRoundId() != boot.GetBoughtIn() && !excused {
			breaker.RoundId = boot.GetBoughtIn()
			w.count(breaker, boot, instance)
		}
		w.changed(KindClassBreaker, key.PoolUID)
	}
}

// failedElsewhere reports whether a breaker counts for another zone than an instance's, and has done so since that was launched.
func failedElsewhere(breaker *pb.BreakerState, instance *pb.InstanceState) bool {
	if breaker.GetZone() == "" || breaker.GetZone() == instance.GetInstance().GetOffering().GetZone() {
		return false
	}
	return !breaker.GetCountedAt().AsTime().Before(instance.GetSince().AsTime())
}

// siblingFailed reports whether a node that was bought in the same round is not Ready, or never was.
func (w *World) siblingFailed(boot *pb.BootState) bool {
	for _, sibling := range w.Boots {
		if sibling.GetBoughtIn() == boot.GetBoughtIn() && !w.NodeOf(sibling.GetInstanceId()).GetReady() {
			return true
		}
	}
	for _, failed := range w.FailedBoots {
		if failed.GetRoundId() == boot.GetBoughtIn() {
			return true
		}
	}
	return false
}

func (w *World) count(breaker *pb.BreakerState, boot *pb.BootState, instance *pb.InstanceState) {
	breaker.Rounds++
	breaker.InstanceId, breaker.Registered = boot.GetInstanceId(), instance.GetRegistered()
	breaker.Lacked, breaker.CountedAt = boot.GetLacked(), w.now()
}

// served resets breakers when a pod is bound to a new node. Planned is the pod's planned node, if it has one.
func (w *World) served(pod *pb.Pod, planned *pb.BootState) {
	instance := w.Instances[w.nodeByName[pod.GetNodeName()].GetInstanceId()]
	asPlanned := instance != nil && planned != nil && planned.GetInstanceId() == instance.GetInstance().GetId()
	// For the pool, any other pod proves nothing: one that tolerates every taint runs where the rest cannot.
	if asPlanned {
		w.closeRound(planned)
		drop(w, KindBreaker, w.Breakers, planned.GetTemplate().GetPoolUid())
	}
	if len(w.ClassBreakers) == 0 || !asPlanned && !instance.GetUnused() {
		return
	}
	key := ClassKey{w.PoolNamed(instance.GetInstance().GetPool()).GetUid(), model.Class(pod)}
	if breaker := w.ClassBreakers[key]; breaker != nil && (breaker.GetZone() == "" || breaker.GetZone() == instance.GetInstance().GetOffering().GetZone()) {
		w.dropClassBreaker(key)
	}
}

func (w *World) dropClassBreaker(key ClassKey) {
	delete(w.ClassBreakers, key)
	w.changed(KindClassBreaker, key.PoolUID)
}

// resetBreakers forgets all that a pool has bought in vain, and excuses the nodes that it has coming.
func (w *World) resetBreakers(poolUID string) {
	for _, boot := range w.Boots {
		if boot.GetTemplate().GetPoolUid() == poolUID {
			boot.RoundId, boot.BoughtIn = "", ""
		}
	}
	drop(w, KindBreaker, w.Breakers, poolUID)
	for key := range w.ClassBreakers {
		if key.PoolUID == poolUID {
			w.dropClassBreaker(key)
		}
	}
	maps.DeleteFunc(w.FailedBoots, func(_ string, failed *pb.FailedBoot) bool { return failed.GetPoolUid() == poolUID })
}

// closeRound lets one node speak for all that its round bought in its pool.
func (w *World) closeRound(boot *pb.BootState) {
	round := boot.GetRoundId()
	if round == "" {
		return
	}
	for _, sibling := range w.Boots {
		if sibling.GetRoundId() == round && sibling.GetTemplate().GetPoolUid() == boot.GetTemplate().GetPoolUid() {
			sibling.RoundId = ""
		}
	}
}

// excuseBoots keeps the nodes that a pool already has coming from counting against it.
func (w *World) excuseBoots(poolUID string) {
	for _, boot := range w.Boots {
		if boot.GetTemplate().GetPoolUid() == poolUID {
			boot.RoundId = ""
		}
	}
}

func (w *World) breaker(poolUID string) *pb.BreakerState {
	if w.Breakers[poolUID] == nil {
		w.Breakers[poolUID] = &pb.BreakerState{PoolUid: poolUID}
	}
	w.changed(KindBreaker, poolUID)
	return w.Breakers[poolUID]
}

// pausePool drops a pause for a pool that was edited, used or deleted since the scheduler read the world.
func (w *World) pausePool(pause *pb.PoolPause) {
	if w.Breakers[pause.GetPoolUid()] == nil || pause.GetUntil() == nil {
		return
	}
	w.excuseBoots(pause.GetPoolUid())
	breaker := w.breaker(pause.GetPoolUid())
	breaker.Rounds, breaker.Pause, breaker.PausedFor = 0, pause, pause.GetLength()
	// This pause answers for the rounds that its classes have counted too.
	for key, class := range w.ClassBreakers {
		if key.PoolUID == pause.GetPoolUid() {
			class.Rounds = 0
		}
	}
}

// pauseClass drops a pause for a class that has been served since the scheduler read the world.
func (w *World) pauseClass(pause *pb.PoolPause) {
	if breaker := w.ClassBreakers[ClassKey{pause.GetPoolUid(), pause.GetClass()}]; breaker != nil && pause.GetUntil() != nil {
		breaker.Rounds, breaker.Pause, breaker.PausedFor = 0, pause, pause.GetLength()
		w.changed(KindClassBreaker, pause.GetPoolUid())
	}
}

func (w *World) expireBreakers() {
	for uid, breaker := range w.Breakers {
		if w.forgotten(breaker, KindBreaker) {
			drop(w, KindBreaker, w.Breakers, uid)
		}
	}
	for key, breaker := range w.ClassBreakers {
		if w.forgotten(breaker, KindClassBreaker) {
			w.dropClassBreaker(key)
		}
	}
}

// forgotten ends a breaker's pause if that is due, and reports whether the breaker has been idle for long enough to drop.
func (w *World) forgotten(breaker *pb.BreakerState, kind Kind) bool {
	if w.past(breaker.GetPause().GetUntil()) {
		breaker.Pause, breaker.CountedAt = nil, w.now()
		w.changed(kind, breaker.GetPoolUid())
	}
	return breaker.GetPause() == nil && w.Time.Sub(breaker.GetCountedAt().AsTime()) >= rememberBreaker
}
