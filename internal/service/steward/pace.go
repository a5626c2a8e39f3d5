package steward

import (
	"maps"
	"slices"
	"time"

	"joiner.sh/joiner/internal/decide/disruption"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// successorWait is how long a controller has to make a pod's successor, once it can. After that it is taken to want none.
const successorWait = 30 * time.Second

// vacancies holds, for each workload, the paced evictions whose successors are not Ready yet.
// Until the log shows a successor, or while nothing fits it, nothing else would count the pod as unready.
type vacancies map[model.WorkloadKey]*vacancy

type vacancy struct {
	evicted []eviction // oldest first
	// known has the UIDs of the workload's pods at the latest pass. Any other is a successor.
	known map[string]bool
}

type eviction struct {
	pod *pb.Pod
	// The eviction was decided on at since, and the wait for a successor ends at until.
	since, until time.Time
	successor    string // a UID
}

// keepsPace reports whether a pod may be evicted now. If so, it counts as unready from here on.
func (d draining) keepsPace(pod *pb.Pod) bool {
	retirement := d.machine.State.GetRetirement()
	unpaced := retirement.GetMaxUnreadyPercent()+retirement.GetMaxWorkloadUnreadyPercent() == 0
	// An interruption leaves no time to wait.
	if unpaced || !pod.GetReady() || model.Overhead(pod) || d.machine.Interrupted() || d.machine.Stopping() {
		return true
	}
	if a := d.attempts[d.eviction(pod).task().key]; a != nil && !d.reached(a.next) {
		return true // It is backing off, and will not be asked for in this pass.
	}
	if d.vacancies.has(pod) {
		return true // An earlier call got no answer, so it counts already.
	}
	if !d.pace().Allows(pod, retirement) {
		d.tellPaced()
		// That can last for an hour, and the drain would use up its pool's budget all the while.
		if d.pace().Blocked(pod, retirement) && !d.forced() && d.reached(d.since.Add(slowPace)) {
			d.objection = "nothing fits other pods of " + model.Workload(pod).String() + ", so Joiner evicts no more of them"
		}
		return false
	}
	d.pace().Evicting(pod, true)
	d.vacate(pod)
	return true
}

// slowPace is how long a drain has gone on before an Event says that the pace holds it. Any drain waits for a while.
const slowPace = 5 * time.Minute

func (d draining) tellPaced() {
	if d.toldPaced || !d.reached(d.since.Add(slowPace)) {
		return
	}
	d.toldPaced = true
	const message = "Waiting to evict more pods: too many in the cluster, or in their workloads, are not Ready"
	d.narrator.tell(Notice{About: aboutNode(d.node), Warning: true, Reason: reasonDrainBlocked, Message: message, At: d.now}, message)
}

func (p *pass) vacate(pod *pb.Pod) {
	key := model.Workload(pod)
	if p.vacancies[key] == nil {
		p.vacancies[key] = &vacancy{}
		p.vacancies[key].known = livePods(p.w, p.vacancies)[key]
	}
	p.vacancies[key].evicted = append(p.vacancies[key].evicted, eviction{pod: pod, since: p.now, until: p.now.Add(successorWait)})
}

func (v vacancies) has(pod *pb.Pod) bool {
	open := v[model.Workload(pod)]
	return open != nil && slices.ContainsFunc(open.evicted, func(e eviction) bool { return e.pod.GetUid() == pod.GetUid() })
}

// cancel forgets an eviction that was not granted.
func (v vacancies) cancel(pod *pb.Pod) {
	if open := v[model.Workload(pod)]; open != nil {
		open.evicted = slices.DeleteFunc(open.evicted, func(e eviction) bool { return e.pod.GetUid() == pod.GetUid() })
	}
}

// inheritVacancies finds the StatefulSets' pods that an earlier steward evicted. They get no successors until they have gone.
func (p *pass) inheritVacancies() {
	for _, uid := range slices.Sorted(maps.Keys(p.drains)) {
		node := p.w.Nodes[uid]
		if !disruption.Paced(p.w.MachineOfNode(node).State.GetRetirement().GetReason()) {
			continue
		}
		for state := range p.w.PodsOn(node.GetName()) {
			if pod := state.GetPod(); pod.GetDeleting() && model.Stateful(pod) && !p.vacancies.has(pod) {
				p.vacate(pod)
			}
		}
	}
}

// fillVacancies finds the evicted pods' successors, and forgets the evictions that no longer count.
func (p *pass) fillVacancies() {
	p.inheritVacancies()
	if len(p.vacancies) == 0 {
		return
	}
	live := livePods(p.w, p.vacancies)
	for key, open := range p.vacancies {
		for _, uid := range slices.Sorted(maps.Keys(live[key])) {
			if open.known[uid] {
				continue
			}
			pod := p.w.Pods[uid].GetPod()
			if i := slices.IndexFunc(open.evicted, func(e eviction) bool { return e.awaits(pod) && p.replaceable(e) }); i >= 0 {
				open.evicted[i].successor = uid
			} else if !pod.GetReady() && slices.ContainsFunc(open.evicted, func(e eviction) bool { return e.awaits(pod) }) {
				delete(live[key], uid) // The log can show a successor before the eviction, so the next pass looks at it again.
			}
		}
		open.known = live[key]
		for i, e := range open.evicted {
			call := p.attempts[Evict{PodOnNode: PodOnNode{Pod: e.pod}}.task().key]
			if call != nil && call.running || model.Stateful(e.pod) && p.w.Pods[e.pod.GetUid()].GetPod().GetDeleting() {
				open.evicted[i].until = p.now.Add(successorWait)
			}
		}
		open.evicted = slices.DeleteFunc(open.evicted, func(e eviction) bool {
			if e.successor != "" {
				successor := p.w.Pods[e.successor].GetPod()
				return successor == nil || successor.GetReady() && !p.doomed(successor) || successor.GetDeleting() || model.Finished(successor)
			}
			return p.reached(e.until)
		})
		if len(open.evicted) == 0 {
			delete(p.vacancies, key)
		}
	}
}

// doomed reports whether a pod will end with its node, as one does that tolerates the taint and lands on a drained node.
func (p *pass) doomed(pod *pb.Pod) bool { return p.ending().nodes[pod.GetNodeName()] }

// awaits reports whether a new pod of the workload could be the successor that an eviction lacks. In a StatefulSet that has the same name.
func (e eviction) awaits(pod *pb.Pod) bool {
	return e.successor == "" && (!model.Stateful(e.pod) || pod.GetName() == e.pod.GetName())
}

// replaceable reports whether an evicted pod can have a successor yet. One that comes too soon was made for another reason.
func (p *pass) replaceable(e eviction) bool {
	now := p.w.Pods[e.pod.GetUid()].GetPod()
	return now == nil || now.GetDeleting() && !model.Stateful(now)
}

// livePods returns the UIDs of the pods of the workloads that have vacancies.
func livePods(w *world.World, of vacancies) map[model.WorkloadKey]map[string]bool {
	live, byOwner := map[model.WorkloadKey]map[string]bool{}, map[*pb.Owner]map[string]bool{}
	for key := range of {
		live[key] = map[string]bool{}
	}
	for uid, state := range w.Pods {
		pod := state.GetPod()
		uids, known := byOwner[pod.GetOwner()]
		if !known || pod.GetOwner() == nil {
			uids = live[model.Workload(pod)]
			byOwner[pod.GetOwner()] = uids
		}
		if uids != nil {
			uids[uid] = true
		}
	}
	return live
}

func (p *pass) countUnready() *disruption.Pace {
	pace := disruption.NewPace(p.w, &disruption.Clock{Now: p.now})
	for _, open := range p.vacancies {
		for _, e := range open.evicted {
			switch now := p.w.Pods[e.pod.GetUid()].GetPod(); {
			case e.successor == "":
				pace.Missing(e.pod, now != nil && !now.GetDeleting(), p.now.Sub(e.since))
			case p.w.Pods[e.successor].GetRefusal() != "":
				pace.Stranded(p.now.Sub(e.since))
			case p.w.Pods[e.successor].GetPod().GetReady(): // It is doomed.
				pace.Missing(e.pod, true, p.now.Sub(e.since))
			}
		}
	}
	return pace
}
