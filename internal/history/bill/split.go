package bill

import (
	"strings"

	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// EC2 does not price a node's resources apart, so these say how its price is divided among them.
const (
	// gibPerCPU is how many GiB of memory cost as much as one CPU. On demand, the c, m and r types of one generation all give about 10.3.
	gibPerCPU = 10
	// acceleratorShare is the part of a node's price that its accelerators carry, if it has any.
	// Priced as in c, m and r types, the CPUs and memory of all the types with accelerators leave 64% of their summed prices.
	acceleratorShare = 0.65
)

// Other extended resources, such as network interfaces and huge pages, come with the node and carry none of its price.
var acceleratorPrefixes = []string{"nvidia.com/", "amd.com/", "habana.ai/", "aws.amazon.com/neuron"}

func isAccelerator(resource string) bool {
	for _, prefix := range acceleratorPrefixes {
		if strings.HasPrefix(resource, prefix) {
			return true
		}
	}
	return false
}

// weight puts CPU and memory on one scale, whose unit is a GiB.
func weight(milliCPU, bytes float64) float64 { return milliCPU/1000*gibPerCPU + bytes/(1<<30) }

// splitter divides one node's price by requests. While the node is not overcommitted, a pod's share does not depend on the other pods.
type splitter struct {
	perMilliCPU, perByte, perAllAccelerators float64
	// accelerators is what the node has of each. One device can go by two names, as a Neuron device and its cores do.
	accelerators []amount
}

type amount struct {
	resource string
	n        float64
}

func newSplitter(price int64, info *world.NodeInfo, instanceType *pb.InstanceType) splitter {
	var s splitter
	allocatable, rest := info.Machine.Node.GetAllocatable(), float64(price)
	s.accelerators = acceleratorsIn(allocatable)
	// Without this, a DaemonSet would pay for GPUs whose device plugin has not started.
	if len(s.accelerators) == 0 {
		s.accelerators = acceleratorsIn(&pb.Resources{Extended: instanceType.GetDevices()})
	}
	if len(s.accelerators) > 0 {
		s.perAllAccelerators = rest * acceleratorShare / max(s.acceleratorFraction(&info.Requested), 1)
		rest *= 1 - acceleratorShare
	}
	milliCPU, bytes := float64(allocatable.GetCpuMilli()), float64(allocatable.GetMemoryBytes())
	if milliCPU <= 0 || bytes <= 0 {
		return s
	}
	cpuWeight, memoryWeight := weight(milliCPU, 0), weight(0, bytes)
	perWeight := rest / (cpuWeight + memoryWeight)
	s.perMilliCPU = perWeight * cpuWeight / max(milliCPU, float64(info.Requested.GetCpuMilli()))
	s.perByte = perWeight * memoryWeight / max(bytes, float64(info.Requested.GetMemoryBytes()))
	return s
}

func acceleratorsIn(resources *pb.Resources) []amount {
	var found []amount
	for resource, n := range model.Amounts(resources) {
		if n > 0 && isAccelerator(resource) {
			found = append(found, amount{resource, float64(n)})
		}
	}
	return found
}

func (s splitter) acceleratorFraction(requests *pb.Resources) (fraction float64) {
	for _, has := range s.accelerators {
		fraction += float64(requests.GetExtended()[has.resource]) / has.n
	}
	return fraction
}

// share returns what a pod with these requests pays an hour, rounded down.
func (s splitter) share(requests *pb.Resources) int64 {
	return int64(s.perMilliCPU*float64(requests.GetCpuMilli()) + s.perByte*float64(requests.GetMemoryBytes()) +
		s.perAllAccelerators*s.acceleratorFraction(requests))
}
