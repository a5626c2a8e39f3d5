package sim

import (
	"fmt"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"joiner.sh/joiner/e2e/ec2sim/cloud"
	"joiner.sh/joiner/e2e/ec2sim/control"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/steward"
)

// solo names a pool, its taint and the one set that runs there. Each of its pods needs a node of its own,
// and none is ever deleted or may be evicted. So the judge knows how many instances the pool can need.
const solo = "solo"

// A replicaSet stands for a DaemonSet too. Each of its pods fits the smallest instance type, beside the daemon.
type replicaSet struct {
	name        string
	template    corev1.PodTemplateSpec
	replicas    int
	cpu, memory int64 // in millicores and bytes

	daemon, spread, apart, budgeted bool
	budget                          *policyv1.PodDisruptionBudget
	// shrankAt is when a pod of it last left a node.
	shrankAt time.Time
}

func (set *replicaSet) selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": set.name}}
}

type pool struct {
	name                  string
	weight                int
	markets, policy       string
	consolidateAfter      time.Duration
	expireAfter, grace    time.Duration // zero for none
	cpuLimit              int64         // zero for none
	budget                int
	percent               bool
	revision, generations int
	// peak is the most nodes that it has had.
	peak int
}

func (s *sim) planWorkload() {
	k := s.kube
	k.placement = pick(s, steward.PlacementBind, steward.PlacementBind, steward.PlacementBind, steward.PlacementBind, steward.PlacementKubeScheduler)
	s.note("user", "runs Joiner with --placement=%s; EC2 lists instances %s late", k.placement, s.aws.settings.VisibilityDelay)
	k.apply(manifest(`{"apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass", "metadata": {"name": "default", "uid": "class", "generation": 1},
		"spec": {"instanceProfile": "nodes", "amiSelectorTerms": [{"alias": "al2023@latest"}],
			"subnetSelectorTerms": [{"tags": {"karpenter.sh/discovery": "local"}}],
			"securityGroupSelectorTerms": [{"tags": {"karpenter.sh/discovery": "local"}}]}}`))
	k.addPool("main", 10)
	if s.chance(0.3) {
		k.addPool("spare", 1)
	}
	if s.chance(0.6) {
		k.addDaemon()
	}
	for i := range 1 + s.rng.IntN(3) {
		set := k.addSet("app" + strconv.Itoa(i))
		for change := range 2 + s.rng.IntN(3) {
			s.after(s.between(0, min(time.Duration(1+change)*storm/4, storm)), func() { k.setReplicas(set, s.rng.IntN(6)) })
		}
	}
	if s.chance(0.4) {
		set := k.addSolo()
		for range 1 + s.rng.IntN(2) {
			s.after(s.between(0, storm), func() { k.setReplicas(set, set.replicas+1+s.rng.IntN(2)) })
		}
	}
	for range s.rng.IntN(3) {
		s.after(s.between(time.Minute, storm), k.drift)
	}
	s.aws.addStrangers()
}

func manifest(text string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	check(object.UnmarshalJSON([]byte(text)))
	return object
}

func (k *cluster) addPool(name string, weight int) {
	s := k.sim
	p := &pool{
		name: name, weight: weight, markets: pick(s, `"spot", "on-demand"`, `"spot", "on-demand"`, `"on-demand"`),
		policy: pick(s, "WhenEmptyOrUnderutilized", "WhenEmptyOrUnderutilized", "WhenEmpty"), consolidateAfter: pick(s, 0, 10*time.Second, 30*time.Second),
		expireAfter: pick(s, 0, 0, 0, 2*time.Minute), grace: pick(s, 0, 0, 0, time.Minute), cpuLimit: pick[int64](s, 0, 0, 6, 10, 16),
		budget: pick(s, 1, 1, 2, 30, 100),
	}
	p.percent = p.budget > 2
	k.pools = append(k.pools, p)
	k.applyPool(p)
}

func (k *cluster) applyPool(p *pool) {
	p.generations++
	budget, limits, spec := strconv.Itoa(p.budget), "", `"expireAfter": "Never"`
	if p.percent {
		budget += "%"
	}
	if p.cpuLimit > 0 {
		limits = fmt.Sprintf(`"cpu": "%d"`, p.cpuLimit)
	}
	if p.expireAfter > 0 {
		spec = fmt.Sprintf(`"expireAfter": %q`, p.expireAfter)
	}
	if p.grace > 0 {
		spec += fmt.Sprintf(`, "terminationGracePeriod": %q`, p.grace)
	}
	if p.name == solo {
		spec += `, "taints": [{"key": "solo", "effect": "NoSchedule"}]`
	}
	k.note("user", "applies pool %s, revision %d: %s, %s after %s, budget %s, limits {%s}, %s",
		p.name, p.revision, p.markets, p.policy, p.consolidateAfter, budget, limits, spec)
	k.apply(manifest(fmt.Sprintf(`{"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": %[1]q, "uid": "pool-%[1]s", "generation": %d},
		"spec": {"weight": %d, "limits": {%s},
			"disruption": {"consolidationPolicy": %q, "consolidateAfter": %q, "budgets": [{"nodes": %q}]},
			"template": {"metadata": {"labels": {"revision": "%d"}}, "spec": {%s,
				"nodeClassRef": {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"},
				"requirements": [{"key": "karpenter.sh/capacity-type", "operator": "In", "values": [%s]}]}}}}`,
		p.name, p.generations, p.weight, limits, p.policy, p.consolidateAfter, budget, p.revision, spec, p.markets)))
}

