package sim

import (
	"time"

	"google.golang.org/protobuf/proto"

	"joiner.sh/joiner/internal/history/story"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// maxPayload is NATS' default limit on a message.
const maxPayload = 1 << 20

// eventLog is all that NATS holds: the stream, the leases and the checkpoints.
type eventLog struct {
	*sim
	epoch    string
	messages []message // the first has sequence 1
	// expired is how many of them retention has taken.
	expired    uint64
	newest     map[pb.Publisher]message
	leases     map[pb.Publisher]*term
	checkpoint checkpoint
	// narrator supplies the names in the trace.
	narrator *world.World
}

type message struct {
	id        string
	sequence  uint64
	time      time.Time
	publisher pb.Publisher
	data      []byte
	// knewUntil is how far the log's news of Kubernetes reaches by this message. Only the judge reads it.
	knewUntil time.Time
}

type checkpoint struct {
	sequence uint64
	data     []byte
}

func newLog(s *sim) *eventLog {
	return &eventLog{sim: s, epoch: s.newID("epoch"), newest: map[pb.Publisher]message{}, leases: map[pb.Publisher]*term{}, narrator: world.New()}
}

func (l *eventLog) last() uint64 { return uint64(len(l.messages)) }

// store is the fence: a message must expect its publisher's last sequence, unless it is that message again. Zero is a refusal.
func (l *eventLog) store(epoch string, expected uint64, m message) uint64 {
	switch newest := l.newest[m.publisher]; {
	case newest.id == m.id:
		l.count("duplicate publish")
		return newest.sequence
	case epoch != l.epoch || expected != newest.sequence:
		l.count("fenced publish")
		return 0
	}
	if m.knewUntil.IsZero() && l.last() > 0 {
		m.knewUntil = l.messages[l.last()-1].knewUntil
	}
	m.sequence, m.time = l.last()+1, l.now
	l.messages, l.newest[m.publisher] = append(l.messages, m), m
	if l.trace != nil {
		l.narrate(l.entry(m.sequence))
	}
	l.notifyAll()
	return m.sequence
}

func (l *eventLog) narrate(entry pb.Entry) {
	for _, event := range story.Events(l.narrator, entry) {
		if !event.Routine {
			l.note("log", "#%d %s.%s: %s", entry.Sequence, entry.Publisher, event.Type, event.Text)
		}
	}
	l.narrator.Apply(entry)
}

// entry decodes a message for each reader, as a world keeps what it is given.
func (l *eventLog) entry(sequence uint64) pb.Entry {
	m, batch := l.messages[sequence-1], &pb.Batch{}
	check(proto.Unmarshal(m.data, batch))
	return pb.Entry{Epoch: l.epoch, Sequence: sequence, Time: m.time, Publisher: m.publisher, Events: batch.GetEvents()}
}

// restore returns the checkpoint's world, or else an empty one at the start of the log.
func (l *eventLog) restore() *world.World {
	if l.checkpoint.data == nil {
		w := world.New()
		w.Epoch = l.epoch
		return w
	}
	l.count("checkpoint restored")
	saved := &pb.Checkpoint{}
	check(proto.Unmarshal(l.checkpoint.data, saved))
	return must(world.Restore(saved))
}

// release frees a lease, if the term still holds it.
func (l *eventLog) release(t *term) {
	if l.leases[t.publisher] == t {
		delete(l.leases, t.publisher)
		l.notifyAll()
	}
}

// check is for errors that only a mistake in the simulation could cause.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
