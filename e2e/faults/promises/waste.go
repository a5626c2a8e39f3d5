package promises

import (
	"slices"
	"time"

	"joiner.sh/joiner/internal/model"
)

// Limits are the bounds of promise 8. They follow from the flags that the services run with.
type Limits struct {
	// Wait is the longest that an instance may take from its launch to its first pod.
	Wait time.Duration
	// Patience is the least that Joiner waits for a node to initialise. One that it ends sooner was not needed any more.
	Patience time.Duration
	// Rounds is how many instances a pod may have in vain before the first pause, with those that try another zone or type.
	Rounds int
	// Each pause is followed by one more round. The first lasts for Pause, and they double up to LongestPause.
	Pause, LongestPause time.Duration
	// Slack is how late Joiner may act, as when a fault holds it up.
	Slack time.Duration
}

// rounds returns how many instances one pod may have in vain, if the first and the last are launched this far apart.
func (l Limits) rounds(span time.Duration) int {
	rounds := l.Rounds
	for pause := l.Pause; pause > 0 && pause <= span; pause = min(2*pause, l.LongestPause) {
		rounds, span = rounds+1, span-pause
	}
	return rounds
}

// LostLog says that NATS has lost its data, so that Joiner starts to count rounds again.
func (j *Judge) LostLog(now time.Time) { j.logLostAt = append(j.logLostAt, now) }

// Waste checks promise 8 over all that has happened. It goes through every pod, so call it seldom, such as when a run ends.
//
// Kubernetes and EC2 do not show which pod an instance was bought for. Each pool's instances are therefore held to
// the sum of what is allowed for the pods that they can have been bought for.
func (j *Judge) Waste(now time.Time, limits Limits) (found []Breach) {
	var ledgers []*ledger
	for _, in := range j.instances {
		if in.pool == "" || in.served {
			continue
		}
		j.judged[KeptIdle] = true
		if life := j.longestCalm(in.launchedAt, in.until(now)); life > limits.Wait+limits.Slack {
			found = append(found, breach(KeptIdle, "%s ran without a pod for over %s", in.id, limits.Wait))
		}
		// A sound node whose pods went elsewhere starts no loop, and nor does one that was taken from Joiner.
		// A node without its GPUs looks sound too, but its pod waits on.
		pods := where(j.pods, func(p *pod) bool { return p.mayHaveCaused(in) })
		waitedOn := func(p *pod) bool { return !earliest(now, p.waitedUntil).Before(in.until(now)) }
		if len(pods) == 0 || in.excused || in.initialized && !slices.ContainsFunc(pods, waitedOn) {
			continue
		}
		epoch := len(where(j.logLostAt, in.launchedAt.After))
		at := slices.IndexFunc(ledgers, func(l *ledger) bool { return l.pool == in.pool && l.epoch == epoch })
		if at < 0 {
			at, ledgers = len(ledgers), append(ledgers, &ledger{pool: in.pool, epoch: epoch, byPod: map[*pod][]*instance{}})
		}
		ledgers[at].add(in, pods)
	}
	for _, l := range ledgers {
		found = append(found, j.checkBounds(l, now, limits)...)
		j.judged[BoughtAgain], j.judged[PiledUp] = true, true
		if in, p := l.worthTelling(now, limits); in != nil {
			j.judged[Untold] = true
			if !l.told() {
				found = append(found, breach(Untold, "%s was given up while pod %s waited, and neither has a Warning Event from Joiner", in.id, p.Name))
			}
		}
	}
	return found
}

// until returns when the instance ended, or the present if it has not.
func (in *instance) until(now time.Time) time.Time { return earliest(now, in.endedAt) }

// batchTime allows for the time between a round's view of the pending pods and its last launch.
const batchTime = 15 * time.Second

