package differential

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.sh/joiner/internal/aws/sizing"
	"joiner.sh/joiner/internal/kube/apis"
	"joiner.sh/joiner/internal/kube/apis/nodepool"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Nothing here uses fit or snapshot: it is what they are checked against.

var effects = map[pb.Effect]corev1.TaintEffect{
	pb.Effect_EFFECT_NO_SCHEDULE: corev1.TaintEffectNoSchedule, pb.Effect_EFFECT_NO_EXECUTE: corev1.TaintEffectNoExecute,
	pb.Effect_EFFECT_PREFER_NO_SCHEDULE: corev1.TaintEffectPreferNoSchedule,
}

// sizer relies on each generated pool having a node class of its own name.
func (r *round) sizer(pool string) sizing.Sizer { return sizing.New(r.world.NodeClassNamed(pool), nil) }

func (r *round) zoneLabels(pool, zone string) map[string]string {
	for _, subnet := range r.world.Resolutions[r.world.NodeClassNamed(pool).GetUid()].GetSubnets() {
		if subnet.GetZone() == zone {
			return model.ZoneLabels(zone, subnet.GetZoneId())
		}
	}
	return nil
}

// bareNode returns a node with what follows from its pool's class and its type.
func (r *round) bareNode(name, pool string, t *pb.InstanceType) (*corev1.Node, *storagev1.CSINode) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: maps.Clone(t.GetLabels())}}
	node.Labels[model.LabelHostname] = name
	node.Status.Allocatable = corev1.ResourceList{}
	for name, amount := range model.Amounts(r.sizer(pool).Allocatable(t)) {
		quantity := resource.NewQuantity(amount, resource.DecimalSI)
		if name == model.CPU {
			quantity.SetMilli(amount)
		}
		node.Status.Allocatable[corev1.ResourceName(name)] = *quantity
	}
	return node, csiNode(name, int32(r.sizer(pool).EBSVolumes(t)))
}

// launched returns the node that an offering of a launch becomes, once its startup taints are gone.
func (r *round) launched(name string, template *pb.Template, offering *pb.Offering) (*corev1.Node, *storagev1.CSINode) {
	node, csi := r.bareNode(name, template.GetPool(), r.world.Types[offering.GetInstanceType()])
	maps.Copy(node.Labels, template.GetLabels())
	maps.Copy(node.Labels, r.zoneLabels(template.GetPool(), offering.GetZone()))
	for _, taint := range template.GetTaints() {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: taint.GetKey(), Value: taint.GetValue(), Effect: effects[taint.GetEffect()]})
	}
	return node, csi
}

func (s scenario) available(instanceType, zone, capacityType string) bool {
	return !slices.ContainsFunc(s.unavailable, func(glob string) bool {
		matches, _ := path.Match(glob, instanceType+":"+zone+":"+capacityType) // the generator's globs are valid
		return matches
	})
}

// allows reports whether a node with these layers of labels meets a pool's requirements.
func allows(pool *apis.NodePool, layers ...map[string]string) bool {
	for _, r := range pool.Spec.Template.Spec.Requirements {
		value, present := "", false
		for _, labels := range layers {
			if v, ok := labels[r.Key]; ok {
				value, present = v, true
			}
		}
		if !meets(r, value, present) {
			return false
		}
	}
	return true
}

func meets(r nodepool.Requirement, value string, present bool) bool {
	switch r.Operator {
	case "In", "NotIn":
		return (present && slices.Contains(r.Values, value)) == (r.Operator == "In")
	case "Exists", "DoesNotExist":
		return present == (r.Operator == "Exists")
	}
	number, err := strconv.Atoi(value)
	bound, _ := strconv.Atoi(r.Values[0])
	return err == nil && map[string]bool{"Gt": number > bound, "Gte": number >= bound, "Lt": number < bound, "Lte": number <= bound}[r.Operator]
}

// offers reports whether a pool leaves a custom label's value to its pods.
func offers(pool *apis.NodePool, key string) bool {
	return slices.ContainsFunc(pool.Spec.Template.Spec.Requirements, func(r nodepool.Requirement) bool { return r.Key == key })
}

// unnamedValues stand for all those that no rule names, on either side of the numbers.
var unnamedValues = map[string][]string{labelTeam: {"other"}, labelRack: {"0", "4"}}

