package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

var (
	synced       = gauge("karpenter_cluster_state_synced", "1 while the world is fresh, and 0 while nothing may be launched or retired.")
	unsyncedTime = gauge("karpenter_cluster_state_unsynced_time_seconds", "How long the world has been stale.")

	queueDepth    = gauge("karpenter_scheduler_queue_depth", "Pending pods that are neither assigned nor refused.")
	unschedulable = gauge("karpenter_scheduler_unschedulable_pods_count", "Pending pods that the scheduler has refused.")
	pendingPods   = gauge("joiner_pods_pending", "Pods that are waiting for a node, by how far the scheduler has got with them.")
	oldestPending = gauge("joiner_pods_oldest_pending_seconds", "The longest that any pending pod has waited.")
)

// Describe describes nothing, as the labels of a family differ from one object to the next.
func (s *Store) Describe(chan<- *prometheus.Desc) {}

// Collect renders all but the series of each pod and node, which Handler adds. It never reads the world.
func (s *Store) Collect(out chan<- prometheus.Metric) {
	emit := func(s *series) { out <- s }
	now, summary := s.options.Now(), s.summary.Load()
	fresh := 0.0
	if summary.staleSince.IsZero() {
		fresh = 1
	}
	emit(newSeries(synced, fresh))
	emit(newSeries(unsyncedTime, age(summary.staleSince, now)))
	s.counters.collect(out)
	if !summary.taken {
		return
	}
	for _, series := range summary.series {
		emit(series)
	}
	// While a pool is deleted and made again, one walk can meet both entries.
	pools := map[string]*poolCounters{}
	for name, pool := range s.pools.all() {
		pools[name] = pool
	}
	for _, pool := range pools {
		pool.collect(out)
	}
	s.collectPending(now, emit)
}

func (s *Store) collectPending(now time.Time, emit func(*series)) {
	var counts [refused + 1]float64
	var oldest time.Time
	for _, entry := range s.pods.all() {
		counts[entry.standing]++
		if entry.standing != notPending && (oldest.IsZero() || entry.pendingSince.Before(oldest)) {
			oldest = entry.pendingSince
		}
	}
	emit(newSeries(pendingPods, counts[undecided], label("state", "undecided")))
	emit(newSeries(pendingPods, counts[assigned], label("state", "assigned")))
	emit(newSeries(pendingPods, counts[refused], label("state", "refused")))
	emit(newSeries(queueDepth, counts[undecided], label("controller", provisioner)))
	emit(newSeries(unschedulable, counts[refused], label("controller", provisioner)))
	emit(newSeries(oldestPending, age(oldest, now)))
}
