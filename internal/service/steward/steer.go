package steward

import (
	"slices"

	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Steer gives a node the taint that keeps new pods off it, with an effect, or takes it off for none.
type Steer struct {
	Node   *pb.Node
	Effect pb.Effect
}

func (a Steer) task() task {
	t := nodeTask("steer", a.Node)
	t.content = a.Effect.String()
	return t
}

// steer makes an open node's taint match the scheduler's choice.
func (p *pass) steer(m world.Machine) {
	wanted, has := m.State.GetSteering(), pb.Effect_EFFECT_UNSPECIFIED
	if i := slices.IndexFunc(m.Node.GetTaints(), func(t *pb.Taint) bool { return t.GetKey() == model.TaintEmptying }); i >= 0 {
		has = m.Node.GetTaints()[i].GetEffect()
	}
	if wanted != pb.Effect_EFFECT_PREFER_NO_SCHEDULE && wanted != pb.Effect_EFFECT_NO_SCHEDULE {
		wanted = pb.Effect_EFFECT_UNSPECIFIED
	}
	if wanted == pb.Effect_EFFECT_NO_SCHEDULE && !p.canLaunch() {
		wanted = pb.Effect_EFFECT_PREFER_NO_SCHEDULE
	}
	if wanted != has {
		p.want(Steer{m.Node, wanted})
	}
}

// canLaunch reports whether a pod that is kept off a node would get another.
func (p *pass) canLaunch() bool {
	scheduler := p.w.Sources[pb.Scheduler]
	return p.fresh && !p.paused && p.w.Shadow == nil && scheduler != nil && p.now.Sub(scheduler.HeardAt) <= p.settings.StaleAfter
}
