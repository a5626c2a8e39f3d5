package differential

import (
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"pgregory.net/rapid"

	"joiner.sh/joiner/internal/kube/apis"
	"joiner.sh/joiner/internal/kube/apis/ec2nodeclass"
	"joiner.sh/joiner/internal/kube/apis/nodepool"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/model/seeded"
)

// The vocabulary is small, so that rules meet each other often.
const (
	labelTeam     = "example.com/team"
	labelRack     = "example.com/rack"
	labelCategory = model.LabelPrefixInstance + "category"
	labelFamily   = model.LabelPrefixInstance + "family"
	labelCPU      = model.LabelPrefixInstance + "cpu"
	labelNVMe     = model.LabelPrefixInstance + "local-nvme"
	resourceFPGA  = "example.com/fpga"
)

var (
	zones         = []string{region + "a", region + "b", region + "c"}
	capacityTypes = []string{"spot", "on-demand"}
	namespaces    = []string{"default", "default", "default", "shop", "lab"}
	apps          = []string{"web", "db", "cache", "batch"}
	poolNames     = []string{"alpha", "beta", "gamma"}
	taintKeys     = []string{"dedicated", "example.com/special"}
	taintEffects  = []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute, corev1.TaintEffectPreferNoSchedule}

	customKeys  = []string{labelTeam, labelRack}
	labelValues = map[string][]string{
		labelTeam: {"red", "green", "blue"}, labelRack: {"1", "2", "3"},
		model.LabelZone: zones, model.LabelCapacityType: capacityTypes, model.LabelPool: poolNames,
		model.LabelArch:         {"amd64", "arm64"},
		model.LabelInstanceType: {"t3.small", "m5.large", "m5.2xlarge", "c5.xlarge", "c6g.large", "m6g.xlarge", "d3.xlarge", "g4dn.xlarge"},
		model.LabelHostname:     {"node-0", "node-1"},
		labelCategory:           {"t", "m", "c", "r", "d", "g"},
		labelCPU:                {"2", "4", "8"},
		labelNVMe:               {"125", "150"},
	}
	numericKeys = []string{labelRack, labelCPU, labelNVMe}
)

type generator struct {
	t *rapid.T
	scenario
	// density scales the chance of each rule, in percent: some clusters have few, and some have them all at once.
	density int
	claims  []*corev1.PersistentVolumeClaim
}

func (g *generator) chance(percent int) bool { return seeded.Chance(g.t, float64(percent)/100) }
func (g *generator) rule(percent int) bool {
	return seeded.Chance(g.t, float64(percent*g.density)/100/100)
}
func (g *generator) add(o metav1.Object) { g.objects = append(g.objects, o) }

func one[T any](g *generator, choices ...T) T { return choices[seeded.Below(g.t, len(choices))] }

// several calls add from least to most times. To shrink a failing case, rapid can leave out any one of the calls.
func (g *generator) several(least, most int, add func(i int)) {
	outer, calls := g.t, 0
	rapid.SliceOfN(rapid.Custom(func(t *rapid.T) int {
		g.t = t
		add(calls)
		calls++
		return calls
	}), least, most).Draw(outer, "calls")
	g.t = outer
}

// some returns at least one of the choices, and at most limit.
func some[T any](g *generator, limit int, choices ...T) []T {
	return rapid.Permutation(choices).Draw(g.t, "order")[:1+seeded.Below(g.t, min(limit, len(choices)))]
}

func (g *generator) quantity(choices ...string) resource.Quantity {
	return resource.MustParse(one(g, choices...))
}

func kind(apiVersion, name string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: apiVersion, Kind: name}
}

var scenarios = rapid.Custom(generate)

func generate(t *rapid.T) scenario {
	g := &generator{t: t, scenario: scenario{seed: rapid.Uint64().Draw(t, "seed")}}
	g.density = one(g, 40, 100, 100, 180)
	g.namespaces()
	g.storageClasses()
	g.several(1, len(poolNames), func(i int) { g.pool(poolNames[i]) })
	g.several(0, 4, func(i int) {
		node := fmt.Sprint("node-", i)
		g.node(node)
		g.several(0, 4, func(i int) { g.runningPod(fmt.Sprintf("on-%s-%d", node, i), node) })
	})
	g.several(0, 4, func(i int) { g.daemonSet(fmt.Sprint("agent-", i)) })
	g.several(1, 8, func(i int) { g.workload(fmt.Sprint("w", i)) })
	for range one(g, 0, 0, 0, 1, 2, 3) {
		g.unavailable = append(g.unavailable,
			one(g, "*", "*", "m5.*", "t3.small", "c*", "g4dn.*")+":"+one(g, "*", zones[0], zones[1], zones[2])+":"+one(g, "*", "spot", "spot", "on-demand"))
	}
	if g.chance(8) {
		g.maxNodes = 1 + seeded.Below[int32](g.t, 8)
	}
	if g.chance(8) {
		g.maxCostMicros = one[int64](g, 100_000, 300_000, 1_000_000)
	}
	return g.scenario
}

