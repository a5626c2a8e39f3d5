package sim

import (
	"context"
	"log/slog"
	"time"

	"google.golang.org/protobuf/proto"
	"k8s.io/client-go/rest"

	"joiner.sh/joiner/internal/service"
	"joiner.sh/joiner/internal/service/launcher"
	"joiner.sh/joiner/internal/service/scheduler"
	"joiner.sh/joiner/internal/service/steward"
	"joiner.sh/joiner/internal/service/watcher"
	"joiner.sh/joiner/internal/world"
)

// Each loop here has the shape of its service's own, with threads for goroutines.

var silent = slog.New(slog.DiscardHandler)

type watcherLoop struct {
	core watcher.Core
	// Each kind has its own watch, so one may be behind another.
	read [kinds]int
	slow kind
}

func (l *watcherLoop) start(p *process) {
	l.core, l.slow = watcher.NewCore(), pick(p.sim, kindPod, kindNode, kindStorage, kindOther)
	for k := range kinds {
		l.read[k] = len(p.kube.history[k])
	}
	for _, object := range p.kube.objects() {
		l.core.Set(object, true)
	}
	p.kube.watch(func(k kind) {
		if upTo := len(p.kube.history[k]); !p.dead {
			p.after(p.between(time.Millisecond, 50*time.Millisecond), func() { l.inform(p, k, upTo) })
		}
	})
}

func (l *watcherLoop) inform(p *process, k kind, upTo int) {
	until := later(p.pausedUntil, p.cutUntil[peerKubernetes])
	if k == l.slow {
		until = later(until, p.behindUntil)
	}
	if p.now.Before(until) {
		p.at(until.Add(p.between(0, 50*time.Millisecond)), func() { l.inform(p, k, upTo) })
		return
	}
	for ; l.read[k] < upTo; l.read[k]++ {
		change := p.kube.history[k][l.read[k]]
		l.core.Set(change.object, change.exists)
	}
	p.notify()
}

// knewUntil returns the time of the first change that the watcher has yet to hear of.
func (l *watcherLoop) knewUntil(p *process) time.Time {
	until := p.now
	for k, history := range p.kube.history {
		if l.read[k] < len(history) && history[l.read[k]].at.Before(until) {
			until = history[l.read[k]].at
		}
	}
	return until
}

func (l *watcherLoop) serve(t *thread) {
	l.core.Pause()
	synced, answered, beatDue := false, false, false
	t.spawn(t.term, func(probe *thread) {
		for pause := time.Duration(0); probe.sleep(pause); {
			answered = probe.call(peerKubernetes, "probe", func() { t.judge.kubernetesAnswered = t.now }) == nil
			if pause = 500 * time.Millisecond; answered {
				beatDue, pause = true, heartbeatInterval
				probe.notify()
			}
		}
	})
	healthy := func() bool { return answered && !t.cutOff(peerKubernetes) }
	for t.await(never, func() bool { return l.core.Changed() || beatDue && healthy() }) {
		if !synced {
			synced = t.sync(l.core.Listing())
			continue
		}
		beat, knewUntil := beatDue && healthy(), l.knewUntil(t.process)
		t.publish(l.core.Flush()...)
		if t.term.vouched = knewUntil; beat {
			beatDue = false
			t.publish(heartbeat())
		}
		t.sleep(10 * time.Millisecond)
	}
}

type schedulerLoop struct {
	settings scheduler.Settings
	core     *scheduler.Core
}

func (l *schedulerLoop) start(p *process) {
	l.settings = p.schedulerSettings()
	l.core = scheduler.NewCore(l.settings, silent, p.time)
	p.follow(l.core.Observe)
}

func (l *schedulerLoop) serve(t *thread) {
	l.core.Begin()
	requesting := &mutex{}
	t.spawn(t.term, (*thread).beat)
	t.spawn(t.term, l.checkpoints)
	t.spawn(t.term, func(t *thread) { l.retirementRounds(t, requesting) })
	for t.lock(requesting) {
		read := t.updates
		events, due := l.core.Launches(t.world)
		t.publish(events...)
		t.unlock(requesting)
		t.await(due, func() bool { return t.updates != read })
	}
}

