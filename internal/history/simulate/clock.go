package simulate

import (
	"container/heap"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
)

// clock is the virtual time, and what is to happen later. It jumps from one thing to the next.
type clock struct {
	start, now time.Time
	agenda     agenda
	added      int
}

func newClock(start time.Time) *clock { return &clock{start: start, now: start} }

// seconds is the time since the start, as the ledger has it.
func (c *clock) seconds() float64 { return inSeconds(c.now.Sub(c.start)) }

func inSeconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }

func (c *clock) stamp() *timestamppb.Timestamp { return timestamppb.New(c.now) }

func (c *clock) after(wait time.Duration, do func()) {
	c.added++
	heap.Push(&c.agenda, appointment{c.now.Add(max(wait, 0)).Sub(c.start), c.added, do})
}

// runNext does all that is due at the next instant before a limit. If there is none, it goes to the limit and reports false.
func (c *clock) runNext(limit time.Time) bool {
	if len(c.agenda) == 0 || c.agenda[0].at >= limit.Sub(c.start) {
		c.now = limit
		return false
	}
	at := c.agenda[0].at
	c.now = c.start.Add(at)
	for len(c.agenda) > 0 && c.agenda[0].at == at {
		do := c.agenda[0].do
		heap.Pop(&c.agenda)
		do()
	}
	return true
}

type appointment struct {
	at    time.Duration
	order int
	do    func()
}

// agenda is a heap.Interface, soonest first.
type agenda []appointment

func (a *agenda) Len() int      { return len(*a) }
func (a *agenda) Swap(i, j int) { (*a)[i], (*a)[j] = (*a)[j], (*a)[i] }

func (a *agenda) Less(i, j int) bool {
	x, y := (*a)[i], (*a)[j]
	return x.at < y.at || x.at == y.at && x.order < y.order
}

func (a *agenda) Push(x any) {
	if added, ok := x.(appointment); ok {
		*a = append(*a, added)
	}
}

func (a *agenda) Pop() any {
	*a = slices.Delete(*a, len(*a)-1, len(*a))
	return nil
}
