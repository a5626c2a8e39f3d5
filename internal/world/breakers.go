package world

import (
	"cmp"
	"maps"
	"time"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// rememberBreaker outlasts a registration timeout and a pause, so that the next round still counts as in a row.
const rememberBreaker = 24 * time.Hour

// ClassKey says for which pods a class breaker counts, and in which pool.
type ClassKey struct{ PoolUID, Class string }

func (k ClassKey) compare(o ClassKey) int {
	return cmp.Or(cmp.Compare(k.PoolUID, o.PoolUID), cmp.Compare(k.Class, o.Class))
}

// countAgainstPool counts the round that bought an instance in vain, unless that round has been counted or has served a pod.
func countAgainstPool(w *World, boot *pb.BootState, instance *pb.InstanceState) {
	if boot.GetRoundId() != "" {
		closeRound(w, boot)
		countRound(w, poolBreaker(w, boot.GetTemplate().GetPoolUid()), boot, instance)
	}
}

// countAgainstClass counts that round for a class of pods that it left waiting.
func countAgainstClass(w *World, boot *pb.BootState, instance *pb.InstanceState, class *pb.StrandedClass) {
	if boot.GetBoughtIn() == "" {
		return
	}
	key := ClassKey{boot.GetTemplate().GetPoolUid(), class.GetClass()}
	breaker := cmp.Or(w.ClassBreakers[key], &pb.BreakerState{PoolUid: key.PoolUID, Class: key.Class, Zone: class.GetZone()})
	w.ClassBreakers[key] = breaker
	if breaker.GetZone() != class.GetZone() {
		breaker.Zone = ""
	}
	// A node that fails during a pause was launched before it, and is not counted. One in a zone that is not paused is.
	excused := breaker.GetPause() != nil && breaker.GetPause().GetZone() == breaker.GetZone()
	if breaker.GetRoundId() != boot.GetBoughtIn() && !excused {
		breaker.RoundId = boot.GetBoughtIn()
		countRound(w, breaker, boot, instance)
	}
	w.changed(KindClassBreaker, key.PoolUID)
}

func countRound(w *World, breaker *pb.BreakerState, boot *pb.BootState, instance *pb.InstanceState) {
	breaker.Rounds++
	breaker.InstanceId, breaker.Registered = boot.GetInstanceId(), instance.GetRegistered()
	breaker.Lacked, breaker.CountedAt = boot.GetLacked(), w.now()
}

// noteServed resets breakers when a pod is bound to a new node. Planned is the pod's planned node, if it has one.
func noteServed(w *World, pod *pb.Pod, planned *pb.BootState) {
	instance := w.Instances[w.nodeByName[pod.GetNodeName()].GetInstanceId()]
	asPlanned := instance != nil && planned != nil && planned.GetInstanceId() == instance.GetInstance().GetId()
	// For the pool, any other pod proves nothing: one that tolerates every taint runs where the rest cannot.
	if asPlanned {
		closeRound(w, planned)
		drop(w, KindBreaker, w.Breakers, planned.GetTemplate().GetPoolUid())
	}
	if len(w.ClassBreakers) == 0 || !asPlanned && !instance.GetUnused() {
		return
	}
	key := ClassKey{w.PoolNamed(instance.GetInstance().GetPool()).GetUid(), model.Class(pod)}
	if breaker := w.ClassBreakers[key]; breaker != nil && (breaker.GetZone() == "" || breaker.GetZone() == instance.GetInstance().GetOffering().GetZone()) {
		dropClassBreaker(w, key)
	}
}

func dropClassBreaker(w *World, key ClassKey) {
	delete(w.ClassBreakers, key)
	w.changed(KindClassBreaker, key.PoolUID)
}

// resetBreakers forgets all that a pool has bought in vain, and excuses the nodes that it has coming.
func resetBreakers(w *World, poolUID string) {
	for boot := range uncounted(w, poolUID) {
		boot.RoundId, boot.BoughtIn = "", ""
	}
	drop(w, KindBreaker, w.Breakers, poolUID)
	for key := range w.ClassBreakers {
		if key.PoolUID == poolUID {
			dropClassBreaker(w, key)
		}
	}
	maps.DeleteFunc(w.FailedBoots, func(_ string, failed *pb.FailedBoot) bool { return failed.GetPoolUid() == poolUID })
}

// closeRound keeps the other nodes that a boot's round bought in its pool from being counted. A round counts once.
func closeRound(w *World, boot *pb.BootState) {
	round := boot.GetRoundId()
	if round == "" {
		return
	}
	for sibling := range uncounted(w, boot.GetTemplate().GetPoolUid()) {
		if sibling.GetRoundId() == round {
			sibling.RoundId = ""
		}
	}
}

func poolBreaker(w *World, poolUID string) *pb.BreakerState {
	if w.Breakers[poolUID] == nil {
		w.Breakers[poolUID] = &pb.BreakerState{PoolUid: poolUID}
	}
	w.changed(KindBreaker, poolUID)
	return w.Breakers[poolUID]
}

// pausePool drops a pause for a pool that was edited, used or deleted since the scheduler read the world.
func pausePool(w *World, pause *pb.PoolPause) {
	if w.Breakers[pause.GetPoolUid()] == nil || pause.GetUntil() == nil {
		return
	}
	for boot := range uncounted(w, pause.GetPoolUid()) {
		boot.RoundId = "" // It was bought before the pause, and must not lead to the next.
	}
	breaker := poolBreaker(w, pause.GetPoolUid())
	breaker.Rounds, breaker.Pause, breaker.PausedFor = 0, pause, pause.GetLength()
	// The rounds that its classes have counted led to this pause, and must not lead to another.
	for key, class := range w.ClassBreakers {
		if key.PoolUID == pause.GetPoolUid() {
			class.Rounds = 0
		}
	}
}

// pauseClass drops a pause for a class that has been served since the scheduler read the world.
func pauseClass(w *World, pause *pb.PoolPause) {
	if breaker := w.ClassBreakers[ClassKey{pause.GetPoolUid(), pause.GetClass()}]; breaker != nil && pause.GetUntil() != nil {
		breaker.Rounds, breaker.Pause, breaker.PausedFor = 0, pause, pause.GetLength()
		w.changed(KindClassBreaker, pause.GetPoolUid())
	}
}

func expireBreakers(w *World) {
	for uid, breaker := range w.Breakers {
		if forgotten(w, breaker, KindBreaker) {
			drop(w, KindBreaker, w.Breakers, uid)
		}
	}
	for key, breaker := range w.ClassBreakers {
		if forgotten(w, breaker, KindClassBreaker) {
			dropClassBreaker(w, key)
		}
	}
}

// forgotten ends a breaker's pause if that is due, and reports whether the breaker has been idle for long enough to drop.
func forgotten(w *World, breaker *pb.BreakerState, kind Kind) bool {
	if w.past(breaker.GetPause().GetUntil()) {
		breaker.Pause, breaker.CountedAt = nil, w.now()
		w.changed(kind, breaker.GetPoolUid())
	}
	return breaker.GetPause() == nil && w.Time.Sub(breaker.GetCountedAt().AsTime()) >= rememberBreaker
}
