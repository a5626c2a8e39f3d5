// Package launcher publishes what EC2 offers, and closes the gap between the world and EC2.
//
// The core decides, with no goroutines, clients or clock. The loop publishes
// its events and performs its tasks, each of which is one errand to AWS.
package launcher

import (
	"time"

	"golang.org/x/time/rate"

	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Config is all that the core is told.
type Config struct {
	Settings
	Cluster           string
	HeartbeatInterval time.Duration
	StaleAfter        time.Duration
}

// Actions are the outcome of one step.
type Actions struct {
	// The world must have folded the events before the next step. With Sync set they are a full listing.
	Events []*pb.Event
	Sync   bool
	Tasks  []Task
	// Wake is when to step again if nothing happens sooner. Zero is never.
	Wake time.Time
}

// Core holds one term's state, all of which the world and AWS can give back.
type Core struct {
	Config

	// These hold during one step.
	world *world.World
	now   time.Time
	out   Actions

	synced, syncWanted bool
	beatAt             time.Time

	types      []*pb.InstanceType
	typesFresh bool // the world has not been told of them
	typesJob   job
	classes    map[string]*classState // by UID

	attempts    map[string]*attempt // by launch ID
	fullSubnets map[string]time.Time
	throttled   job // holds new launches back after a passing failure
	templates   map[string]*templateState
	templateJob job
	profileJob  job

	listed       map[string]sighting // the latest listing, by instance ID
	listedAt     time.Time
	listedFresh  bool
	pollJob      job
	presence     map[string]*presence    // by instance ID
	terminations map[string]*termination // by instance ID
	shutdownJob  job
	shutdownsAt  time.Time // when EC2 was last asked about the instances that are shutting down

	inbox    []message // received, and not yet in the world
	queueJob job

	// EC2's buckets. They are always told the time.
	fleetCalls, launched, terminated *rate.Limiter
}

// NewCore starts a term.
func NewCore(c Config) *Core {
	return &Core{
		Config: c, syncWanted: true,
		classes: map[string]*classState{}, attempts: map[string]*attempt{}, fullSubnets: map[string]time.Time{},
		templates: map[string]*templateState{}, presence: map[string]*presence{}, terminations: map[string]*termination{},
		fleetCalls: callBucket(actionCreateFleet),
		launched:   rate.NewLimiter(rate.Limit(c.LaunchRate), c.LaunchBurst),
		terminated: rate.NewLimiter(20, maxTerminations),
	}
}

// Step takes in the tasks that have finished, and returns what to do next.
func (c *Core) Step(w *world.World, now time.Time, finished []Task) Actions {
	c.world, c.now, c.out = w, now, Actions{}
	for _, t := range finished {
		t.finish(c)
	}
	c.discover()
	c.poll()
	switch {
	case len(c.out.Events) > 0:
		// Outcomes go first, and what follows is decided once the world holds them.
	case c.syncWanted && c.types != nil && c.answering():
		c.sync()
	case c.synced:
		c.act()
	}
	if len(c.out.Events) > 0 {
		c.out.Wake = now
	}
	c.world = nil
	return c.out
}

func (c *Core) act() {
	fresh := c.world.Stale(c.now, c.StaleAfter) == ""
	if !c.Shadow {
		c.readQueue()
	}
	if fresh && !c.Shadow && c.world.Paused() == "" {
		c.launch()
		c.terminate()
		c.cleanUp()
	}
	c.watchShutdowns()
	c.publishTypes()
	c.publishResolutions()
	c.publishInstances(fresh)
	if c.answering() && c.due(c.beatAt) {
		c.beatAt = c.now.Add(c.HeartbeatInterval)
		c.publish(0, &pb.Event{Body: &pb.Event_HeartbeatSent{HeartbeatSent: &pb.Heartbeat{Build: model.Build()}}})
	}
}

func (c *Core) sync() {
	c.synced, c.syncWanted, c.typesFresh, c.out.Sync = true, false, false, true
	c.beatAt = c.now.Add(c.HeartbeatInterval)
	for _, t := range c.types {
		c.publish(0, &pb.Event{Body: &pb.Event_TypeUpdated{TypeUpdated: t}})
	}
	for _, class := range world.Sorted(c.classes) {
		if class.resolved.Resolution != nil {
			c.publish(0, &pb.Event{Body: &pb.Event_NodeclassResolved{NodeclassResolved: class.resolved.Resolution}})
		}
	}
	for _, seen := range world.Sorted(c.listed) {
		if c.worthTelling(seen) {
			c.publish(0, &pb.Event{Body: &pb.Event_InstanceUpdated{InstanceUpdated: c.complete(seen.instance)}})
		}
	}
}

// answering reports whether the latest listing succeeded, and the next is not long overdue.
func (c *Core) answering() bool {
	return c.listed != nil && c.pollJob.failures == 0 && c.now.Sub(c.listedAt) <= c.PollInterval+c.StaleAfter
}

func (c *Core) publish(cause uint64, event *pb.Event) {
	if cause != 0 {
		event.Causes = []uint64{cause}
	}
	c.out.Events = append(c.out.Events, event)
}

func (c *Core) perform(t Task) { c.out.Tasks = append(c.out.Tasks, t) }

// due reports whether t has come, and otherwise asks to be woken then.
func (c *Core) due(t time.Time) bool {
	if !c.now.Before(t) {
		return true
	}
	if c.out.Wake.IsZero() || t.Before(c.out.Wake) {
		c.out.Wake = t
	}
	return false
}

// holds reports whether a bucket has n tokens, and otherwise asks to be woken when it will.
func (c *Core) holds(bucket *rate.Limiter, n int) bool {
	short := float64(n) - bucket.TokensAt(c.now)
	return short <= 0 || c.due(c.now.Add(time.Duration(short/float64(bucket.Limit())*float64(time.Second))+time.Millisecond))
}

// A job is a task that recurs, one at a time.
type job struct {
	running  bool
	next     time.Time
	failures int // in a row
}

func (c *Core) ready(j *job) bool { return !j.running && c.due(j.next) }

func (c *Core) start(j *job, t Task) {
	j.running = true
	c.perform(t)
}

func (c *Core) repeat(j *job, after time.Duration) { *j = job{next: c.now.Add(after)} }

func (c *Core) retry(j *job) {
	failures := j.failures + 1
	*j = job{next: c.now.Add(model.Backoff(c.MinBackoff, c.MaxBackoff, failures)), failures: failures}
}
