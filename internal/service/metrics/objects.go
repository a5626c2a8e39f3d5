package metrics

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

var (
	podState = objectGauge("karpenter_pods_state", "1 for each pod, with its phase and its place as labels.")

	nodeAllocatable    = objectGauge("karpenter_nodes_allocatable", "What a node can give to pods.")
	nodeOverhead       = objectGauge("karpenter_nodes_system_overhead", "A node's capacity less its allocatable.")
	nodePodRequests    = objectGauge("karpenter_nodes_total_pod_requests", "Requests of a node's unfinished pods, daemons included.")
	nodePodLimits      = objectGauge("karpenter_nodes_total_pod_limits", "Limits of a node's unfinished pods, daemons included.")
	nodeDaemonRequests = objectGauge("karpenter_nodes_total_daemon_requests", "Requests of a node's unfinished DaemonSet pods.")
	nodeDaemonLimits   = objectGauge("karpenter_nodes_total_daemon_limits", "Limits of a node's unfinished DaemonSet pods.")
)

// host is what one scrape has worked out for a node.
type host struct {
	node *pb.Node
	// The labels that its pods share, in three runs so that a series' labels are in order.
	kind, place, zone labelText

	requests, limits, daemonRequests, daemonLimits pb.Resources
}

func newHost(name string, node *pb.Node) *host {
	labels := node.GetLabels()
	return &host{
		node: node,
		kind: labelText{}.with("arch", labels[model.LabelArch]).with("capacity_type", labels[model.LabelCapacityType]).
			with("instance_type", labels[model.LabelInstanceType]).with("managed", managed(node)),
		place: labelText{}.with("node", name).with("nodepool", labels[model.LabelPool]),
		zone:  labelText{}.with("zone", labels[model.LabelZone]),
	}
}

func managed(node *pb.Node) string {
	return strconv.FormatBool(node.GetLabels()[model.LabelPool] != "")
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

// writeObjects writes one object per name. Two can hold a name when a delete
// was missed, or came in mid-scrape, and twin series would fail the scrape.
func (s *Store) writeObjects(p page) {
	hosts := map[string]*host{}
	for _, entry := range s.nodes.all() {
		name := text(entry.node.GetName())
		if other := hosts[name]; other == nil || model.Time(other.node.GetCreatedAt()).Before(model.Time(entry.node.GetCreatedAt())) {
			hosts[name] = newHost(name, entry.node)
		}
	}
	nodes := world.Sorted(hosts)

	p.begin(podState)
	var labels labelText
	for _, pod := range s.podsByName() {
		name := text(pod.GetNodeName())
		h := hosts[name]
		if h == nil {
			h = newHost(name, nil)
			hosts[name] = h
		}
		h.hold(pod)
		labels = append(labels[:0], h.kind...).with("name", pod.GetName()).with("namespace", pod.GetNamespace())
		labels = append(labels, h.place...).with("owner", ownerLink(pod)).with("phase", cmp.Or(phases[pod.GetPhase()], "Unknown")).
			with("ready", strconv.FormatBool(pod.GetReady())).with("scheduled", strconv.FormatBool(name != ""))
		labels = append(labels, h.zone...)
		p.sample(podState, labels, 1)
	}
	writeNodes(p, nodes)
}

type podName struct{ namespace, name string }

// podsByName returns the youngest pod of each name.
func (s *Store) podsByName() map[podName]*pb.Pod {
	pods := map[podName]*pb.Pod{}
	for _, entry := range s.pods.all() {
		pod := entry.pod
		name := podName{text(pod.GetNamespace()), text(pod.GetName())}
		if other := pods[name]; other == nil ||
			cmp.Or(model.Time(other.GetCreatedAt()).Compare(model.Time(pod.GetCreatedAt())), strings.Compare(other.GetUid(), pod.GetUid())) < 0 {
			pods[name] = pod
		}
	}
	return pods
}

var phases = map[pb.Phase]string{
	pb.Phase_PHASE_PENDING: "Pending", pb.Phase_PHASE_RUNNING: "Running",
	pb.Phase_PHASE_SUCCEEDED: "Succeeded", pb.Phase_PHASE_FAILED: "Failed",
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

func writeNodes(p page, hosts []*host) {
	before, after := make([]labelText, len(hosts)), make([]labelText, len(hosts))
	for i, h := range hosts {
		before[i], after[i] = nodeLabels(h.node)
	}
	var labels labelText
	for _, family := range []objectFamily{nodeAllocatable, nodeOverhead, nodePodRequests, nodePodLimits, nodeDaemonRequests, nodeDaemonLimits} {
		p.begin(family)
		for i, h := range hosts {
			for resource, value := range h.amounts(family) {
				labels = append(append(labels[:0], before[i]...).with(resourceType, resource), after[i]...)
				p.sample(family, labels, value)
			}
		}
	}
}

func (h *host) amounts(family objectFamily) amounts {
	held := amounts{}
	var resources, less *pb.Resources
	switch family {
	case nodeAllocatable:
		resources = h.node.GetAllocatable()
	case nodeOverhead:
		resources, less = h.node.GetCapacity(), h.node.GetAllocatable()
	case nodePodRequests:
		// Without the zeros an empty node would drop out of every ratio.
		resources, held[model.CPU], held[model.Memory] = &h.requests, 0, 0
	case nodePodLimits:
		resources = &h.limits
	case nodeDaemonRequests:
		resources = &h.daemonRequests
	case nodeDaemonLimits:
		resources = &h.daemonLimits
	}
	for resource, amount := range model.Amounts(resources) {
		held.add(resource, amount-model.Amount(less, resource))
	}
	return held
}

// wellKnown maps the Node labels that go on a node's series to their names there.
var wellKnown = func() map[string]string {
	keys := append(model.InstanceLabels(),
		model.LabelArch, model.LabelOS, model.LabelInstanceType, model.LabelRegion, model.LabelZone, model.LabelZoneID,
		model.LabelPool, model.LabelCapacityType,
	)
	names := map[string]string{}
	for _, key := range keys {
		_, name, _ := strings.Cut(key, "/")
		names[key] = strings.ReplaceAll(name, "-", "_")
	}
	return names
}()

// nodeLabels returns the labels that come before resource_type, and those that come after.
func nodeLabels(node *pb.Node) (before, after labelText) {
	values := map[string]string{"node_name": node.GetName(), "managed": managed(node)}
	for key, value := range node.GetLabels() {
		if name := wellKnown[key]; name != "" {
			values[name] = value
		}
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if name < resourceType {
			before = before.with(name, values[name])
		} else {
			after = after.with(name, values[name])
		}
	}
	return before, after
}
