package story

import (
	"cmp"
	"fmt"

	"joiner.sh/joiner/internal/decide/snapshot"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func (n names) steered(steering *pb.Steering) string {
	ids := steering.GetInstanceIds()
	return describeSteering(steering.GetEffect(), cmp.Or(fewOf(n.firstNodes(ids), len(ids)), "no node"))
}

func describeSteering(effect pb.Effect, nodes string) string {
	switch effect {
	case pb.Effect_EFFECT_PREFER_NO_SCHEDULE:
		return "new pods are steered away from " + nodes + ", to save evictions"
	case pb.Effect_EFFECT_NO_SCHEDULE:
		return "new pods are kept off " + nodes + ", where only Jobs are left to finish"
	default:
		return "new pods may use " + nodes + " again"
	}
}

func describeRegret(regret *pb.Regret) string {
	text := fmt.Sprintf("pool %s has bought back what a consolidation saved", regret.GetPool())
	if regret.GetLostMicros() == 0 { // An earlier release did not say.
		return text
	}
	return fmt.Sprintf("%s and lost %s, so its next must make up for %s", text, model.Dollars(regret.GetLostMicros()), model.Dollars(regret.GetOwedMicros()))
}

// waitingCosts is the clause that says what a node that stays wastes, and whether pods are steered away from it.
func waitingCosts(w *world.World, state *pb.InstanceState) (text string) {
	node := w.NodeOf(state.GetInstance().GetId())
	if node == nil || state.GetStay() == nil {
		return ""
	}
	used := snapshot.Load(w.NodeInfo(node.GetName()))
	if state.GetEmptySince() != nil || !node.GetReady() {
		used = 0
	}
	if idle := snapshot.InstancePrice(w, state) * (snapshot.Full - used) / snapshot.Full; idle > 0 {
		text = fmt.Sprintf("; waiting costs %s an hour, for the %d%% of it that is unused", model.Dollars(idle), (snapshot.Full-used+5)*100/snapshot.Full)
	}
	if state.GetSteering() != pb.Effect_EFFECT_UNSPECIFIED {
		text += "; " + describeSteering(state.GetSteering(), "it")
	}
	return text
}
