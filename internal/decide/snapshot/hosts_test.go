package snapshot

import (
	"fmt"
	"strings"
	"testing"

	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestAPanicWhileReadingNodesReachesTheCaller(t *testing.T) {
	w := world.New()
	w.Apply(pb.Entry{Sequence: 1, Publisher: pb.Watcher, Events: []*pb.Event{
		{Body: &pb.Event_PodUpdated{PodUpdated: &pb.Pod{Uid: "p", NodeName: "n"}}},
	}})
	defer func() {
		if cause := fmt.Sprint(recover()); !strings.Contains(cause, "a bad pod") {
			t.Errorf("recovered %q", cause)
		}
	}()
	New(w).allHolding([]*pb.Node{{Name: "n"}}, func(*pb.PodState) bool { panic("a bad pod") })
}
