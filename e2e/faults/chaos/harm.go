package main

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"joiner.sh/joiner/e2e/faults/promises"
	"joiner.sh/joiner/e2e/stack/ec2sim/control"
	"joiner.sh/joiner/internal/model"
)

// The bounds of promises 7 and 8, for the flags in compose.yaml.
var (
	owed = promises.Service{
		Within:   45 * time.Second,
		Ordinary: func(pod *corev1.Pod) bool { return strings.HasPrefix(pod.Name, openPool+"-") },
	}
	waste = promises.Limits{Wait: time.Minute, Rounds: 2, Pause: time.Minute, LongestPause: time.Hour, Slack: 30 * time.Second}
)

const (
	// deregistrationDelay is within the time that compose.yaml gives a load balancer.
	deregistrationDelay = time.Second
	// viewLag is how far Joiner's view may be behind Kubernetes.
	viewLag = 5 * time.Second
	// watchLag is how far the witness may be. A termination is judged on the writes that it saw up to this much later.
	watchLag = time.Second
)

// A trialCase is something that must happen if a check is to prove anything.
type trialCase string

const (
	idleVolume      trialCase = "a pod end beside its local volume"
	webEvicted      trialCase = "a web pod evicted"
	tolerantEvicted trialCase = "a pod evicted that tolerates every taint"
	ebsEvicted      trialCase = "a pod with an EBS volume evicted"
	budgetAtStake   trialCase = "Joiner take a Ready pod of a PodDisruptionBudget"
	jobFinished     trialCase = "a Job's pod finish"
	targetEnded     trialCase = "a load balancer's target terminated"
	unusedNode      trialCase = "an instance without a pod"
	ordinaryPod     trialCase = "an ordinary pod wait for a node"
	interruptedNode trialCase = "a node interrupted"
	boughtInVain    trialCase = "an instance bought in vain"
	givenUp         trialCase = "a node given up while its pod waited"
	darkLaunch      trialCase = "a launch in the dark zone"
	lostRequest     trialCase = "the load balancer lose a request"
)

var (
	everyRun = []trialCase{idleVolume, webEvicted, tolerantEvicted, budgetAtStake, jobFinished, targetEnded, unusedNode, ordinaryPod}

	evictionOf = map[string]trialCase{webPool: webEvicted, tolerantApp: tolerantEvicted, ebsApp: ebsEvicted}
	caseOf     = map[promises.Check]trialCase{
		promises.Irreplaceable: idleVolume, promises.BelowBudget: budgetAtStake, promises.Starved: ordinaryPod, promises.Unheeded: interruptedNode,
		promises.KeptIdle: unusedNode, promises.BoughtAgain: boughtInVain, promises.Untold: givenUp,
	}
)

// A step tells the judge of promises 5 to 8 one thing.
type step struct {
	at   time.Time
	tell func() []promises.Breach
}

// checkHarm checks promises 5 to 8. EC2's calls have no place in etcd's order, so the clock merges the two.
func (j *judge) checkHarm() {
	harm := promises.NewJudge()
	steps := slices.Concat(j.kubernetesSteps(harm), j.ec2Steps(harm))
	slices.SortStableFunc(steps, func(a, b step) int { return a.at.Compare(b.at) })
	var found []promises.Breach
	for _, s := range steps {
		if !s.at.After(j.takenAt) {
			found = append(found, s.tell()...)
		}
	}
	for _, outage := range j.outages {
		harm.Outage(outage.from, outage.to)
	}
	for _, lost := range j.amnesia {
		harm.LostLog(lost.to)
	}
	for _, b := range slices.Concat(found, harm.Served(j.takenAt, owed), harm.Waste(j.takenAt, waste)) {
		j.report(invariant(b.Check.Promise()), "%s", b.Detail)
	}
	for check, c := range caseOf {
		j.met[c] = harm.Judged(check)
	}
}

// actAt takes each outage to begin a new term, as Kubernetes does not show which steward acted.
func (j *judge) actAt(at time.Time) promises.Act {
	act := promises.Act{At: at, Knew: at.Add(-viewLag)}
	for _, outage := range j.outages {
		if outage.from.Before(at) {
			act.Term++
		}
	}
	return act
}

func (j *judge) kubernetesSteps(harm *promises.Judge) (steps []step) {
	for _, w := range j.writes {
		steps = append(steps, step{w.seenAt, func() (found []promises.Breach) {
			if pod := w.pod(); pod != nil && evicted(pod) {
				found = harm.Removed(j.actAt(w.seenAt), pod.UID)
				if c, wanted := evictionOf[pod.Labels["app"]]; wanted {
					j.met[c] = true
				}
			} else if pod != nil && pod.Status.Phase == corev1.PodSucceeded && pod.DeletionTimestamp == nil {
				j.met[jobFinished] = true
			}
			harm.Saw(w.seenAt, w.object, !w.gone)
			return found
		}})
	}
	return steps
}

// evicted goes by the condition that the eviction API sets just before it deletes a pod. Only Joiner calls that API here.
func evicted(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.DisruptionTarget && c.Reason == "EvictionByEvictionAPI"
	})
}

func (j *judge) ec2Steps(harm *promises.Judge) (steps []step) {
	for _, instance := range j.instances {
		if j.stranger(instance.ID) {
			continue
		}
		if instance.Zone == darkZone && covers(j.darkness, instance.NodeName, instance.LaunchTime) {
			j.met[darkLaunch] = true
		}
		steps = append(steps, step{instance.LaunchTime, func() []promises.Breach {
			harm.Launched(instance.LaunchTime, instance.ID, instance.Tags[model.TagPool])
			return nil
		}})
		if at, interrupted := j.interrupted[instance.ID]; interrupted {
			steps = append(steps, step{at, func() []promises.Breach {
				harm.Interrupted(at, instance.ID)
				return nil
			}})
		}
		if at, terminated := j.terminatedAt[instance.NodeName]; terminated {
			steps = append(steps, step{at.Add(watchLag), func() []promises.Breach { return harm.Terminated(j.actAt(at.Add(watchLag)), instance.ID) }})
		}
	}
	return steps
}

// checkTraffic looks for requests that went to an instance after Joiner had chosen to end it.
// It names only the first, since such a fault strikes at every termination.
func (j *judge) checkTraffic() {
	j.met[lostRequest] = j.traffic.Lost > 0
	var first control.Instance
	for _, target := range j.traffic.Targets {
		instance := j.byID[target.InstanceID]
		_, interrupted := j.interrupted[instance.ID]
		if j.terminatedAt[instance.NodeName].IsZero() || interrupted || instance.Zone == darkZone && len(j.darkness) > 0 {
			continue
		}
		if target.Requests > 0 {
			j.met[targetEnded] = true
		}
		if target.Lost > 0 && (first.ID == "" || j.terminatedAt[instance.NodeName].Before(j.terminatedAt[first.NodeName])) {
			first = instance
		}
	}
	if first.ID != "" {
		j.report(retiredSafely, "%s was terminated while the load balancer still sent it requests", first.ID)
	}
}