func (k *cluster) drift() {
	k.count("drift")
	if k.chance(0.3) {
		k.note("EC2", "publishes a new image")
		k.aws.release++
		k.aws.cloud.PublishImages()
		return
	}
	k.pools[0].revision++
	k.applyPool(k.pools[0])
}

func (k *cluster) newSet(name, ownerKind string, cpu, memoryMiB int64) *replicaSet {
	set := &replicaSet{name: name, cpu: cpu, memory: memoryMiB << 20}
	set.template.ObjectMeta = metav1.ObjectMeta{
		Namespace: metav1.NamespaceDefault, Labels: set.selector().MatchLabels,
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: ownerKind, Name: name, UID: types.UID("set-" + name), Controller: new(true)}},
	}
	set.template.Spec = corev1.PodSpec{
		SchedulerName: corev1.DefaultSchedulerName, TerminationGracePeriodSeconds: new(int64(gracePeriod / time.Second)),
		Containers: []corev1.Container{{Name: name, Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
			corev1.ResourceCPU: *resource.NewMilliQuantity(cpu, resource.DecimalSI), corev1.ResourceMemory: *resource.NewQuantity(set.memory, resource.BinarySI),
		}}}},
	}
	k.sets = append(k.sets, set)
	return set
}

func (set *replicaSet) keepApart() {
	set.apart = true
	set.template.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: set.selector()}},
	}}
}

func (k *cluster) addSet(name string) *replicaSet {
	set := k.newSet(name, "ReplicaSet", pick[int64](k.sim, 300, 700, 1500), pick[int64](k.sim, 256, 1024, 2048))
	spec, rule := &set.template.Spec, pick(k.sim, "no rule", "no rule", "a zone spread", "anti-affinity", "one zone", "a preference for spot")
	switch rule {
	case "a zone spread":
		set.spread = true
		spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
			{MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: set.selector()},
		}
	case "anti-affinity":
		set.keepApart()
	case "one zone":
		spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: k.anyZone()}
	case "a preference for spot":
		spot := corev1.NodeSelectorRequirement{Key: model.LabelCapacityType, Operator: corev1.NodeSelectorOpIn, Values: []string{control.Spot}}
		spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{
			{Weight: 1, Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{spot}}},
		}}}
	}
	set.budgeted = k.chance(0.4)
	k.note("user", "deploys %s: %dm, %dMi, %s, PodDisruptionBudget: %t", name, set.cpu, set.memory>>20, rule, set.budgeted)
	return set
}

func (s *sim) anyZone() string { return cloud.Region + pick(s, "a", "b", "c") }

func (k *cluster) addSolo() *replicaSet {
	p := &pool{name: solo, weight: 1, markets: `"spot", "on-demand"`, policy: "WhenEmpty", consolidateAfter: 30 * time.Second, budget: 100, percent: true}
	k.pools = append(k.pools, p)
	k.applyPool(p)
	set := k.newSet(solo, "ReplicaSet", 1000, 512)
	set.keepApart()
	set.template.Annotations = map[string]string{model.AnnotationDoNotDisrupt: "true"}
	set.template.Spec.NodeSelector = map[string]string{model.LabelPool: solo}
	set.template.Spec.Tolerations = []corev1.Toleration{{Key: solo, Operator: corev1.TolerationOpExists}}
	return set
}

func (k *cluster) addDaemon() {
	set := k.newSet("agent", "DaemonSet", 100, 64)
	set.daemon = true
	for _, key := range []string{solo, corev1.TaintNodeNotReady, corev1.TaintNodeUnschedulable, slowTaint} {
		set.template.Spec.Tolerations = append(set.template.Spec.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists})
	}
	k.apply(&appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: set.name, UID: set.template.OwnerReferences[0].UID},
		Spec:       appsv1.DaemonSetSpec{Template: set.template},
	})
}

func (k *cluster) setReplicas(set *replicaSet, replicas int) {
	k.note("user", "scales %s to %d", set.name, replicas)
	set.replicas = replicas
	k.reconcileSoon()
}

// addStrangers launches what Joiner must leave alone: an instance of another cluster's Joiner, and perhaps a node of Karpenter's.
func (a *account) addStrangers() {
	image := must(a.cloud.GetParameter("/aws/service/eks/optimized-ami/1.33/amazon-linux-2023/x86_64/standard/recommended/image_id"))
	must(a.cloud.CreateLaunchTemplate(a.now, cloud.TemplateRequest{
		Name: "theirs", Data: cloud.TemplateData{ImageID: image, InstanceType: "m5.large", Interfaces: []cloud.Interface{{SubnetID: "subnet-0000000000000b001"}}},
	}))
	launch := func(tags ...cloud.Tag) *machine {
		must(a.cloud.CreateFleet(a.now, cloud.FleetRequest{
			Type: "instant", Count: 1, CapacityType: control.Spot, Configs: []cloud.FleetConfig{{Template: cloud.TemplateRef{Name: "theirs"}, Version: "1"}},
			TagSpecifications: []cloud.TagSpecification{{ResourceType: "instance", Tags: tags}},
		}))
		return a.catchUp()[0]
	}
	launch(cloud.Tag{Key: model.TagCluster, Value: "other"}, cloud.Tag{Key: model.TagPool, Value: "main"})
	if a.chance(0.4) {
		m := launch(cloud.Tag{Key: model.LabelPool, Value: "theirs"})
		m.DiskGiB, m.Kubelet.Labels = 20, map[string]string{model.LabelPool: "theirs", model.LabelRegistered: "true", model.LabelInitialized: "true"}
		a.kube.register(m)
	}
}
