package main

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestSuccessorsAreCountedByWhereTheyLand(t *testing.T) {
	e := newEvictions()
	see := func(how watch.EventType, uid types.UID, node string, conditions ...corev1.PodCondition) {
		owner := metav1.OwnerReference{Kind: "ReplicaSet", UID: "web", Controller: new(true)}
		e.observe(watch.Event{Type: how, Object: &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{UID: uid, OwnerReferences: []metav1.OwnerReference{owner}},
			Spec:       corev1.PodSpec{NodeName: node}, Status: corev1.PodStatus{Conditions: conditions},
		}})
	}
	evicted := corev1.PodCondition{Type: corev1.DisruptionTarget, Reason: "EvictionByEvictionAPI"}
	evict := func(uid types.UID) {
		see(watch.Modified, uid, "old", evicted)
		see(watch.Deleted, uid, "old", evicted)
	}
	start := func(uid types.UID, node string) {
		see(watch.Added, uid, "")
		see(watch.Modified, uid, node, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue})
	}
	evict("a")
	evict("b")
	start("b2", "open")
	start("a2", "other")
	start("scaled-up", "open")
	evict("c")
	start("c2", "bought-later")

	plans := newLedger()
	for _, uid := range []string{"a", "b", "c"} {
		plans.plans[uid] = podPlan{moveID: "move", entry: 10, destination: &pb.Destination{NodeName: "open"}}
	}
	plans.instances["bought-later"], plans.origins["i-1"] = "i-1", origin{entry: 11}
	if total, mostUnready := e.counts(); total != 3 || mostUnready != 2 {
		t.Errorf("got %d evictions and at most %d unready, want 3 and 2", total, mostUnready)
	}
	if got, want := e.landings(plans), (landings{successors: 3, asPlanned: 1, countedOn: 2}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestTheHalvingIsJudgedByCostAndEvictions(t *testing.T) {
	for _, c := range []struct {
		result
		pods int
		met  bool
	}{
		{result{ratio: 1.05, evictions: 436}, 999, true},
		{result{ratio: 1.051}, 999, false},
		{result{ratio: 1, evictions: 437}, 999, false},
		{result{ratio: 1, evictions: 873}, 2000, true},
	} {
		if err := c.judge(c.pods); (err == nil) != c.met {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
