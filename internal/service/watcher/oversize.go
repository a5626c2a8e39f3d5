package watcher

import (
	"log/slog"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/protobuf/reflect/protoreflect"

	"joiner.sh/joiner/internal/bus"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// maxEventBytes is under NATS' default limit of 1 MiB. Kubernetes stores larger objects than that.
const maxEventBytes = 900 << 10

// standIns replaces the objects that cannot be published, and logs and counts them.
type standIns struct {
	log   *slog.Logger
	limit int
	// replaced has the objects that have a stand-in now, and count is how many they are.
	replaced map[identity]struct{}
	count    prometheus.Gauge
}

// A Provisioner's pool and node class share a UID.
type identity struct{ noun, uid string }

// listing is like changes, for a sync. It forgets the stand-ins of objects that the sync does not mention.
func (s *standIns) listing(events []*pb.Event) []*pb.Event {
	clear(s.replaced)
	return s.changes(events)
}

// changes replaces, in place, each event that cannot be published by its stand-in.
func (s *standIns) changes(events []*pb.Event) []*pb.Event {
	for i, event := range events {
		cause := bus.CheckEvent(event, s.limit)
		if cause == nil && len(s.replaced) == 0 {
			continue
		}
		noun, _, _ := strings.Cut(event.Type(), ".")
		id := identity{noun, field(event, "uid")}
		if cause == nil {
			delete(s.replaced, id)
			continue
		}
		events[i] = standIn(event, s.limit)
		if _, told := s.replaced[id]; !told {
			s.log.Error("an object cannot be published, and has a stand-in until it is mended",
				"kind", noun, "namespace", field(event, "namespace"), "name", field(event, "name"), "uid", id.uid, "reason", cause)
		}
		s.replaced[id] = struct{}{}
	}
	s.count.Set(float64(len(s.replaced)))
	return events
}

// body returns the object that an event is about.
func body(event *pb.Event) protoreflect.Message {
	m := event.ProtoReflect()
	return m.Get(m.WhichOneof(m.Descriptor().Oneofs().ByName("body"))).Message()
}

// field returns a text field of an event's object, or "" if its kind has no such field.
func field(event *pb.Event, name protoreflect.Name) string {
	object := body(event)
	if descriptor := object.Descriptor().Fields().ByName(name); descriptor != nil {
		return object.Get(descriptor).String()
	}
	return ""
}
