package move

import (
	"maps"

	"joiner.sh/joiner/internal/decide/disruption"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

const (
	// These keep a move within one message.
	maxMoveNodes = 200
	maxMovePods  = 2000
	// maxWaves is how many times over the moves under way may use what a PodDisruptionBudget or the pace allows at once.
	// At about a minute each, they fit in a move's time.
	maxWaves = 8
)

// bottleneck lets only so many pods be evicted at once: a PodDisruptionBudget, or the pace of a workload or of the whole cluster.
type bottleneck struct {
	budget   *pb.PodBudget
	workload model.WorkloadKey
	atOnce   int
}

// queues counts the pods that wait at each bottleneck.
type queues map[bottleneck]int

func (q queues) add(s *search, pod *pb.Pod) {
	for _, budget := range s.PodBudgets().Covering(pod) {
		q[bottleneck{budget: budget, atOnce: int(max(budget.GetAllowed(), 1))}]++
	}
	cluster, workload := s.pace().AtOnce(pod, s.Settings)
	q[bottleneck{atOnce: cluster}]++
	q[bottleneck{workload: model.Workload(pod), atOnce: workload}]++
}

// underWayQueues counts the pods that the moves under way have yet to evict.
func underWayQueues(s *search) queues {
	q := queues{}
	for _, state := range s.World.Moves {
		for _, destination := range state.GetMove().GetDestinations() {
			for _, uid := range destination.GetPodUids() {
				if pod := s.World.Pods[uid].GetPod(); pod != nil && !pod.GetDeleting() {
					q.add(s, pod)
				}
			}
		}
	}
	return q
}

// queuesOf counts a candidate's pods, once.
func (s *search) queuesOf(c *candidate) queues {
	if c.queues == nil {
		c.queues = queues{}
		for _, pod := range c.pods {
			c.queues.add(s, pod.Pod.Pod)
		}
	}
	return c.queues
}

// overflows reports whether some more pods would make a drain likely to outlast its move. A node that has a bottleneck to itself may always go.
func (q queues) overflows(more queues) bool {
	for b, n := range more {
		if q[b] > 0 && (q[b]+n-1)/maxWaves >= b.atOnce {
			return true
		}
	}
	return false
}

// allowed returns the first candidates that the budgets and the size of a move allow.
func (s *search) allowed(candidates []*candidate, reason pb.RetirementReason) []*candidate {
	var nodes []*candidate
	allowances, waiting, pods := map[string]*disruption.Allowance{}, queues{}, 0
	if !disruption.Forceful(reason) {
		maps.Copy(waiting, s.underWay)
	}
	for _, c := range candidates {
		if len(nodes) == maxMoveNodes || len(nodes) > 0 && pods+len(c.pods) > maxMovePods {
			break
		}
		if allowances[c.Pool()] == nil {
			allowances[c.Pool()] = new(*s.Allowance(c.Pool(), reason))
		}
		if !allowances[c.Pool()].Has(c.Node) {
			continue
		}
		if waiting.overflows(s.queuesOf(c)) {
			if len(nodes) == 0 && c.stay.None() {
				c.stay = notYet("other moves have yet to evict pods that its own would have to wait for")
			}
			continue
		}
		allowances[c.Pool()].Take(c.Node)
		nodes, pods = append(nodes, c), pods+len(c.pods)
		for b, n := range c.queues {
			waiting[b] += n
		}
	}
	return nodes
}
