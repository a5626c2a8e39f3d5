package bus

import (
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// NATS checks where a client publishes. It does not check what it is asked to publish on a
// client's behalf, and these guards cover that. docs/security.md has the reasoning.

// checkPlain refuses a stream through which one publisher could write or erase another's
// subjects. Whoever creates a stream chooses its settings, and any publisher may be first.
func checkPlain(config jetstream.StreamConfig, subjects string) error {
	var setting string
	switch {
	case !slices.Equal(config.Subjects, []string{subjects}):
		setting = "subjects other than " + subjects
	case config.Mirror != nil || len(config.Sources) > 0:
		setting = "a mirror or source"
	case config.RePublish != nil:
		setting = "republishing"
	case config.SubjectTransform != nil:
		setting = "a subject transform"
	case config.AllowMsgSchedules:
		setting = "message schedules"
	case config.AllowRollup:
		setting = "rollups"
	default:
		return nil
	}
	return fmt.Errorf("stream %s has %s, which would get round NATS permissions: find out who set that, and delete the stream",
		config.Name, setting)
}

// fromWriter tells a Writer's message from an answer of the server's. NATS sends an answer to any
// reply subject, the log's included. An API answer has no headers, and a direct read names its stream.
func fromWriter(header nats.Header) bool {
	return header.Get(jetstream.MsgIDHeader) != "" && header.Get(jetstream.StreamHeader) == ""
}
