package steward

import (
	"errors"
	"net/http"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestAnInterruptedNodeStaysCordonedForAPredecessorsBind(t *testing.T) {
	r := newRig(t)
	r.boot("n", nil, pod("a"))
	r.expect("bind a")
	r.apply(pb.Launcher, &pb.Event{Body: &pb.Event_InstanceInterrupted{InstanceInterrupted: &pb.Interruption{
		InstanceId: "i-n", Kind: pb.InterruptionKind_INTERRUPTION_KIND_SPOT_WARNING,
	}}})
	r.crash()
	r.expect()
	r.wait(lateBindWait / 2)
	r.expect()
	r.wait(lateBindWait / 2)
	if did := r.pass(); !slices.ContainsFunc(r.running, func(a Action) bool { _, ok := a.(Release); return ok }) {
		t.Errorf("once the wait was over, the pass did %q", did)
	}
}

func TestOnlyAnInheritedCordonIsConfirmed(t *testing.T) {
	r := newRig(t)
	r.expect() // the term begins before there is a node
	r.boot("n", nil, pod("a"))
	for _, want := range []bool{false, true} {
		r.expect("bind a")
		if bind, _ := r.running[0].(Bind); bind.Confirm != want {
			t.Errorf("Confirm is %t, want %t", bind.Confirm, want)
		}
		r.crash()
	}
}

func TestNoPodIsBoundToAnInheritedNodeThatIsOpenAlready(t *testing.T) {
	for _, cordoned := range []bool{true, false} {
		s, p := newAPIServer(t, corev1.Node{Spec: corev1.NodeSpec{Unschedulable: cordoned}})
		asked := false
		s.HandleFunc("POST /api/v1/namespaces/ns/pods/a/binding", func(http.ResponseWriter, *http.Request) { asked = true })
		result := p.Perform(t.Context(), Bind{Pods: []PodOnNode{on("a")}, Confirm: true})
		s.locked(func() {
			if asked != cordoned || errors.Is(result.Err, ErrOutdated) == cordoned {
				t.Errorf("cordoned: %t; the bind was asked for: %t, with the result %+v", cordoned, asked, result)
			}
		})
	}
}

func TestNoSeriesStartsWhileAPredecessorMayBindToANodeThatIsGoing(t *testing.T) {
	r := newRig(t)
	r.boot("going", nil, pod("a", spread))
	r.expect("bind a")
	r.showNode("going", func(n *pb.Node) { n.Deleting = true })
	r.boot("m", nil, pod("b", spread))
	r.crash()
	r.expect()
	r.wait(lateBindWait)
	if did := r.pass(); !slices.Contains(did, "bind b") {
		t.Errorf("once the wait was over, the pass did %q", did)
	}
}

func TestAPredecessorsBindCountsBeforeTheWatcherShowsIt(t *testing.T) {
	r := newRig(t)
	r.boot("n", nil, pod("a"))
	r.expect("bind a")
	r.finish(Result{})
	r.expect("pod.bound")
	r.crash()
	r.core.Begin()
	r.expect()
	if r.showBound("a", "n", true); len(r.core.loggedBinds) > 0 {
		t.Errorf("the core still remembers %v", r.core.loggedBinds)
	}
}
