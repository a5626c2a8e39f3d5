package steward

import (
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"joiner.sh/joiner/internal/decide/snapshot"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// A series is the binds of one topology spread, made in order. All are checked before the first is made, so these
// limits keep the last check from being too old: the length of a series, and how many series start together.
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
	// serialAt delays the next series after a failed bind, which may have taken effect after all.
	serialAt time.Time
}

type failedBind struct {
	failures int
	next     time.Time
	reason   string
	// boundAlready says that the pod is on some node, or gone, though the log does not show that yet.
	boundAlready bool
}

func newBinds() binds {
	return binds{unseen: map[string]string{}, failed: map[string]*failedBind{}}
}

func (b *binds) forget(w *world.World) {
	seen := func(uid string) bool { return w.Pods[uid] == nil || w.Pods[uid].GetPod().GetNodeName() != "" }
	maps.DeleteFunc(b.unseen, func(uid, _ string) bool { return seen(uid) })
	maps.DeleteFunc(b.failed, func(uid string, _ *failedBind) bool { return seen(uid) })
}

// runningTo reports whether a bind to a node may still be on its way.
func (b *binds) runningTo(node *pb.Node) bool {
	return b.running > 0 && slices.Contains(slices.Collect(maps.Values(b.unseen)), node.GetName())
}

// miscounted reports whether a pod is known to be elsewhere than the log says. Until the log catches up, no spread can be checked.
func (b *binds) miscounted() bool {
	for _, failed := range b.failed {
		if failed.boundAlready {
			return true
		}
	}
	return false
}

func (s PodOnNode) binding() *pb.Binding {
	return &pb.Binding{PodUid: s.Pod.GetUid(), InstanceId: s.Node.GetInstanceId(), NodeName: s.Node.GetName()}
}

// bindPass is the state of one pass's placing of pods.
type bindPass struct {
	*pass
	binder *snapshot.Binder
	series map[int][]PodOnNode
	// paused says that no series may start in this pass.
	paused bool
}

// bindPods checks each pod that is assigned to a booting node. It binds those that it may, and records the others in their boot.
func (p *pass) bindPods(booting []*boot) {
	bp := bindPass{pass: p, series: map[int][]PodOnNode{}}
	bp.paused = p.binds.serial > 0 || p.binds.miscounted() || p.mayBeSkewed() || slices.ContainsFunc(booting, p.uncordoning)
	for _, b := range booting {
		for _, state := range p.w.Bindable(b.machine.State.GetPlannedId()) {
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
			if b.node.GetReady() && bp.placePodsOf(b) {
				progress = true
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(bp.series)) {
		p.binds.serial++
		p.bind(Bind{Pods: bp.series[id], Serial: true})
	}
}

// placePodsOf checks the pods that wait for one node, and reports whether any now counts as being on it.
func (bp *bindPass) placePodsOf(b *boot) (progress bool) {
	candidates := b.waiting
	b.waiting = candidates[:0]
	for _, candidate := range candidates {
		if bp.binder == nil {
			bp.binder = snapshot.NewBinder(bp.w, maps.Clone(bp.binds.unseen))
		}
		on := candidate.PodOnNode
		verdict := bp.binder.Check(on.Pod, on.Node)
		if verdict.Action != snapshot.Wait && verdict.Action != snapshot.Never && bp.kubeletMayReject(on) {
			verdict = snapshot.Verdict{Action: snapshot.Wait, Reason: "its kubelet may not have seen the node's latest labels and taints"}
		}
		switch verdict.Action {
		case snapshot.Bind:
			if bp.take(b, on, verdict) {
				bp.binder.Bound(on.Pod, on.Node)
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
func (bp *bindPass) take(b *boot, on PodOnNode, verdict snapshot.Verdict) bool {
	// Without the cordon, kube-scheduler may be giving the same room to another pod.
	if bp.settings.Placement == PlacementKubeScheduler || !b.node.GetCordoned() || bp.uncordoning(b) {
		b.nominees = append(b.nominees, on)
		// A nominated pod may land elsewhere, so other binds in its spread must not assume that it is here.
		return bp.settings.Placement == PlacementKubeScheduler || !verdict.Serial
	}
	if failed := bp.binds.failed[on.Pod.GetUid()]; failed != nil && !bp.reached(failed.next) {
		b.waiting = append(b.waiting, obstacle{on, "its bind failed: " + failed.reason})
		return false
	}
	switch series := bp.series[verdict.Series]; {
	case !verdict.Serial:
		bp.bind(Bind{Pods: []PodOnNode{on}})
	case bp.paused || len(series) == maxSerial || series == nil && len(bp.series) == maxSeries || !bp.reached(bp.binds.serialAt):
		b.binding = true // It will be in a later series.
		return false
	default:
		bp.series[verdict.Series] = append(series, on)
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
	c.binds.failed[uid] = &failedBind{failures, now.Add(c.settings.backoff(failures)), result.Err.Error(), apierrors.IsConflict(result.Err)}
	if action.Serial {
		c.binds.serialAt = now.Add(c.settings.BackoffMin)
	}
}
