package metrics

import (
	"joiner.sh/joiner/internal/history/bill"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
)

var (
	namespaceCost = gauge("joiner_namespace_hourly_cost_dollars", "What a namespace's pods cost an hour, by their requests. DaemonSets are left out.")
	daemonSetCost = gauge("joiner_pool_daemonset_hourly_cost_dollars", "What DaemonSets and static pods cost an hour on a pool's nodes.")
	idleCost      = gauge("joiner_pool_idle_hourly_cost_dollars", "What the room that no pod requests costs an hour on a pool's nodes.")
)

// maxNamespaces bounds the series in a cluster that makes a namespace for each pull request or tenant.
const maxNamespaces = 200

// summarizeCost emits series that add up to what the instances cost.
func summarizeCost(w *world.World, lines []bill.Line, emit func(*series)) {
	var pods []bill.Line
	for i := range lines {
		line := &lines[i]
		// A deleted pool's instances outlive it, and must not bring its name back.
		line.Pool, line.Namespace = text(w.PoolNamed(line.Pool).GetName()), text(line.Namespace)
		if line.Part == bill.Pods {
			pods = append(pods, *line)
		}
	}
	for _, row := range bill.GroupTop(pods, bill.ByNamespace, maxNamespaces) {
		emit(newSeries(namespaceCost, model.InDollars(int64(row.Pods)), present(label("namespace", row.Name))...))
	}
	for _, row := range bill.Group(lines, bill.ByPool) {
		pool := present(label("nodepool", w.PoolNamed(row.Name).GetName()))
		emit(newSeries(daemonSetCost, model.InDollars(int64(row.DaemonSets)), pool...))
		emit(newSeries(idleCost, model.InDollars(int64(row.Idle)), pool...))
	}
}
