package promises

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Service is what promise 7 owes to those who did nothing wrong.
type Service struct {
	// Ordinary picks the pods that a sound pool can serve at any time.
	Ordinary func(*corev1.Pod) bool
	// Within is the longest that such a pod may wait for a node, and an interrupted node for its drain.
	Within time.Duration
}

type span struct{ from, to time.Time }

// Outage takes a time in which Joiner, or what it needs, was harmed. A wait starts again at its end.
// What a pod, a pool or a node does is no outage.
func (j *Judge) Outage(from, to time.Time) { j.outages = append(j.outages, span{from, to}) }

// Interrupted takes AWS's warning that it will reclaim an instance. It excuses the instance, whose drain is then due.
func (j *Judge) Interrupted(now time.Time, id string) {
	j.Excuse(id)
	if in := j.instance(id); in.interruptedAt.IsZero() && in.pool != "" && in.initialized && !in.ended() && !disrupted(in.node) {
		in.interruptedAt = now
	}
}

// Served checks promise 7 over all that has happened. It goes through every pod, so call it seldom.
func (j *Judge) Served(now time.Time, owed Service) (found []Breach) {
	for _, p := range j.pods {
		// A pod that was made with a node's name never waited.
		if p.waitedUntil.Equal(p.createdAt) || p.daemon() || !owed.Ordinary(p.Pod) {
			continue
		}
		j.judged[Starved] = true
		if waited := j.longestCalm(p.createdAt, earliest(now, p.waitedUntil)); waited > owed.Within {
			found = append(found, breach(Starved, "pod %s waited for a node for over %s", p.Name, owed.Within))
		}
	}
	for _, in := range j.instances {
		if in.interruptedAt.IsZero() {
			continue
		}
		j.judged[Unheeded] = true
		if waited := j.longestCalm(in.interruptedAt, earliest(now, in.heededAt, in.endedAt)); waited > owed.Within {
			found = append(found, breach(Unheeded, "%s was interrupted, and not tainted within %s", in.id, owed.Within))
		}
	}
	return found
}

// longestCalm returns the longest stretch between two times that no outage broke.
func (j *Judge) longestCalm(from, to time.Time) (longest time.Duration) {
	starts := []time.Time{from}
	for _, o := range j.outages {
		if o.to.After(from) {
			starts = append(starts, o.to)
		}
	}
	for _, start := range starts {
		end := to
		for _, o := range j.outages {
			if o.to.After(start) && o.from.Before(end) {
				end = o.from
			}
		}
		longest = max(longest, end.Sub(start))
	}
	return longest
}

// earliest passes over the other times that are zero.
func earliest(first time.Time, others ...time.Time) time.Time {
	for _, t := range others {
		if !t.IsZero() && t.Before(first) {
			first = t
		}
	}
	return first
}
