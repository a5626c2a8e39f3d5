package service_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"joiner.sh/joiner/internal/service"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// script is a core that a function stands for. Its calls are names, and it notes their results.
type script struct {
	step func(now time.Duration) service.Ready[string]
	done []string
}

var epoch = time.Unix(1_800_000_000, 0)

func (*script) Observe(*world.World, service.Update) bool { return true }
func (*script) Begin()                                    {}
func (s *script) Done(_, result string, _ time.Time)      { s.done = append(s.done, result) }

func (s *script) Step(_ *world.World, now time.Time) service.Ready[string] {
	if s.step == nil {
		return service.Ready[string]{}
	}
	return s.step(now.Sub(epoch))
}

type sourceScript struct{ script }

func (*sourceScript) WantSync() {}

// idle serves a term with a core that does nothing, so that there are only heartbeats.
func idle(env *service.Env) func(context.Context, *service.Term) error {
	return (&service.Loop[string, string]{Core: &script{}, HeartbeatInterval: env.Options.HeartbeatInterval}).Serve
}

// bench is a runtime on a virtual clock, whose term lasts a minute. Each call takes a second.
type bench struct {
	now       time.Duration
	world     *world.World
	running   []func(context.Context)
	published []string
	// calls is the context that calls run in.
	calls context.Context
}

var errOver = errors.New("the minute is over")

func newBench() *bench {
	b := &bench{world: world.New(), calls: context.Background()}
	b.world.Epoch = b.Epoch()
	return b
}

func (b *bench) Now() time.Time               { return epoch.Add(b.now) }
func (*bench) Wake()                          {}
func (*bench) Epoch() string                  { return "e" }
func (b *bench) View(read func(*world.World)) { read(b.world) }

func (b *bench) Spawn(run func(context.Context)) func() {
	return func() { b.running = append(b.running, run) }
}

func (b *bench) Wait(until time.Time) error {
	if running := b.running; len(running) > 0 {
		b.now, b.running = b.now+time.Second, nil
		for _, run := range running {
			run(b.calls)
		}
		return nil
	}
	if until.IsZero() || until.Sub(epoch) >= time.Minute {
		return errOver
	}
	b.now = max(b.now, until.Sub(epoch))
	return nil
}

func (b *bench) Publish(events ...*pb.Event) error {
	for _, event := range events {
		b.published = append(b.published, fmt.Sprint(b.now, " ", event.Type()))
	}
	return nil
}

func (b *bench) Sync([]*pb.Event) error {
	b.published = append(b.published, fmt.Sprint(b.now, " sync"))
	return nil
}

func TestALaneBoundsOnlyItsOwnCalls(t *testing.T) {
	b, core := newBench(), &script{}
	core.step = func(now time.Duration) (ready service.Ready[string]) {
		if now == 0 {
			ready.Calls = []string{"a1", "a2", "a3", "a4", "a5", "b1"}
		}
		return ready
	}
	loop := &service.Loop[string, string]{
		Core: core, HeartbeatInterval: time.Hour,
		Perform: func(_ context.Context, call string) string { return fmt.Sprint(b.now, " ", call) },
		Lane:    func(call string) service.Lane { return service.Lane{Name: call[:1], Width: 2} },
	}
	err := loop.Run(b)
	if want := []string{"1s a1", "1s a2", "1s b1", "2s a3", "2s a4", "3s a5"}; !errors.Is(err, errOver) || !slices.Equal(core.done, want) {
		t.Errorf("ended with %v after %q, want %q", err, core.done, want)
	}
}

func TestACallThatIsCutShortHasNoResult(t *testing.T) {
	b, core := newBench(), &script{}
	ctx, endTerm := context.WithCancel(t.Context())
	b.calls = ctx
	core.step = func(now time.Duration) (ready service.Ready[string]) {
		if now == 0 {
			ready.Calls = []string{"whole", "cut short"}
		}
		return ready
	}
	perform := func(_ context.Context, call string) string {
		if call == "cut short" {
			endTerm()
		}
		return call
	}
	err := (&service.Loop[string, string]{Core: core, HeartbeatInterval: time.Hour, Perform: perform}).Run(b)
	if want := []string{"whole"}; !errors.Is(err, errOver) || !slices.Equal(core.done, want) {
		t.Errorf("ended with %v after %q, want %q", err, core.done, want)
	}
}

func TestASourceBeatsOnlyAfterANewAnswer(t *testing.T) {
	b, core := newBench(), &sourceScript{}
	// Its source answers every 5 s, but not between 15 s and 45 s.
	core.step = func(now time.Duration) service.Ready[string] {
		answered := now
		if now > 15*time.Second && now < 45*time.Second {
			answered = 15 * time.Second
		}
		return service.Ready[string]{Sync: len(b.published) == 0, AnsweredAt: epoch.Add(answered), Wake: epoch.Add(now + 5*time.Second)}
	}
	err := (&service.Loop[string, string]{Core: core, HeartbeatInterval: 10 * time.Second}).Run(b)
	want := []string{"0s sync", "0s heartbeat.sent", "10s heartbeat.sent", "20s heartbeat.sent", "45s heartbeat.sent", "55s heartbeat.sent"}
	if !errors.Is(err, errOver) || !slices.Equal(b.published, want) {
		t.Errorf("ended with %v after %q, want %q", err, b.published, want)
	}
}

func TestARestOutlastsAnEarlierWake(t *testing.T) {
	var steps []time.Duration
	loop := &service.Loop[string, string]{
		HeartbeatInterval: time.Hour,
		Core: &script{step: func(now time.Duration) service.Ready[string] {
			steps = append(steps, now)
			return service.Ready[string]{Wake: epoch.Add(now + time.Second)}
		}},
		Stepped: func(service.Ready[string], time.Duration) time.Duration { return 25 * time.Second },
	}
	err := loop.Run(newBench())
	if want := []time.Duration{0, 25 * time.Second, 50 * time.Second}; !errors.Is(err, errOver) || !slices.Equal(steps, want) {
		t.Errorf("ended with %v after steps at %v, want %v", err, steps, want)
	}
}

func TestNoStepSeesAWorldThatLacksEarlierEvents(t *testing.T) {
	for name, rebuild := range map[string]func(*world.World){
		"another epoch":       func(w *world.World) { w.Epoch = "other" },
		"an older checkpoint": func(w *world.World) { w.Sequence-- },
	} {
		b, steps := newBench(), 0
		b.world.Sequence = 10
		core := &script{step: func(time.Duration) service.Ready[string] {
			steps++
			rebuild(b.world)
			return service.Ready[string]{}
		}}
		err := (&service.Loop[string, string]{Core: core, HeartbeatInterval: time.Second}).Run(b)
		if errors.Is(err, errOver) || steps != 1 {
			t.Errorf("%s: ended with %v after %d steps", name, err, steps)
		}
	}
}
