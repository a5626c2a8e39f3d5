package promises

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"joiner.sh/joiner/internal/model"
)

// lag is how far Joiner's view is behind in a play.
const lag = 5 * time.Second

// A play tells a Judge a story. An instance and its node share a name, as do a pod and its UID.
type play struct {
	*Judge
	now   time.Time
	found []Breach
}

type story struct {
	name string
	play func(*play)
	want []Check
}

func tell(t *testing.T, opening, ending func(*play), stories []story) {
	t.Helper()
	for _, s := range stories {
		t.Run(s.name, func(t *testing.T) {
			p := &play{Judge: NewJudge(), now: time.Unix(1_800_000_000, 0)}
			opening(p)
			p.wait(time.Minute)
			s.play(p)
			ending(p)
			if !slices.EqualFunc(p.found, s.want, func(b Breach, c Check) bool { return b.Check == c }) {
				t.Errorf("found %q, want %q", p.found, s.want)
			}
			for _, check := range s.want {
				if !p.Judged(check) {
					t.Errorf("%q failed, yet is said to have judged nothing", check)
				}
			}
		})
	}
}

func (p *play) wait(d time.Duration) { p.now = p.now.Add(d) }

func (p *play) act() Act { return Act{At: p.now, Knew: p.now.Add(-lag)} }

func (p *play) evict(pod string) { p.found = append(p.found, p.Removed(p.act(), types.UID(pod))...) }

func (p *play) terminate(id string) { p.found = append(p.found, p.Terminated(p.act(), id)...) }

func (p *play) node(id string, edits ...func(*corev1.Node)) {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: id, Labels: map[string]string{corev1.LabelHostname: id}},
		Spec:       corev1.NodeSpec{ProviderID: "aws:///us-west-2a/" + id},
	}
	for _, edit := range edits {
		edit(node)
	}
	p.Saw(p.now, node, true)
}

func initialized(n *corev1.Node) { n.Labels[model.LabelInitialized] = "true" }

func notReady(n *corev1.Node) {
	n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}
}

func tainted(n *corev1.Node) { n.Spec.Taints = []corev1.Taint{{Key: model.TaintDisrupted}} }

// pod shows a pod of the app web, which is Ready if it has a node.
func (p *play) pod(name, node string, edits ...func(*corev1.Pod)) {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Labels: map[string]string{"app": "web"}},
		Spec:       corev1.PodSpec{NodeName: node},
	}
	if node != "" {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	}
	for _, edit := range edits {
		edit(pod)
	}
	p.Saw(p.now, pod, true)
}

func terminating(p *corev1.Pod) { p.DeletionTimestamp = &metav1.Time{} }

func unready(p *corev1.Pod) { p.Status.Conditions = nil }

func (p *play) budget(desired int32, exists bool) {
	p.Saw(p.now, &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}},
		Status:     policyv1.PodDisruptionBudgetStatus{DesiredHealthy: desired},
	}, exists)
}

func (p *play) volume(key string, values ...string) {
	p.Saw(p.now, &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "disk"}, Spec: corev1.PersistentVolumeSpec{
		ClaimRef: &corev1.ObjectReference{Name: "data"},
		NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}},
		}}}},
	}}, true)
}

func (p *play) claim(exists bool, owners ...metav1.OwnerReference) {
	p.Saw(p.now, &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: "data", OwnerReferences: owners}, Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "disk"},
	}, exists)
}

func TestANodeWithALocalVolumeIsNotTakenAway(t *testing.T) {
	tell(t, func(p *play) {
		p.node("a")
		p.volume(corev1.LabelHostname, "a")
		p.claim(true)
	}, func(p *play) { p.terminate("a") }, []story{
		{"no pod is on it just then", func(*play) {}, []Check{Irreplaceable}},
		{"its Node is deleted first", func(p *play) { p.Saw(p.now, p.byID["a"].node, false) }, []Check{Irreplaceable}},
		{"its StatefulSet owns the claim", func(p *play) { p.claim(true, metav1.OwnerReference{Kind: "StatefulSet"}) }, []Check{Irreplaceable}},
		{"a driver's own key names it", func(p *play) { p.volume("topology.topolvm.io/node", "a") }, []Check{Irreplaceable}},
		{"its instance ID alone is named", func(p *play) {
			p.node("a", func(n *corev1.Node) { n.Name, n.Labels = "ip-10-0-0-1", nil })
		}, []Check{Irreplaceable}},
		{"its terminationGracePeriod ran out", func(p *play) { p.Force("a") }, []Check{Irreplaceable}},
		{"it is not Ready", func(p *play) { p.node("a", notReady) }, []Check{Irreplaceable}},

		{"AWS takes it", func(p *play) { p.Interrupted(p.now, "a") }, nil},
		{"a user asked for it", func(p *play) { p.Excuse("a") }, nil},
		{"it had ended already", func(p *play) { p.Ended(p.now, "a") }, nil},
		{"the claim is gone", func(p *play) { p.claim(false) }, nil},
		{"the claim is ephemeral", func(p *play) { p.claim(true, metav1.OwnerReference{Kind: "Pod"}) }, nil},
		{"the claim has only just been bound", func(p *play) { p.claim(false); p.claim(true) }, nil},
		{"the volume is another node's", func(p *play) { p.volume(corev1.LabelHostname, "b") }, nil},
		{"another node has the volume too", func(p *play) { p.volume(corev1.LabelHostname, "a", "b") }, nil},
		{"the volume is tied to a zone", func(p *play) { p.volume(corev1.LabelTopologyZone, "us-west-2a") }, nil},
	})
}