func (g *generator) namespaces() {
	for _, name := range slices.Compact(slices.Clone(namespaces)) {
		g.add(&corev1.Namespace{
			TypeMeta:   kind("v1", "Namespace"),
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"env": one(g, "prod", "test")}},
		})
	}
	if g.rule(15) {
		g.add(&corev1.LimitRange{
			TypeMeta: kind("v1", "LimitRange"), ObjectMeta: metav1.ObjectMeta{Namespace: one(g, namespaces...), Name: "defaults"},
			Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{{
				Type: corev1.LimitTypeContainer,
				DefaultRequest: corev1.ResourceList{
					corev1.ResourceCPU: g.quantity("100m", "400m"), corev1.ResourceMemory: g.quantity("128Mi", "512Mi"),
				},
			}}},
		})
	}
}

func (g *generator) nodeClass(name string) {
	class := &apis.EC2NodeClass{
		TypeMeta: kind("karpenter.k8s.aws/v1", "EC2NodeClass"), ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: ec2nodeclass.Spec{
			Role: "node", AMISelectorTerms: []ec2nodeclass.ImageTerm{{Alias: one(g, "al2023@latest", "bottlerocket@latest")}},
			SubnetSelectorTerms:        []ec2nodeclass.SubnetTerm{{Tags: map[string]string{"cluster": "test"}}},
			SecurityGroupSelectorTerms: []ec2nodeclass.SecurityGroupTerm{{Name: "nodes"}},
		},
	}
	if g.rule(20) {
		class.Spec.Kubelet = &runtime.RawExtension{Raw: []byte(one(g, `{"maxPods":4}`, `{"podsPerCore":2}`, `{"systemReserved":{"cpu":"500m"}}`))}
	}
	if g.rule(20) {
		class.Spec.InstanceStorePolicy = "RAID0"
	}
	g.add(class)
}

func (g *generator) pool(name string) {
	g.nodeClass(name)
	pool := &apis.NodePool{TypeMeta: kind("karpenter.sh/v1", "NodePool"), ObjectMeta: metav1.ObjectMeta{Name: name}}
	template := &pool.Spec.Template
	template.Spec.NodeClassRef = &nodepool.ClassReference{Group: "karpenter.k8s.aws", Kind: "EC2NodeClass", Name: name}
	template.Spec.Requirements = g.poolRequirements()
	template.Metadata.Labels = map[string]string{}
	for _, key := range customKeys {
		if g.chance(20) {
			template.Metadata.Labels[key] = one(g, labelValues[key]...)
		} else if g.chance(35) {
			template.Spec.Requirements = append(template.Spec.Requirements, poolRequirement(g.requirement(key)))
		}
	}
	for _, taint := range g.taints() {
		template.Spec.Taints = append(template.Spec.Taints, nodepool.Taint{Key: taint.Key, Value: taint.Value, Effect: taint.Effect})
	}
	if g.rule(15) {
		template.Spec.StartupTaints = []nodepool.Taint{{Key: "example.com/booting", Effect: corev1.TaintEffectNoSchedule}}
	}
	if g.chance(40) {
		pool.Spec.Weight = new(one[int32](g, 10, 50))
	}
	if g.chance(20) {
		limits := corev1.ResourceList{
			corev1.ResourceCPU: g.quantity("0", "4", "10", "24"), corev1.ResourceMemory: g.quantity("8Gi", "40Gi"),
			model.LimitNodes: g.quantity("1", "2", "4"), model.NvidiaGPU: g.quantity("0", "1", "4"),
		}
		pool.Spec.Limits = corev1.ResourceList{}
		for _, name := range some(g, 2, slices.Sorted(maps.Keys(limits))...) {
			pool.Spec.Limits[name] = limits[name]
		}
	}
	g.add(pool)
}

func poolRequirement(r corev1.NodeSelectorRequirement) nodepool.Requirement {
	return nodepool.Requirement{Key: r.Key, Operator: string(r.Operator), Values: r.Values}
}

