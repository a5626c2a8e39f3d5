package metrics

import (
	"time"

	"joiner.sh/joiner/internal/world"
)

var outageNodes = gauge("joiner_zone_outage_dead_nodes", "The dead nodes of a zone that has an outage. Other zones have no series.")

func summarizeOutages(w *world.World, now time.Time, emit func(*series)) {
	for _, outage := range w.Outages {
		if now.Before(outage.GetUntil().AsTime()) {
			emit(newSeries(outageNodes, float64(outage.GetDeadNodes()), present(label("zone", outage.GetZone()))...))
		}
	}
}
