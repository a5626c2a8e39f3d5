package steward

import (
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
	wanted := m.State.GetSteering()
	if wanted != pb.Effect_EFFECT_PREFER_NO_SCHEDULE && wanted != pb.Effect_EFFECT_NO_SCHEDULE {
		wanted = pb.Effect_EFFECT_UNSPECIFIED
	}
	if wanted == pb.Effect_EFFECT_NO_SCHEDULE && !p.canLaunch() {
		wanted = pb.Effect_EFFECT_PREFER_NO_SCHEDULE
	}
	if wanted != steering(m.Node) {
		p.want(Steer{m.Node, wanted})
	}
}

// reopen lets pods use a closed node while the watcher is silent, as nothing would be launched for them.
func (p *pass) reopen(node *pb.Node) {
	if !p.watched && steering(node) == pb.Effect_EFFECT_NO_SCHEDULE {
		p.want(Steer{node, pb.Effect_EFFECT_PREFER_NO_SCHEDULE})
	}
}

// steering returns the effect that a node's taint has.
func steering(node *pb.Node) pb.Effect {
	for _, taint := range node.GetTaints() {
		if taint.GetKey() == model.TaintEmptying {
			return taint.GetEffect()
		}
	}
	return pb.Effect_EFFECT_UNSPECIFIED
}

// canLaunch reports whether a pod that is kept off a node would get another.
func (p *pass) canLaunch() bool {
	scheduler := p.w.Sources[pb.Scheduler]
	return p.fresh && !p.paused && p.w.Shadow == nil && scheduler != nil && p.now.Sub(scheduler.HeardAt) <= p.settings.StaleAfter
}
