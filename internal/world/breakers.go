package world

import (
	"slices"
	"time"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// rememberBreaker outlasts a registration timeout and a pause, so that the next round still counts as in a row.
const rememberBreaker = 24 * time.Hour

// judge counts a round against its pool if a boot ends with its instance never
// registered, or with its node open and unused while its pods still wait.
func (w *World) judge(boot *pb.BootState, instance *pb.InstanceState) {
	uid := boot.GetTemplate().GetPoolUid()
	// An instance that stops by itself, as with a disk key that it may not use, does count.
	reclaimed := Interrupted(instance) && instance.GetInterruption().GetKind() < pb.InterruptionKind_INTERRUPTION_KIND_STOPPED
	if instance == nil || boot.GetRoundId() == "" || w.Pools[uid] == nil || reclaimed {
		return
	}
	// A pod that is still nominated to the node is on its way, as when its volume is slow to be made.
	stranded := func(state *pb.PodState) bool {
		name := state.GetPod().GetNominatedNodeName()
		return name == "" || name != w.NodeOf(boot.GetInstanceId()).GetName()
	}
	// Nor is it the pool's fault if the node lacked nothing, and other pods got its room.
	taken := boot.GetLacked() == "" && instance.GetEmptySince() == nil
	if instance.GetRegistered() && (!instance.GetOpened() || taken || !slices.ContainsFunc(w.Assigned(boot.GetPlannedId()), stranded)) {
		return
	}
	w.closeRound(boot)
	breaker := w.breaker(uid)
	breaker.Rounds++
	breaker.InstanceId, breaker.Registered = boot.GetInstanceId(), instance.GetRegistered()
	breaker.Lacked, breaker.CountedAt = boot.GetLacked(), w.now()
}

// used resets the breaker of a pool whose new node has got a pod that it was bought for.
// Any other pod proves nothing: a GPU node without its plugin takes ordinary pods too.
func (w *World) used(boot *pb.BootState) {
	w.closeRound(boot)
	drop(w, KindBreaker, w.Breakers, boot.GetTemplate().GetPoolUid())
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
}

func (w *World) expireBreakers() {
	for uid, breaker := range w.Breakers {
		switch {
		case w.past(breaker.GetPause().GetUntil()):
			breaker.Pause, breaker.CountedAt = nil, w.now()
			w.changed(KindBreaker, uid)
		case breaker.GetPause() == nil && w.Time.Sub(breaker.GetCountedAt().AsTime()) >= rememberBreaker:
			drop(w, KindBreaker, w.Breakers, uid)
		}
	}
}
