package sim

import (
	"errors"
	"iter"
	"slices"
	"time"
)

// A thread stands for one goroutine of a service. It is a coroutine: only one runs at a time, and the
// clock says which. So the product's own code can stop at any call, and go on after others have run.
type thread struct {
	*process
	// term is nil for a thread that lasts as long as its process.
	term *term
	// Of the decision that it carries out: when it was made, and how far the news of Kubernetes reached.
	decidedAt, knewUntil time.Time

	resume func() (struct{}, bool)
	yield  func(struct{}) bool
	stop   func()
	turn   int // timers that were set in an earlier turn are void
	until  func() bool
}

var never time.Time

func (p *process) spawn(term *term, run func(*thread)) {
	t := &thread{process: p, term: term, decidedAt: p.now, knewUntil: p.knewUntil}
	t.resume, t.stop = iter.Pull(func(yield func(struct{}) bool) {
		if t.yield = yield; t.alive() {
			run(t)
		}
		delete(p.threads, t)
		p.own = slices.DeleteFunc(p.own, func(other *thread) bool { return other == t })
	})
	p.threads[t], p.own = struct{}{}, append(p.own, t)
	t.wakeAt(p.now)
}

func (t *thread) alive() bool { return !t.over && !t.dead && (t.term == nil || !t.term.ended) }

func (t *thread) wakeAt(at time.Time) {
	turn := t.turn
	t.at(at, func() {
		switch {
		case t.turn != turn:
		case t.now.Before(t.pausedUntil):
			t.wakeAt(t.pausedUntil.Add(t.between(0, 20*time.Millisecond)))
		default:
			t.turn, t.until, t.running = turn+1, nil, t
			t.resume()
		}
	})
}

// await waits for a condition or a deadline, and reports whether the thread may go on.
// Whoever makes the condition true must notify the process.
func (t *thread) await(deadline time.Time, condition func() bool) bool {
	for t.alive() && !condition() && (deadline.IsZero() || t.now.Before(deadline)) {
		if t.until = condition; !deadline.IsZero() {
			t.wakeAt(deadline)
		}
		t.yield(struct{}{})
	}
	return t.alive()
}

func (t *thread) sleep(d time.Duration) bool {
	return t.await(t.now.Add(d), func() bool { return false })
}

func (p *process) notify() {
	for _, t := range p.own {
		if t.until != nil && (!t.alive() || t.until()) {
			t.until = nil
			t.wakeAt(p.now)
		}
	}
}

func (s *sim) notifyAll() {
	for _, p := range s.processes {
		p.notify()
	}
}

// A peer is what a process calls.
type peer int

const (
	peerLog peer = iota
	peerKubernetes
	peerEC2
)

func (p peer) String() string { return [...]string{"NATS", "Kubernetes", "EC2"}[p] }

var (
	errEnded      = errors.New("the term has ended")
	errUnanswered = errors.New("no answer")
)

// call makes a request, whose effect comes when it arrives, even if the caller has died meanwhile.
// After an error the caller cannot tell whether it did.
func (t *thread) call(to peer, what string, effect func()) error {
	if !t.risk("before", what) {
		return errEnded
	}
	if t.cutOff(to) || t.mishap(t.odds.lostRequest, "lost request", what) {
		t.sleep(t.between(time.Second, 5*time.Second))
		return errUnanswered
	}
	there, back := t.between(time.Millisecond, 20*time.Millisecond), t.between(time.Millisecond, 20*time.Millisecond)
	if t.mishap(t.odds.slow, "slow call", what) {
		there, back = t.between(0, time.Second), t.between(time.Second, 12*time.Second)
	}
	t.after(there, effect)
	if !t.sleep(there+back) || !t.risk("after", what) {
		return errEnded
	}
	if t.mishap(t.odds.lostAnswer, "lost answer", what) {
		t.sleep(t.between(10*time.Millisecond, 5*time.Second))
		return errUnanswered
	}
	return nil
}
