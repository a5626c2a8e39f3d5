package catalog

import (
	"slices"
	"strconv"
	"strings"
)

// Bundled returns the built-in catalog, sorted by name. It leaves out bare metal,
// and states no network or EBS bandwidth. The caller owns the result.
//
// Its prices are for on-demand Linux in us-east-1 on 2026-07-20.
func Bundled() []InstanceType {
	var types []InstanceType
	for _, f := range families() {
		for _, s := range f.sizes {
			types = append(types, f.instanceType(s))
		}
	}
	slices.SortFunc(types, func(a, b InstanceType) int { return strings.Compare(a.Name, b.Name) })
	return types
}

const (
	intel    = "intel"
	amd      = "amd"
	graviton = "aws"
)

func families() []family {
	var ( // Ladders of sizes, in vCPUs.
		to64     = []int64{2, 4, 8, 16, 32, 48, 64}
		to96     = append(slices.Clone(to64), 96)
		to128    = append(slices.Clone(to96), 128)
		to192    = append(slices.Clone(to128), 192)
		no128    = append(slices.Clone(to96), 192)
		c5       = []int64{2, 4, 8, 16, 36, 48, 72, 96}
		oneTo64  = append([]int64{1}, to64...)
		oneTo192 = append([]int64{1}, to192...)
		oneNo128 = append([]int64{1}, no128...)
	)
	return []family{
		// Name, processor, GiB per vCPU, micro-dollars per vCPU-hour, sizes.
		linear("m5", intel, 4, 48000, to96),
		linear("m5a", amd, 4, 43000, to96),
		linear("m5d", intel, 4, 56500, to96).disks(75, 600),
		linear("m5n", intel, 4, 59500, to96).efaFrom(96),
		linear("m6a", amd, 4, 43200, to192).efaFrom(192),
		linear("m6g", graviton, 4, 38500, oneTo64),
		linear("m6gd", graviton, 4, 45200, oneTo64).disks(118.5, 950),
		linear("m6i", intel, 4, 48000, to128).efaFrom(128),
		linear("m6id", intel, 4, 59325, to128).disks(118.5, 950).efaFrom(128),
		linear("m7a", amd, 4, 57960, oneTo192).efaFrom(192),
		linear("m7g", graviton, 4, 40800, oneTo64).efaFrom(64),
		linear("m7i", intel, 4, 50400, no128).efaFrom(192),
		linear("m7i-flex", intel, 4, 47880, to64),
		linear("m8g", graviton, 4, 44880, oneNo128).efaFrom(96),

		linear("c5", intel, 2, 42500, c5),
		linear("c5a", amd, 2, 38500, to96),
		linear("c6a", amd, 2, 38250, to192).efaFrom(192),
		linear("c6g", graviton, 2, 34000, oneTo64),
		linear("c6gd", graviton, 2, 38400, oneTo64).disks(118.5, 950),
		linear("c6i", intel, 2, 42500, to128).efaFrom(128),
		linear("c6id", intel, 2, 50400, to128).disks(118.5, 950).efaFrom(128),
		linear("c6in", intel, 2, 56700, to96),
		linear("c7a", amd, 2, 51320, oneTo192).efaFrom(192),
		linear("c7g", graviton, 2, 36250, oneTo64).efaFrom(64),
		linear("c7i", intel, 2, 44625, no128).efaFrom(192),
		linear("c7i-flex", intel, 2, 42395, to64),
		linear("c8g", graviton, 2, 39880, oneNo128).efaFrom(96),

		linear("r5", intel, 8, 63000, to96),
		linear("r5a", amd, 8, 56500, to96),
		linear("r5d", intel, 8, 72000, to96).disks(75, 600),
		linear("r6a", amd, 8, 56700, to192).efaFrom(192),
		linear("r6g", graviton, 8, 50400, oneTo64),
		linear("r6gd", graviton, 8, 57600, oneTo64).disks(118.5, 950),
		linear("r6i", intel, 8, 63000, to128).efaFrom(128),
		linear("r6id", intel, 8, 75600, to128).disks(118.5, 950).efaFrom(128),
		linear("r7a", amd, 8, 76075, oneTo192).efaFrom(192),
		linear("r7g", graviton, 8, 53550, oneTo64).efaFrom(64),
		linear("r7i", intel, 8, 66150, no128).efaFrom(192),
		linear("r8g", graviton, 8, 58910, oneNo128).efaFrom(96),
		linear("x2gd", graviton, 16, 83500, oneTo64).disks(118.75, 950),
		linear("i3en", intel, 8, 113000, []int64{2, 4, 8, 12, 24, 48, 96}).disks(1250, 10000).efaFrom(48),

		// Name, processor, micro-dollars per GiB-hour, ENIs of the small size.
		burstable("t3", intel, 10400, 3),
		burstable("t3a", amd, 9400, 2),
		burstable("t4g", graviton, 8400, 3),

		// Name, processor, GiB per vCPU; then each size's vCPUs, devices, micro-dollars an hour,
		// ENIs, addresses per ENI, NVMe GB and EFA interfaces.
		accelerated("g4dn", intel, 4, []step{
			{4, 1, 526000, 3, 10, 125, 0}, {8, 1, 752000, 3, 10, 225, 0}, {16, 1, 1204000, 3, 10, 225, 0},
			{32, 1, 2176000, 4, 15, 900, 1}, {48, 4, 3912000, 8, 30, 900, 1}, {64, 1, 4352000, 4, 15, 900, 1},
		}).gpu("nvidia", "t4", 16384),
		accelerated("g5", amd, 4, []step{
			{4, 1, 1006000, 4, 15, 250, 0}, {8, 1, 1212000, 4, 15, 450, 0}, {16, 1, 1624000, 8, 30, 600, 0},
			{32, 1, 2448000, 8, 30, 900, 1}, {48, 4, 5672000, 15, 50, 3800, 1}, {192, 8, 16288000, 7, 50, 7600, 1},
		}).gpu("nvidia", "a10g", 22888),
		accelerated("g5g", graviton, 2, []step{
			{4, 1, 420000, 4, 15, 0, 0}, {8, 1, 556000, 4, 15, 0, 0}, {64, 2, 2744000, 15, 50, 0, 0},
		}).gpu("nvidia", "t4g", 16384),
		accelerated("g6", amd, 4, []step{
			{4, 1, 804800, 4, 15, 250, 0}, {8, 1, 977600, 4, 15, 450, 0}, {16, 1, 1323200, 8, 30, 600, 0},
			{32, 1, 2014400, 8, 30, 900, 1}, {48, 4, 4601600, 8, 30, 3760, 1}, {192, 8, 13350400, 15, 50, 7520, 1},
		}).gpu("nvidia", "l4", 22888),
		accelerated("p4d", intel, 12, []step{{96, 8, 21957642, 15, 50, 8000, 4}}).gpu("nvidia", "a100", 40960),
		accelerated("inf2", amd, 4, []step{
			{4, 1, 758200, 4, 15, 0, 0}, {32, 1, 1967860, 8, 30, 0, 0}, {96, 6, 6490630, 15, 50, 0, 0},
		}).accelerator("inferentia2"),
	}
}

