package disruption_test

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"joiner.sh/joiner/internal/decide/disruption"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestAStandInKeepsItsNodeUntilAPersonDeletesIt(t *testing.T) {
	for name, test := range map[string]struct {
		edit func(*pb.Node, *pb.Pod, *pb.Volume)
		want string
	}{
		"none":              {func(*pb.Node, *pb.Pod, *pb.Volume) {}, ""},
		"the node":          {func(n *pb.Node, _ *pb.Pod, _ *pb.Volume) { n.StandIn = true }, "its Node is too large"},
		"a pod":             {func(_ *pb.Node, p *pb.Pod, _ *pb.Volume) { p.StandIn = true }, "pod shop/db is too large"},
		"a pod's volume":    {func(_ *pb.Node, _ *pb.Pod, v *pb.Volume) { v.StandIn = true }, "volume disk is too large"},
		"a DaemonSet's pod": {func(_ *pb.Node, p *pb.Pod, _ *pb.Volume) { p.StandIn, p.Owner.Kind = true, "DaemonSet" }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			// A terminationGracePeriod overrides do-not-disrupt, and must not override this.
			w := consolidating(func(p *pb.Pool) { p.Disruption.GracePeriod = durationpb.New(time.Hour) })
			node, volume := proto.CloneOf(w.NodeOf("0")), &pb.Volume{Uid: "disk", Name: "disk"}
			pod := &pb.Pod{Uid: "db", Namespace: "shop", Name: "db", NodeName: "0", Owner: &pb.Owner{Kind: "StatefulSet"}, Claims: []string{"data"}}
			test.edit(node, pod, volume)
			watch(w,
				&pb.Event{Body: &pb.Event_NodeUpdated{NodeUpdated: node}}, &pb.Event{Body: &pb.Event_PodUpdated{PodUpdated: pod}},
				&pb.Event{Body: &pb.Event_VolumeUpdated{VolumeUpdated: volume}},
				&pb.Event{Body: &pb.Event_ClaimUpdated{ClaimUpdated: &pb.Claim{Uid: "data", Namespace: "shop", Name: "data", VolumeName: "disk"}}})
			for _, reason := range []pb.RetirementReason{disruption.Underused, disruption.Drifted, disruption.Expired, disruption.Unhealthy} {
				if stay := checker(w, time.Time{}.Add(time.Hour)).Forbids(w.Machine("0"), reason); stay.None() != (test.want == "") || !strings.HasPrefix(stay.Reason, test.want) {
					t.Errorf("as %v it has the stay %+v, want %q", reason, stay, test.want)
				}
			}
			if stay := checker(w, time.Time{}.Add(time.Hour)).Forbids(w.Machine("0"), disruption.NodeDeleted); !stay.None() {
				t.Errorf("once deleted it has the stay %+v", stay)
			}
		})
	}
}
