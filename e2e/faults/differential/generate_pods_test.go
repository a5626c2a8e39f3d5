package differential

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/model/seeded"
)

// workload adds pending replicas of one pod.
func (g *generator) workload(name string) {
	template := g.pod()
	g.nodeRules(&template.Spec, 1)
	g.podRules(template)
	if g.rule(20) {
		template.Spec.Priority = new(one[int32](g, -5, 100, 1000))
	}
	if g.rule(2) {
		template.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "device", ResourceClaimName: new("device")}}
	}
	mount := g.volumes(name, template)
	for i := range one(g, 1, 1, 2, 3, 4, 5, 9) {
		pod := template.DeepCopy()
		pod.Name = fmt.Sprintf("%s-%d", name, i)
		mount(pod)
		g.add(pod)
	}
}

func (g *generator) runningPod(name, node string) {
	pod := g.pod()
	pod.Name, pod.Spec.NodeName, pod.Status.Phase = name, node, corev1.PodRunning
	if g.rule(20) {
		pod.Spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: g.podTerms(pod)}
	}
	if g.rule(25) {
		g.mount(pod, g.boundClaim(pod.Namespace, name))
	}
	switch {
	case g.chance(10):
		pod.DeletionTimestamp = &metav1.Time{Time: now}
	case g.chance(8):
		pod.Status.Phase = one(g, corev1.PodSucceeded, corev1.PodFailed)
	case g.chance(15):
		had := corev1.ResourceList{corev1.ResourceCPU: g.quantity("100m", "1500m"), corev1.ResourceMemory: g.quantity("100Mi", "3Gi")}
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{
			{Name: pod.Spec.Containers[0].Name, AllocatedResources: had, Resources: &corev1.ResourceRequirements{Requests: had}},
		}
		pod.Status.Conditions = []corev1.PodCondition{
			{Type: corev1.PodResizePending, Status: corev1.ConditionTrue, Reason: one(g, corev1.PodReasonDeferred, corev1.PodReasonInfeasible)},
		}
	}
	g.add(pod)
}

// pod returns a pod with labels, requests and perhaps a host port.
func (g *generator) pod() *corev1.Pod {
	pod := &corev1.Pod{
		TypeMeta: kind("v1", "Pod"),
		ObjectMeta: metav1.ObjectMeta{
			Namespace: one(g, namespaces...), Labels: map[string]string{"app": one(g, apps...), "revision": one(g, "1", "2")},
		},
		Spec: corev1.PodSpec{Affinity: &corev1.Affinity{}},
	}
	spec := &pod.Spec
	for i := range one(g, 1, 1, 1, 2) {
		spec.Containers = append(spec.Containers, g.container(fmt.Sprint("main-", i)))
	}
	for i := 0; i < 3 && g.rule(20); i++ {
		container := g.container(fmt.Sprint("init-", i))
		if g.chance(50) {
			container.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		}
		spec.InitContainers = append(spec.InitContainers, container)
	}
	if g.rule(8) {
		spec.Overhead = corev1.ResourceList{corev1.ResourceCPU: g.quantity("250m"), corev1.ResourceMemory: g.quantity("200Mi")}
	}
	if g.rule(8) {
		g.podLevelResources(spec)
	}
	if g.rule(12) {
		g.hostPort(spec)
	}
	return pod
}

func (g *generator) container(name string) corev1.Container {
	amounts := corev1.ResourceList{}
	if g.chance(90) {
		amounts[corev1.ResourceCPU] = g.quantity("50m", "100m", "250m", "250m", "500m", "900m", "1500m", "3")
	}
	if g.chance(90) {
		amounts[corev1.ResourceMemory] = g.quantity("64Mi", "256Mi", "256Mi", "700Mi", "1Gi", "3Gi", "7Gi")
	}
	if g.rule(2) {
		amounts[corev1.ResourceCPU] = g.quantity("7", "40")
	}
	if g.rule(8) {
		amounts[corev1.ResourceEphemeralStorage] = g.quantity("5Gi", "9Gi", "60Gi")
	}
	container := corev1.Container{Name: name, Image: "app", Resources: corev1.ResourceRequirements{Requests: amounts, Limits: corev1.ResourceList{}}}
	if g.rule(12) {
		container.Resources = corev1.ResourceRequirements{Limits: amounts}
	}
	if g.rule(6) {
		container.Resources.Limits[one[corev1.ResourceName](g, model.NvidiaGPU, model.NvidiaGPU, model.NvidiaGPU, resourceFPGA)] = g.quantity("1", "1", "2", "8")
	}
	return container
}

