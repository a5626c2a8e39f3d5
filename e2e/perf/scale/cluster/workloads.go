package cluster

import (
	"fmt"
	"strconv"

	"joiner.sh/joiner/internal/kube/translate"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

const (
	labelName    = "app.kubernetes.io/name"
	storageClass = "gp3"
)

// workload is a controller, with what its pods share.
type workload struct {
	namespace string
	labels    map[string]string
	owner     *pb.Owner
	spec      *pb.PodSpec
	stateful  bool
}

func daemonWorkload(set *pb.DaemonSet) *workload {
	return &workload{
		namespace: set.GetNamespace(), labels: set.GetLabels(), spec: set.GetSpec(),
		owner: &pb.Owner{Kind: "DaemonSet", Name: set.GetName(), Uid: set.GetUid()},
	}
}

func namespaceName(i int) string { return "team-" + strconv.Itoa(i) }

func (c *Cluster) addNamespaces(n int) {
	for i := range n {
		c.rest = append(c.rest, &pb.Event{Body: &pb.Event_NamespaceUpdated{NamespaceUpdated: &pb.Namespace{
			Uid: c.uid(), Name: namespaceName(i), Labels: map[string]string{"kubernetes.io/metadata.name": namespaceName(i)},
		}}})
	}
}

func (c *Cluster) pick(among ...int64) int64 { return among[c.random.IntN(len(among))] }

// newWorkload adds one to the running cluster. Of ten, three are spread over zones, one prefers to be spread over
// hosts and one needs a host for each pod. One in five has a disruption budget, and one in fifty has volumes.
func (c *Cluster) newWorkload(namespaces int) *workload {
	w := c.draft("service-"+strconv.Itoa(len(c.workloads)), namespaceName(c.random.IntN(namespaces)))
	switch c.random.IntN(10) {
	case 0, 1, 2:
		w.spread(model.LabelZone, false)
	case 3:
		w.spread(model.LabelHostname, true)
	case 4:
		w.spec.AntiAffinity = []*pb.PodTerm{{TopologyKey: model.LabelHostname, Selector: w.selector(), Namespaces: []string{w.namespace}}}
	}
	translate.SetHash(w.spec)
	if c.random.IntN(5) == 0 {
		c.rest = append(c.rest, &pb.Event{Body: &pb.Event_PodbudgetUpdated{PodbudgetUpdated: &pb.PodBudget{
			Uid: c.uid(), Namespace: w.namespace, Name: w.labels[labelName], Selector: w.selector(),
		}}})
	}
	if w.stateful = c.random.IntN(50) == 0; w.stateful {
		w.owner.Kind = "StatefulSet"
	}
	c.workloads = append(c.workloads, w)
	return w
}

// draft returns a Deployment with no rules, whose spec is yet to be hashed.
func (c *Cluster) draft(name, namespace string) *workload {
	cpu, revision := c.pick(50, 100, 100, 200, 250, 250, 500, 500, 1000, 2000), c.uid()[:8]
	memory := (cpu*c.pick(1, 2, 2, 3, 4, 4, 8) + int64(c.random.IntN(128))) << 20
	tolerate := func(key string) *pb.Toleration {
		return &pb.Toleration{Key: key, Operator: pb.Operator_OPERATOR_EXISTS, Effect: pb.Effect_EFFECT_NO_EXECUTE}
	}
	return &workload{
		namespace: namespace, owner: &pb.Owner{Kind: "ReplicaSet", Name: name + "-" + revision, Uid: c.uid()},
		labels: map[string]string{
			labelName: name, "app.kubernetes.io/instance": name + "-production", "app.kubernetes.io/managed-by": "Helm",
			"app.kubernetes.io/version": fmt.Sprintf("1.%d.0", c.random.IntN(40)), "team": namespace, "pod-template-hash": revision,
		},
		spec: &pb.PodSpec{
			Requests: &pb.Resources{CpuMilli: cpu, MemoryBytes: memory, Pods: 1}, Limits: &pb.Resources{MemoryBytes: memory},
			Tolerations: []*pb.Toleration{tolerate("node.kubernetes.io/not-ready"), tolerate("node.kubernetes.io/unreachable")},
		},
	}
}

func is(key, value string) []*pb.Requirement {
	return []*pb.Requirement{{Key: key, Operator: pb.Operator_OPERATOR_IN, Values: []string{value}}}
}

func (w *workload) selector() *pb.Selector {
	return &pb.Selector{Requirements: is(labelName, w.labels[labelName])}
}

func (w *workload) spread(key string, soft bool) {
	w.spec.Spreads = []*pb.Spread{{TopologyKey: key, MaxSkew: 1, Selector: w.selector(), Soft: soft, HonorNodeAffinity: true}}
}

func (c *Cluster) newPod(w *workload) *pb.Pod {
	uid := c.uid()
	return &pb.Pod{
		Uid: uid, Namespace: w.namespace, Name: w.owner.GetName() + "-" + uid[:5], Labels: w.labels, Owner: w.owner, Spec: w.spec,
		Phase: pb.Phase_PHASE_PENDING, CreatedAt: c.born,
	}
}

func (c *Cluster) start(pod *pb.Pod, node string) {
	pod.NodeName, pod.Phase, pod.Ready = node, pb.Phase_PHASE_RUNNING, true
	pod.BoundAt, pod.StartedAt, pod.ReadyAt = c.born, c.born, c.born
}

func (c *Cluster) addVolume(pod *pb.Pod, zone string) {
	claim, volume := "data-"+pod.GetName(), "pvc-"+c.uid()
	pod.Claims = []string{claim}
	c.rest = append(c.rest,
		&pb.Event{Body: &pb.Event_ClaimUpdated{ClaimUpdated: &pb.Claim{
			Uid: c.uid(), Namespace: pod.GetNamespace(), Name: claim, VolumeName: volume, StorageClass: storageClass,
		}}},
		&pb.Event{Body: &pb.Event_VolumeUpdated{VolumeUpdated: &pb.Volume{
			Uid: c.uid(), Name: volume, Driver: model.DriverEBS,
			NodeAffinity: &pb.NodeAffinity{Terms: []*pb.NodeTerm{{Labels: is(model.LabelZone, zone)}}},
		}}})
}
