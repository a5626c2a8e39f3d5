package watcher

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// key names an object as Kubernetes does. An object that is deleted and created again has the same key and a new UID.
type key struct {
	kind            kind
	namespace, name string
}

// object is the event that describes an object. The zero object is one that does not exist.
type object struct {
	uid   string
	event *pb.Event
}

// state is what Kubernetes has, and how the log differs from that. It does no I/O.
type state struct {
	objects map[key]object
	// dirty has what was last published of each object that has changed since.
	// It is nil while this replica is not publishing, so that a standby keeps no history.
	dirty map[key]object
}

func newState() *state { return &state{objects: map[key]object{}} }

// set records an object's latest form, or its absence.
func (s *state) set(k key, now object) {
	published, wasDirty := s.dirty[k]
	if !wasDirty {
		published = s.objects[k]
	}
	if now.event == nil {
		delete(s.objects, k)
	} else {
		s.objects[k] = now
	}
	switch {
	case s.dirty == nil:
	case proto.Equal(published.event, now.event):
		delete(s.dirty, k)
	default:
		s.dirty[k] = published
	}
}

// flush returns the events that bring the log up to date, and takes them as published.
func (s *state) flush() []*pb.Event {
	if len(s.dirty) == 0 {
		return nil
	}
	var steps []step
	for k, published := range s.dirty {
		now, exists := s.objects[k]
		if published.event != nil && (!exists || published.uid != now.uid) {
			steps = append(steps, deletion(k, published.uid, exists))
		}
		if exists {
			steps = append(steps, update(k, now))
		}
	}
	s.dirty = map[key]object{}
	return ordered(steps)
}

// listing returns every object, and takes them as published. Changes are tracked from here on.
func (s *state) listing() []*pb.Event {
	steps := make([]step, 0, len(s.objects))
	for k, o := range s.objects {
		steps = append(steps, update(k, o))
	}
	s.dirty = map[key]object{}
	return ordered(steps)
}

// pause stops tracking changes until the next listing.
func (s *state) pause() { s.dirty = nil }

// A reader may act between any two messages. So events are published in stages, in an order that is safe to stop at anywhere.
type stage int

const (
	// A delete comes before the object that takes its name.
	stageReplaced stage = iota
	// Updates come before other deletes, or a node whose pod was swapped would look empty.
	stageUpdated
	stageDeleted
	// Pods that need a node come last, when all that bears on them is known.
	stagePending
)

type step struct {
	stage stage
	key   key
	event *pb.Event
}

func update(k key, o object) step {
	if o.event.GetPodUnschedulable() != nil {
		return step{stagePending, k, o.event}
	}
	return step{stageUpdated, k, o.event}
}

func deletion(k key, uid string, replaced bool) step {
	event := k.kind.deleted(&pb.Deletion{Uid: uid, Namespace: k.namespace, Name: k.name})
	if replaced {
		return step{stageReplaced, k, event}
	}
	return step{stageDeleted, k, event}
}

// ordered sorts events by stage, and then by kind so that those of one subject share a message.
func ordered(steps []step) []*pb.Event {
	slices.SortFunc(steps, func(a, b step) int {
		kinds := cmp.Compare(a.key.kind, b.key.kind)
		if a.stage == stageReplaced || a.stage == stageDeleted {
			kinds = -kinds // Delete an object before what it depends on, such as a pod before its node.
		}
		return cmp.Or(cmp.Compare(a.stage, b.stage), kinds,
			cmp.Compare(a.key.namespace, b.key.namespace), cmp.Compare(a.key.name, b.key.name))
	})
	events := make([]*pb.Event, len(steps))
	for i, s := range steps {
		events[i] = s.event
	}
	return events
}
