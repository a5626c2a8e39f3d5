package console

import (
	"testing"

	"joiner.sh/joiner/internal/history/replay"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestTheOverviewHasAZoneOutage(t *testing.T) {
	s := incident()
	s.Add(pb.Scheduler, &pb.Event{Body: &pb.Event_OutageDeclared{OutageDeclared: &pb.Outage{Zone: "z9", Nodes: 4, DeadNodes: 3}}})
	got := get[overview](t, open(t, s, replay.Point{}), "/api/overview").Outages
	if len(got) != 1 || got[0].Zone != "z9" || got[0].DeadNodes != 3 || got[0].Text == "" {
		t.Errorf("got %+v", got)
	}
}
