package world

import pb "joiner.sh/joiner/proto/joiner/v1"

func (w *World) putPool(s *Source, pool *pb.Pool) {
	if old := w.Pools[pool.GetUid()]; old != nil && old.GetGeneration() != pool.GetGeneration() {
		w.forgive(pool.GetUid())
	}
	if pool.GetDeleting() {
		w.orphan(pool)
	}
	put(w, s, KindPool, w.Pools, pool.GetUid(), pool)
}

// orphan tells a pool's instances that it is going, unless they know.
func (w *World) orphan(pool *pb.Pool) {
	if pool == nil || w.Pools[pool.GetUid()].GetDeleting() {
		return
	}
	for _, instance := range w.Instances {
		if instance.GetInstance().GetPool() == pool.GetName() {
			instance.OrphanedAt, instance.GracePeriod = w.now(), pool.GetDisruption().GetGracePeriod()
		}
	}
}

func (w *World) deletePool(uid string) {
	w.forgive(uid)
	delete(w.Regrets, uid)
	w.orphan(w.Pools[uid])
	drop(w, KindPool, w.Pools, uid)
}

func (w *World) putNodeClass(s *Source, class *pb.NodeClass) {
	if old := w.NodeClasses[class.GetUid()]; old == nil || old.GetGeneration() != class.GetGeneration() {
		w.forgetMeasurements(class.GetUid())
		for _, pool := range w.Pools {
			if pool.GetNodeClass() == class.GetName() {
				w.forgive(pool.GetUid())
			}
		}
	}
	put(w, s, KindNodeClass, w.NodeClasses, class.GetUid(), class)
}

func (w *World) deleteNodeClass(uid string) {
	w.forgetMeasurements(uid)
	drop(w, KindResolution, w.Resolutions, uid)
	drop(w, KindNodeClass, w.NodeClasses, uid)
}

// putResolution drops the answer for a class that was deleted meanwhile. Before
// the watcher's sync that cannot be told, so the sync's sweep decides.
func (w *World) putResolution(resolution *pb.Resolution) {
	watcher := w.Sources[pb.Watcher]
	if w.NodeClasses[resolution.GetUid()] != nil || watcher == nil || !watcher.Synced {
		put(w, nil, KindResolution, w.Resolutions, resolution.GetUid(), resolution)
	}
}