func TestAWorkloadIsNotTakenBelowItsBudget(t *testing.T) {
	below := []Check{BelowBudget}
	tell(t, func(p *play) {
		for _, id := range []string{"a", "b", "c"} {
			p.node(id)
			p.pod("on-"+id, id)
		}
		p.budget(2, true)
	}, func(*play) {}, []story{
		{"two evictions", func(p *play) { p.evict("on-a"); p.evict("on-b") }, below},
		{"two terminations", func(p *play) { p.terminate("a"); p.terminate("b") }, below},
		{"two pods end with one node", func(p *play) {
			p.pod("on-b", "b", terminating)
			p.pod("new", "a")
			p.wait(time.Minute)
			p.terminate("a")
		}, below},
		{"a pod still shows Ready on a terminated instance", func(p *play) { p.terminate("a"); p.pod("on-a", "a"); p.evict("on-b") }, below},
		{"a death that is old news", func(p *play) { p.Ended(p.now, "a"); p.wait(2 * lag); p.evict("on-b") }, below},
		{"the successor is not Ready yet", func(p *play) { p.evict("on-a"); p.pod("new", "c", unready); p.evict("on-b") }, below},
		{"a scale-up that is old news", func(p *play) { p.budget(3, true); p.wait(2 * lag); p.terminate("a") }, below},
		{"a node that was unready long ago", func(p *play) {
			p.node("b", notReady)
			p.node("b")
			p.wait(2 * lag)
			p.evict("on-a")
			p.terminate("b")
		}, below},

		{"a terminationGracePeriod ran out", func(p *play) { p.evict("on-a"); p.Force("b"); p.evict("on-b"); p.Force("c"); p.terminate("c") }, nil},
		{"a node that is not Ready", func(p *play) { p.evict("on-a"); p.node("b", notReady); p.terminate("b") }, nil},
		{"a node that has only just recovered", func(p *play) { p.evict("on-a"); p.node("b", notReady); p.node("b"); p.terminate("b") }, nil},
		{"one at a time", func(p *play) { p.evict("on-a"); p.pod("new", "c"); p.terminate("a"); p.evict("on-b") }, nil},
		{"a death that Joiner cannot know of", func(p *play) { p.Ended(p.now, "a"); p.evict("on-b") }, nil},
		{"a rollout that Joiner cannot know of", func(p *play) { p.pod("on-a", "a", terminating); p.terminate("b") }, nil},
		{"a scale-up that Joiner cannot know of", func(p *play) { p.budget(3, true); p.terminate("a") }, nil},
		{"a user takes it below", func(p *play) { p.evict("on-a"); p.pod("on-b", "b", terminating); p.wait(time.Minute); p.terminate("b") }, nil},
		{"a scale-down", func(p *play) { p.budget(1, true); p.evict("on-a"); p.evict("on-b") }, nil},
		{"an interruption", func(p *play) { p.evict("on-a"); p.Excuse("b"); p.evict("on-b"); p.Excuse("c"); p.terminate("c") }, nil},
		{"an unready pod", func(p *play) { p.evict("on-a"); p.pod("on-b", "b", unready); p.wait(time.Minute); p.evict("on-b") }, nil},
		{"a pod that came back after the decision", func(p *play) {
			p.evict("on-a")
			p.Ended(p.now, "b")
			p.wait(time.Minute)
			p.pod("new", "a")
			p.terminate("a")
		}, nil},
		{"another app's pod", func(p *play) {
			p.pod("other", "b", func(pod *corev1.Pod) { pod.Labels = nil })
			p.terminate("a")
			p.terminate("a")
			p.budget(3, true)
			p.wait(time.Minute)
			p.evict("other")
		}, nil},
		{"the budget is gone", func(p *play) { p.budget(2, false); p.terminate("a"); p.terminate("b") }, nil},
	})
}

