package metrics

import (
	"time"

	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

var pauses = gauge("joiner_pool_pauses", "Pauses in force for nodes that were bought in vain: of a whole pool, or for classes of its pods.")

// wasted returns the dollars that an instance has cost by its end, if it never served a pod.
func (entry *instanceEntry) wasted(end time.Time) float64 {
	if entry.unusedSince.IsZero() {
		return 0
	}
	return model.InDollars(max(entry.priceMicros, 0)) * max(end.Sub(entry.unusedSince), 0).Hours()
}

// summarizePauses counts the classes, as a class has no name that a person would know, and there can be any number.
func summarizePauses(w *world.World, now time.Time, emit func(*series)) {
	type key struct{ pool, scope string }
	counts := map[key]float64{}
	count := func(scope string, breaker *pb.BreakerState) {
		if pool := w.Pools[breaker.GetPoolUid()]; pool != nil && now.Before(breaker.GetPause().GetUntil().AsTime()) {
			counts[key{text(pool.GetName()), scope}]++
		}
	}
	for _, breaker := range w.Breakers {
		count("pool", breaker)
	}
	for _, breaker := range w.ClassBreakers {
		count("class", breaker)
	}
	for k, n := range counts {
		emit(newSeries(pauses, n, present(label("nodepool", k.pool), label("scope", k.scope))...))
	}
}
