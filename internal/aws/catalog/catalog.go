// Package catalog describes EC2 instance types and their prices without asking AWS,
// from a bundled table or from a CSV file.
package catalog

import (
	"fmt"
	"os"
)

// InstanceType is one row of a catalog. A zero in an optional field means
// that the type has no such thing, or that the catalog does not say.
type InstanceType struct {
	Name            string // such as "m5.large"
	Arch            string // "amd64" or "arm64"
	VCPU            int64
	MemoryMiB       int64  // as advertised; the kernel reports less
	CPUManufacturer string // such as "intel", "amd" or "aws"
	Hypervisor      string // "nitro", "xen", or empty on bare metal
	ENIs            int64  // on the default network card only
	IPv4PerENI      int64
	LocalNVMeGB     int64
	NetworkMbps     int64
	EBSMbps         int64

	GPUManufacturer string // such as "nvidia" or "amd"
	GPUName         string
	GPUCount        int64 // zero for a fraction of a GPU
	GPUMemoryMiB    int64 // of one GPU

	AcceleratorName  string // such as "inferentia2"
	AcceleratorCount int64
	EFAInterfaces    int64

	OnDemandPrice int64 // micro-dollars an hour
}

// SpotDiscountPercent is how far below on-demand a catalog puts every spot price.
// It is a model, not a quote: output that relies on it must say so.
const SpotDiscountPercent = 60

// SpotPrice returns the modelled spot price for an on-demand price, both in
// micro-dollars an hour. It rounds up, so that nothing becomes free.
func SpotPrice(onDemand int64) int64 {
	return (onDemand*(100-SpotDiscountPercent) + 99) / 100
}

// Load reads the CSV catalog at path, or returns the bundled one if path is empty.
func Load(path string) ([]InstanceType, error) {
	if path == "" {
		return Bundled(), nil
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("catalog: %w", err)
	}
	defer func() { _ = f.Close() }()
	types, err := Read(f)
	if err != nil {
		return nil, fmt.Errorf("catalog %s: %w", path, err)
	}
	return types, nil
}
