package cli_test

import (
	"testing"

	"joiner.sh/joiner/internal/history/replay/replaytest"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestStatusAndEventsShowAZoneOutage(t *testing.T) {
	l := replaytest.New(t)
	l.Publish(pb.Scheduler, &pb.Event{Body: &pb.Event_OutageDeclared{OutageDeclared: &pb.Outage{Zone: "us-east-1a", Nodes: 4, DeadNodes: 3}}})
	expect(t, 0, []string{"status", "--from", l.File()}, "Zone us-east-1a has had an outage", "3 of its 4 nodes are dead")
	expect(t, 0, []string{"status", "-o", "json", "--from", l.File()}, `"zoneOutages"`, `"deadNodes"`)
	expect(t, 0, []string{"events", "--from", l.File()}, "zone us-east-1a has an outage")
}
