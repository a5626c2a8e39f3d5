package metrics

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

var (
	podState = gauge("karpenter_pods_state", "1 for each pod, with its phase and its place as labels.")

	nodeAllocatable    = gauge("karpenter_nodes_allocatable", "What a node can give to pods.")
	nodeOverhead       = gauge("karpenter_nodes_system_overhead", "A node's capacity less its allocatable.")
	nodePodRequests    = gauge("karpenter_nodes_total_pod_requests", "Requests of a node's unfinished pods, daemons included.")
	nodePodLimits      = gauge("karpenter_nodes_total_pod_limits", "Limits of a node's unfinished pods, daemons included.")
	nodeDaemonRequests = gauge("karpenter_nodes_total_daemon_requests", "Requests of a node's unfinished DaemonSet pods.")
	nodeDaemonLimits   = gauge("karpenter_nodes_total_daemon_limits", "Limits of a node's unfinished DaemonSet pods.")
)

// host is what one scrape has worked out for a node.
type host struct {
	node *pb.Node
	// The labels that its pods' series share.
	arch, capacityType, instanceType, managed, name, pool, zone *dto.LabelPair

	requests, limits, daemonRequests, daemonLimits pb.Resources
}

func newHost(name string, node *pb.Node) *host {
	labels := node.GetLabels()
	return &host{
		node: node, name: label("node", name), managed: managed(node),
		arch: label("arch", labels[model.LabelArch]), capacityType: label("capacity_type", labels[model.LabelCapacityType]),
		instanceType: label("instance_type", labels[model.LabelInstanceType]),
		pool:         label("nodepool", labels[model.LabelPool]), zone: label("zone", labels[model.LabelZone]),
	}
}

func managed(node *pb.Node) *dto.LabelPair {
	return label("managed", strconv.FormatBool(node.GetLabels()[model.LabelPool] != ""))
}

func (h *host) hold(pod *pb.Pod) {
	if model.Finished(pod) {
		return
	}
	model.Add(&h.requests, pod.GetSpec().GetRequests())
	model.Add(&h.limits, pod.GetSpec().GetLimits())
	if model.Daemon(pod) {
		model.Add(&h.daemonRequests, pod.GetSpec().GetRequests())
		model.Add(&h.daemonLimits, pod.GetSpec().GetLimits())
	}
}

// collectObjects emits one object per name. Two can hold a name when a delete
// was missed, or came in mid-scrape, and twin series would fail the scrape.
func (s *Store) collectObjects(emit func(*series)) {
	hosts := map[string]*host{}
	for _, entry := range s.nodes.all() {
		name := text(entry.node.GetName())
		if other := hosts[name]; other == nil || timeOf(other.node.GetCreatedAt()).Before(timeOf(entry.node.GetCreatedAt())) {
			hosts[name] = newHost(name, entry.node)
		}
	}
	for _, pod := range s.podsByName() {
		name := text(pod.GetNodeName())
		h := hosts[name]
		if h == nil {
			h = newHost(name, nil)
			hosts[name] = h
		}
		h.hold(pod)
		emit(podSeries(pod, h))
	}
	for _, h := range hosts {
		if h.node != nil {
			h.collect(emit)
		}
	}
}

// podsByName returns the youngest pod of each name.
func (s *Store) podsByName() []*pb.Pod {
	type named struct {
		name, namespace string
		pod             *pb.Pod
	}
	var all []named
	for _, entry := range s.pods.all() {
		all = append(all, named{text(entry.pod.GetName()), text(entry.pod.GetNamespace()), entry.pod})
	}
	slices.SortFunc(all, func(a, b named) int {
		if order := strings.Compare(a.name, b.name); order != 0 {
			return order
		}
		return cmp.Or(strings.Compare(a.namespace, b.namespace),
			timeOf(b.pod.GetCreatedAt()).Compare(timeOf(a.pod.GetCreatedAt())), strings.Compare(a.pod.GetUid(), b.pod.GetUid()))
	})
	pods := make([]*pb.Pod, 0, len(all))
	for i, p := range all {
		if i == 0 || p.name != all[i-1].name || p.namespace != all[i-1].namespace {
			pods = append(pods, p.pod)
		}
	}
	return pods
}

