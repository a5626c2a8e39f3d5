package launcher_test

import (
	"slices"
	"testing"
	"time"

	"joiner.sh/joiner/e2e/stack/ec2sim"
	"joiner.sh/joiner/e2e/stack/ec2sim/cloud"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func withImages(images ...cloud.CustomImage) func(*ec2sim.Config) {
	return func(c *ec2sim.Config) { c.Cloud.Images = images }
}

// edit publishes the next generation of the default class.
func (r *rig) edit(edit func(*pb.NodeClass)) {
	class := defaultClass()
	class.Generation = 2
	edit(class)
	r.publish(r.watcher, &pb.Event{Body: &pb.Event_NodeclassUpdated{NodeclassUpdated: class}})
}

func TestDeprecatedImagesComeLast(t *testing.T) {
	day := func(n int) time.Time { return time.Now().AddDate(0, 0, n) }
	const other = "111122223333"
	a := newAccount(t, withImages(
		cloud.CustomImage{Name: "own-old", Created: day(-9)},
		cloud.CustomImage{Name: "own-good", Created: day(-5), Deprecated: day(700)},
		cloud.CustomImage{Name: "own-withdrawn", Created: day(-2), Deprecated: day(-1)},
		cloud.CustomImage{Name: "vendor-old", Owner: other, Created: day(-9), Deprecated: day(-1)},
		cloud.CustomImage{Name: "vendor-last", Owner: other, Created: day(-5), Deprecated: day(-1)},
	))
	for want, term := range map[string]*pb.ImageTerm{"own-good": {Name: "own-*"}, "vendor-last": {Name: "vendor-*", Owner: other}} {
		got := a.resolve(func(c *pb.NodeClass) { c.ImageTerms = []*pb.ImageTerm{term} }).Resolution
		if len(got.GetImages()) != 1 || got.GetImages()[0].GetName() != want {
			t.Errorf("%v gave %v and %v, want %s", term, got.GetImages(), got.GetProblems(), want)
		}
	}
}

func TestAnImageKeepsItsLargeRoot(t *testing.T) {
	for name, disks := range map[string][]*pb.Disk{"no disks": nil, "a data disk": {{DeviceName: "/dev/xvdb", SizeGib: 500}}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(newAccount(t, withImages(cloud.CustomImage{Name: "big", RootGiB: 100})))
			r.edit(func(c *pb.NodeClass) {
				c.Disks, c.ImageTerms = disks, []*pb.ImageTerm{{Name: "big"}, {Name: "custom-al2023-arm64-*"}}
			})
			r.request("l1", 1, onDemand, "m5.large")
			r.launched("l1")
			// The small image's type comes first, and must not decide the other's disk.
			r.check(r.sim.TakeCapacity(t.Context(), outageOf("m6g.large")))
			r.request("l2", 1, onDemand, "m6g.large", "m5.large")
			r.launched("l2")
		})
	}
}

func TestATypeGetsNoImageThatItCannotBoot(t *testing.T) {
	r := newRig(newAccount(t, withImages(cloud.CustomImage{Name: "secure", BootMode: cloud.UEFI})))
	r.edit(func(c *pb.NodeClass) { c.ImageTerms = []*pb.ImageTerm{{Name: "secure"}} })
	r.request("l1", 1, onDemand, "p4d.24xlarge", "m5.large")
	r.launched("l1")
	var offered []string
	for _, o := range r.calls("CreateFleet")[0].Fleet.Overrides {
		offered = append(offered, o.InstanceType)
	}
	if offered = slices.Compact(offered); !slices.Equal(offered, []string{"m5.large"}) {
		t.Errorf("EC2 was offered %q", offered)
	}
}
