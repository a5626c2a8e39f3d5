package sim

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"joiner.sh/joiner/internal/model"
)

// A controller is the kind of a pod's owner.
type controller string

const (
	replicaSet  controller = "ReplicaSet"
	statefulSet controller = "StatefulSet"
	daemonSet   controller = "DaemonSet"
	job         controller = "Job"
)

const (
	gracePeriod                     = 30 * time.Second
	gpu         corev1.ResourceName = "nvidia.com/gpu"
)

// A podSet is a Deployment, StatefulSet, DaemonSet or Job. Each of its pods fits the smallest instance type, beside the daemons.
type podSet struct {
	name       string
	controller controller
	template   corev1.PodTemplateSpec
	// replicas is, for a Job, how many pods have yet to succeed.
	replicas, revision int
	cpu, memory, gpus  int64 // in millicores, bytes and devices

	spread, apart bool
	// tolerant pods tolerate every taint.
	tolerant bool
	// surges says that a Deployment's rollout adds a pod before it takes one, and parallel that a StatefulSet keeps no order.
	surges, parallel bool
	// slow pods take long to start, to become Ready and to stop.
	slow bool
	// cni is the DaemonSet without which a node is not Ready.
	cni bool
	// class is the storage class of a StatefulSet's claims, if it has any.
	class string
	// hopeless pods fit no node. queued ones wait in another scheduler's queue.
	hopeless, queued bool

	budget *podBudget
	// shrankAt is when a pod of it last left a node.
	shrankAt time.Time
}

func (k *cluster) newSet(name string, owner controller, cpu, memoryMiB int64) *podSet {
	set := &podSet{name: name, controller: owner, cpu: cpu, memory: memoryMiB << 20}
	set.template.ObjectMeta = metav1.ObjectMeta{
		Namespace: metav1.NamespaceDefault, Labels: set.selector().MatchLabels, OwnerReferences: set.owners(name),
	}
	set.template.Spec = corev1.PodSpec{
		SchedulerName: corev1.DefaultSchedulerName, TerminationGracePeriodSeconds: new(int64(gracePeriod / time.Second)),
		Containers: []corev1.Container{{Name: name, Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
			corev1.ResourceCPU: *resource.NewMilliQuantity(cpu, resource.DecimalSI), corev1.ResourceMemory: *resource.NewQuantity(set.memory, resource.BinarySI),
		}}}},
	}
	if owner == replicaSet {
		set.nameReplicaSet()
	}
	k.sets = append(k.sets, set)
	return set
}

func (set *podSet) owners(name string) []metav1.OwnerReference {
	owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: string(set.controller), Name: name, UID: types.UID("set-" + name), Controller: new(true)}
	if set.controller == job {
		owner.APIVersion = "batch/v1"
	}
	return []metav1.OwnerReference{owner}
}

func (set *podSet) daemon() bool { return set.controller == daemonSet }

func (set *podSet) selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": set.name}}
}

func (set *podSet) keepApart() {
	set.apart = true
	set.template.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: set.selector()}},
	}}
}

func (set *podSet) spreadOverZones() {
	set.spread = true
	set.template.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
		{MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: set.selector()},
	}
}

func having(key string, values ...string) corev1.NodeSelectorTerm {
	return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}}}
}

func (set *podSet) prefer(key, value string) {
	set.template.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 1, Preference: having(key, value)}},
	}}
}

func (set *podSet) require(key, value string) {
	set.template.Spec.NodeSelector = map[string]string{key: value}
}

func (set *podSet) tolerate(keys ...string) {
	for _, key := range keys {
		set.template.Spec.Tolerations = append(set.template.Spec.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists})
	}
}

func (set *podSet) tolerateEverything() {
	set.tolerant = true
	set.tolerate("")
}

// runIn puts the set in a dedicated pool.
func (set *podSet) runIn(p *pool) {
	set.require(model.LabelPool, p.name)
	set.tolerate(p.name)
}

func (set *podSet) protect() {
	set.template.Annotations = map[string]string{model.AnnotationDoNotDisrupt: "true"}
}

func (set *podSet) wantGPU() {
	set.gpus = 1
	set.template.Spec.Containers[0].Resources.Requests[gpu] = *resource.NewQuantity(1, resource.DecimalSI)
}
