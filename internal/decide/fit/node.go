package fit

import (
	"slices"
	"strconv"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Node is a real or planned node with the pods counted on it.
type Node struct {
	// Name is, for a node that has not registered, a placeholder that no selector can name.
	Name   string
	Labels Labels
	// Alternatives are the labels of the other offerings that a requested node may become.
	Alternatives []Labels
	Taints       []*pb.Taint
	Cordoned     bool
	Allocatable  *pb.Resources
	AttachLimits map[string]int64 // by driver; one that is not listed has no limit

	Pods      []Pod
	Requested *pb.Resources
	ports     []*pb.HostPort
	volumes   []VolumeNeed
	repelling []*pb.PodSpec // of each pod with a hard anti-affinity
}

// Placeholder returns the name and hostname label for a node that has not registered.
func Placeholder(id string) (string, map[string]string) {
	name := "?" + id // never a valid name or label value
	return name, map[string]string{model.LabelHostname: name}
}

// Clone returns a copy to which pods can be added without changing n.
func (n *Node) Clone() *Node {
	c := *n
	c.Pods, c.ports, c.volumes = slices.Clip(n.Pods), slices.Clip(n.ports), slices.Clip(n.volumes)
	c.repelling = slices.Clip(n.repelling)
	c.Requested = &pb.Resources{}
	model.Add(c.Requested, n.Requested)
	return &c
}

// Named returns a copy of a node that has not registered, under another placeholder.
// The hostname label is the last layer of its labels.
func (n *Node) Named(id string) *Node {
	c := n.Clone()
	var hostname map[string]string
	c.Name, hostname = Placeholder(id)
	c.Labels = slices.Clone(n.Labels)
	c.Labels[len(c.Labels)-1] = hostname
	return c
}

// Add counts a pod on the node, without judging it.
func (n *Node) Add(pod Pod) {
	if n.Requested == nil {
		n.Requested = &pb.Resources{}
	}
	n.Pods = append(n.Pods, pod)
	model.Add(n.Requested, pod.GetSpec().GetRequests())
	n.ports = append(n.ports, pod.GetSpec().GetHostPorts()...)
	if len(pod.GetSpec().GetAntiAffinity()) > 0 {
		n.repelling = append(n.repelling, pod.GetSpec())
	}
	for _, need := range pod.Storage().Needs {
		if need.Driver != "" && !n.attached(need) {
			n.volumes = append(n.volumes, need)
		}
	}
}

// Check judges every hard rule that looks at this node alone. View.Check judges the rest.
func (n *Node) Check(pod Pod) Fault {
	spec := pod.GetSpec()
	if name := n.Lacks(spec.GetRequests()); name != "" {
		return Fault{RuleResources, name}
	}
	if n.Cordoned && !ToleratesCordon(spec) {
		return Fault{Rule: RuleCordon}
	}
	if fault := n.Admits(spec); !fault.OK() {
		return fault
	}
	if port := ClashingPort(spec.GetHostPorts(), n.ports); port != nil {
		return Fault{RuleHostPort, strconv.Itoa(int(port.GetPort()))}
	}
	return n.checkStorage(pod.Storage())
}

// Lacks returns a resource of which the node has too little left, or "".
func (n *Node) Lacks(want *pb.Resources) string {
	have, used := n.Allocatable, n.Requested
	short := func(want, have, used int64) bool { return want > 0 && want > have-used }
	switch {
	case short(want.GetCpuMilli(), have.GetCpuMilli(), used.GetCpuMilli()):
		return model.CPU
	case short(want.GetMemoryBytes(), have.GetMemoryBytes(), used.GetMemoryBytes()):
		return model.Memory
	case short(want.GetPods(), have.GetPods(), used.GetPods()):
		return model.Pods
	case short(want.GetEphemeralStorageBytes(), have.GetEphemeralStorageBytes(), used.GetEphemeralStorageBytes()):
		return model.EphemeralStorage
	}
	first := ""
	for name, amount := range want.GetExtended() {
		if short(amount, have.GetExtended()[name], used.GetExtended()[name]) && (first == "" || name < first) {
			first = name
		}
	}
	return first
}

func (n *Node) checkStorage(storage Storage) Fault {
	if storage.Problem != "" {
		return Fault{Rule: RuleVolume}
	}
	for i, need := range storage.Needs {
		if !n.meetsAffinity(need.Affinity) {
			return Fault{RuleVolume, need.Claim}
		}
		limit, limited := n.AttachLimits[need.Driver]
		if !limited || n.attached(need) {
			continue
		}
		for _, other := range n.volumes {
			if other.Driver == need.Driver {
				limit--
			}
		}
		for _, other := range storage.Needs[:i+1] {
			if other.Driver == need.Driver && !n.attached(other) {
				limit--
			}
		}
		if limit < 0 {
			return Fault{RuleAttachLimit, need.Driver}
		}
	}
	return Fault{}
}

func (n *Node) attached(need VolumeNeed) bool {
	return slices.ContainsFunc(n.volumes, func(v VolumeNeed) bool { return v.Claim == need.Claim })
}