func (l *schedulerLoop) retirementRounds(t *thread, requesting *mutex) {
	for t.sleep(l.settings.RetireInterval) {
		events, search := l.core.Retirements(t.world)
		if !t.publish(events...) || !search || !t.lock(requesting) {
			continue
		}
		requests := l.core.Requests()
		t.unlock(requesting)
		plan, events := l.core.Search(t.world.Copy()())
		switch {
		case len(events) == 0 || !t.sleep(t.between(0, time.Second)): // a search takes time
		case !plan.Limited:
			t.publish(events...)
		case t.lock(requesting):
			if !l.core.Overtaken(plan, requests) {
				t.publish(events...)
			}
			t.unlock(requesting)
		}
	}
}

func (l *schedulerLoop) checkpoints(t *thread) {
	for t.sleep(t.between(0, l.settings.CheckpointInterval)) {
		epoch, saved := t.world.Epoch, checkpoint{t.world.Sequence, must(proto.Marshal(t.world.Checkpoint()))}
		_ = t.call(peerLog, "checkpoint", func() { // readers can do without
			if epoch == t.log.epoch && saved.sequence > t.log.checkpoint.sequence {
				t.log.checkpoint = saved
			}
		})
	}
}

type launcherLoop struct{ changed bool }

func (l *launcherLoop) start(p *process) {
	p.follow(func(_ *world.World, update service.Update) { l.changed = l.changed || launcher.Concerns(update) })
}

func (l *launcherLoop) serve(t *thread) {
	config := t.launcherConfig()
	core, cloud := launcher.NewCore(config), launcher.NewCloud(config, t.aws.clients())
	var done []launcher.Task
	for read := uint64(0); t.alive() && t.world.Epoch == t.term.epoch && t.world.Sequence >= read; {
		next := core.Step(t.world, t.now, done)
		read, done, l.changed = t.world.Sequence, nil, false
		for _, task := range next.Tasks {
			t.spawn(t.term, func(t *thread) {
				_ = cloud.Perform(context.Background(), task) // the task keeps its fault
				done = append(done, task)
				t.notify()
			})
		}
		if next.Sync {
			t.sync(next.Events)
		} else {
			t.publish(next.Events...)
		}
		t.await(next.Wake, func() bool { return l.changed || len(done) > 0 })
	}
}

type stewardLoop struct {
	core  *steward.Core
	calls steward.Performer
}

func (l *stewardLoop) start(p *process) {
	l.core = steward.NewCore(p.stewardSettings())
	// The timeout is in real time, so it must never come.
	l.calls = must(steward.NewPerformer(&rest.Config{Host: endpoint, Transport: apiServer{p.kube}, QPS: -1}, time.Hour))
	p.follow(func(w *world.World, update service.Update) {
		if update.Reset {
			l.core.Reset(w)
		} else {
			l.core.Observe(w, update.Entry, update.Changes)
		}
	})
	p.spawn(nil, func(t *thread) {
		for t.sleep(sweepInterval) {
			if !t.tamper.noSweep {
				_ = l.calls.Sweep(context.Background(), t.now) // the next one tries again
			}
		}
	})
}

func (l *stewardLoop) serve(t *thread) {
	l.core.Begin()
	t.spawn(t.term, (*thread).beat)
	finished := false
	for t.alive() {
		read, out := t.updates, steward.Output{Wake: t.now.Add(time.Second)}
		if finished = false; t.world.Epoch == t.term.epoch {
			out = l.core.Step(t.world, t.now)
		}
		for _, action := range out.Actions {
			if unread(action) {
				l.core.Done(action, steward.Result{}, t.now)
				continue
			}
			t.spawn(t.term, func(t *thread) {
				if result := l.perform(t, action); t.alive() {
					l.core.Done(action, result, t.now)
					finished = true
					t.notify()
				}
			})
		}
		rested := t.now.Add(10 * time.Millisecond)
		t.publish(out.Events...)
		t.await(out.Wake, func() bool { return finished || t.updates != read })
		t.sleep(rested.Sub(t.now))
	}
}

// unread reports whether an action writes what nothing in the model reads: status, or an Event that is no warning.
func unread(action steward.Action) bool {
	notice, isNotice := action.(steward.Notice)
	_, isReport := action.(steward.Report)
	return isReport || isNotice && !notice.Warning
}

func (l *stewardLoop) perform(t *thread, action steward.Action) steward.Result {
	if t.tamper.action != nil {
		if action = t.tamper.action(action); action == nil {
			return steward.Result{}
		}
	}
	result := l.calls.Perform(context.Background(), action)
	if t.tamper.inspection != nil && result.Inspection != nil {
		t.tamper.inspection(result.Inspection)
	}
	return result
}
