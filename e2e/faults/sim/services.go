package sim

import (
	"context"
	"log/slog"
	"time"

	"google.golang.org/protobuf/proto"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"joiner.sh/joiner/internal/bus"
	"joiner.sh/joiner/internal/kube/apis"
	"joiner.sh/joiner/internal/kube/translate"
	"joiner.sh/joiner/internal/service"
	"joiner.sh/joiner/internal/service/launcher"
	"joiner.sh/joiner/internal/service/scheduler"
	"joiner.sh/joiner/internal/service/steward"
	"joiner.sh/joiner/internal/service/watcher"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Each service here is its real loop, and the clients that it has in the simulation.

var silent = slog.New(slog.DiscardHandler)

// watcherService stands in for the informers and the probe.
type watcherService struct {
	core *watcher.Core
	loop *service.Loop[watcher.NoCall, error]
	// Each kind has its own watch, so one may be behind another.
	read [kinds]int
	slow kind
}

func (l *watcherService) start(p *process) {
	l.core, l.slow = watcher.NewCore(silent), pick(p.sim, kindPod, kindNode, kindStorage, kindOther)
	l.loop = watcher.NewLoop(l.core, heartbeatInterval, 10*time.Millisecond)
	for k := range kinds {
		l.read[k] = len(p.kube.history[k])
	}
	for _, object := range p.kube.objects() {
		l.set(object, true)
	}
	p.kube.watch(func(k kind) {
		if upTo := len(p.kube.history[k]); !p.dead {
			p.after(p.between(time.Millisecond, 50*time.Millisecond), func() { l.inform(p, k, upTo) })
		}
	})
}

func (l *watcherService) inform(p *process, k kind, upTo int) {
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
		l.loop.Tell(func() { l.set(change.object, change.exists) })
	}
}

func (l *watcherService) set(object metav1.Object, exists bool) {
	l.core.Set(object.GetNamespace(), object.GetName(), translated(object), exists)
}

func translated(object metav1.Object) watcher.Resource {
	switch o := object.(type) {
	case *corev1.Pod:
		return translate.Pod(o)
	case *corev1.Node:
		return translate.Node(o)
	case *corev1.PersistentVolumeClaim:
		return translate.Claim(o)
	case *corev1.PersistentVolume:
		return translate.Volume(o)
	case *storagev1.StorageClass:
		return translate.StorageClass(o)
	case *storagev1.CSINode:
		return translate.AttachLimits(o)
	case *appsv1.DaemonSet:
		return translate.DaemonSet(o, nil)
	case *policyv1.PodDisruptionBudget:
		return translate.PodBudget(o)
	case *unstructured.Unstructured:
		if o.GetKind() == apis.EC2NodeClassKind.Kind {
			return translate.LiveNodeClass(o)
		}
		return translate.LiveNodePool(o)
	}
	panic("the simulation has no informer for " + object.GetName())
}

// knewUntil returns the time of the first change that the watcher has yet to hear of.
func (l *watcherService) knewUntil(p *process) time.Time {
	until := p.now
	for k, history := range p.kube.history {
		if l.read[k] < len(history) && history[l.read[k]].at.Before(until) {
			until = history[l.read[k]].at
		}
	}
	return until
}

func (l *watcherService) serve(rt *termRuntime) error {
	t, answered := rt.thread, false
	t.spawn(t.term, func(probe *thread) {
		for pause := time.Duration(0); probe.sleep(pause); {
			answered = probe.call(peerKubernetes, "probe", func() { t.judge.kubernetesAnswered = t.now }) == nil
			pause = 500 * time.Millisecond
			if answered {
				pause = heartbeatInterval
				l.loop.Tell(func() { l.core.Answered(t.now) })
			}
		}
	})
	rt.beforeStep = func() {
		l.core.SetHealthy(answered && !t.cutOff(peerKubernetes))
		rt.knewAtStep = l.knewUntil(t.process)
	}
	return l.loop.Run(rt)
}

type schedulerService struct {
	loop *service.Loop[scheduler.Call, error]
}

func (l *schedulerService) start(p *process) {
	core := scheduler.NewCore(p.schedulerSettings(), silent)
	l.loop = scheduler.NewLoop(core, heartbeatInterval, scheduler.Clients{Log: checkpointStore{p}, Now: p.time})
	perform := l.loop.Perform
	l.loop.Perform = func(ctx context.Context, call scheduler.Call) error {
		t, err := p.running, perform(ctx, call)
		t.sleep(t.between(0, time.Second)) // A search takes time, in which the world moves on.
		return err
	}
	p.follow(l.loop.Observe)
}

func (l *schedulerService) serve(rt *termRuntime) error { return l.loop.Run(rt) }

// checkpointStore keeps only the newest checkpoint.
type checkpointStore struct{ *process }

func (c checkpointStore) Info(context.Context) (bus.Info, error) {
	if c.cutOff(peerLog) {
		return bus.Info{}, errUnanswered
	}
	return bus.Info{Epoch: c.log.epoch, First: c.log.expired + 1, Last: c.log.last()}, nil
}

func (c checkpointStore) SaveCheckpoint(_ context.Context, saved *pb.Checkpoint, _ int) error {
	return c.running.call(peerLog, "checkpoint", func() {
		if saved.GetEpoch() == c.log.epoch && saved.GetSequence() > c.log.checkpoint.sequence {
			c.log.checkpoint = checkpoint{saved.GetSequence(), must(proto.Marshal(saved))}
		}
	})
}

type launcherService struct {
	loop *service.Loop[launcher.Task, error]
}

func (l *launcherService) start(p *process) {
	config := p.launcherConfig()
	l.loop = launcher.NewLoop(config, launcher.NewCloud(config, p.aws.clients()), silent)
	p.follow(l.loop.Observe)
}

func (l *launcherService) serve(rt *termRuntime) error { return l.loop.Run(rt) }

type stewardService struct {
	loop *service.Loop[steward.Action, steward.Result]
}

func (l *stewardService) start(p *process) {
	// The timeout is in real time, so it must never come.
	performer := must(steward.NewPerformer(&rest.Config{Host: endpoint, Transport: apiServer{p.kube}, QPS: -1}, time.Hour))
	l.loop = steward.NewLoop(p.stewardSettings(), heartbeatInterval, func(ctx context.Context, action steward.Action) steward.Result {
		if p.tamper.action != nil && !unread(action) {
			action = p.tamper.action(action)
		}
		if action == nil || unread(action) {
			return steward.Result{}
		}
		result := performer.Perform(ctx, action)
		if p.tamper.inspection != nil && result.Inspection != nil {
			p.tamper.inspection(result.Inspection)
		}
		return result
	})
	p.follow(l.loop.Observe)
	p.spawn(nil, func(t *thread) {
		for t.sleep(sweepInterval) {
			if !t.tamper.noSweep {
				_ = performer.Sweep(context.Background(), t.now) // the next one tries again
			}
		}
	})
}

func (l *stewardService) serve(rt *termRuntime) error { return l.loop.Run(rt) }

// unread reports whether an action writes what nothing in the model reads: status, or an Event that is no warning.
func unread(action steward.Action) bool {
	notice, isNotice := action.(steward.Notice)
	_, isReport := action.(steward.Report)
	return isReport || isNotice && !notice.Warning
}
