// Package scheduler is the service that calls decide and publishes its plans. It holds no credentials.
package scheduler

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"

	"joiner.sh/joiner/internal/decide"
	"joiner.sh/joiner/internal/service"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Settings are the scheduler's flags.
type Settings struct {
	Decide *pb.Settings
	Batch  Batching

	// Shadow has it report what it would do, and do nothing.
	Shadow         bool
	ShadowInterval time.Duration

	RetireInterval     time.Duration
	MoveInterval       time.Duration
	CheckpointInterval time.Duration
	CheckpointMessages uint64
	Checkpoints        int
}

// DefaultSettings returns the flags' defaults.
func DefaultSettings() Settings {
	return Settings{
		Decide: decide.DefaultSettings(),
		Batch:  Batching{Lone: 100 * time.Millisecond, Idle: time.Second, Max: 10 * time.Second, Recheck: time.Second},

		RetireInterval: time.Second, MoveInterval: 5 * time.Second, ShadowInterval: time.Minute,
		CheckpointInterval: 10 * time.Minute, CheckpointMessages: 50_000, Checkpoints: 24,
	}
}

// Definition describes the service to the skeleton.
func Definition() service.Definition {
	s := DefaultSettings()
	return service.Definition{
		Name:    "scheduler",
		Summary: "Packs pending pods onto the cheapest nodes, requests launches, and chooses nodes to retire.",
		Flags: func(f *pflag.FlagSet) {
			decide.Flags(f, s.Decide)
			decide.LiveFlags(f, s.Decide)
			f.DurationVar(&s.Batch.Lone, "batch-lone", s.Batch.Lone, "how long a lone pod waits for others; each further pod adds as much")
			f.DurationVar(&s.Batch.Idle, "batch-idle", s.Batch.Idle, "the longest that a batch waits for its next pod")
			f.DurationVar(&s.Batch.Max, "batch-max", s.Batch.Max, "the longest that a batch is gathered")
			f.DurationVar(&s.Batch.Recheck, "recheck-interval", s.Batch.Recheck, "how often waiting pods are planned again while the cluster changes")
			f.DurationVar(&s.RetireInterval, "retire-interval", s.RetireInterval, "how often to look for empty nodes, and for the next step of a move")
			f.DurationVar(&s.MoveInterval, "move-interval", s.MoveInterval, "how often to look for busy nodes to retire; a long search is repeated less often")
			f.DurationVar(&s.CheckpointInterval, "checkpoint-interval", s.CheckpointInterval, "how often to save a checkpoint")
			f.Uint64Var(&s.CheckpointMessages, "checkpoint-messages", s.CheckpointMessages, "save a checkpoint sooner after this many messages")
			f.IntVar(&s.Checkpoints, "checkpoints", s.Checkpoints, "how many checkpoints to keep")
			f.BoolVar(&s.Shadow, "shadow", s.Shadow, "only report what would be launched, and what the pools would cost if packed afresh")
			f.DurationVar(&s.ShadowInterval, "shadow-interval", s.ShadowInterval, "how often the pools are packed afresh in shadow mode")
		},
		Run: func(ctx context.Context, env *service.Env) error { return Run(ctx, env, s) },
	}
}

type scheduler struct {
	*Core
	env      *service.Env
	follower *service.Follower

	// requesting is held from reading what limits have left until the launches are in the world.
	requesting sync.Mutex
}

// Run schedules until ctx ends.
func Run(ctx context.Context, env *service.Env, settings Settings) error {
	if settings.RetireInterval <= 0 || settings.CheckpointInterval <= 0 || settings.CheckpointMessages == 0 {
		return errors.New("--retire-interval, --checkpoint-interval and --checkpoint-messages must be above zero")
	}
	settings.Decide.StaleAfter = durationpb.New(env.Options.StaleAfter)
	if settings.Shadow {
		if settings.ShadowInterval <= 0 {
			return errors.New("--shadow-interval must be above zero")
		}
		settings.Decide.ShadowInterval = durationpb.New(settings.ShadowInterval)
	}
	s := &scheduler{Core: NewCore(settings, env.Log, time.Now), env: env}
	s.SurvivePanics(env.Registry)
	s.follower = env.Follow(s.Observe)
	env.Lead(ctx, pb.Scheduler, s.follower, func(ctx context.Context, term *service.Term) error {
		s.Begin()
		if settings.Shadow {
			return s.shadowTerm(ctx, term)
		}
		if err := s.endShadow(ctx, term); err != nil {
			return err
		}
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error { return term.Beat(ctx) })
		group.Go(func() error { return s.launchRounds(ctx, term) })
		group.Go(func() error { return s.retirementRounds(ctx, term) })
		group.Go(func() error { return s.checkpoints(ctx) })
		return group.Wait()
	})
	return nil
}
