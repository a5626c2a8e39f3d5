package sizing

import (
	"fmt"
	"testing"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestDefaultDisksFillWhatAClassLeavesOut(t *testing.T) {
	for _, c := range []struct {
		family pb.ImageFamily
		device string
		root   bool
		want   string
		forPod int64
	}{
		{pb.ImageFamily_IMAGE_FAMILY_AL2023, "/dev/xvdb", false, "/dev/xvdb=100 /dev/xvda=20 ", 20},
		{pb.ImageFamily_IMAGE_FAMILY_AL2023, "/dev/xvdb", true, "/dev/xvdb=100 /dev/xvda=20 ", 100},
		{pb.ImageFamily_IMAGE_FAMILY_AL2, "xvda", false, "xvda=100 ", 100},
		{pb.ImageFamily_IMAGE_FAMILY_BOTTLEROCKET, "/dev/xvdb", false, "/dev/xvdb=100 /dev/xvda=4 ", 100},
		{pb.ImageFamily_IMAGE_FAMILY_BOTTLEROCKET, "/dev/xvda", false, "/dev/xvda=100 /dev/xvdb=20 ", 20},
		{pb.ImageFamily_IMAGE_FAMILY_CUSTOM, "/dev/xvdb", false, "/dev/xvdb=100 ", 100},
	} {
		class := &pb.NodeClass{Family: c.family, Disks: []*pb.Disk{{DeviceName: c.device, Root: c.root, SizeGib: 100}}}
		got := ""
		for _, disk := range Disks(class) {
			got += fmt.Sprintf("%s=%d ", disk.GetDeviceName(), disk.GetSizeGib())
		}
		if got != c.want || podDiskGiB(class) != c.forPod {
			t.Errorf("%v has %q with %d GiB for pods, want %q and %d", class, got, podDiskGiB(class), c.want, c.forPod)
		}
	}
}
