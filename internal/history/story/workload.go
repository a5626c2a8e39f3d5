package story

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// WorkloadTeller gathers the story of a Deployment or a StatefulSet from a scan of the log. The log knows it only by its pods.
type WorkloadTeller struct {
	plot
	kind     Kind
	workload model.WorkloadKey
	// since is the time of the first message that was read.
	since time.Time
	// found says that it has had a pod.
	found bool
	pods  map[string]*member // by UID
	// revisions counts its pods by the template that they were made from.
	revisions map[string]int
	// These are the IDs of the launches and moves that concern its pods, until they end.
	launches, moves map[string]bool

	evictions evictions
}

// member is one of a workload's pods.
type member struct {
	pod *pb.Pod
	// loss is why its node is going, if it is.
	loss loss
	// wasReady says that it has been Ready, so that being Ready again is no news.
	wasReady bool
}

// NewWorkloadTeller starts the story of the workload NAMESPACE/NAME, at the world that the scan starts from.
func NewWorkloadTeller(kind Kind, name string, w *world.World) *WorkloadTeller {
	t := &WorkloadTeller{
		kind: kind, workload: kind.Workload(name), pods: map[string]*member{}, revisions: map[string]int{},
		launches: map[string]bool{}, moves: map[string]bool{},
	}
	for _, state := range w.Pods {
		if t.owns(state.GetPod()) {
			t.join(w, state.GetPod()).wasReady = state.GetPod().GetReady()
		}
	}
	return t
}

func (t *WorkloadTeller) owns(pod *pb.Pod) bool {
	return pod != nil && pod.GetNamespace() == t.workload.Namespace && model.Workload(pod) == t.workload
}

func (t *WorkloadTeller) join(w *world.World, pod *pb.Pod) *member {
	m := &member{pod: pod, loss: lossOf(w, pod, loss{})}
	t.found, t.pods[pod.GetUid()] = true, m
	t.revisions[model.Revision(pod)]++
	return m
}

// Observe takes a message that the world has just folded, and what that changed.
func (t *WorkloadTeller) Observe(w *world.World, entry pb.Entry, changes []world.Change) {
	if t.since.IsZero() {
		t.since = w.Time
	}
	for _, event := range entry.Events {
		if entry.Publisher.Allows(event) {
			t.event(w, entry, event)
		}
	}
	for _, change := range changes {
		switch {
		case change.Kind == world.KindPod:
			t.podChanged(w, entry, change.Key)
		case change.Kind == world.KindInstance:
			t.nodeChanged(w, w.NodeOf(change.Key))
		case change.Kind == world.KindNode && w.Nodes[change.Key] != nil:
			t.nodeChanged(w, w.Nodes[change.Key])
		case change.Kind == world.KindLaunch && w.Launches[change.Key] == nil:
			delete(t.launches, change.Key)
		case change.Kind == world.KindMove && w.Moves[change.Key] == nil:
			delete(t.moves, change.Key)
		}
	}
}

func (t *WorkloadTeller) nodeChanged(w *world.World, node *pb.Node) {
	for state := range w.PodsOn(node.GetName()) {
		if m := t.pods[state.GetPod().GetUid()]; m != nil {
			m.loss = lossOf(w, m.pod, m.loss)
		}
	}
}

// among counts the workload's pods in a list.
func (t *WorkloadTeller) among(uids []string) (n int) {
	for _, uid := range uids {
		if t.pods[uid] != nil {
			n++
		}
	}
	return n
}

func (t *WorkloadTeller) event(w *world.World, entry pb.Entry, event *pb.Event) {
	var concerns bool
	switch body := event.GetBody().(type) {
	case *pb.Event_LaunchRequested:
		concerns = slices.ContainsFunc(body.LaunchRequested.GetNodes(), func(n *pb.PlannedNode) bool { return t.among(n.GetPodUids()) > 0 })
		if concerns {
			t.launches[body.LaunchRequested.GetId()] = true
		}
	case *pb.Event_LaunchFailed:
		concerns = t.launches[body.LaunchFailed.GetLaunchId()]
	case *pb.Event_PodRelaxed:
		concerns = t.among(body.PodRelaxed.GetPodUids()) > 0
	case *pb.Event_PodRefused:
		concerns = t.among(body.PodRefused.GetPodUids()) > 0
	case *pb.Event_MovePlanned:
		var own int
		for _, destination := range body.MovePlanned.GetDestinations() {
			own += t.among(destination.GetPodUids())
		}
		if own > 0 {
			t.moves[body.MovePlanned.GetId()] = true
			t.retell(entry, event, fmt.Sprintf("%s; it takes %s of this %s", describeMove(body.MovePlanned), model.Count(own, "pod"), t.kind.Title()))
		}
	case *pb.Event_MoveEnded:
		concerns = t.moves[body.MoveEnded.GetMoveId()] && body.MoveEnded.GetCalledOff()
	}
	if concerns {
		t.retell(entry, event, Describe(w, event))
	}
}

