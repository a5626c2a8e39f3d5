package cli

import (
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"joiner.sh/joiner/internal/catalog"
	"joiner.sh/joiner/internal/nodeclass"
)

func newCatalog() *cobra.Command {
	var access awsAccess
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "catalog",
		Short: "Write an AWS region's instance types and prices as a catalog for plan",
		Long: `Write the instance types that your account is offered in a region, with their on-demand
list prices, as CSV on standard output. 'joiner plan --catalog' reads it.

It needs ec2:DescribeInstanceTypes, ec2:DescribeInstanceTypeOfferings and pricing:GetProducts.`,
		Example: `  joiner catalog --region eu-west-1 > catalog.csv
  joiner plan -f deploy/examples --region eu-west-1 --catalog catalog.csv`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, cancel := context.WithTimeout(cmd.Context(), timeout)
			defer cancel()
			config, err := access.config(ctx)
			if err != nil {
				return err
			}
			rows, unpriced, err := nodeclass.NewAccount(config).Catalog(ctx)
			if err != nil {
				return &exitError{exitFailed, fmt.Errorf("%w: see 'joiner catalog --help' for the permissions that it needs", err)}
			}
			if unpriced > 0 {
				remark(cmd, "note", []string{"left out " + count(unpriced, "instance type") + " that AWS lists no price for"})
			}
			if err := writeCatalog(cmd.OutOrStdout(), rows); err != nil {
				return outputFailed(err)
			}
			return nil
		},
	}
	access.addFlags(cmd)
	cmd.Flags().DurationVar(&timeout, "timeout", 5*time.Minute, "how long to wait for AWS")
	return cmd
}

func writeCatalog(w io.Writer, rows []catalog.InstanceType) error {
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
