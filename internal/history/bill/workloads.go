package bill

import (
	"strings"
	"time"

	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// workloads works out from their pods what workloads are doing. The log holds no Deployment or StatefulSet itself.
type workloads struct {
	byName map[workloadName]*workload
	pods   map[string]revision // by UID
}

type workloadName struct{ namespace, kindAndName string }

type workload struct {
	// revisions counts its pods that have not finished, by the hash of their template.
	revisions map[string]int
	newest    string // the revision that was seen last
	// These are when it last went from no pods to some, and when pods of two revisions last overlapped or followed one another.
	startedAt, rolledAt time.Time

	// evicted counts the pods that are losing their nodes, and have not been bought new ones.
	evicted    int
	evictedFor string
	evictedAt  time.Time
}

type revision struct {
	of   *workload
	hash string
}

func newWorkloads(w *world.World) workloads {
	all := workloads{byName: map[workloadName]*workload{}, pods: map[string]revision{}}
	for _, state := range world.Sorted(w.Pods) {
		all.add(state.GetPod(), time.Time{})
	}
	return all
}

func (all workloads) of(pod *pb.Pod) (workloadName, *workload) {
	name := workloadName{pod.GetNamespace(), kindAndName(pod)}
	if all.byName[name] == nil {
		all.byName[name] = &workload{revisions: map[string]int{}}
	}
	return name, all.byName[name]
}

// observe takes a pod that was updated or deleted.
func (all workloads) observe(w *world.World, uid string) {
	pod := w.Pods[uid].GetPod()
	counted, seen := all.pods[uid]
	switch {
	case !seen && pod != nil && known(w):
		all.add(pod, w.Time)
	case !seen && pod != nil: // The first sync lists pods of any age.
		all.add(pod, time.Time{})
	case seen && (pod == nil || model.Finished(pod)):
		if len(counted.of.revisions) > 1 {
			counted.of.rolledAt = w.Time
		}
		counted.of.revisions[counted.hash]--
		if counted.of.revisions[counted.hash] == 0 {
			delete(counted.of.revisions, counted.hash)
		}
		delete(all.pods, uid)
	}
}

func (all workloads) add(pod *pb.Pod, now time.Time) {
	if model.Finished(pod) || model.Overhead(pod) {
		return
	}
	_, of := all.of(pod)
	hash := model.Revision(pod)
	if len(of.revisions) == 0 {
		of.startedAt = now
	}
	if of.newest != "" && of.newest != hash {
		of.rolledAt = now
	}
	of.newest = hash
	of.revisions[hash]++
	all.pods[pod.GetUid()] = revision{of, hash}
}

// evict notes that a pod is losing its node, so that a node for its successor is put down to the same cause.
func (all workloads) evict(pod *pb.Pod, cause string, now time.Time) {
	_, of := all.of(pod)
	if of.evictedFor != cause || !lately(of.evictedAt, now) {
		of.evicted = 0
	}
	of.evicted, of.evictedFor, of.evictedAt = of.evicted+1, cause, now
}

func lately(then, now time.Time) bool { return now.Sub(then) <= together }

// growing says why a pod needs a node.
func (all workloads) growing(pod *pb.Pod, now time.Time) string {
	name, of := all.of(pod)
	switch {
	case of.evicted > 0 && lately(of.evictedAt, now):
		of.evicted--
		return of.evictedFor
	case name.runsToAnEnd():
		return "run of " + name.String()
	case lately(of.rolledAt, now):
		return "rollout of " + name.String()
	case lately(of.startedAt, now):
		return "start of " + name.String()
	default:
		return "scale-up of " + name.String()
	}
}

// shrinking says why a pod of an account has left its node.
func (all workloads) shrinking(account Account, now time.Time) string {
	name := workloadName{account.Namespace, account.Workload}
	switch of := all.byName[name]; {
	case of == nil || name.runsToAnEnd():
		return "end of " + name.String()
	case lately(of.rolledAt, now):
		return "rollout of " + name.String()
	default:
		return "scale-down of " + name.String()
	}
}

func (n workloadName) runsToAnEnd() bool {
	kind, _, _ := strings.Cut(n.kindAndName, "/")
	return kind == "Job" || kind == "CronJob" || kind == "Pod"
}

func (n workloadName) String() string {
	kind, name, _ := strings.Cut(n.kindAndName, "/")
	return kind + " " + n.namespace + "/" + name
}