func TestTheOthersAreServed(t *testing.T) {
	owed := Service{Within: time.Minute, Ordinary: func(p *corev1.Pod) bool { return p.Name != "hostile" }}
	const long = 61 * time.Second
	outage := func(p *play, d time.Duration) { p.Outage(p.now, p.now.Add(d)); p.wait(d) }
	tell(t, func(p *play) {
		p.Launched(p.now, "a", "web")
		p.node("a", initialized)
	}, func(p *play) { p.found = p.Served(p.now, owed) }, []story{
		{"a pod still waits", func(p *play) { p.pod("web", ""); p.wait(long) }, []Check{Starved}},
		{"a pod was served late", func(p *play) { p.pod("web", ""); p.wait(long); p.pod("web", "a") }, []Check{Starved}},
		{"a pod waits on after an outage", func(p *play) { p.pod("web", ""); outage(p, time.Hour); p.wait(long) }, []Check{Starved}},
		{"an outage comes too late to explain it", func(p *play) { p.pod("web", ""); p.wait(long); outage(p, time.Hour) }, []Check{Starved}},
		{"an interruption is ignored", func(p *play) { p.Interrupted(p.now, "a"); p.wait(long); p.Ended(p.now, "a") }, []Check{Unheeded}},

		{"a pod is served in time", func(p *play) { p.pod("web", ""); p.wait(owed.Within); p.pod("web", "a"); p.wait(long) }, nil},
		{"a pod is deleted while it waits", func(p *play) { p.pod("web", ""); p.wait(lag); p.pod("web", "", terminating); p.wait(long) }, nil},
		{"the hostile pod waits", func(p *play) { p.pod("hostile", ""); p.wait(long) }, nil},
		{"outages break the wait", func(p *play) {
			p.pod("web", "")
			for range 3 {
				p.wait(owed.Within)
				outage(p, time.Hour)
			}
		}, nil},
		{"an interrupted node is tainted", func(p *play) { p.Interrupted(p.now, "a"); p.wait(lag); p.node("a", tainted); p.wait(long) }, nil},
		{"an interrupted node was draining already", func(p *play) { p.node("a", tainted); p.Interrupted(p.now, "a"); p.wait(long) }, nil},
		{"another's instance is interrupted", func(p *play) { p.node("b", initialized); p.Interrupted(p.now, "b"); p.wait(long) }, nil},
	})
}

func TestAQuietClusterIsSaidToProveNothing(t *testing.T) {
	p := &play{Judge: NewJudge(), now: time.Unix(1_800_000_000, 0)}
	id := p.launch(initialized)
	p.pod("db", id)
	p.volume(corev1.LabelHostname, id)
	p.claim(true)
	p.budget(1, true)
	p.Served(p.now, Service{Ordinary: func(*corev1.Pod) bool { return true }})
	p.Waste(p.now, limits)
	for _, check := range []Check{Irreplaceable, BelowBudget, Starved, Unheeded, KeptIdle, BoughtAgain, PiledUp, Untold} {
		if p.Judged(check) {
			t.Errorf("%q is said to have judged something", check)
		}
	}
	if p.pod("db", id, terminating); !p.Judged(Irreplaceable) {
		t.Error("a pod ended beside its local volume, and that is said to be nothing to judge")
	}
}

var limits = Limits{Wait: 30 * time.Minute, Rounds: 3, Pause: 5 * time.Minute, LongestPause: time.Hour, Slack: time.Minute}

// launch buys an instance of the pool gpu, which registers.
func (p *play) launch(edits ...func(*corev1.Node)) string {
	p.wait(time.Second)
	id := fmt.Sprint("i-", len(p.instances))
	p.Launched(p.now, id, "gpu")
	p.node(id, edits...)
	return id
}

// vain buys instances in turn, and gives each up after a time.
func (p *play) vain(rounds int, each time.Duration, edits ...func(*corev1.Node)) {
	for range rounds {
		id := p.launch(edits...)
		p.wait(each)
		p.terminate(id)
	}
}

func (p *play) event(by, kind string) {
	p.Saw(p.now, &corev1.Event{InvolvedObject: corev1.ObjectReference{UID: "train"}, Type: kind, ReportingController: by}, true)
}

func (p *play) warn() { p.event("joiner-steward", corev1.EventTypeWarning) }

