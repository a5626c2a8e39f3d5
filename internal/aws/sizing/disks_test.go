package sizing

import (
	"fmt"
	"testing"

	"joiner.sh/joiner/internal/aws/catalog"
	"joiner.sh/joiner/internal/model"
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
		for _, disk := range Disks(class, nil) {
			got += fmt.Sprintf("%s=%d ", disk.GetDeviceName(), disk.GetSizeGib())
		}
		if forPod := layoutOf(class, nil).podDiskGiB; got != c.want || forPod != c.forPod {
			t.Errorf("%v has %q with %d GiB for pods, want %q and %d", class, got, forPod, c.want, c.forPod)
		}
	}
}

func TestDisksFollowTheImage(t *testing.T) {
	disk := func(device string, size int32) *pb.Disk { return &pb.Disk{DeviceName: device, SizeGib: size} }
	image := func(disks ...*pb.Disk) *pb.Image {
		return &pb.Image{RootDevice: disks[0].GetDeviceName(), Disks: disks}
	}
	const al2023, bottlerocket, custom = pb.ImageFamily_IMAGE_FAMILY_AL2023, pb.ImageFamily_IMAGE_FAMILY_BOTTLEROCKET, pb.ImageFamily_IMAGE_FAMILY_CUSTOM
	for _, c := range []struct {
		family pb.ImageFamily
		own    []*pb.Disk
		image  *pb.Image
		want   string
	}{
		{al2023, []*pb.Disk{disk("/dev/xvdb", 500)}, image(disk("/dev/sda1", 75)), "/dev/xvdb=500 /dev/sda1=75 75 GiB, 24 volumes"},
		{al2023, nil, image(disk("/dev/xvda", 8)), "/dev/xvda=20 20 GiB, 25 volumes"},
		{al2023, []*pb.Disk{disk("/dev/xvda", 0)}, image(disk("/dev/xvda", 75), disk("/dev/sdf", 9)), "/dev/xvda=0 75 GiB, 24 volumes"},
		{bottlerocket, nil, image(disk("/dev/xvda", 6), disk("/dev/xvdb", 80)), "/dev/xvda=6 /dev/xvdb=80 80 GiB, 24 volumes"},
		{custom, nil, image(disk("/dev/sda1", 8)), "8 GiB, 25 volumes"},
		{custom, []*pb.Disk{disk("/dev/sdb", 50), disk("/dev/sdc", 60)}, nil, "/dev/sdb=50 /dev/sdc=60 60 GiB, 23 volumes"},
	} {
		class, got := &pb.NodeClass{Family: c.family, Disks: c.own}, ""
		for _, disk := range Disks(class, c.image) {
			got += fmt.Sprintf("%s=%d ", disk.GetDeviceName(), disk.GetSizeGib())
		}
		arm := image(disk("/dev/xvda", 999))
		arm.Requirements = []*pb.Requirement{{Key: model.LabelArch, Operator: pb.Operator_OPERATOR_IN, Values: []string{"arm64"}}}
		sizer, m5 := New(class, nil).WithImages([]*pb.Image{arm, c.image}), Describe(catalog.InstanceType{Name: "m5.large", Arch: "amd64"}, "r")
		if got += fmt.Sprintf("%d GiB, %d volumes", sizer.Capacity(m5).GetEphemeralStorageBytes()/gib, sizer.EBSVolumes(m5)); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

// The limits are the EBS CSI driver's, for a node with a root disk and one network interface.
func TestNoMoreVolumesThanTheDriverAllows(t *testing.T) {
	for limit, row := range map[int32]catalog.InstanceType{
		38: {Name: "m4.large", Hypervisor: "xen"}, 26: {Name: "m5.large"}, 31: {Name: "m7i.large", Arch: "amd64"},
		22: {Name: "vt1.6xlarge"}, 8: {Name: "g5.48xlarge", GPUCount: 8, LocalNVMeGB: 7600},
	} {
		if got := Describe(row, "r").GetEbsVolumes(); got > limit || got < limit-1 {
			t.Errorf("%s takes %d volumes, and the driver allows %d", row.Name, got, limit)
		}
	}
}
