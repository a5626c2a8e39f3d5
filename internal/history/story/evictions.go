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

const (
	// A pod that is Ready later than this after an eviction is not taken for the evicted one's successor.
	succeedWithin = time.Hour
	// The API server's clock dates a successor, to the second, and NATS' clock an eviction, once the watcher has seen it.
	clockSlack = 30 * time.Second

	// reasonDead is the one loss that ends without a trace, when the node is Ready again.
	reasonDead = "dead"
)

// Evictions is how many of a workload's pods were evicted for one reason.
type Evictions struct {
	// Reason is a retirement's, "terminated" for an instance that ended without one, or "dead" for a node that was no longer Ready.
	Reason string `json:"reason"`
	Pods   int    `json:"pods"`
}

// loss is why a pod's node is going. The log records no single eviction, so a pod that goes while it has a loss counts as evicted.
type loss struct{ reason, text string }

// lossOf takes what was known before, since the world forgets an instance as soon as it ends.
func lossOf(w *world.World, pod *pb.Pod, known loss) loss {
	m := w.MachineOfNode(w.NodeNamed(pod.GetNodeName()))
	switch retirement := m.State.GetRetirement(); {
	case retirement != nil:
		reason := ReasonWord(retirement.GetReason())
		return loss{reason, because("the node was retired"+inMove(retirement)+" ("+reason+")", retirement.GetMessage())}
	case m.Interrupted():
		return loss{ReasonWord(pb.RetirementReason_RETIREMENT_REASON_INTERRUPTED), "AWS took the instance away"}
	case m.Phase() == world.Terminated || m.Stopping():
		return cmp.Or(known, loss{"terminated", "its instance was stopped or terminated from outside Joiner"})
	case model.Dead(m.Node) && m.Boot == nil:
		return loss{reasonDead, "the node was dead (" + m.Node.GetAilment().GetCondition() + ")"}
	case m.State == nil && (m.Node == nil || known.reason != reasonDead):
		return known
	default:
		return loss{}
	}
}

// evictions counts a workload's evicted pods, and matches them with their successors.
type evictions struct {
	byReason map[string]int
	// unreplaced is in order of time.
	unreplaced []eviction
}

type eviction struct {
	name string
	at   time.Time
}

// add returns the step's text. Succeeded says that the pod's successor is Ready already.
func (e *evictions) add(pod *pb.Pod, why loss, succeeded bool, now time.Time) string {
	if e.byReason == nil {
		e.byReason = map[string]int{}
	}
	e.byReason[why.reason]++
	e.expire(now)
	text := fmt.Sprintf("pod %s was evicted from %s: %s", pod.GetName(), pod.GetNodeName(), why.text)
	if succeeded {
		return text + "; its successor was Ready first"
	}
	e.unreplaced = append(e.unreplaced, eviction{pod.GetName(), now})
	return text
}

func (e *evictions) expire(now time.Time) {
	e.unreplaced = slices.DeleteFunc(e.unreplaced, func(old eviction) bool { return now.Sub(old.at) > succeedWithin })
}

// succeed takes a pod that is Ready for the first time. It returns a step's text if the pod replaces an evicted one, or else "".
func (e *evictions) succeed(pod *pb.Pod, now time.Time) string {
	e.expire(now)
	i := slices.IndexFunc(e.unreplaced, func(old eviction) bool {
		if model.Stateful(pod) {
			return old.name == pod.GetName()
		}
		return old.at.Sub(pod.GetCreatedAt().AsTime()) <= clockSlack
	})
	if i < 0 {
		return ""
	}
	old := e.unreplaced[i]
	e.unreplaced = slices.Delete(e.unreplaced, i, i+1)
	return fmt.Sprintf("pod %s is Ready on %s, %s after %s was evicted", pod.GetName(), pod.GetNodeName(), Span(now.Sub(old.at)), old.name)
}

// counts puts the commonest reason first.
func (e *evictions) counts() []Evictions {
	var all []Evictions
	for reason, pods := range e.byReason {
		all = append(all, Evictions{reason, pods})
	}
	slices.SortFunc(all, func(a, b Evictions) int { return cmp.Or(cmp.Compare(b.Pods, a.Pods), cmp.Compare(a.Reason, b.Reason)) })
	return all
}

func describeEvictions(counts []Evictions) string {
	var total int
	var reasons []string
	for _, count := range counts {
		total, reasons = total+count.Pods, append(reasons, fmt.Sprint(count.Pods, " ", count.Reason))
	}
	if total == 0 {
		return "it has had no eviction"
	}
	return fmt.Sprintf("it has had %s (%s)", model.Count(total, "eviction"), strings.Join(reasons, ", "))
}