// A family is what its sizes have in common, and the sizes.
type family struct {
	common InstanceType
	sizes  []size
}

type size struct {
	step
	name      string
	memoryMiB int64
}

// A step holds the figures that vary between the sizes of a family.
type step struct{ vcpu, devices, price, enis, ipv4PerENI, nvmeGB, efa int64 }

func newFamily(name, processor string) family {
	arch := "amd64"
	if processor == graviton {
		arch = "arm64"
	}
	return family{common: InstanceType{Name: name, Arch: arch, CPUManufacturer: processor, Hypervisor: "nitro"}}
}

// linear is a family whose memory and price grow with its vCPUs.
func linear(name, processor string, gibPerVCPU, pricePerVCPU int64, vcpus []int64) family {
	f := newFamily(name, processor)
	for _, n := range vcpus {
		s := step{vcpu: n, price: n * pricePerVCPU}
		s.enis, s.ipv4PerENI = usualENIs(n)
		f.sizes = append(f.sizes, size{s, sizeName(n), n * gibPerVCPU * 1024})
	}
	return f
}

// burstable is a T family, whose price grows with its memory.
func burstable(name, processor string, pricePerGiB, smallENIs int64) family {
	f := newFamily(name, processor)
	memoryMiB := int64(512)
	add := func(name string, vcpu, enis, ipv4PerENI int64) {
		s := step{vcpu: vcpu, price: pricePerGiB * memoryMiB / 1024, enis: enis, ipv4PerENI: ipv4PerENI}
		f.sizes = append(f.sizes, size{s, name, memoryMiB})
		memoryMiB *= 2
	}
	add("nano", 2, 2, 2)
	add("micro", 2, 2, 2)
	add("small", 2, smallENIs, 4)
	add("medium", 2, 3, 6)
	add("large", 2, 3, 12)
	add("xlarge", 4, 4, 15)
	add("2xlarge", 8, 4, 15)
	return f
}