// podLevelResources leaves the pod one container, since the API server wants the pod's amounts to cover the containers'.
func (g *generator) podLevelResources(spec *corev1.PodSpec) {
	spec.InitContainers, spec.Containers = nil, []corev1.Container{{Name: "main", Image: "app"}}
	if g.chance(50) {
		spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: g.quantity("100m"), corev1.ResourceMemory: g.quantity("64Mi")}
	}
	amounts := corev1.ResourceList{corev1.ResourceCPU: g.quantity("500m", "2500m")}
	if g.chance(50) {
		amounts[corev1.ResourceMemory] = g.quantity("1Gi", "5Gi")
	}
	spec.Resources = one(g, &corev1.ResourceRequirements{Requests: amounts}, &corev1.ResourceRequirements{Limits: amounts})
}

func (g *generator) hostPort(spec *corev1.PodSpec) {
	port := corev1.ContainerPort{ContainerPort: one[int32](g, 80, 80, 9100), Protocol: one(g, "", "", corev1.ProtocolTCP, corev1.ProtocolUDP)}
	if spec.HostNetwork = g.chance(25); !spec.HostNetwork {
		port.HostPort, port.HostIP = port.ContainerPort, one(g, "", "", "0.0.0.0", "10.0.0.1", "10.0.0.2")
	}
	container := &spec.Containers[0]
	if len(spec.InitContainers) > 0 && g.chance(50) {
		container = &spec.InitContainers[0]
	}
	container.Ports = []corev1.ContainerPort{port}
}

func (g *generator) labelKey() string {
	return one(g, model.LabelZone, model.LabelZone, model.LabelZone, model.LabelCapacityType, model.LabelCapacityType, model.LabelArch,
		model.LabelInstanceType, model.LabelPool, model.LabelHostname, labelCategory, labelCPU, labelNVMe, labelTeam, labelTeam, labelRack)
}

func (g *generator) requirement(key string) corev1.NodeSelectorRequirement {
	r := corev1.NodeSelectorRequirement{Key: key}
	switch {
	case slices.Contains(numericKeys, key) && g.chance(40):
		r.Operator, r.Values = one(g, corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt), some(g, 1, labelValues[key]...)
	case g.chance(60):
		r.Operator, r.Values = corev1.NodeSelectorOpIn, some(g, 3, labelValues[key]...)
	case g.chance(55):
		r.Operator, r.Values = corev1.NodeSelectorOpNotIn, some(g, 2, labelValues[key]...)
	default:
		r.Operator = one(g, corev1.NodeSelectorOpExists, corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist)
	}
	return r
}

func (g *generator) nodeTerm() corev1.NodeSelectorTerm {
	var term corev1.NodeSelectorTerm
	if g.chance(4) {
		return term
	}
	for range one(g, 1, 1, 2) {
		term.MatchExpressions = append(term.MatchExpressions, g.requirement(g.labelKey()))
	}
	if g.chance(10) {
		term.MatchExpressions = term.MatchExpressions[1:]
		term.MatchFields = []corev1.NodeSelectorRequirement{{
			Key: metav1.ObjectNameField, Operator: one(g, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn),
			Values: some(g, 1, labelValues[model.LabelHostname]...),
		}}
	}
	return term
}

// nodeRules adds a selector, node affinity and tolerations, each made more likely by a factor.
func (g *generator) nodeRules(spec *corev1.PodSpec, factor int) {
	if g.rule(15 * factor) {
		key := g.labelKey()
		spec.NodeSelector = map[string]string{key: one(g, labelValues[key]...)}
	}
	affinity := &corev1.NodeAffinity{}
	if g.rule(25 * factor) {
		required := &corev1.NodeSelector{}
		for range one(g, 1, 1, 2, 3) {
			required.NodeSelectorTerms = append(required.NodeSelectorTerms, g.nodeTerm())
		}
		affinity.RequiredDuringSchedulingIgnoredDuringExecution, spec.Affinity.NodeAffinity = required, affinity
	}
	for i := 0; i < 3 && g.rule(20); i++ {
		spec.Affinity.NodeAffinity = affinity
		affinity.PreferredDuringSchedulingIgnoredDuringExecution = append(affinity.PreferredDuringSchedulingIgnoredDuringExecution,
			corev1.PreferredSchedulingTerm{Weight: 1 + seeded.Below[int32](g.t, 100), Preference: g.nodeTerm()})
	}
	for i := 0; i < 3 && g.chance(40); i++ {
		toleration := corev1.Toleration{Key: one(g, taintKeys...), Operator: corev1.TolerationOpExists}
		if g.chance(30) {
			toleration.Operator, toleration.Value = one(g, "", corev1.TolerationOpEqual), one(g, "", "a", "b")
		} else if g.chance(20) {
			toleration.Key = ""
		}
		if g.chance(30) {
			toleration.Effect = one(g, taintEffects...)
		}
		spec.Tolerations = append(spec.Tolerations, toleration)
	}
}

