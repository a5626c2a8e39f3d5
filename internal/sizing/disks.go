package sizing

import pb "joiner.sh/joiner/proto/joiner/v1"

const (
	defaultDiskGiB = 20
	rootDevice     = "/dev/xvda"
	// Bottlerocket keeps images and pods' files apart from the system.
	dataDevice = "/dev/xvdb"
)

// Disks returns the disks that a class's nodes get: its own, or else its family's.
// A Custom image without any keeps those that it was built with.
func Disks(class *pb.NodeClass) []*pb.Disk {
	switch {
	case len(class.GetDisks()) > 0 || class.GetFamily() == pb.ImageFamily_IMAGE_FAMILY_CUSTOM:
		return class.GetDisks()
	case class.GetFamily() == pb.ImageFamily_IMAGE_FAMILY_BOTTLEROCKET:
		return []*pb.Disk{
			{DeviceName: rootDevice, SizeGib: 4, Type: "gp3"},
			{DeviceName: dataDevice, SizeGib: defaultDiskGiB, Type: "gp3"},
		}
	default:
		return []*pb.Disk{{DeviceName: rootDevice, SizeGib: defaultDiskGiB, Type: "gp3"}}
	}
}

// podDiskGiB is the size of the disk that backs ephemeral storage.
func podDiskGiB(class *pb.NodeClass) int64 {
	device := rootDevice
	if class.GetFamily() == pb.ImageFamily_IMAGE_FAMILY_BOTTLEROCKET {
		device = dataDevice
	}
	var backing *pb.Disk
	for _, disk := range Disks(class) {
		// A Custom image's layout is unknown, so its last disk is taken.
		if disk.GetRoot() || disk.GetDeviceName() == device || class.GetFamily() == pb.ImageFamily_IMAGE_FAMILY_CUSTOM {
			backing = disk
		}
		if disk.GetRoot() {
			break
		}
	}
	if backing.GetSizeGib() <= 0 {
		return defaultDiskGiB
	}
	return int64(backing.GetSizeGib())
}
