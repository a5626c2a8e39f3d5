package sizing

import (
	"slices"
	"strings"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

const (
	defaultDiskGiB = 20
	rootDevice     = "/dev/xvda"
	// Bottlerocket keeps images and pods' files apart from the system.
	dataDevice = "/dev/xvdb"
)

// Disks returns the disks that a class's nodes get: its own, and those of its family's that it does not name,
// which would otherwise be left unencrypted. A Custom image keeps those that it was built with.
func Disks(class *pb.NodeClass) []*pb.Disk {
	disks := slices.Clone(class.GetDisks())
	for _, disk := range defaultDisks(class.GetFamily()) {
		if !slices.ContainsFunc(disks, func(own *pb.Disk) bool { return isDevice(own, disk.GetDeviceName()) }) {
			disks = append(disks, disk)
		}
	}
	return disks
}

// isDevice allows for EC2 taking a device's name with or without /dev/.
func isDevice(disk *pb.Disk, device string) bool {
	return strings.TrimPrefix(disk.GetDeviceName(), "/dev/") == strings.TrimPrefix(device, "/dev/")
}

func defaultDisks(family pb.ImageFamily) []*pb.Disk {
	switch family {
	case pb.ImageFamily_IMAGE_FAMILY_CUSTOM:
		return nil
	case pb.ImageFamily_IMAGE_FAMILY_BOTTLEROCKET:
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
		if disk.GetRoot() || isDevice(disk, device) || class.GetFamily() == pb.ImageFamily_IMAGE_FAMILY_CUSTOM {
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
