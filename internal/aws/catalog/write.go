package catalog

import (
	"encoding/csv"
	"io"
	"strconv"
)

// Write writes instance types as the CSV that Load reads.
func Write(w io.Writer, rows []InstanceType) error {
	n := func(value int64) string { return strconv.FormatInt(value, 10) }
	records := [][]string{{
		"name", "arch", "vcpu", "memory_mib", "cpu_manufacturer", "hypervisor", "enis", "ipv4_per_eni",
		"local_nvme_gb", "network_mbps", "ebs_mbps", "gpu_manufacturer", "gpu_name", "gpu_count", "gpu_memory_mib",
		"accelerator_name", "accelerator_count", "efa_interfaces", "on_demand_usd_per_hour",
	}}
	for _, t := range rows {
		records = append(records, []string{
			t.Name, t.Arch, n(t.VCPU), n(t.MemoryMiB), t.CPUManufacturer, t.Hypervisor, n(t.ENIs), n(t.IPv4PerENI),
			n(t.LocalNVMeGB), n(t.NetworkMbps), n(t.EBSMbps), t.GPUManufacturer, t.GPUName, n(t.GPUCount), n(t.GPUMemoryMiB),
			t.AcceleratorName, n(t.AcceleratorCount), n(t.EFAInterfaces), strconv.FormatFloat(float64(t.OnDemandPrice)/1e6, 'f', -1, 64),
		})
	}
	return csv.NewWriter(w).WriteAll(records)
}
