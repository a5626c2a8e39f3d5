package steward

import (
	"slices"
	"time"

	"joiner.sh/joiner/internal/decide/disruption"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// successorWait is how long a controller has to make a pod's successor, once it can. After that it is taken to want none.
const successorWait = 30 * time.Second

// vacancies holds, for each workload, the paced evictions whose successors the log does not show yet.
// Until it does, nothing else would count those pods as unready.
type vacancies map[model.WorkloadKey]*vacancy

type vacancy struct {
	evicted []eviction // oldest first
	// known has the UIDs of the workload's pods at the latest pass. Any other is a successor.
	known map[string]bool
}

type eviction struct {
	pod *pb.Pod
	// until is when the wait for its successor ends.
	until time.Time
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
	if !d.pace().Allows(pod, retirement) {
		return false
	}
	d.pace().Evicting(pod, true)
	key := model.Workload(pod)
	if d.vacancies[key] == nil {
		d.vacancies[key] = &vacancy{}
		d.vacancies[key].known = livePods(d.w, d.vacancies)[key]
	}
	d.vacancies[key].evicted = append(d.vacancies[key].evicted, eviction{pod, d.now.Add(successorWait)})
	return true
}

// cancel forgets an eviction that was not granted.
func (v vacancies) cancel(pod *pb.Pod) {
	if open := v[model.Workload(pod)]; open != nil {
		open.evicted = slices.DeleteFunc(open.evicted, func(e eviction) bool { return e.pod.GetUid() == pod.GetUid() })
	}
}

// fillVacancies lets each new pod end its workload's oldest vacancy.
func (p *pass) fillVacancies() {
	if len(p.vacancies) == 0 {
		return
	}
	live := livePods(p.w, p.vacancies)
	for key, open := range p.vacancies {
		for uid := range live[key] {
			if !open.known[uid] && len(open.evicted) > 0 {
				open.evicted = open.evicted[1:]
			}
		}
		open.known = live[key]
		for i, e := range open.evicted {
			if model.ComesBack(e.pod) && p.w.Pods[e.pod.GetUid()] != nil { // Its successor is made only once it has gone.
				open.evicted[i].until = p.now.Add(successorWait)
			}
		}
		open.evicted = slices.DeleteFunc(open.evicted, func(e eviction) bool { return p.reached(e.until) })
		if len(open.evicted) == 0 {
			delete(p.vacancies, key)
		}
	}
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
			now := p.w.Pods[e.pod.GetUid()].GetPod()
			pace.Evicting(e.pod, now != nil && !now.GetDeleting())
		}
	}
	return pace
}
