package recording

import (
	"slices"

	"google.golang.org/protobuf/proto"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// StripEvents returns events without user data, which may hold secrets. It does not modify them.
func StripEvents(events []*pb.Event) []*pb.Event {
	hasUserData := func(event *pb.Event) bool { return event.GetNodeclassUpdated().GetUserData() != "" }
	if !slices.ContainsFunc(events, hasUserData) {
		return events
	}
	events = slices.Clone(events)
	for i, event := range events {
		if hasUserData(event) {
			events[i] = proto.CloneOf(event)
			events[i].GetNodeclassUpdated().UserData = ""
		}
	}
	return events
}

// StripCheckpoint replaces a checkpoint's node classes with copies that have no user data.
func StripCheckpoint(c *pb.Checkpoint) {
	classes := make([]*pb.NodeClass, len(c.GetNodeClasses()))
	for i, class := range c.GetNodeClasses() {
		classes[i] = proto.CloneOf(class)
		classes[i].UserData = ""
	}
	c.NodeClasses = classes
}
