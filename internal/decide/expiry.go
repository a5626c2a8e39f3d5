package decide

import (
	"slices"

	"joiner.sh/joiner/internal/disruption"
)

// expireAtLimit drains one expired node before it has a replacement, if only a limit stands in the way of that.
// A terminationGracePeriod is the pool's word that its nodes must end, and the limit has room again once this one has.
func (m *mover) expireAtLimit() *trial {
	var oldest *candidate
	for _, c := range m.freeFor(disruption.Expired) {
		limited := c.stay.Rule == disruption.RuleNoPlace && !slices.ContainsFunc(c.tenants, func(t tenant) bool { return t.class.usable.empty() })
		if limited && len(m.survey.limits) > 0 && m.Grace(c.state, c.reason) != nil && m.atRest(c.pool()) &&
			(oldest == nil || c.node.GetCreatedAt().AsTime().Before(oldest.node.GetCreatedAt().AsTime())) {
			oldest = c
		}
	}
	if oldest == nil {
		return nil
	}
	return m.try([]*candidate{oldest}, disruption.Expired)
}

// atRest reports whether a pool has no node that is coming or going, so that the pods of the last to go are running again.
func (m *mover) atRest(pool string) bool {
	for _, boot := range m.world.Boots {
		if boot.GetTemplate().GetPool() == pool {
			return false
		}
	}
	for _, state := range m.world.Instances {
		if state.GetInstance().GetPool() == pool && state.GetRetirement() != nil {
			return false
		}
	}
	return true
}
