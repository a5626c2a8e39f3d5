package decide

import (
	"slices"

	"joiner.sh/joiner/internal/decide/disruption"
	"joiner.sh/joiner/internal/model"
)

// expireAtLimit drains one expired node before it has a replacement, if the node itself takes up the limit that the replacement needs.
// Only a pool with a terminationGracePeriod does so, as that is its word that its nodes must end.
func (m *mover) expireAtLimit() *trial {
	if len(m.survey.limits) == 0 {
		return nil
	}
	stuck := slices.DeleteFunc(m.freeFor(disruption.Expired), func(c *candidate) bool {
		return c.stay.Rule != disruption.RuleNoPlace || m.Grace(c.state, c.reason) == nil
	})
	rotate(stuck, m.now)
	for _, c := range stuck {
		if m.work <= 0 {
			break
		}
		alone := []*candidate{c}
		if m.atRest(c.pool()) && len(m.tryOn(m.surveyWithout(c), alone, disruption.Expired).culprits()) == 0 {
			return m.try(alone, disruption.Expired)
		}
	}
	return nil
}

// surveyWithout returns the survey with the limits as they will be once a node has gone.
func (m *mover) surveyWithout(c *candidate) *round {
	r := new(*m.survey)
	r.limits = nil
	for _, l := range m.survey.limits {
		l = new(*l)
		switch {
		case l.pool != nil && l.pool.GetName() != c.pool():
		case l.name == model.LimitNodes:
			l.left++
		case l.name == cost:
			l.left += c.price
		default:
			l.left += model.Amount(c.node.GetCapacity(), l.name)
		}
		r.limits = append(r.limits, l)
	}
	r.checkLimits()
	return r
}

// atRest reports whether a pool has no node that is coming or going.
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
