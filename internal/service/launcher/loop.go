package launcher

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"

	"joiner.sh/joiner/internal/aws/nodeclass"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/service"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Definition is the launcher as a service, with AWS's standard configuration and credential chain.
func Definition() service.Definition {
	settings := DefaultSettings()
	return service.Definition{
		Name:    string(pb.Launcher),
		Summary: "Publishes what EC2 offers, launches what the scheduler requests and terminates what is retired.",
		Flags:   settings.bind,
		Run: func(ctx context.Context, env *service.Env) error {
			account, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithAppID("joiner"))
			if err != nil {
				return fmt.Errorf("read the AWS configuration: %w", err)
			}
			return Run(ctx, env, settings, account)
		},
	}
}

// Run is the launcher until ctx ends. It waits for NATS and for AWS.
func Run(ctx context.Context, env *service.Env, settings Settings, access aws.Config) error {
	if err := settings.validate(); err != nil {
		return err
	}
	if access.Region == "" {
		return errors.New("no AWS region is configured: set AWS_REGION")
	}
	meter := newMeter(env.Registry, settings.CallTimeout)
	contact := &contact{trustFor: 2 * settings.PollInterval}
	access.APIOptions = append(slices.Clip(access.APIOptions), meter.install, contact.install)
	if settings.Shadow {
		access.APIOptions = append(access.APIOptions, onlyReads)
	}
	account, cluster := nodeclass.NewAccount(access), env.Options.Bus.Cluster
	l := &loop{
		env:     env,
		config:  Config{settings, cluster, env.Options.HeartbeatInterval, env.Options.StaleAfter},
		changed: make(chan struct{}, 1),
		cloud: newCloud(cluster, settings, meter, Clients{
			EC2: account.EC2, SQS: account.SQS,
			Market: &nodeclass.Market{Account: account, Log: env.Log, Refresh: settings.TypeRefresh, PricingTimeout: settings.PricingTimeout},
			Resolver: &nodeclass.Resolver{
				Account: account, ClusterName: cluster, ProfileDelay: settings.ProfileDelay, ReadOnly: settings.Shadow,
				Network: &pb.Network{ReservedEnis: settings.ReservedENIs, PrefixDelegation: settings.PrefixDelegation, PodEni: settings.PodENI},
			},
		}),
	}
	l.follower = env.Follow(l.observe)
	env.ReadyWhen(func() error {
		if l.waiting.Load() {
			return errors.New("waiting for EC2")
		}
		return nil
	})
	env.Needs("EC2", contact.probe(account.Probe))
	env.Lead(ctx, pb.Launcher, l.follower, l.serve)
	return nil
}

type loop struct {
	env      *service.Env
	config   Config
	cloud    *Cloud
	follower *service.Follower
	changed  chan struct{}
	waiting  atomic.Bool // active, but not yet or no longer vouching for EC2
}

// Concerns reports whether an update calls for a step. News of pods is most of the log, and none of the launcher's business.
func Concerns(update service.Update) bool {
	return len(update.Changes) == 0 || slices.ContainsFunc(update.Changes, func(c world.Change) bool { return c.Kind != world.KindPod })
}

func (l *loop) observe(_ *world.World, update service.Update) {
	if Concerns(update) {
		select {
		case l.changed <- struct{}{}:
		default:
		}
	}
}

// serve performs the core's actions for one term.
func (l *loop) serve(ctx context.Context, term *service.Term) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer l.waiting.Store(false)

	core, done := NewCore(l.config), make(chan Task, 256)
	var finished []Task
	var read uint64
	for {
		var next Actions
		var err error
		l.follower.View(func(w *world.World) {
			if w.Epoch != term.Epoch() || w.Sequence < read {
				err = errors.New("the world is being read again")
				return
			}
			read, next = w.Sequence, core.Step(w, time.Now(), finished)
		})
		if err != nil {
			return err
		}
		l.waiting.Store(!core.synced || !core.answering())
		for _, t := range next.Tasks {
			running.Go(func() { l.perform(ctx, t, done) })
		}
		if err := l.publish(ctx, term, next); err != nil {
			return err
		}

		var timer <-chan time.Time
		if !next.Wake.IsZero() {
			timer = time.After(time.Until(next.Wake))
		}
		finished = nil
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-timer:
		case <-l.changed:
		case <-term.SyncWanted():
			core.syncWanted = true
		case t := <-done:
			finished = append(finished, t)
		}
		for len(done) > 0 {
			finished = append(finished, <-done)
		}
	}
}

func (l *loop) perform(ctx context.Context, t Task, done chan<- Task) {
	err := l.cloud.Perform(ctx, t)
	if ctx.Err() != nil {
		return
	}
	if err != nil {
		l.env.Log.Warn("a call to AWS failed", "error", err)
	}
	select {
	case done <- t:
	case <-ctx.Done():
	}
}

func (l *loop) publish(ctx context.Context, term *service.Term, next Actions) error {
	if next.Sync {
		return term.Sync(ctx, next.Events)
	}
	if err := term.Publish(ctx, next.Events...); err != nil {
		return err
	}
	for _, event := range next.Events {
		l.report(event)
	}
	return nil
}

func (l *loop) report(event *pb.Event) {
	log := l.env.Log
	switch body := event.GetBody().(type) {
	case *pb.Event_LaunchStarted:
		call := body.LaunchStarted
		log.Info("launching", "launch", call.GetLaunchId(), "pool", call.GetTags()[model.TagPool], "count", call.GetCount(),
			"capacity_type", model.CapacityTypeName(call.GetCapacityType()), "offerings", len(overrides(call)))
	case *pb.Event_LaunchSucceeded:
		for _, instance := range body.LaunchSucceeded.GetInstances() {
			log.Info("launched", "launch", instance.GetLaunchId(), "instance", instance.GetId(),
				"type", instance.GetOffering().GetInstanceType(), "zone", instance.GetOffering().GetZone())
		}
	case *pb.Event_LaunchFailed:
		failure := body.LaunchFailed
		log.Warn("a launch failed", "launch", failure.GetLaunchId(), "code", failure.GetCode(), "reason", failure.GetMessage(),
			"marks", len(failure.GetMarks()))
	case *pb.Event_InstanceTerminated:
		log.Info("an instance ended", "instance", body.InstanceTerminated.GetInstanceId(), "reason", body.InstanceTerminated.GetMessage())
	case *pb.Event_InstanceInterrupted:
		log.Info("an instance was interrupted", "instance", body.InstanceInterrupted.GetInstanceId(),
			"kind", model.InterruptionName(body.InstanceInterrupted.GetKind()))
	case *pb.Event_NodeclassResolved:
		for _, problem := range body.NodeclassResolved.GetProblems() {
			log.Warn("a node class is not ready", "uid", body.NodeclassResolved.GetUid(), "field", problem.GetField(), "reason", problem.GetMessage())
		}
	}
}
