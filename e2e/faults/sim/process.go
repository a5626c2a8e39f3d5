package sim

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"joiner.sh/joiner/internal/bus"
	"joiner.sh/joiner/internal/service"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// A process is one life of a replica. It stands in for the parts of package service that talk to NATS: it follows the log, and wins terms.
type process struct {
	*sim
	name      string
	publisher pb.Publisher
	program   program
	own       []*thread
	// started is false in a standby that will begin to read only when it is needed, as a new pod would.
	started bool
	current *term

	world     *world.World
	knewUntil time.Time

	dead                     bool
	pausedUntil, behindUntil time.Time
	cutUntil                 [3]time.Time // by peer
}

// A program is a service's loop, with its clients.
type program interface {
	// start begins what runs in a standby too.
	start(*process)
	serve(*termRuntime) error
}

type term struct {
	publisher pb.Publisher
	epoch     string
	last      uint64
	ended     bool
	// vouched is the knewUntil of the watcher's messages.
	vouched time.Time
}

func (s *sim) startServices() {
	for _, publisher := range []pb.Publisher{pb.Watcher, pb.Scheduler, pb.Launcher, pb.Steward} {
		for replica := range 2 {
			s.processes = append(s.processes, nil)
			s.boot(len(s.processes)-1, publisher, replica == 1 && s.chance(0.25))
		}
	}
}

func (s *sim) boot(slot int, publisher pb.Publisher, warm bool) {
	p := &process{sim: s, name: fmt.Sprintf("%s-%c", publisher, 'a'+slot%2), publisher: publisher, world: world.New()}
	if old := s.processes[slot]; old != nil {
		p.cutUntil = old.cutUntil
	}
	switch s.processes[slot] = p; publisher {
	case pb.Watcher:
		p.program = &watcherService{}
	case pb.Scheduler:
		p.program = &schedulerService{}
	case pb.Launcher:
		p.program = &launcherService{}
	default:
		p.program = &stewardService{}
	}
	if warm {
		p.begin()
	}
	p.spawn(nil, (*thread).lead)
}

func (p *process) begin() {
	if !p.started {
		p.started = true
		p.program.start(p)
	}
}

func (p *process) cutOff(from peer) bool { return p.now.Before(p.cutUntil[from]) }

func (t *thread) lead() {
	free := func() bool { return t.log.leases[t.publisher] == nil && !t.cutOff(peerLog) }
	for t.await(never, free) && t.sleep(t.between(0, 500*time.Millisecond)) {
		if !free() {
			continue
		}
		t.begin()
		won := &term{publisher: t.publisher}
		t.current, t.log.leases[t.publisher] = won, won
		t.spawn(won, (*thread).serveTerm)
		if t.await(never, func() bool { return won.ended }) && !t.cutOff(peerLog) {
			t.log.release(won)
		}
	}
}

func (t *thread) serveTerm() {
	defer t.end(t.term)
	if t.call(peerLog, "taking over", func() { t.term.epoch, t.term.last = t.log.epoch, t.log.newest[t.publisher].sequence }) != nil {
		return
	}
	fence := service.Heartbeat()
	if t.publisher.IsSource() {
		fence = &pb.Event{Body: &pb.Event_SyncStarted{SyncStarted: &pb.Sync{Id: t.newID("sync")}}}
	}
	if t.publish(fence) {
		t.note(t.name, "is the active replica")
		_ = t.program.serve(&termRuntime{thread: t}) // The trace tells why the term ended.
	}
}

func (p *process) end(term *term) {
	if !term.ended && !p.dead {
		p.note(p.name, "ends its term")
	}
	term.ended = true
	p.notify()
}

// publish returns once the world has the events. A failure ends the term.
func (t *thread) publish(events ...*pb.Event) bool {
	if len(events) == 0 || !t.alive() {
		return t.alive()
	}
	for len(events) > 0 {
		n := bus.BatchLength(events)
		if !t.send(events[:n]) {
			t.end(t.term)
			return false
		}
		events = events[n:]
	}
	return t.await(never, func() bool {
		return t.publisher == pb.Watcher || t.world.Epoch == t.term.epoch && t.world.Sequence >= t.term.last
	})
}

func (t *thread) send(events []*pb.Event) bool {
	const attempts = 3
	kind, expected := events[0].Type(), t.term.last
	t.count(kind)
	if t.tamper.events != nil {
		events = t.tamper.events(proto.CloneOf(&pb.Batch{Events: events}).GetEvents())
	}
	m := message{id: t.newID("message"), publisher: t.publisher, data: must(proto.Marshal(&pb.Batch{Events: events})), knewUntil: t.term.vouched}
	if len(m.data) > maxPayload {
		t.judge.fail(Oversized, "NATS refused a %s of %d KiB from %s", kind, len(m.data)>>10, t.name)
		return false
	}
	for range attempts {
		var stored uint64
		if t.call(peerLog, kind, func() { stored = t.log.store(t.term.epoch, expected, m) }) == nil {
			t.term.last = stored
			return stored != 0
		}
	}
	return false
}

func (t *thread) sync(listing []*pb.Event) bool {
	id := t.newID("sync")
	events := append([]*pb.Event{{Body: &pb.Event_SyncStarted{SyncStarted: &pb.Sync{Id: id}}}}, listing...)
	return t.publish(append(events, &pb.Event{Body: &pb.Event_SyncFinished{SyncFinished: &pb.Sync{Id: id, Count: int64(len(listing))}}})...)
}

// follow keeps the process's world up to date. Other threads get turns between its messages.
func (p *process) follow(observe func(*world.World, service.Update)) {
	p.spawn(nil, func(t *thread) {
		news := func() bool { return p.world.Epoch != p.log.epoch || p.world.Sequence < p.log.last() }
		for t.await(never, news) && t.sleep(t.between(time.Microsecond, 5*time.Millisecond)) {
			if until := later(p.behindUntil, p.cutUntil[peerLog]); p.now.Before(until) {
				t.sleep(until.Sub(p.now))
				continue
			}
			update := service.Update{At: p.now, Reset: p.world.Epoch != p.log.epoch || p.world.Sequence < p.log.expired}
			if update.Reset {
				p.world = p.log.restore()
			} else {
				update.Entry = p.log.entry(p.world.Sequence + 1)
				update.Changes = p.world.Apply(update.Entry)
				// The fold lists some changes in a map's order, which would keep a seed from repeating.
				slices.SortFunc(update.Changes, func(a, b world.Change) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Key, b.Key)) })
			}
			if p.knewUntil = start; p.world.Sequence > 0 {
				p.knewUntil = p.log.messages[p.world.Sequence-1].knewUntil
			}
			observe(p.world, update)
			p.notify()
		}
	})
}
