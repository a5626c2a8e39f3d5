package audit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	requests "k8s.io/component-helpers/resource"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// Report is what an audit found. It judges resources, cordons, taints, node selectors and affinity,
// hard spreads, and pod affinity and anti-affinity. It does not judge volumes, host ports or namespace selectors.
type Report struct {
	Binds int
	// Broken names each bind that broke a rule, and the rule.
	Broken []string
	// BrokenHeld counts those of them on a node held for admission, which the steward made. On open nodes
	// kube-scheduler binds too, and its binds can land in another order than the one in which it judged them.
	BrokenHeld int
	// Late has the pod of each of Broken whose node had gone, or had the taint of a drain or of steering. kube-scheduler can make such a bind by itself.
	Late map[string]types.UID
}

type cluster struct {
	nodes map[string]*corev1.Node
	used  map[string]corev1.ResourceList // by node name
	pods  map[types.UID]*resident
	// labelled indexes the pods by each of their labels, and repelling holds those with an anti-affinity.
	labelled  map[[2]string]map[types.UID]*resident
	repelling map[types.UID]*resident
}

type resident struct {
	*corev1.Pod
	need     corev1.ResourceList
	affinity []term
	anti     []term
}

type term struct {
	key        string
	namespaces []string
	selector   labels.Selector
	equal      map[string]string
}

func newTerm(key string, namespaces []string, selector *metav1.LabelSelector) term {
	t := term{key: key, namespaces: namespaces, selector: labels.Nothing()}
	if parsed, err := metav1.LabelSelectorAsSelector(selector); err == nil && selector != nil {
		t.selector, t.equal = parsed, selector.MatchLabels
	}
	return t
}

func (t term) matches(pod *resident) bool {
	return slices.Contains(t.namespaces, pod.Namespace) && t.selector.Matches(labels.Set(pod.Labels))
}

