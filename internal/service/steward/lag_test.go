package steward

import (
	"testing"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestNoPodIsBoundBeforeItsKubeletCanHaveSeenANoExecuteTaintGo(t *testing.T) {
	r := newRig(t)
	agent := &pb.Taint{Key: "agent-not-ready", Effect: pb.Effect_EFFECT_NO_EXECUTE}
	r.boot("n", []*pb.Taint{agent, cni}, pod("a"), pod("tolerant", func(p *pb.Pod) {
		p.Spec.Tolerations = []*pb.Toleration{{Key: agent.GetKey(), Operator: pb.Operator_OPERATOR_EXISTS}}
	}))
	r.wait(10 * kubeletLag)
	r.expect()

	r.showNode("n", func(n *pb.Node) { n.Taints = nil })
	r.expect("bind tolerant")
	r.crash()
	r.showBound("tolerant", "n", true)
	r.wait(kubeletLag - 1)
	r.expect()
	if wake := r.core.Step(r.w, r.now).Wake; !wake.Equal(r.now.Add(1)) {
		t.Errorf("the next pass is in %s", wake.Sub(r.now))
	}
	r.wait(1)
	r.expect("bind a")
}

func TestNoPodIsBoundBeforeItsKubeletCanHaveSeenTheLabelThatItSelects(t *testing.T) {
	r := newRig(t)
	r.boot("n", nil, pod("a", func(p *pb.Pod) {
		p.Spec.NodeSelector = []*pb.Requirement{{Key: model.LabelZone, Operator: pb.Operator_OPERATOR_IN, Values: []string{"zone-of-n"}}}
	}), pod("anywhere"))
	r.expect("bind anywhere")
	r.wait(kubeletLag)
	r.expect("bind a")
}