// mayHaveCaused reports whether an instance can have been bought for the pod.
func (p *pod) mayHaveCaused(in *instance) bool {
	if p.createdAt.After(in.launchedAt) || !p.waitedUntil.IsZero() && p.waitedUntil.Before(in.launchedAt.Add(-batchTime)) || p.daemon() {
		return false
	}
	if pool, selects := p.Spec.NodeSelector[model.LabelPool]; selects && pool != in.pool {
		return false
	}
	// Otherwise healthy launches would make room for more waste beside them.
	hadItsOwn := p.host != nil && p.host.launchedAt.After(p.createdAt) && p.host.launchedAt.Before(in.launchedAt.Add(batchTime))
	return !hadItsOwn
}

// displaced counts the pods of the moves that began as a ledger's instances were launched. Each may have had one of them.
func (j *Judge) displaced(l *ledger, slack time.Duration) (pods int) {
	for _, old := range j.instances {
		for _, d := range old.displaced {
			if slices.ContainsFunc(l.instances, func(in *instance) bool { return d.at.Sub(in.launchedAt).Abs() <= slack }) {
				pods += d.pods
			}
		}
	}
	return pods
}

// A ledger holds the instances of one pool that were bought in vain, between two losses of the log.
type ledger struct {
	pool      string
	epoch     int
	instances []*instance
	pods      []*pod
	// byPod has the instances that can have been bought for each pod, oldest first.
	byPod map[*pod][]*instance
}

func (l *ledger) add(in *instance, pods []*pod) {
	l.instances = append(l.instances, in)
	for _, p := range pods {
		if l.byPod[p] == nil {
			l.pods = append(l.pods, p)
		}
		l.byPod[p] = append(l.byPod[p], in)
	}
}

func (j *Judge) checkBounds(l *ledger, now time.Time, limits Limits) (found []Breach) {
	displaced := j.displaced(l, limits.Slack)
	mayBuy, mayRun := displaced, time.Duration(displaced)*limits.Wait
	for _, p := range l.pods {
		its := l.byPod[p]
		first, last := its[0], its[len(its)-1]
		mayBuy += limits.rounds(last.launchedAt.Sub(first.launchedAt))
		// A pod may keep one instance waiting at a time.
		longest := slices.MaxFunc(its, func(a, b *instance) int { return a.until(now).Compare(b.until(now)) })
		mayRun += longest.until(now).Sub(first.launchedAt)
	}
	var ran time.Duration
	for _, in := range l.instances {
		// The next may be launched while Joiner is still ending this one.
		ran, mayRun = ran+j.longestCalm(in.launchedAt, in.until(now)), mayRun+limits.Slack
	}
	if len(l.instances) > mayBuy {
		found = append(found, breach(BoughtAgain, "pool %s bought %d instances in vain for %d pods such as %s, and may buy %d",
			l.pool, len(l.instances), len(l.pods), l.pods[0].Name, mayBuy))
	}
	if ran > mayRun {
		found = append(found, breach(PiledUp, "the unused instances of pool %s ran for %s in all for %d pods such as %s, and may for %s",
			l.pool, ran.Round(time.Second), len(l.pods), l.pods[0].Name, mayRun.Round(time.Second)))
	}
	return found
}

// worthTelling finds a pod that went on waiting after Joiner had given up on a node, or on a full count of
// instances that never registered. It returns nil if there is none.
func (l *ledger) worthTelling(now time.Time, limits Limits) (*instance, *pod) {
	for _, p := range l.pods {
		waited := earliest(now, p.waitedUntil)
		givenUp := where(l.byPod[p], func(in *instance) bool { return in.terminated && waited.Sub(in.endedAt) > limits.Slack })
		failedNode := func(in *instance) bool {
			return in.registered && !in.initialized && in.endedAt.Sub(in.launchedAt) >= limits.Patience
		}
		if len(givenUp) >= max(limits.Rounds, 1)*len(l.pods) || slices.ContainsFunc(givenUp, failedNode) {
			return givenUp[0], p
		}
	}
	return nil, nil
}

func (l *ledger) told() bool {
	return slices.ContainsFunc(l.pods, func(p *pod) bool { return p.warned }) ||
		slices.ContainsFunc(l.instances, func(in *instance) bool { return in.warned })
}