func (g *generator) poolRequirements() []nodepool.Requirement {
	var requirements []nodepool.Requirement
	for _, key := range []string{model.LabelZone, model.LabelCapacityType, model.LabelArch, labelCategory} {
		if g.rule(20) {
			requirements = append(requirements, nodepool.Requirement{Key: key, Operator: "In", Values: some(g, 4, labelValues[key]...)})
		}
	}
	if g.rule(15) {
		requirements = append(requirements, poolRequirement(g.requirement(one(g, model.LabelInstanceType, labelCPU, labelNVMe))))
	}
	if g.rule(8) {
		requirements = append(requirements, nodepool.Requirement{Key: labelCPU, Operator: one(g, "Gte", "Lte"), Values: []string{"4"}})
	}
	if g.chance(15) {
		requirements = append(requirements, nodepool.Requirement{
			Key: one(g, model.LabelInstanceType, labelFamily, model.LabelZone), Operator: "Exists", MinValues: new(one[int32](g, 2, 2, 3)),
		})
	}
	return requirements
}

func (g *generator) taints() []corev1.Taint {
	var taints []corev1.Taint
	for _, key := range taintKeys {
		if g.rule(14) {
			taints = append(taints, corev1.Taint{Key: key, Value: one(g, "", "a", "b"), Effect: one(g, taintEffects...)})
		}
	}
	return taints
}

func (g *generator) node(name string) {
	room := corev1.ResourceList{
		corev1.ResourceCPU: g.quantity("1", "2", "4"), corev1.ResourceMemory: g.quantity("4Gi", "8Gi"),
		corev1.ResourcePods: g.quantity("6", "30"), corev1.ResourceEphemeralStorage: g.quantity("20Gi"),
	}
	if g.chance(20) {
		room[one[corev1.ResourceName](g, model.NvidiaGPU, resourceFPGA)] = g.quantity("1", "2")
	}
	labels := map[string]string{
		model.LabelHostname: name, model.LabelOS: "linux", model.LabelArch: "amd64", model.LabelInstanceType: "m5.large",
		model.LabelCapacityType: one(g, capacityTypes...), labelCategory: "m", labelCPU: "2",
	}
	if g.chance(90) {
		maps.Copy(labels, model.ZoneLabels(one(g, zones...), ""))
	}
	for _, key := range []string{labelTeam, labelRack, model.LabelPool} {
		if g.chance(50) {
			labels[key] = one(g, labelValues[key]...)
		}
	}
	node := &corev1.Node{
		TypeMeta: kind("v1", "Node"), ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
		Spec: corev1.NodeSpec{Taints: g.taints()},
		Status: corev1.NodeStatus{
			Capacity: room, Allocatable: room, Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
	if g.chance(10) {
		node.Spec.Unschedulable = true
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	} else if g.chance(5) {
		node.Status.Conditions[0].Status = corev1.ConditionFalse
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule})
	}
	g.add(node)
	if g.chance(70) {
		g.add(csiNode(name, seeded.Below[int32](g.t, 4)))
	}
}

func csiNode(name string, volumes int32) *storagev1.CSINode {
	return &storagev1.CSINode{
		TypeMeta: kind("storage.k8s.io/v1", "CSINode"), ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{
			{Name: model.DriverEBS, NodeID: name, Allocatable: &storagev1.VolumeNodeResources{Count: &volumes}},
		}},
	}
}

func (g *generator) daemonSet(name string) {
	labels := map[string]string{"agent": name}
	if g.rule(10) {
		labels["app"] = one(g, apps...)
	}
	spec := corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "agent"}}, Affinity: &corev1.Affinity{}}
	if g.chance(85) {
		spec.Containers[0].Resources.Requests = corev1.ResourceList{
			corev1.ResourceCPU: g.quantity("50m", "200m", "700m"), corev1.ResourceMemory: g.quantity("64Mi", "300Mi"),
		}
	}
	if g.chance(50) {
		spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	}
	if g.chance(50) {
		g.nodeRules(&spec, 3)
	}
	if g.rule(20) {
		g.hostPort(&spec)
	}
	if g.rule(4) {
		spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
			{TopologyKey: model.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": one(g, apps...)}}},
		}}
	}
	g.add(&appsv1.DaemonSet{
		TypeMeta: kind("apps/v1", "DaemonSet"), ObjectMeta: metav1.ObjectMeta{Namespace: one(g, namespaces...), Name: name},
		Spec: appsv1.DaemonSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: spec},
		},
	})
}
