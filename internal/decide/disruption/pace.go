package disruption

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"time"

	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// A pod that has been unready for long is broken, and must not stop every drain for good. It counts
// for longer in its own workload, so that successors that never become Ready halt the evictions of the rest.
const (
	countsInCluster  = 10 * time.Minute
	countsInWorkload = time.Hour
	// A pod that is still unready after this long is not just starting.
	slowStart = 5 * time.Minute
)

// Paced reports whether the evictions for a reason are Joiner's own choice, and so keep the pace.
func Paced(reason pb.RetirementReason) bool {
	return Voluntary(reason) && !Forceful(reason) && reason != Empty
}

// Pace counts the pods that are unready, in the cluster and in each workload. The scheduler asks it before a move, and the steward before each eviction.
type Pace struct {
	cluster   readiness
	workloads map[model.WorkloadKey]*readiness
	// byOwner saves naming the workload of each replica.
	byOwner map[*pb.Owner]*readiness
}

// readiness counts pods. The stuck and the refused ones are unready too.
type readiness struct{ pods, unready, stuck, refused int }

// most is how many pods may be unready at once. A share that is less than one pod allows one.
func (r *readiness) most(percent int32) int {
	if percent == 0 {
		return math.MaxInt32
	}
	return max(r.pods*int(percent)/100, 1)
}

// NewPace counts a world's pods. Terminating ones are left out, as their successors count in their place.
func NewPace(w *world.World, clock *Clock) *Pace {
	p := &Pace{workloads: map[model.WorkloadKey]*readiness{}, byOwner: map[*pb.Owner]*readiness{}}
	for _, state := range w.Pods {
		pod := state.GetPod()
		if pod.GetDeleting() || model.Finished(pod) || model.Overhead(pod) {
			continue
		}
		// A queue of Jobs can wait all day, and no one is the worse served for it.
		if !pod.GetReady() && model.Finite(pod) {
			continue
		}
		own, since := p.of(pod), cmp.Or(pod.GetUnreadyAt(), pod.GetCreatedAt())
		own.pods++
		if !pod.GetReady() && clock.Within(since, countsInWorkload) {
			own.unready++
			if state.GetRefusal() != "" {
				own.refused++
			}
			if !clock.Within(since, slowStart) {
				own.stuck++
			}
		}
		// A pod that nothing fits holds up only its own workload.
		if state.GetRefusal() != "" {
			continue
		}
		p.cluster.pods++
		if !pod.GetReady() && clock.Within(since, countsInCluster) {
			p.cluster.unready++
		}
	}
	return p
}

func (p *Pace) of(pod *pb.Pod) *readiness {
	if known := p.byOwner[pod.GetOwner()]; known != nil {
		return known
	}
	key := model.Workload(pod)
	if p.workloads[key] == nil {
		p.workloads[key] = &readiness{}
	}
	if pod.GetOwner() != nil {
		p.byOwner[pod.GetOwner()] = p.workloads[key]
	}
	return p.workloads[key]
}

// Limits are the shares that may be unready. Settings and retirements both have them.
type Limits interface {
	GetMaxUnreadyPercent() int32
	GetMaxWorkloadUnreadyPercent() int32
}

// Allows reports whether a pod may be evicted now. Evicting one that is not Ready harms no one.
func (p *Pace) Allows(pod *pb.Pod, limits Limits) bool {
	cluster, workload := p.AtOnce(pod, limits)
	return !pod.GetReady() || model.Overhead(pod) || p.cluster.unready < cluster && p.of(pod).unready < workload
}

// Blocked reports whether pods that nothing fits use up all that a pod's workload may have unready.
func (p *Pace) Blocked(pod *pb.Pod, limits Limits) bool {
	_, workload := p.AtOnce(pod, limits)
	return p.of(pod).refused >= workload
}

// Keeps says why a node's drain would not get far. Some workload is always in a rollout, so only stuck pods count against theirs.
// Only a move for price or preference waits for the whole cluster. Any other boots its replacements meanwhile.
func (p *Pace) Keeps(pods iter.Seq[*pb.PodState], reason pb.RetirementReason, limits Limits) Stay {
	first := ""
	for state := range pods {
		pod := state.GetPod()
		if !Paced(reason) || p.Allows(pod, limits) || pod.GetDeleting() {
			continue
		}
		cluster, workload := p.AtOnce(pod, limits)
		if Optional(reason) && p.cluster.unready >= cluster {
			return Stay{RuleUnready, "too many of the cluster's pods are not Ready for Joiner to evict more"}
		}
		if name := model.Workload(pod).String(); p.of(pod).stuck >= workload && (first == "" || name < first) {
			first = name
		}
	}
	if first == "" {
		return Stay{}
	}
	return Stay{RuleUnready, fmt.Sprintf("too many pods of %s are not Ready for Joiner to evict more", first)}
}

// Evicting counts a pod that is being evicted, and whose successor has not been made yet. Counted says that the world still has it running.
func (p *Pace) Evicting(pod *pb.Pod, counted bool) {
	for _, r := range []*readiness{&p.cluster, p.of(pod)} {
		r.unready++
		if !counted {
			r.pods++
		}
	}
}

// Missing counts an evicted pod that still has no successor. It counts for as long as a broken pod would.
func (p *Pace) Missing(pod *pb.Pod, counted bool, lasted time.Duration) {
	if lasted < countsInCluster {
		p.Evicting(pod, counted)
		return
	}
	if lasted < countsInWorkload {
		p.of(pod).unready++
	}
	if !counted {
		p.of(pod).pods++
	}
}

// Stranded counts an evicted pod's successor that nothing fits. Unlike other such pods, it counts in the cluster too.
func (p *Pace) Stranded(lasted time.Duration) {
	if lasted < countsInCluster {
		p.cluster.pods++
		p.cluster.unready++
	}
}

// AtOnce returns how many pods may be unready at once: in the cluster, and in a pod's workload.
func (p *Pace) AtOnce(pod *pb.Pod, limits Limits) (cluster, workload int) {
	return p.cluster.most(limits.GetMaxUnreadyPercent()), p.of(pod).most(limits.GetMaxWorkloadUnreadyPercent())
}