var (
	phases = map[pb.Phase]*dto.LabelPair{
		pb.Phase_PHASE_PENDING: label("phase", "Pending"), pb.Phase_PHASE_RUNNING: label("phase", "Running"),
		pb.Phase_PHASE_SUCCEEDED: label("phase", "Succeeded"), pb.Phase_PHASE_FAILED: label("phase", "Failed"),
	}
	unknownPhase = label("phase", "Unknown")
	ready        = map[bool]*dto.LabelPair{false: label("ready", "false"), true: label("ready", "true")}
	scheduled    = map[bool]*dto.LabelPair{false: label("scheduled", "false"), true: label("scheduled", "true")}
)

func podSeries(pod *pb.Pod, h *host) *series {
	return newSeries(podState, 1, present(
		h.arch, h.capacityType, h.instanceType, h.managed, label("name", pod.GetName()), label("namespace", pod.GetNamespace()),
		h.name, h.pool, label("owner", ownerLink(pod)), cmp.Or(phases[pod.GetPhase()], unknownPhase),
		ready[pod.GetReady()], scheduled[pod.GetNodeName() != ""], h.zone,
	)...)
}

// ownerLink spells an owner as Karpenter does. The log does not hold a custom kind's API version.
func ownerLink(pod *pb.Pod) string {
	var version string
	switch pod.GetOwner().GetKind() {
	case "":
		return ""
	case "ReplicaSet", "StatefulSet", "DaemonSet":
		version = "apps/v1"
	case "Job":
		version = "batch/v1"
	case "Node", "ReplicationController":
		version = "v1"
	}
	return "/apis/" + version + "/namespaces/" + pod.GetNamespace() + "/" +
		strings.ToLower(pod.GetOwner().GetKind()) + "s/" + pod.GetOwner().GetName()
}

func (h *host) collect(emit func(*series)) {
	labels := nodeLabels(h.node)
	for family, resources := range map[*prometheus.Desc]*pb.Resources{
		nodeAllocatable: h.node.GetAllocatable(), nodePodRequests: &h.requests, nodePodLimits: &h.limits,
		nodeDaemonRequests: &h.daemonRequests, nodeDaemonLimits: &h.daemonLimits,
	} {
		held := amounts{}
		if family == nodePodRequests {
			// Without these an empty node would drop out of every ratio.
			held[model.CPU], held[model.Memory] = 0, 0
		}
		for resource, amount := range model.Amounts(resources) {
			held.add(resource, amount)
		}
		held.each(family, labels, emit)
	}
	overhead := amounts{}
	for resource, amount := range model.Amounts(h.node.GetCapacity()) {
		overhead.add(resource, amount-model.Amount(h.node.GetAllocatable(), resource))
	}
	overhead.each(nodeOverhead, labels, emit)
}

// wellKnown maps the Node labels that go on a node's series to their names there.
var wellKnown = func() map[string]string {
	keys := []string{
		model.LabelArch, model.LabelOS, model.LabelInstanceType, model.LabelRegion, model.LabelZone, model.LabelZoneID,
		model.LabelPool, model.LabelCapacityType,
	}
	for _, suffix := range []string{
		"category", "family", "generation", "size", "hypervisor", "encryption-in-transit-supported", "capability-flex", "tenancy",
		"cpu", "cpu-manufacturer", "cpu-sustained-clock-speed-mhz", "memory", "local-nvme", "ebs-bandwidth", "network-bandwidth",
		"gpu-name", "gpu-manufacturer", "gpu-count", "gpu-memory", "accelerator-name", "accelerator-manufacturer", "accelerator-count",
	} {
		keys = append(keys, model.LabelPrefixInstance+suffix)
	}
	names := map[string]string{}
	for _, key := range keys {
		_, name, _ := strings.Cut(key, "/")
		names[key] = strings.ReplaceAll(name, "-", "_")
	}
	return names
}()

func nodeLabels(node *pb.Node) []*dto.LabelPair {
	labels := []*dto.LabelPair{label("node_name", node.GetName()), managed(node)}
	for key, name := range wellKnown {
		labels = append(labels, label(name, node.GetLabels()[key]))
	}
	labels = present(labels...)
	slices.SortFunc(labels, func(a, b *dto.LabelPair) int { return strings.Compare(a.GetName(), b.GetName()) })
	return labels
}
