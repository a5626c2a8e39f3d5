package differential

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"joiner.sh/joiner/internal/kube/apis"
	"joiner.sh/joiner/internal/kube/apis/nodepool"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// onEveryOffering checks each planned node as each of its launch's offerings. The judge sees only two of them.
func (r *round) onEveryOffering(seen coverage, check func(node *corev1.Node, pods []string) error) error {
	for _, launch := range r.plan.Launches {
		for _, offering := range launch.GetOfferings() {
			node, _ := r.launched("planned", launch.GetTemplate(), offering)
			for _, planned := range launch.GetNodes() {
				if err := check(node, planned.GetPodUids()); err != nil {
					return fmt.Errorf("%w, with pods %v on %v", err, planned.GetPodUids(), offering)
				}
				seen["nodes checked"]++
			}
		}
	}
	return nil
}

// admits judges a selector, node affinity and tolerations with Kubernetes' own helpers.
func admits(node *corev1.Node, spec *corev1.PodSpec) bool {
	for _, taint := range node.Spec.Taints {
		tolerates := func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Background(), &taint, false) }
		if taint.Effect != corev1.TaintEffectPreferNoSchedule && !slices.ContainsFunc(spec.Tolerations, tolerates) {
			return false
		}
	}
	matches, err := nodeaffinity.NewRequiredNodeAffinity(spec.NodeSelector, spec.Affinity).Match(node)
	return matches && err == nil
}

func (s scenario) pod(podUID string) *corev1.Pod {
	_, name, _ := strings.Cut(podUID, "/") // generated names are unique across namespaces
	return named[*corev1.Pod](s, name)
}

func TestNoNodeIsOverfilled(t *testing.T) {
	run(t, func(r *round, seen coverage) error {
		return r.onEveryOffering(seen, func(node *corev1.Node, pods []string) error {
			requested := &pb.Resources{}
			for _, pod := range pods {
				model.Add(requested, r.world.Pods[pod].GetPod().GetSpec().GetRequests())
			}
			for _, set := range world.Sorted(r.world.DaemonSets) {
				if admits(node, &named[*appsv1.DaemonSet](r.scenario, set.GetName()).Spec.Template.Spec) {
					model.Add(requested, set.GetSpec().GetRequests())
				}
			}
			for name, amount := range model.Amounts(requested) {
				if room := units(corev1.ResourceName(name), node.Status.Allocatable); amount > room {
					return fmt.Errorf("a node is overfilled: it has %d of %s, and %d are requested", room, name, amount)
				}
			}
			return nil
		})
	}).require(t, 1, "nodes checked")
}

func TestNoHardRuleIsRelaxed(t *testing.T) {
	seen := run(t, func(r *round, seen coverage) error {
		for _, relaxation := range r.plan.Relaxations {
			for _, pod := range relaxation.GetPodUids() {
				if seen[relaxation.GetKind().String()]++; !r.soft(relaxation, &r.pod(pod).Spec) {
					return fmt.Errorf("a relaxation names no soft rule: %v", relaxation)
				}
			}
		}
		return r.onEveryOffering(seen, func(node *corev1.Node, pods []string) error {
			for _, pod := range pods {
				if !admits(node, &r.pod(pod).Spec) {
					return fmt.Errorf("a selector, affinity or taint is broken: pod %s", pod)
				}
			}
			return r.keepsPool(node)
		})
	})
	for number, name := range pb.RelaxationKind_name {
		if number != 0 {
			seen.require(t, 200, name)
		}
	}
}

// keepsPool checks that a node is one that its pool may launch, and that is to be had.
func (r *round) keepsPool(node *corev1.Node) error {
	labels, pool := node.Labels, named[*apis.NodePool](r.scenario, node.Labels[model.LabelPool])
	template := &pool.Spec.Template
	for _, key := range customKeys {
		if labels[key] != template.Metadata.Labels[key] && !offers(pool, key) {
			return fmt.Errorf("a label is not the pool's: %s=%q in pool %s", key, labels[key], pool.Name)
		}
	}
	same := func(a corev1.Taint, b nodepool.Taint) bool {
		return a.Key == b.Key && a.Value == b.Value && a.Effect == b.Effect
	}
	switch {
	case !slices.EqualFunc(node.Spec.Taints, template.Spec.Taints, same):
		return fmt.Errorf("the taints are not the pool's: %v in pool %s", node.Spec.Taints, pool.Name)
	case !allows(pool, labels):
		return fmt.Errorf("a pool's requirement is broken: pool %s, labels %v", pool.Name, labels)
	case !r.available(labels[model.LabelInstanceType], labels[model.LabelZone], labels[model.LabelCapacityType]):
		return fmt.Errorf("an offering is unavailable: %v", r.unavailable)
	}
	return nil
}

var indexedField = regexp.MustCompile(`^(.*)\[(\d+)\]$`)

// soft reports whether a relaxation names something that the pod may do without.
func (r *round) soft(relaxation *pb.Relaxation, spec *corev1.PodSpec) bool {
	if relaxation.GetKind() == pb.RelaxationKind_RELAXATION_KIND_TAINT {
		return r.hasSoftTaint()
	}
	parts := indexedField.FindStringSubmatch(relaxation.GetConstraint())
	if parts == nil {
		return false
	}
	const preferred = ".preferredDuringSchedulingIgnoredDuringExecution"
	i, _ := strconv.Atoi(parts[2])
	switch a := spec.Affinity; parts[1] {
	case "spec.topologySpreadConstraints":
		return i < len(spec.TopologySpreadConstraints) && spec.TopologySpreadConstraints[i].WhenUnsatisfiable == corev1.ScheduleAnyway
	case "spec.affinity.nodeAffinity" + preferred:
		return a.NodeAffinity != nil && i < len(a.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	case "spec.affinity.podAffinity" + preferred:
		return a.PodAffinity != nil && i < len(a.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	case "spec.affinity.podAntiAffinity" + preferred:
		return a.PodAntiAffinity != nil && i < len(a.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	case "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms":
		// Only a term that has another after it can be passed over.
		return a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil &&
			i+1 < len(a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms)
	}
	return false
}

func (s scenario) hasSoftTaint() bool {
	return slices.ContainsFunc(all[*apis.NodePool](s), func(pool *apis.NodePool) bool {
		return slices.ContainsFunc(pool.Spec.Template.Spec.Taints, func(t nodepool.Taint) bool { return t.Effect == corev1.TaintEffectPreferNoSchedule })
	})
}
