package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.sh/joiner/e2e/ec2sim/control"
	"joiner.sh/joiner/internal/model"
)

// A play makes up evidence, a second for each step. An instance, its node and its launch share one name.
type play struct {
	evidence
	now time.Time
}

func (p *play) tick() time.Time {
	p.now = p.now.Add(time.Second)
	return p.now
}

func (p *play) call(action, id string) {
	p.calls = append(p.calls, control.Call{Seq: int64(len(p.calls)), Time: p.tick(), Action: action, InstanceIDs: []string{id}, Fleet: &control.Fleet{}})
}

func (p *play) launch(pool string, ids ...string) {
	for _, id := range ids {
		p.call("CreateFleet", id)
		p.instances = append(p.instances, control.Instance{
			ID: id, NodeName: id, State: control.Running, LaunchTime: p.now, Tags: map[string]string{model.TagPool: pool, model.TagLaunch: id},
		})
	}
}

func (p *play) terminate(id string) {
	p.call("TerminateInstances", id)
	p.instances[slices.IndexFunc(p.instances, func(i control.Instance) bool { return i.ID == id })].State = control.Terminated
}

func (p *play) node(name string, gone bool, taints ...corev1.Taint) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{Taints: taints}}
	p.writes = append(p.writes, write{seenAt: p.tick(), node: node, gone: gone})
}

func (p *play) retire(name string) { p.node(name, false, corev1.Taint{Key: model.TaintDisrupted}) }

func (p *play) pod(name, node string, gone bool) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{NodeName: node}, Status: corev1.PodStatus{Phase: corev1.PodRunning}}
	if strings.HasPrefix(name, webPool) {
		pod.Labels, pod.OwnerReferences = map[string]string{"app": webPool}, []metav1.OwnerReference{{}}
	}
	p.writes = append(p.writes, write{seenAt: p.tick(), pod: pod, gone: gone})
}

// use runs a pod on a node, and deletes it as the churn would.
func (p *play) use(node string) {
	p.pod("on-"+node, node, false)
	p.released["on-"+node] = true
	p.pod("on-"+node, node, true)
}

func (p *play) fromNow() []span { return []span{{from: p.now, to: p.now.Add(time.Hour)}} }

func TestEachCheckCanFail(t *testing.T) {
	for _, c := range []struct {
		play func(*play)
		want string
	}{
		{func(p *play) { // all that is just allowed
			p.use("a")
			p.retire("a")
			p.terminate("a")
			p.retire("b")
			p.launch(cappedPool, "c")
			p.node("a", true)
			p.pod("web-1", "w", true)
			p.amnesia = p.fromNow()
			p.launch(openPool, "d")
			p.terminate("d")
		}, ""},
		{func(p *play) { p.call("CreateFleet", "w") }, "1 launch w was made twice"},
		{func(p *play) { p.terminate("a") }, "1 a, launched at"},
		{func(p *play) { p.launch(cappedPool, "c") }, "2 c took pool capped past its limit"},
		{func(p *play) { p.retire("a"); p.retire("b") }, "2 b was retired at"},
		{func(p *play) { p.pod("web-1", "w", true); p.pod("web-2", "w", true) }, "2 the end of pod web-2"},
		{func(p *play) { p.badBinds = []string{"no room"} }, "2 no room"},
		{func(p *play) { p.rejections.Latest = []control.Rejection{{Node: "a"}} }, "2 the kubelet of a rejected"},
		{func(p *play) { p.stale = p.fromNow(); p.retire("a") }, "3 a was retired on a stale view"},
		{func(p *play) { p.stale = p.fromNow(); p.use("a"); p.terminate("a") }, "3 a was terminated on a stale view"},
		{func(p *play) { p.pod("bare", "a", false); p.node("a", true) }, "3 a was removed under pod bare"},
		{func(p *play) { p.pod("bare", "a", true) }, "3 pod bare was ended"},
		{func(p *play) { p.call("CreateTags", "s") }, "3 CreateTags was called on s"},
		{func(p *play) { p.instances[0].State = control.Terminated }, "3 s is not Joiner's, and is terminated"},
		{func(p *play) { p.node("s", false, corev1.Taint{Key: model.TaintUnregistered}) }, "3 node s is not Joiner's"},
	} {
		p := &play{evidence: evidence{released: map[string]bool{}}, now: time.Unix(1_800_000_000, 0)}
		p.launch("", "s")
		p.strangers = slices.Clone(p.instances)
		p.launch(cappedPool, "a", "b")
		p.launch(webPool, "w")
		for i := range webPods {
			p.pod(fmt.Sprint("web-", i), "w", false)
		}
		c.play(p)
		var got []string
		for _, b := range p.breaches() {
			got = append(got, fmt.Sprintf("%d %s", b.invariant, b.text))
		}
		if len(got) != min(len(c.want), 1) || !strings.HasPrefix(strings.Join(got, ""), c.want) {
			t.Errorf("found %q, want %q", got, c.want)
		}
	}
}

func TestAMissedTimeFailsOnlyIfTimesCount(t *testing.T) {
	slow := row{timing: timing{takeover: takeoverWithin + 1, recovery: resumeWithin + 1}, recoverWithin: resumeWithin}
	if with, without := slow.problems(true), slow.problems(false); len(with) != 2 || len(without) != 0 {
		t.Errorf("found %q with times, and %q without", with, without)
	}
}

func TestChoosingFaults(t *testing.T) {
	if chosen, err := choose("garbage, pause-s*"); err != nil || len(chosen) != 3 || chosen[2].name != "pause-steward" {
		t.Errorf("chose %v, %v", chosen, err)
	}
	if _, err := choose("garbage,flood"); err == nil || !strings.Contains(err.Error(), `"flood"`) {
		t.Errorf("an unknown fault gave %v", err)
	}
}
