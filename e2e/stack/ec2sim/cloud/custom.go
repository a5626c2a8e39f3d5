package cloud

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"joiner.sh/joiner/e2e/stack/ec2sim/userdata"
	"joiner.sh/joiner/internal/aws/catalog"
)

// Boot modes. An image that prefers UEFI boots in either.
const (
	LegacyBIOS    = "legacy-bios"
	UEFI          = "uefi"
	UEFIPreferred = "uefi-preferred"
)

// A CustomImage is an amd64 image built on AL2023. What it leaves empty is as in AWS's own.
type CustomImage struct {
	Name                string
	Owner               string // the account itself, if empty
	Created, Deprecated time.Time
	BootMode            string
	RootDevice          string
	RootGiB             int64
}

func (c *Cloud) customImages() []Image {
	images := make([]Image, len(c.settings.Images))
	for at, custom := range c.settings.Images {
		root := cmp.Or(custom.RootDevice, rootDevice)
		images[at] = Image{
			Flavour: Flavour{Family: userdata.AL2023, Arch: "amd64", Owner: cmp.Or(custom.Owner, Account)},
			ID:      fmt.Sprintf("ami-c%016x", at), Name: custom.Name, Minor: KubernetesMinor, Created: custom.Created, Deprecated: custom.Deprecated,
			BootMode: cmp.Or(custom.BootMode, UEFIPreferred), RootDevice: root, DiskGiB: map[string]int64{root: cmp.Or(custom.RootGiB, 20)},
		}
	}
	return images
}

func (c *Cloud) image(id string) (Image, bool) {
	custom := c.customImages()
	if at := slices.IndexFunc(custom, func(i Image) bool { return i.ID == id }); at >= 0 {
		return custom[at], true
	}
	return imageByID(id)
}

// BootModes are those that a type supports.
func BootModes(t catalog.InstanceType) []string {
	family, _, _ := strings.Cut(t.Name, ".")
	switch {
	case t.Arch == "arm64":
		return []string{UEFI}
	case t.Hypervisor != "nitro" || slices.Contains([]string{"dl1", "g4ad", "p4d", "p4de", "vt1"}, family):
		return []string{LegacyBIOS}
	default:
		return []string{LegacyBIOS, UEFI}
	}
}

// refusal says why EC2 would not launch the image on a type, with disks of these sizes.
func (i Image) refusal(t catalog.InstanceType, diskGiB map[string]int64) error {
	if size := diskGiB[i.RootDevice]; size > 0 && size < i.DiskGiB[i.RootDevice] {
		return Errorf("InvalidBlockDeviceMapping", "Volume of size %dGB is smaller than snapshot, expect size >= %dGB", size, i.DiskGiB[i.RootDevice])
	}
	if i.BootMode != UEFIPreferred && !slices.Contains(BootModes(t), i.BootMode) {
		return Errorf(InvalidValue, "Instance type %s does not support the boot mode %s of image %s.", t.Name, i.BootMode, i.ID)
	}
	return nil
}
