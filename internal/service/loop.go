package service

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// A Loop drives a Core, for all the terms of one replica. It reaches time, goroutines and the
// log only through a Runtime, so the services and the simulation run the same code.
type Loop[Call, Result any] struct {
	Core Core[Call, Result]
	// Perform makes a call. It runs beside the loop and beside other calls, so it must not touch the core.
	Perform           func(context.Context, Call) Result
	HeartbeatInterval time.Duration

	// The rest are optional.

	// Lane says which calls share a bound on concurrency. Without it, every call starts at once.
	Lane func(Call) Lane
	// Stepped is told how long a Step took, before anything is published. It returns the least pause before the next.
	Stepped func(ready Ready[Call], took time.Duration) (rest time.Duration)
	// Published is told of each event that has been stored, except in a sync.
	Published func(*pb.Event)

	mu     sync.Mutex // guards Core, and is taken after the follower's lock
	active atomic.Pointer[calls[Call, Result]]
	silent atomic.Bool
}

// A Runtime is what a Loop needs during one term. Any goroutine may call Now, Wake and what Spawn returns.
type Runtime interface {
	Now() time.Time
	// Spawn prepares a goroutine, which runs once start is called, unless the term has ended by then.
	Spawn(run func(context.Context)) (start func())
	// Wait returns at a time, or when Wake has been called. A zero time is never. An error says that the term has ended.
	Wait(until time.Time) error
	Wake()

	// Epoch is the epoch of the log that the term writes to.
	Epoch() string
	// View calls read with the world, which does not change meanwhile. It is nil in the watcher, which reads no log.
	View(read func(*world.World))
	// Publish and Sync return once the world has folded the events. An error ends the term.
	Publish(events ...*pb.Event) error
	Sync(listing []*pb.Event) error
}

// errRebuilt ends a term, because what a core remembers of its own events would not match the new world.
var errRebuilt = errors.New("the world is being read again")

// Observe passes an update of the world to the core. Give it to Env.Follow.
func (l *Loop[Call, Result]) Observe(w *world.World, update Update) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.Core.Observe(w, update) || update.Reset {
		l.wake()
	}
}

// Tell gives the core news that does not come from the log. It runs input while nothing else uses the core, and a Step follows.
func (l *Loop[Call, Result]) Tell(input func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	input()
	l.wake()
}

func (l *Loop[Call, Result]) wake() {
	if active := l.active.Load(); active != nil {
		active.wake()
	}
}

// Silent reports whether this is an active source that withholds its heartbeats.
func (l *Loop[Call, Result]) Silent() bool { return l.silent.Load() }

// Run serves one term, and returns why it ended.
func (l *Loop[Call, Result]) Run(rt Runtime) error {
	running := newCalls(rt, l.Perform, l.Lane)
	l.active.Store(running)
	defer l.active.Store(nil)
	defer l.silent.Store(false)
	l.Tell(l.Core.Begin)

	_, isSource := l.Core.(Source)
	var beatAt time.Time
	if !isSource {
		beatAt = rt.Now() // its term began with a heartbeat
	}
	var read uint64
	for {
		ready, began, err := l.step(rt, running, &read)
		if err != nil {
			return err
		}
		rested := rt.Now()
		if l.Stepped != nil {
			rested = rested.Add(l.Stepped(ready, rested.Sub(began)))
		}
		if !isSource {
			ready.AnsweredAt = began
		}
		l.silent.Store(ready.AnsweredAt.IsZero())
		for _, call := range ready.Calls {
			running.start(call)
		}
		if err := l.publish(rt, ready); err != nil {
			return err
		}
		switch due := beatAt.Add(l.HeartbeatInterval); {
		case ready.Sync:
			ready.WakeBy(began) // A large sync takes time, so the core is asked again before a heartbeat vouches for it.
		case began.Before(due):
			ready.WakeBy(due)
		case ready.AnsweredAt.After(beatAt):
			beatAt = began
			ready.WakeBy(began.Add(l.HeartbeatInterval))
			err = rt.Publish(Heartbeat())
		}
		if err == nil {
			err = running.wait(ready.Wake, rested)
		}
		if err != nil {
			return err
		}
	}
}

// step hands the core its results and steps it. Read is how far the world had been folded at the step before.
func (l *Loop[Call, Result]) step(rt Runtime, running *calls[Call, Result], read *uint64) (ready Ready[Call], now time.Time, err error) {
	rt.View(func(w *world.World) {
		if w != nil {
			if w.Epoch != rt.Epoch() || w.Sequence < *read {
				err = errRebuilt
				return
			}
			*read = w.Sequence
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, f := range running.take() {
			l.Core.Done(f.call, f.result, f.at)
		}
		now = rt.Now()
		ready = l.Core.Step(w, now)
	})
	return ready, now, err
}

func (l *Loop[Call, Result]) publish(rt Runtime, ready Ready[Call]) error {
	if ready.Sync {
		return rt.Sync(ready.Events)
	}
	err := rt.Publish(ready.Events...)
	if err == nil && l.Published != nil {
		for _, event := range ready.Events {
			l.Published(event)
		}
	}
	return err
}

// Heartbeat returns the event that says that a service is active.
func Heartbeat() *pb.Event {
	return &pb.Event{Body: &pb.Event_HeartbeatSent{HeartbeatSent: &pb.Heartbeat{Build: model.Build(), Reviews: true}}}
}
