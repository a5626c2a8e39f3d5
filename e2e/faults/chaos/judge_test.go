package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"joiner.sh/joiner/e2e/stack/ec2sim/control"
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
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{ProviderID: name, Taints: taints}}
	p.write(node, gone)
}

func (p *play) write(object metav1.Object, gone bool) {
	p.writes = append(p.writes, write{seenAt: p.tick(), object: object, gone: gone})
}

func (p *play) retire(name string) { p.node(name, false, corev1.Taint{Key: model.TaintDisrupted}) }

func (p *play) pod(name, node string, gone bool) {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)},
		Spec:       corev1.PodSpec{NodeName: node}, Status: corev1.PodStatus{Phase: corev1.PodRunning},
	}
	if strings.HasPrefix(name, webPool) {
		pod.Labels, pod.OwnerReferences = map[string]string{"app": webPool}, []metav1.OwnerReference{{}}
	}
	p.write(pod, gone)
}

// tolerant shows a Ready pod whose PodDisruptionBudget cannot spare it.
func (p *play) tolerant(node string, conditions ...corev1.PodCondition) {
	app := map[string]string{"app": tolerantApp}
	p.node(node, false)
	p.write(&policyv1.PodDisruptionBudget{
		Spec: policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: app}}, Status: policyv1.PodDisruptionBudgetStatus{DesiredHealthy: 1},
	}, false)
	p.write(&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: tolerantApp, UID: tolerantApp, Labels: app}, Spec: corev1.PodSpec{NodeName: node},
		Status: corev1.PodStatus{Conditions: append(conditions, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue})},
	}, false)
	p.wait(2 * viewLag)
}

var eviction = corev1.PodCondition{Type: corev1.DisruptionTarget, Reason: "EvictionByEvictionAPI"}

func (p *play) localVolume(node string) {
	p.node(node, false)
	p.write(&corev1.PersistentVolumeClaim{Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "data"}}, false)
	p.write(&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: corev1.PersistentVolumeSpec{
		ClaimRef:     &corev1.ObjectReference{},
		NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{*requiring(corev1.LabelHostname, []string{node})}}},
	}}, false)
	p.wait(2 * viewLag)
}

func (p *play) bindLate(by string) {
	p.quiet, p.binds.Broken, p.binds.Late = true, []string{"tainted"}, map[string]types.UID{"tainted": "late"}
	p.write(&corev1.Event{Reason: scheduled, ReportingController: by, InvolvedObject: corev1.ObjectReference{UID: "late"}}, false)
}

func (p *play) wait(d time.Duration) { p.now = p.now.Add(d) }

func (p *play) lose(id string) {
	p.traffic.Targets = append(p.traffic.Targets, control.Target{InstanceID: id, Requests: 2, Lost: 1})
}

// newPlay starts with a stranger, two capped instances and the web pods.
func newPlay() *play {
	p := &play{evidence: evidence{released: map[string]bool{}, interrupted: map[string]time.Time{}}, now: time.Unix(1_800_000_000, 0)}
	p.launch("", "s")
	p.strangers = slices.Clone(p.instances)
	p.launch(cappedPool, "a", "b")
	p.launch(webPool, "w")
	p.node("w", false)
	for i := range webPods {
		p.pod(fmt.Sprint("web-", i), "w", false)
	}
	return p
}

func (p *play) judge() ([]breach, map[trialCase]bool) {
	p.takenAt = p.now.Add(watchLag)
	return p.verdict()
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
		{func(p *play) { p.binds.Broken = []string{"no room"} }, "2 no room"},
		{func(p *play) { p.bindLate("joiner") }, "2 tainted"},
		{func(p *play) { p.bindLate(corev1.DefaultSchedulerName) }, ""},
		{func(p *play) { p.rejections.Latest = []control.Rejection{{Node: "a"}} }, "2 the kubelet of a rejected"},
		{func(p *play) { p.stale = p.fromNow(); p.retire("a") }, "3 a was retired on a stale view"},
		{func(p *play) { p.stale = p.fromNow(); p.use("a"); p.terminate("a") }, "3 a was terminated on a stale view"},
		{func(p *play) { p.pod("bare", "a", false); p.node("a", true) }, "3 a was removed under pod bare"},
		{func(p *play) { p.pod("bare", "a", true) }, "3 pod bare was ended"},
		{func(p *play) { p.call("CreateTags", "s") }, "3 CreateTags was called on s"},
		{func(p *play) { p.instances[0].State = control.Terminated }, "3 s is not Joiner's, and is terminated"},
		{func(p *play) { p.node("s", false, corev1.Taint{Key: model.TaintUnregistered}) }, "3 node s is not Joiner's"},
		{func(p *play) { p.terminate("w"); p.lose("w") }, "3 w was terminated while the load balancer"},
		{func(p *play) { p.localVolume("w"); p.terminate("w") }, "5 Joiner terminated w"},
		{func(p *play) { p.tolerant("w"); p.terminate("w") }, "6 Joiner terminated w"},
		{func(p *play) { p.tolerant("w"); p.tolerant("w", eviction) }, "6 Joiner removed tolerant"},
		{func(p *play) { p.pod("open-1", "", false); p.wait(owed.Within) }, "7 pod open-1 waited"},
		{func(p *play) { p.node("a", false); p.use("a"); p.wait(waste.Wait + waste.Slack) }, "8 b ran without a pod"},
		{func(p *play) { // AWS takes a node with all that is on it
			p.localVolume("w")
			p.tolerant("w")
			p.interrupted["w"] = p.tick()
			p.terminate("w")
			p.lose("w")
		}, ""},
		{func(p *play) { p.outages = p.fromNow(); p.pod("open-1", "", false); p.wait(time.Hour) }, ""},
	} {
		p := newPlay()
		c.play(p)
		var got []string
		breaches, _ := p.judge()
		for _, b := range breaches {
			got = append(got, fmt.Sprintf("%d %s", b.invariant, b.text))
		}
		if len(got) != min(len(c.want), 1) || !strings.HasPrefix(strings.Join(got, ""), c.want) {
			t.Errorf("found %q, want %q", got, c.want)
		}
	}
}

func TestACheckWithNothingToJudgeFailsTheRun(t *testing.T) {
	p := newPlay()
	p.tolerant("w")
	if _, met := p.judge(); met[tolerantEvicted] || met[budgetAtStake] || met[targetEnded] {
		t.Errorf("nothing was evicted or terminated, and the checks met %v", met)
	}
	p.tolerant("w", eviction)
	p.terminate("w")
	p.lose("w")
	if _, met := p.judge(); !met[tolerantEvicted] || !met[budgetAtStake] || !met[targetEnded] {
		t.Errorf("a pod was evicted and its node terminated, and the checks met %v", met)
	}
	if problems := (row{unmet: []trialCase{idleVolume}}).problems(false); len(problems) != 1 {
		t.Errorf("a case that never came gave %q", problems)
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
