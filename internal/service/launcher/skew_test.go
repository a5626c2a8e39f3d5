package launcher

import (
	"strings"
	"testing"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// A guess would buy an instance at the wrong price, or one that never joins.
func TestNothingIsLaunchedOnAGuessAtANewerValue(t *testing.T) {
	const newer = 99
	for want, test := range map[string]struct {
		family pb.ImageFamily
		edit   func(*pb.Launch)
	}{
		"image family":  {newer, func(*pb.Launch) {}},
		"effect":        {0, func(l *pb.Launch) { l.Template.Taints = []*pb.Taint{{Key: "a", Effect: newer}} }},
		"capacity type": {0, func(l *pb.Launch) { l.Offerings[0].CapacityType = newer }},
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t)
			r.world.NodeClasses["class"].Family = test.family
			r.request("l1", 1, test.edit)
			if failure := r.said("launch.failed")[0].GetLaunchFailed(); !strings.Contains(failure.GetMessage(), want) {
				t.Errorf("the failure is %v", failure)
			}
		})
	}
}
