package disruption

import (
	"fmt"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

type health struct{ nodes, ailing int }

// ailing says how a node has been unhealthy for too long, or "".
func (j *Judge) ailing(node *pb.Node) string {
	after, ailment := j.settings.GetRepairAfter().AsDuration(), node.GetAilment()
	if after == 0 || ailment.GetSince() == nil || j.now.Sub(ailment.GetSince().AsTime()) < after {
		return ""
	}
	return fmt.Sprintf("it has had the condition %s for over %s", ailment.GetCondition(), after)
}

// manyUnhealthy keeps nodes whose fault is likely the network's or the image's, which new nodes would share.
func (j *Judge) manyUnhealthy(pool string) Stay {
	if j.census == nil {
		j.census = map[string]health{}
		for _, state := range j.world.Instances {
			node := j.node(state)
			if node == nil || !Settled(state, node) || keptThoughBroken(state) {
				continue
			}
			for _, scope := range []string{"", state.GetInstance().GetPool()} {
				h := j.census[scope]
				if h.nodes++; node.GetAilment() != nil {
					h.ailing++
				}
				j.census[scope] = h
			}
		}
	}
	most := int(j.settings.GetMaxUnhealthyPercent())
	for _, scope := range []struct{ key, name string }{{pool, "its pool's"}, {"", "all"}} {
		if h := j.census[scope.key]; h.ailing > percentOf(h.nodes, most) {
			return Stay{RuleManyUnhealthy, fmt.Sprintf("over %d%% of %s nodes are unhealthy, so the fault is likely not theirs", most, scope.name)}
		}
	}
	return Stay{}
}