// accelerated is a family whose sizes follow no rule.
func accelerated(name, processor string, gibPerVCPU int64, steps []step) family {
	f := newFamily(name, processor)
	for _, s := range steps {
		f.sizes = append(f.sizes, size{s, sizeName(s.vcpu), s.vcpu * gibPerVCPU * 1024})
	}
	return f
}

// disks adds local NVMe. Sizes below 4xlarge get a share of a drive, which AWS
// rounds differently from whole drives, so both rates are given.
func (f family) disks(largeGB float64, fourXLargeGB int64) family {
	for i, s := range f.sizes {
		if s.vcpu < 16 {
			f.sizes[i].nvmeGB = int64(largeGB * float64(s.vcpu) / 2)
		} else {
			f.sizes[i].nvmeGB = fourXLargeGB * s.vcpu / 16
		}
	}
	return f
}

func (f family) efaFrom(vcpu int64) family {
	for i, s := range f.sizes {
		if s.vcpu >= vcpu {
			f.sizes[i].efa = 1
		}
	}
	return f
}

func (f family) gpu(manufacturer, name string, memoryMiB int64) family {
	f.common.GPUManufacturer, f.common.GPUName, f.common.GPUMemoryMiB = manufacturer, name, memoryMiB
	return f
}

func (f family) accelerator(name string) family {
	f.common.AcceleratorName = name
	return f
}

func (f family) instanceType(s size) InstanceType {
	t := f.common
	t.Name += "." + s.name
	t.VCPU, t.MemoryMiB, t.OnDemandPrice = s.vcpu, s.memoryMiB, s.price
	t.ENIs, t.IPv4PerENI = s.enis, s.ipv4PerENI
	t.LocalNVMeGB, t.EFAInterfaces = s.nvmeGB, s.efa
	if t.GPUName != "" {
		t.GPUCount = s.devices
	} else {
		t.AcceleratorCount = s.devices
	}
	return t
}

func sizeName(vcpu int64) string {
	switch vcpu {
	case 1:
		return "medium"
	case 2:
		return "large"
	case 4:
		return "xlarge"
	}
	return strconv.FormatInt(vcpu/4, 10) + "xlarge"
}

// usualENIs is the rule that most Nitro families follow.
func usualENIs(vcpu int64) (enis, ipv4PerENI int64) {
	switch {
	case vcpu < 2:
		return 2, 4
	case vcpu < 4:
		return 3, 10
	case vcpu < 16:
		return 4, 15
	case vcpu < 64:
		return 8, 30
	}
	return 15, 50
}
