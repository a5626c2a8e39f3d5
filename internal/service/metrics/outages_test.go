package metrics

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

func (f *fixture) outage() {
	outage := &pb.Outage{Zone: "z9", Nodes: 4, DeadNodes: 3, Until: timestamppb.New(f.now.Add(time.Hour))}
	f.from(pb.Scheduler, &pb.Event{Body: &pb.Event_OutageDeclared{OutageDeclared: outage}})
}

func TestAnOutageHasASeriesWhileItLasts(t *testing.T) {
	f := opened(t)
	f.want("zone_outage")
	f.outage()
	f.want("zone_outage", `joiner_zone_outage_dead_nodes{zone="z9"} 3`)
	f.from(pb.Scheduler, &pb.Event{Body: &pb.Event_OutageEnded{OutageEnded: &pb.OutageEnd{Zone: "z9"}}})
	f.want("zone_outage")
}
