package metrics

import (
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

var (
	shadowMode = gauge("joiner_shadow_mode", "1 while the scheduler only reports what it would do.")

	shadowNodes    = gauge("joiner_shadow_nodes", "A pool's current nodes, and those that it would have if Joiner packed the pods afresh.")
	shadowCost     = gauge("joiner_shadow_hourly_cost_dollars", "What a pool's current nodes cost an hour, and what the packed ones would.")
	shadowUnplaced = gauge("joiner_shadow_unplaced_pods", "Pods on a pool's current nodes that are on no packed node.")

	shadowLaunchNodes = gauge("joiner_shadow_launch_nodes", "The nodes that Joiner would launch for the pending pods.")
	shadowLaunchCost  = gauge("joiner_shadow_launch_hourly_cost_dollars", "What those nodes would cost an hour.")
	shadowRefused     = gauge("joiner_shadow_refused_pods", "Pending pods that Joiner would refuse.")
)

func summarizeShadow(report *pb.Shadow, emit func(*series)) {
	if report == nil {
		return
	}
	pending := report.GetPending()
	emit(newSeries(shadowMode, 1))
	emit(newSeries(shadowLaunchNodes, float64(pending.GetLaunched().GetNodes())))
	emit(newSeries(shadowLaunchCost, model.InDollars(pending.GetLaunched().GetCostMicros())))
	emit(newSeries(shadowRefused, float64(pending.GetRefusedPods())))
	for _, pool := range report.GetPacking().GetPools() {
		name := label("nodepool", pool.GetName())
		emit(newSeries(shadowUnplaced, float64(pool.GetUnplacedPods()), present(name)...))
		for packing, bill := range map[string]*pb.ShadowBill{"current": pool.GetCurrent(), "packed": pool.GetPacked()} {
			labels := present(name, label("packing", packing))
			emit(newSeries(shadowNodes, float64(bill.GetNodes()), labels...))
			emit(newSeries(shadowCost, model.InDollars(bill.GetCostMicros()), labels...))
		}
	}
}
