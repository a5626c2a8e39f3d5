package sim

import (
	"container/heap"
	"time"
)

// clock is virtual time. Timers that are due together fire in the order that they were set.
type clock struct {
	now    time.Time
	timers timers
	set    int
}

type timer struct {
	at    time.Duration // since the start
	order int
	fire  func()
}

func (c *clock) at(t time.Time, fire func()) {
	c.set++
	heap.Push(&c.timers, &timer{max(t.Sub(start), c.now.Sub(start)), c.set, fire})
}

func (c *clock) after(d time.Duration, fire func()) { c.at(c.now.Add(d), fire) }

func (c *clock) time() time.Time { return c.now }

// tick goes on to the next timer.
func (c *clock) tick() {
	next := c.timers[0]
	heap.Pop(&c.timers)
	c.now = start.Add(next.at)
	next.fire()
}

type timers []*timer

func (h timers) Len() int      { return len(h) }
func (h timers) Swap(i, j int) { h[i], h[j] = h[j], h[i] }

func (h timers) Less(i, j int) bool {
	return h[i].at < h[j].at || h[i].at == h[j].at && h[i].order < h[j].order
}

func (h *timers) Push(x any) {
	if t, ok := x.(*timer); ok {
		*h = append(*h, t)
	}
}

func (h *timers) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}
