package service

import (
	"time"

	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// A Core makes a service's decisions. It has no goroutines, locks, clients or clock: a Loop calls
// one method at a time, and does what Step returns. A Call is a value that describes slow work,
// such as a request to AWS, and a Result is how that work ended.
type Core[Call, Result any] interface {
	// Observe is told of each update of the world, in a standby too. It reports whether a Step should follow.
	Observe(w *world.World, update Update) bool
	// Begin starts a term. The results of an earlier term's calls never come.
	Begin()
	// Step decides what to do now. The world has folded the events of every earlier Step.
	Step(w *world.World, now time.Time) Ready[Call]
	// Done is given each call's result, and the time when the call ended. A Step follows at once.
	Done(call Call, result Result, at time.Time)
}

// A Source is a Core that publishes what is true outside: in Kubernetes, or in EC2.
type Source interface {
	// WantSync asks for a full listing, because a reader lacks one.
	WantSync()
}

// Ready is what one Step decided.
type Ready[Call any] struct {
	// Calls start before the events are published. A call that must not be made until
	// an event is in the log therefore belongs in a later Step, which finds it in the world.
	Calls  []Call
	Events []*pb.Event
	// Sync says that the events are a source's full listing.
	Sync bool
	// AnsweredAt is the latest time at which a Source knows its view to have been true, or zero while it is in doubt.
	// Each of its heartbeats needs a later time than the heartbeat before.
	AnsweredAt time.Time
	// Wake is when to step again if nothing happens sooner. Zero is never.
	Wake time.Time
}

// WakeBy brings Wake forward to t. A zero t changes nothing.
func (r *Ready[Call]) WakeBy(t time.Time) {
	if !t.IsZero() && (r.Wake.IsZero() || t.Before(r.Wake)) {
		r.Wake = t
	}
}
