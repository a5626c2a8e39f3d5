package service

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// A Lane bounds how many calls of one kind run at once, so that thousands of them never delay another kind.
// The others wait their turn in order.
type Lane struct {
	Name  string
	Width int
}

// calls runs one term's calls, and keeps their results until the loop takes them.
// It does not use the core's lock, so calls go on during a long Step.
type calls[Call, Result any] struct {
	rt      Runtime
	perform func(context.Context, Call) Result
	laneOf  func(Call) Lane
	// woken says that something has happened since the last Step.
	woken atomic.Bool

	mu       sync.Mutex
	running  map[Lane]int
	waiting  map[Lane][]func()
	finished []finished[Call, Result]
}

type finished[Call, Result any] struct {
	call   Call
	result Result
	at     time.Time
}

func newCalls[Call, Result any](rt Runtime, perform func(context.Context, Call) Result, laneOf func(Call) Lane) *calls[Call, Result] {
	return &calls[Call, Result]{rt: rt, perform: perform, laneOf: laneOf, running: map[Lane]int{}, waiting: map[Lane][]func(){}}
}

func (c *calls[Call, Result]) start(call Call) {
	var lane Lane
	if c.laneOf != nil {
		lane = c.laneOf(call)
	}
	start := c.rt.Spawn(func(ctx context.Context) {
		result := c.perform(ctx, call)
		// A call that the term's end cut short may have succeeded, so the core must not take it for a failure.
		if ctx.Err() == nil {
			c.finish(lane, call, result)
		}
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	if lane.Width > 0 && c.running[lane] == lane.Width {
		c.waiting[lane] = append(c.waiting[lane], start)
		return
	}
	c.running[lane]++
	start()
}

// finish records a result, and gives the call's place in its lane to the next one.
func (c *calls[Call, Result]) finish(lane Lane, call Call, result Result) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.finished = append(c.finished, finished[Call, Result]{call, result, c.rt.Now()})
	c.wake()
	waiting := c.waiting[lane]
	if len(waiting) == 0 {
		c.running[lane]--
		delete(c.waiting, lane)
		return
	}
	waiting[0]()
	waiting[0], c.waiting[lane] = nil, waiting[1:]
}

// take returns the results that have come since it was last called.
func (c *calls[Call, Result]) take() []finished[Call, Result] {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.woken.Store(false)
	taken := c.finished
	c.finished = nil
	return taken
}

func (c *calls[Call, Result]) wake() {
	if !c.woken.Swap(true) {
		c.rt.Wake()
	}
}

// wait returns when something has happened or it is time to wake, but not before the rest is over.
func (c *calls[Call, Result]) wait(wake, rested time.Time) error {
	for {
		until := wake
		if c.woken.Load() || !wake.IsZero() && wake.Before(rested) {
			until = rested
		}
		if err := c.rt.Wait(until); err != nil {
			return err
		}
		if !until.IsZero() && !c.rt.Now().Before(until) {
			return nil
		}
	}
}