func (g *generator) topologyKey() string {
	if g.chance(75) {
		return one(g, model.LabelZone, model.LabelHostname)
	}
	return one(g, model.LabelCapacityType, model.LabelArch, model.LabelInstanceType, model.LabelPool, labelTeam, labelRack)
}

// selector mostly selects the pod's own kind.
func (g *generator) selector(pod *corev1.Pod) *metav1.LabelSelector {
	switch {
	case g.chance(60):
		return &metav1.LabelSelector{MatchLabels: map[string]string{"app": pod.Labels["app"]}}
	case g.chance(50):
		return &metav1.LabelSelector{MatchLabels: map[string]string{"app": one(g, apps...)}}
	case g.chance(25):
		return one(g, nil, &metav1.LabelSelector{})
	}
	r := metav1.LabelSelectorRequirement{Key: "app", Operator: one(g, metav1.LabelSelectorOpExists, metav1.LabelSelectorOpDoesNotExist)}
	if g.chance(75) {
		r.Operator, r.Values = one(g, metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn), some(g, 3, apps...)
	}
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{r}}
}

func (g *generator) podTerms(pod *corev1.Pod) []corev1.PodAffinityTerm {
	terms := make([]corev1.PodAffinityTerm, one(g, 1, 1, 1, 2))
	for i := range terms {
		term := &terms[i]
		term.TopologyKey, term.LabelSelector = g.topologyKey(), g.selector(pod)
		if g.chance(15) {
			term.Namespaces = some(g, 2, namespaces[2:]...)
		}
		if g.chance(20) {
			term.NamespaceSelector = &metav1.LabelSelector{MatchLabels: one(g, nil, map[string]string{"env": "prod"}, map[string]string{corev1.LabelMetadataName: "shop"})}
		}
		if term.LabelSelector != nil && g.chance(15) {
			*one(g, &term.MatchLabelKeys, &term.MismatchLabelKeys) = []string{one(g, "revision", "revision", "absent")}
		}
	}
	return terms
}

func (g *generator) weightedTerms(pod *corev1.Pod) []corev1.WeightedPodAffinityTerm {
	var weighted []corev1.WeightedPodAffinityTerm
	for _, term := range g.podTerms(pod) {
		weighted = append(weighted, corev1.WeightedPodAffinityTerm{Weight: 1 + seeded.Below[int32](g.t, 100), PodAffinityTerm: term})
	}
	return weighted
}

func (g *generator) spread(pod *corev1.Pod) corev1.TopologySpreadConstraint {
	spread := corev1.TopologySpreadConstraint{
		TopologyKey: g.topologyKey(), MaxSkew: one[int32](g, 1, 1, 1, 2, 3), LabelSelector: g.selector(pod), WhenUnsatisfiable: corev1.DoNotSchedule,
	}
	if g.chance(25) {
		spread.WhenUnsatisfiable = corev1.ScheduleAnyway
	} else if g.chance(20) {
		spread.MinDomains = new(one[int32](g, 2, 3, 4))
	}
	if spread.LabelSelector != nil && g.chance(20) {
		spread.MatchLabelKeys = []string{one(g, "revision", "revision", "absent")}
	}
	for _, policy := range []**corev1.NodeInclusionPolicy{&spread.NodeAffinityPolicy, &spread.NodeTaintsPolicy} {
		if g.chance(30) {
			*policy = new(one(g, corev1.NodeInclusionPolicyHonor, corev1.NodeInclusionPolicyIgnore))
		}
	}
	return spread
}

// podRules adds the rules that look at other pods.
func (g *generator) podRules(pod *corev1.Pod) {
	spec := &pod.Spec
	for i := 0; i < 3 && g.rule(30); i++ {
		spread := g.spread(pod)
		if !slices.ContainsFunc(spec.TopologySpreadConstraints, func(other corev1.TopologySpreadConstraint) bool {
			return other.TopologyKey == spread.TopologyKey && other.WhenUnsatisfiable == spread.WhenUnsatisfiable
		}) {
			spec.TopologySpreadConstraints = append(spec.TopologySpreadConstraints, spread)
		}
	}
	if g.rule(15) {
		spec.Affinity.PodAffinity = &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: g.podTerms(pod)}
	} else if g.rule(10) {
		spec.Affinity.PodAffinity = &corev1.PodAffinity{PreferredDuringSchedulingIgnoredDuringExecution: g.weightedTerms(pod)}
	}
	if g.rule(18) {
		spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: g.podTerms(pod)}
	} else if g.rule(12) {
		spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: g.weightedTerms(pod)}
	}
}
