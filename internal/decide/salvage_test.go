package decide

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"joiner.sh/joiner/internal/kube/manifest"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestSalvageRefusesOnlyThePodsThatPanic(t *testing.T) {
	text := "{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: default}, spec: {template: {spec: {}}}}\n"
	for i := range 9 {
		text += fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {name: p%d}, "+
			"spec: {containers: [{name: a, image: a, resources: {requests: {cpu: %dm}}}]}}\n", i, 100+i)
	}
	var set manifest.Set
	if err := set.Read("pods", strings.NewReader(text)); err != nil {
		t.Fatal(err)
	}
	w, err := set.World(manifest.Offline{})
	if err != nil {
		t.Fatal(err)
	}
	culprits := []string{"p2", "p7"}
	faulty := func(aside map[string]bool) Plan {
		for state := range w.Pending() {
			if pod := state.GetPod(); slices.Contains(culprits, pod.GetName()) && !aside[model.Class(pod)] {
				panic("a bug")
			}
		}
		return decideWithout(w, DefaultSettings(), w.Time, aside)
	}
	for range len(culprits) + 1 {
		plan, ok := salvage(w, w.Time, faulty)
		if !ok {
			t.Fatal("nothing was salvaged")
		}
		w.Apply(pb.Entry{Epoch: w.Epoch, Sequence: w.Sequence + 1, Time: w.Time, Publisher: pb.Scheduler, Events: plan.Events(w)})
	}
	for state := range w.Pending() {
		guilty := slices.Contains(culprits, state.GetPod().GetName())
		if (state.GetRefusal() == panicRefusal) != guilty || (state.GetPlannedId() == "") != guilty {
			t.Errorf("%s has node %q and refusal %q", state.GetPod().GetName(), state.GetPlannedId(), state.GetRefusal())
		}
	}
	if _, ok := salvage(w, w.Time, func(map[string]bool) Plan { panic("a bug") }); ok {
		t.Error("a pod was blamed for a panic that needs none")
	}
}