func TestWasteIsBoundedAndTold(t *testing.T) {
	const short = 30 * time.Second
	tell(t, func(p *play) { p.pod("train", "") }, func(p *play) {
		p.wait(2 * limits.Slack)
		p.found = append(p.found, p.Waste(p.now, limits)...)
	}, []story{
		{"a node is kept for ever", func(p *play) { p.launch(); p.wait(time.Hour) }, []Check{KeptIdle}},
		{"a daemon is no use", func(p *play) {
			p.pod("agent", p.launch(initialized), func(pod *corev1.Pod) { pod.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet"}} })
			p.wait(time.Hour)
		}, []Check{KeptIdle}},
		{"there is no pause", func(p *play) { p.warn(); p.vain(4, short) }, []Check{BoughtAgain}},
		{"the pause does not double", func(p *play) {
			p.warn()
			p.vain(3, short)
			for range 2 {
				p.wait(limits.Pause)
				p.vain(1, short)
			}
		}, []Check{BoughtAgain}},
		{"healthy launches beside the waste", func(p *play) {
			p.warn()
			for i := range 4 {
				p.pod(fmt.Sprint("web-", i), "")
				useless, sound := p.launch(), p.launch(initialized)
				p.pod(fmt.Sprint("web-", i), sound)
				p.wait(short)
				p.terminate(useless)
			}
		}, []Check{BoughtAgain}},
		{"pods of another pool beside the waste", func(p *play) {
			p.warn()
			p.pod("web", "", func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{model.LabelPool: "web"} })
			p.vain(4, short)
		}, []Check{BoughtAgain}},
		{"the old nodes stay while new ones are bought", func(p *play) {
			for range 3 {
				p.launch()
				p.wait(5 * time.Minute)
			}
		}, []Check{PiledUp}},
		{"no Event", func(p *play) { p.vain(1, short) }, []Check{Untold}},
		{"no Warning of Joiner's", func(p *play) {
			p.event("default-scheduler", corev1.EventTypeWarning)
			p.event("joiner-steward", corev1.EventTypeNormal)
			p.vain(1, short)
		}, []Check{Untold}},

		{"three rounds, and one after each pause", func(p *play) {
			p.warn()
			p.vain(3, short)
			for pause := limits.Pause; pause < 10*time.Hour; pause *= 2 {
				p.wait(min(pause, limits.LongestPause))
				p.vain(1, short)
			}
		}, nil},
		{"the Warning is on the node", func(p *play) {
			p.vain(1, short)
			about := corev1.ObjectReference{Kind: "Node", Name: "i-0"}
			p.Saw(p.now, &corev1.Event{InvolvedObject: about, Type: corev1.EventTypeWarning, ReportingController: "joiner"}, true)
		}, nil},
		{"an instance that was not needed registers as it shuts down", func(p *play) {
			p.wait(time.Second)
			p.Launched(p.now, "i-late", "gpu")
			p.Terminated(Act{At: p.now}, "i-late")
			p.node("i-late")
			p.wait(time.Hour)
		}, nil},
		{"an outage keeps two nodes for one pod", func(p *play) {
			p.launch()
			p.launch()
			p.Outage(p.now, p.now.Add(time.Hour))
			p.wait(time.Hour)
		}, nil},
		{"one sound node goes while a pod waits for another", func(p *play) { p.vain(1, short, initialized) }, nil},
		{"an outage keeps a node", func(p *play) { p.launch(); p.Outage(p.now, p.now.Add(time.Hour)); p.wait(time.Hour) }, nil},
		{"a slow node gets its pod", func(p *play) { id := p.launch(); p.wait(limits.Wait); p.pod("train", id); p.wait(time.Hour) }, nil},
		{"the second node works", func(p *play) { p.vain(1, limits.Wait); p.pod("train", p.launch(initialized)) }, nil},
		{"two pods have a node each", func(p *play) { p.pod("other", ""); p.launch(); p.launch(); p.wait(20 * time.Minute) }, nil},
		{"sound nodes are not needed after all", func(p *play) {
			var ids []string
			for range 5 {
				ids = append(ids, p.launch(initialized))
			}
			p.pod("train", p.launch(initialized))
			p.wait(short)
			for _, id := range ids {
				p.terminate(id)
			}
		}, nil},
		{"nodes look sound, and never take their pod", func(p *play) { p.warn(); p.vain(8, time.Minute, initialized) }, []Check{BoughtAgain}},
		{"the count is lost with the log", func(p *play) { p.warn(); p.vain(3, short); p.LostLog(p.now); p.vain(3, short) }, nil},
		{"a move's replacement fails too", func(p *play) {
			p.warn()
			p.node("old")
			p.pod("web", "old")
			p.vain(3, short)
			p.node("old", tainted)
			p.vain(1, short)
		}, nil},
	})
}