func (t *WorkloadTeller) podChanged(w *world.World, entry pb.Entry, uid string) {
	pod, m := w.Pods[uid].GetPod(), t.pods[uid]
	if m == nil {
		if !t.owns(pod) {
			return
		}
		// The first sync lists revisions in no order.
		if revision := model.Revision(pod); len(t.pods) > 0 && t.revisions[revision] == 0 && w.Sources[pb.Watcher].Synced {
			t.infer(entry, "rollout.started", fmt.Sprintf("pod %s is the first of revision %s", pod.GetName(), revision))
		}
		m = t.join(w, pod)
	}
	before := m.pod
	if pod != nil {
		m.pod, m.loss = pod, lossOf(w, pod, m.loss)
	} else {
		delete(t.pods, uid)
		t.revisions[model.Revision(before)]--
		if t.revisions[model.Revision(before)] <= 0 {
			delete(t.revisions, model.Revision(before))
		}
	}
	switch {
	case alive(before) && !alive(pod) && m.loss.reason != "":
		served := t.hasReadyPod()
		text := t.evictions.add(before, m.loss, served && before.GetSurging() != nil, w.Time)
		if before.GetReady() && !served {
			text += "; that left no pod Ready"
		}
		t.infer(entry, "pod.evicted", text)
	case alive(pod) && pod.GetReady() && !m.wasReady:
		m.wasReady = true
		if text := t.evictions.succeed(pod, w.Time); text != "" {
			t.infer(entry, "pod.replaced", text)
		}
	}
}

func alive(pod *pb.Pod) bool { return pod != nil && !pod.GetDeleting() && !model.Finished(pod) }

func (t *WorkloadTeller) hasReadyPod() bool {
	for _, m := range t.pods {
		if alive(m.pod) && m.pod.GetReady() {
			return true
		}
	}
	return false
}

// Story returns what has been gathered, up to the world at which the scan ended. It is nil if the workload never had a pod.
func (t *WorkloadTeller) Story(w *world.World, now time.Time, staleAfter time.Duration) *Story {
	if !t.found {
		return nil
	}
	s := &Story{
		Kind: t.kind, Name: t.workload.String(), Steps: append([]Event{}, t.steps...), Notes: t.omissions(), Evictions: t.evictions.counts(),
	}
	if !t.since.IsZero() {
		s.Notes = append(s.Notes, "The story starts at "+stamp(t.since)+".")
	}
	var ready, going int
	var waiting []*pb.PodState
	nodes := map[string]bool{}
	pods := slices.DeleteFunc(world.Sorted(t.pods), func(m *member) bool { return !alive(m.pod) })
	for _, m := range pods {
		if name := m.pod.GetNodeName(); name != "" {
			nodes[name] = true
		}
		if m.pod.GetReady() {
			ready++
		}
		if w.MachineOfNode(w.NodeNamed(m.pod.GetNodeName())).Going() {
			going++
		}
		if state := w.Pods[m.pod.GetUid()]; state.GetPendingSince() != nil && !state.GetDisplaced() {
			waiting = append(waiting, state)
		}
	}
	clauses := []string{"has no pods"}
	if len(pods) > 0 {
		clauses[0] = fmt.Sprintf("has %s, %d of them Ready, on %s", model.Count(len(pods), "pod"), ready, model.Count(len(nodes), "node"))
	}
	clauses = append(clauses, describeEvictions(s.Evictions))
	if going > 0 {
		clauses = append(clauses, "nodes that are leaving hold "+model.Count(going, "pod"))
	}
	if len(waiting) > 0 {
		oldest := slices.MinFunc(waiting, func(a, b *pb.PodState) int { return cmp.Compare(a.GetPendingSequence(), b.GetPendingSequence()) })
		clauses = append(clauses, fmt.Sprintf("%s pending, of which %s has waited longest, for %s: %s", model.Count(len(waiting), "pod"),
			oldest.GetPod().GetName(), Span(max(now.Sub(oldest.GetPendingSince().AsTime()), 0)), Waiting(w, oldest, now, staleAfter)))
	}
	s.Summary = model.Printable(strings.Join(clauses, "; "))
	return s
}