func newResident(pod *corev1.Pod) *resident {
	r := &resident{Pod: pod, need: requests.PodRequests(pod, requests.PodResourcesOptions{})}
	r.need[corev1.ResourcePods] = resource.MustParse("1")
	terms := func(required []corev1.PodAffinityTerm) (all []term) {
		for _, t := range required {
			if len(t.Namespaces) == 0 {
				t.Namespaces = []string{pod.Namespace}
			}
			all = append(all, newTerm(t.TopologyKey, t.Namespaces, t.LabelSelector))
		}
		return all
	}
	affinity := cmp.Or(pod.Spec.Affinity, &corev1.Affinity{})
	r.affinity = terms(cmp.Or(affinity.PodAffinity, &corev1.PodAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution)
	r.anti = terms(cmp.Or(affinity.PodAntiAffinity, &corev1.PodAntiAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution)
	return r
}

func replay(changes []change) Report {
	c := cluster{
		nodes: map[string]*corev1.Node{}, used: map[string]corev1.ResourceList{}, pods: map[types.UID]*resident{},
		labelled: map[[2]string]map[types.UID]*resident{}, repelling: map[types.UID]*resident{},
	}
	report := Report{Late: map[string]types.UID{}}
	for _, ch := range changes {
		switch {
		case ch.node != nil && ch.gone:
			delete(c.nodes, ch.node.Name)
		case ch.node != nil:
			c.nodes[ch.node.Name] = ch.node
		case ch.gone:
			c.remove(c.pods[ch.pod.UID])
		default:
			pod := newResident(ch.pod)
			report.Binds++
			if rule := c.broken(pod); rule != "" {
				bind := fmt.Sprintf("%s on %s at version %d: %s", pod.Name, pod.Spec.NodeName, ch.version, rule)
				if report.Broken = append(report.Broken, bind); rule == noNode || rule == "taint karpenter.sh/disrupted" || rule == "taint joiner.sh/emptying" {
					report.Late[bind] = pod.UID
				}
				if held(c.nodes[pod.Spec.NodeName]) {
					report.BrokenHeld++
				}
			}
			c.add(pod)
		}
	}
	return report
}

func (c *cluster) add(pod *resident) {
	c.pods[pod.UID] = pod
	for key, value := range pod.Labels {
		label := [2]string{key, value}
		if c.labelled[label] == nil {
			c.labelled[label] = map[types.UID]*resident{}
		}
		c.labelled[label][pod.UID] = pod
	}
	if len(pod.anti) > 0 {
		c.repelling[pod.UID] = pod
	}
	c.charge(pod, (*resource.Quantity).Add)
}

func (c *cluster) remove(pod *resident) {
	delete(c.pods, pod.UID)
	delete(c.repelling, pod.UID)
	for key, value := range pod.Labels {
		delete(c.labelled[[2]string{key, value}], pod.UID)
	}
	c.charge(pod, (*resource.Quantity).Sub)
}

func (c *cluster) charge(pod *resident, apply func(*resource.Quantity, resource.Quantity)) {
	if c.used[pod.Spec.NodeName] == nil {
		c.used[pod.Spec.NodeName] = corev1.ResourceList{}
	}
	used := c.used[pod.Spec.NodeName]
	for name, amount := range pod.need {
		sum := used[name]
		apply(&sum, amount)
		used[name] = sum
	}
}

const noNode = "no such node"

// broken returns a rule that a bind breaks, or "".
func (c *cluster) broken(pod *resident) string {
	node := c.nodes[pod.Spec.NodeName]
	if node == nil {
		return noNode
	}
	for name, amount := range pod.need {
		sum := c.used[node.Name][name].DeepCopy()
		if sum.Add(amount); !amount.IsZero() && sum.Cmp(node.Status.Allocatable[name]) > 0 {
			return "no room for its " + string(name)
		}
	}
	if taint, found := untolerated(pod, node); found {
		return "taint " + taint.Key
	}
	if !selects(pod, node) {
		return "node selector or affinity"
	}
	for _, spread := range pod.Spec.TopologySpreadConstraints {
		if spread.WhenUnsatisfiable == corev1.DoNotSchedule && !c.withinSkew(pod, node, spread) {
			return "spread over " + spread.TopologyKey
		}
	}
	return c.brokenAffinity(pod, node)
}

func reserves(taint corev1.Taint) bool { return taint.Key == "joiner.sh/reserved" }

// held reports whether the steward has closed a node, by a cordon or by its taint. If there are both, the cordon is a user's.
func held(node *corev1.Node) bool {
	return node != nil && node.Annotations["joiner.sh/hold-owner"] == "admission" &&
		node.Spec.Unschedulable != slices.ContainsFunc(node.Spec.Taints, reserves)
}

// untolerated looks through the cordon or taint under which the steward binds, and no other.
func untolerated(pod *resident, node *corev1.Node) (corev1.Taint, bool) {
	taints := slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t corev1.Taint) bool {
		return t.Effect == corev1.TaintEffectPreferNoSchedule || t.Key == corev1.TaintNodeUnschedulable || reserves(t) && held(node)
	})
	if node.Spec.Unschedulable && !held(node) {
		taints = append(taints, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	return scheduling.FindMatchingUntoleratedTaint(klog.Background(), taints, pod.Spec.Tolerations, nil, false)
}

func selects(pod *resident, node *corev1.Node) bool {
	matches, err := nodeaffinity.GetRequiredNodeAffinity(pod.Pod).Match(node)
	return matches && err == nil
}

// count returns how many pods a term matches in each domain, on the given nodes.
func (c *cluster) count(t term, nodes map[string]*corev1.Node) map[string]int {
	candidates := c.pods
	for key, value := range t.equal {
		candidates = c.labelled[[2]string{key, value}]
	}
	counts := map[string]int{}
	for _, other := range candidates {
		if node := nodes[other.Spec.NodeName]; node != nil && t.matches(other) {
			if domain, ok := node.Labels[t.key]; ok {
				counts[domain]++
			}
		}
	}
	return counts
}

func (c *cluster) withinSkew(pod *resident, node *corev1.Node, spread corev1.TopologySpreadConstraint) bool {
	nodes := maps.Clone(c.nodes)
	maps.DeleteFunc(nodes, func(_ string, n *corev1.Node) bool {
		if policy := spread.NodeTaintsPolicy; policy != nil && *policy == corev1.NodeInclusionPolicyHonor {
			if _, found := untolerated(pod, n); found {
				return true
			}
		}
		_, labelled := n.Labels[spread.TopologyKey]
		ignored := spread.NodeAffinityPolicy != nil && *spread.NodeAffinityPolicy == corev1.NodeInclusionPolicyIgnore
		return !labelled || !ignored && !selects(pod, n)
	})
	if nodes[node.Name] == nil {
		return false
	}
	t := newTerm(spread.TopologyKey, []string{pod.Namespace}, spread.LabelSelector)
	counts := c.count(t, nodes)
	for _, n := range nodes {
		counts[n.Labels[t.key]] += 0
	}
	least, own := slices.Min(slices.Collect(maps.Values(counts))), counts[node.Labels[t.key]]
	if spread.MinDomains != nil && len(counts) < int(*spread.MinDomains) {
		least = 0
	}
	if t.matches(pod) {
		own++
	}
	return own-least <= int(spread.MaxSkew)
}

func (c *cluster) brokenAffinity(pod *resident, node *corev1.Node) string {
	for _, t := range pod.affinity {
		domain, labelled := node.Labels[t.key]
		counts := c.count(t, c.nodes)
		first := len(counts) == 0 && t.matches(pod)
		if !labelled || counts[domain] == 0 && !first {
			return "affinity over " + t.key
		}
	}
	for _, t := range pod.anti {
		if domain, labelled := node.Labels[t.key]; labelled && c.count(t, c.nodes)[domain] > 0 {
			return "anti-affinity over " + t.key
		}
	}
	for _, other := range c.repelling {
		for _, t := range other.anti {
			domain, labelled := node.Labels[t.key]
			if theirs := c.nodes[other.Spec.NodeName]; labelled && theirs != nil && theirs.Labels[t.key] == domain && t.matches(pod) {
				return "the anti-affinity of " + other.Name
			}
		}
	}
	return ""
}
