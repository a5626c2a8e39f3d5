package steward

import (
	"slices"
	"strings"
	"testing"
	"time"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestASlowStartIsWaitedForAndToldOf(t *testing.T) {
	gpu := map[string]int64{model.NvidiaGPU: 1}
	for name, tc := range map[string]struct {
		taints  []*pb.Taint
		devices map[string]int64
		says    string
	}{
		"a startup taint": {[]*pb.Taint{cni}, nil, "taint cni"},
		"a device":        {nil, gpu, model.NvidiaGPU},
	} {
		slow := func(t *testing.T) *rig {
			r := newRig(t)
			r.boot("n", tc.taints, pod("a", func(p *pb.Pod) { p.Spec.Requests.Extended = tc.devices }))
			r.showReleased("n", tc.taints == nil)
			r.expect()
			r.wait(r.settings.StartupTimeout - time.Second)
			r.showNode("n", func(n *pb.Node) { n.Ready = false }) // its driver restarts the container runtime
			r.expect()
			r.showNode("n", func(n *pb.Node) { n.Ready = true })
			r.expect()
			if told := r.told(reasonSlowStart); len(told) != 1 || !strings.Contains(told[0], tc.says) {
				t.Errorf("the node's Events say %q", told)
			}
			return r
		}
		t.Run(name+" that comes right", func(t *testing.T) {
			r := slow(t)
			r.showNode("n", func(n *pb.Node) { n.Taints, n.Allocatable.Extended = nil, gpu })
			r.expect("nominate a")
		})
		t.Run(name+" that never does", func(t *testing.T) {
			r := slow(t)
			r.wait(time.Second)
			r.expect("node.opened")
			if told := r.told(reasonNotPlaced); len(told) != 1 || !strings.Contains(told[0], "after 30m") {
				t.Errorf("the pod's Events say %q", told)
			}
		})
	}
}

func TestANodeThatNoPodWaitsForGetsNoTimeForASlowStart(t *testing.T) {
	r := newRig(t)
	r.boot("n", []*pb.Taint{cni})
	r.showReleased("n", false)
	r.wait(r.settings.InitializationTimeout)
	r.expect("node.opened")
}

func TestANewStewardLetsItsPredecessorsBindsLandBeforeItTaints(t *testing.T) {
	for name, end := range map[string]func(*rig){
		"the bind lands": func(r *rig) { r.showBound("a", "n", false) },
		"its time is up": func(r *rig) { r.wait(time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.boot("n", nil, pod("a"))
			r.expect("bind a")
			r.apply(pb.Scheduler, &pb.Event{Body: &pb.Event_NodeRetired{NodeRetired: &pb.Retirement{InstanceId: "i-n", Reason: nodeDeleted}}})
			r.crash()
			r.expect()
			r.wait(lateBindWait - time.Second)
			r.expect()
			if end(r); !slices.Contains(r.pass(), "inspect n") {
				t.Error("the drain has not begun")
			}
		})
	}
}
