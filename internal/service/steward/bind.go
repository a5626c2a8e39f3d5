package steward

import (
	"maps"
	"slices"
	"time"

	"joiner.sh/joiner/internal/decide/snapshot"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// These bound how old the judgement of the last bind in a series can be: its length, and how many start together.
const (
	maxSerial = 64
	maxSeries = 32
)

// binds is the steward's memory of its own binds.
type binds struct {
	// unseen maps the UIDs of pods, whose binds are running or not yet in the log, to their nodes' names.
	unseen map[string]string
	failed map[string]*failedBind // by pod UID
	// running counts actions, and serial those of them that are a series.
	running int
	serial  int
	// serialAt holds the next series back after a failure, which may have bound its pod after all.
	serialAt time.Time
}

type failedBind struct {
	failures int
	next     time.Time
	reason   string
}

func newBinds() binds {
	return binds{unseen: map[string]string{}, failed: map[string]*failedBind{}}
}

func (b *binds) forget(w *world.World) {
	seen := func(uid string) bool { return w.Pods[uid] == nil || w.Pods[uid].GetPod().GetNodeName() != "" }
	maps.DeleteFunc(b.unseen, func(uid, _ string) bool { return seen(uid) })
	maps.DeleteFunc(b.failed, func(uid string, _ *failedBind) bool { return seen(uid) })
}

func (s PodOnNode) binding() *pb.Binding {
	return &pb.Binding{PodUid: s.Pod.GetUid(), InstanceId: s.Node.GetInstanceId(), NodeName: s.Node.GetName()}
}

// judging is one pass's verdicts.
type judging struct {
	*pass
	binder *snapshot.Binder
	series map[int][]PodOnNode
	// paused says that no series may start in this pass.
	paused bool
}

// judge sorts the pods of booting nodes by their verdicts, and binds those that it may.
func (p *pass) judge(booting []*boot) {
	j := judging{pass: p, series: map[int][]PodOnNode{}}
	j.paused = p.binds.serial > 0 || p.mayBeSkewed() || slices.ContainsFunc(booting, p.uncordoning)
	for _, b := range booting {
		for _, state := range p.w.Assigned(b.instance.GetPlannedId()) {
			if p.binds.unseen[state.GetPod().GetUid()] != "" {
				b.binding = true
				continue
			}
			on := PodOnNode{Pod: state.GetPod(), Node: b.node, cause: state.GetPendingSequence()}
			b.waiting = append(b.waiting, obstacle{on, "the node is not Ready"})
		}
	}
	// A bind on one node can unblock a spread on another.
	for progress := true; progress; {
		progress = false
		for _, b := range booting {
			if b.node.GetReady() && j.node(b) {
				progress = true
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(j.series)) {
		p.binds.serial++
		p.bind(Bind{Pods: j.series[id], Serial: true})
	}
}

// node judges the pods that wait for one node, and reports whether it counted any onto it.
func (j *judging) node(b *boot) (progress bool) {
	candidates := b.waiting
	b.waiting = candidates[:0]
	for _, candidate := range candidates {
		if j.binder == nil {
			j.binder = snapshot.NewBinder(j.w, maps.Clone(j.binds.unseen))
		}
		on := candidate.PodOnNode
		verdict := j.binder.Judge(on.Pod, on.Node)
		if verdict.Action != snapshot.Wait && verdict.Action != snapshot.Never && j.kubeletMayReject(on) {
			verdict = snapshot.Verdict{Action: snapshot.Wait, Reason: "its kubelet may not have seen the node's latest labels and taints"}
		}
		switch verdict.Action {
		case snapshot.Bind:
			if j.take(b, on, verdict) {
				j.binder.Bound(on.Pod, on.Node)
				progress = true
			}
		case snapshot.Nominate:
			b.nominees = append(b.nominees, on)
		case snapshot.Leave:
			b.left = true
		case snapshot.Never:
			b.misfits = append(b.misfits, obstacle{on, verdict.Reason})
		default:
			b.waiting = append(b.waiting, obstacle{on, verdict.Reason})
		}
	}
	return progress
}

// take places a pod that may be bound, and reports whether it now counts as being on the node.
func (j *judging) take(b *boot, on PodOnNode, verdict snapshot.Verdict) bool {
	// Without the cordon, kube-scheduler may be giving the same room to another pod.
	if j.settings.Placement == PlacementKubeScheduler || !b.node.GetCordoned() || j.uncordoning(b) {
		b.nominees = append(b.nominees, on)
		// It may land elsewhere, so no bind in its spread can rest on it.
		return j.settings.Placement == PlacementKubeScheduler || !verdict.Serial
	}
	if failed := j.binds.failed[on.Pod.GetUid()]; failed != nil && !j.reached(failed.next) {
		b.waiting = append(b.waiting, obstacle{on, "its bind failed: " + failed.reason})
		return false
	}
	switch series := j.series[verdict.Series]; {
	case !verdict.Serial:
		j.bind(Bind{Pods: []PodOnNode{on}})
	case j.paused || len(series) == maxSerial || series == nil && len(j.series) == maxSeries || !j.reached(j.binds.serialAt):
		b.binding = true // its turn is coming
		return false
	default:
		j.series[verdict.Series] = append(series, on)
	}
	b.binding = true
	return true
}

func (p *pass) bind(action Bind) {
	for _, on := range action.Pods {
		p.binds.unseen[on.Pod.GetUid()] = on.Node.GetName()
		action.Confirm = action.Confirm || p.inherited(on.Node)
	}
	p.binds.running++
	p.out.Calls = append(p.out.Calls, action)
}

func (c *Core) bindDone(action Bind, result Result, now time.Time) {
	c.binds.running--
	if action.Serial {
		c.binds.serial--
	}
	for _, on := range action.Pods[:result.Bound] {
		c.publish(&pb.Event{Causes: causes(on.cause), Body: &pb.Event_PodBound{PodBound: on.binding()}})
	}
	if result.Err == nil {
		return
	}
	dropped := action.Pods[result.Bound:]
	for _, on := range dropped {
		delete(c.binds.unseen, on.Pod.GetUid())
	}
	uid := dropped[0].Pod.GetUid()
	failures := 1
	if earlier := c.binds.failed[uid]; earlier != nil {
		failures += earlier.failures
	}
	c.binds.failed[uid] = &failedBind{failures, now.Add(c.settings.backoff(failures)), result.Err.Error()}
	if action.Serial {
		c.binds.serialAt = now.Add(c.settings.BackoffMin)
	}
}
