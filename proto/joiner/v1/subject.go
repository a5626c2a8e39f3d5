// Package joinerv1 holds the events of the log, the only contract between Joiner's services.
package joinerv1

import (
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// Publisher is a service that writes to the log. It is the subject token that NATS permissions grant.
type Publisher string

// The publishers.
const (
	Watcher   Publisher = "watcher"
	Scheduler Publisher = "scheduler"
	Launcher  Publisher = "launcher"
	Steward   Publisher = "steward"
)

// IsSource reports whether p speaks for Kubernetes or EC2, and so publishes syncs.
func (p Publisher) IsSource() bool { return p == Watcher || p == Launcher }

func (e *Event) body() protoreflect.FieldDescriptor {
	m := e.ProtoReflect()
	return m.WhichOneof(m.Descriptor().Oneofs().Get(0))
}

// Type returns the event's NOUN.VERB, or "" for a body that this release does not know.
func (e *Event) Type() string {
	if body := e.body(); body != nil {
		return strings.Replace(string(body.Name()), "_", ".", 1)
	}
	return ""
}

// Allows reports whether p may publish e. NATS checks only the subject, so
// without this any credential could put a launch request under its own.
func (p Publisher) Allows(e *Event) bool {
	body := e.body()
	if body == nil {
		return false
	}
	owners := [...]Publisher{p, Watcher, Scheduler, Launcher, Steward}
	block := int(body.Number()) / 100
	return block < len(owners) && owners[block] == p
}