// customLabels returns every way to set the labels that a pool offers, or to leave them off.
// A key in only has no other values than those listed there.
func customLabels(pool *apis.NodePool, only map[string][]string) []map[string]string {
	sets := []map[string]string{{}}
	for _, key := range customKeys {
		if !offers(pool, key) {
			continue
		}
		values, limited := only[key]
		if !limited {
			values = slices.Concat(labelValues[key], unnamedValues[key])
		}
		for _, without := range slices.Clone(sets) {
			for _, value := range values {
				with := maps.Clone(without)
				with[key] = value
				sets = append(sets, with)
			}
		}
	}
	return sets
}

// notMadeUp is the one limit on what counts as an offering. A pool that says Exists, NotIn, Gt or Lt allows
// endless values, and by design Joiner makes none up to fake a topology domain or to dodge a DaemonSet.
// Where that is at stake, it returns the values that the pod itself names.
func (s scenario) notMadeUp(pool *apis.NodePool, pod *corev1.Pod, why *pb.PoolRefusal) map[string][]string {
	only := map[string][]string{}
	for _, r := range pool.Spec.Template.Spec.Requirements {
		if r.Operator == "In" || !slices.Contains(customKeys, r.Key) {
			continue
		}
		domain := separatesBy(&pod.Spec, r.Key) || // or another pod's anti-affinity does, and then the refusal says so
			slices.ContainsFunc(why.GetRemoved(), func(c *pb.RuleCount) bool {
				_, keys, _ := strings.Cut(c.GetDetail(), " over ")
				return slices.Contains(strings.Split(keys, " or "), r.Key)
			})
		daemon := slices.ContainsFunc(all[*appsv1.DaemonSet](s), func(set *appsv1.DaemonSet) bool {
			return len(requirementsOn(&set.Spec.Template.Spec, r.Key)) > 0
		})
		if domain || daemon {
			only[r.Key] = nil
			for _, own := range requirementsOn(&pod.Spec, r.Key) {
				only[r.Key] = append(only[r.Key], own.Values...)
			}
		}
	}
	return only
}

func separatesBy(spec *corev1.PodSpec, key string) bool {
	over := func(term corev1.PodAffinityTerm) bool { return term.TopologyKey == key }
	anti := spec.Affinity.PodAntiAffinity
	return spreadsOver(key)(spec) || anti != nil && slices.ContainsFunc(anti.RequiredDuringSchedulingIgnoredDuringExecution, over)
}

func requirementsOn(spec *corev1.PodSpec, key string) []corev1.NodeSelectorRequirement {
	var found []corev1.NodeSelectorRequirement
	if value, ok := spec.NodeSelector[key]; ok {
		found = append(found, corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}})
	}
	if affinity := spec.Affinity.NodeAffinity; affinity != nil && affinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		for _, term := range affinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
			found = append(found, term.MatchExpressions...)
		}
	}
	return slices.DeleteFunc(found, func(r corev1.NodeSelectorRequirement) bool { return r.Key != key })
}

// probes asks about some pods on every node that a pool could launch.
func (r *round) probes(pool *apis.NodePool, pods []string, only map[string][]string) []probe {
	var probes []probe
	custom := customLabels(pool, only)
	for _, t := range world.Sorted(r.world.Types) {
		node, csi := r.bareNode(fmt.Sprintf("new-%s-%s", pool.Name, t.GetName()), pool.Name, t)
		node.Labels[model.LabelPool] = pool.Name
		maps.Copy(node.Labels, pool.Spec.Template.Metadata.Labels)
		for _, taint := range pool.Spec.Template.Spec.Taints {
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: taint.Effect})
		}
		p := probe{Pods: pods, Node: node, CSINode: csi}
		for _, price := range t.GetPrices() {
			zone, capacityType := price.GetZone(), model.CapacityTypeName(price.GetCapacityType())
			if !r.available(t.GetName(), zone, capacityType) {
				continue
			}
			for _, labels := range custom {
				variant := r.zoneLabels(pool.Name, zone)
				variant[model.LabelCapacityType] = capacityType
				if maps.Copy(variant, labels); allows(pool, node.Labels, variant) {
					p.Variants = append(p.Variants, variant)
				}
			}
		}
		if len(p.Variants) > 0 {
			probes = append(probes, p)
		}
	}
	return probes
}
