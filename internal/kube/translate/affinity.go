package translate

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

const (
	required  = ".requiredDuringSchedulingIgnoredDuringExecution"
	preferred = ".preferredDuringSchedulingIgnoredDuringExecution"
)

var operators = map[string]pb.Operator{
	"In": pb.Operator_OPERATOR_IN, "NotIn": pb.Operator_OPERATOR_NOT_IN,
	"Exists": pb.Operator_OPERATOR_EXISTS, "DoesNotExist": pb.Operator_OPERATOR_DOES_NOT_EXIST,
	"Gt": pb.Operator_OPERATOR_GT, "Lt": pb.Operator_OPERATOR_LT,
	"Gte": pb.Operator_OPERATOR_GTE, "Lte": pb.Operator_OPERATOR_LTE,
}

func in(key string, values ...string) *pb.Requirement {
	return &pb.Requirement{Key: key, Operator: pb.Operator_OPERATOR_IN, Values: values}
}

func equalities(labels map[string]string) []*pb.Requirement {
	var out []*pb.Requirement
	for _, key := range sortedKeys(labels) {
		out = append(out, in(key, labels[key]))
	}
	return out
}

func setNodeAffinity(spec *pb.PodSpec, affinity *corev1.NodeAffinity, found *problems) {
	if affinity == nil {
		return
	}
	const field = "spec.affinity.nodeAffinity"
	spec.NodeAffinity = nodeAffinity(affinity.RequiredDuringSchedulingIgnoredDuringExecution, field+required, found)
	for i, term := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
		spec.PreferredNodeTerms = append(spec.PreferredNodeTerms, &pb.PreferredNodeTerm{
			Weight: term.Weight, Term: nodeTerm(term.Preference, item(field+preferred, i)+".preference", found),
		})
	}
}

func nodeAffinity(selector *corev1.NodeSelector, field string, found *problems) *pb.NodeAffinity {
	if selector == nil {
		return nil
	}
	affinity := &pb.NodeAffinity{}
	for i, term := range selector.NodeSelectorTerms {
		affinity.Terms = append(affinity.Terms, nodeTerm(term, item(field+".nodeSelectorTerms", i), found))
	}
	return affinity
}

func nodeTerm(term corev1.NodeSelectorTerm, field string, found *problems) *pb.NodeTerm {
	convert := func(list []corev1.NodeSelectorRequirement, name string) []*pb.Requirement {
		var out []*pb.Requirement
		for i, r := range list {
			operator := operators[string(r.Operator)]
			if operator == pb.Operator_OPERATOR_UNSPECIFIED || operator > pb.Operator_OPERATOR_LT {
				operator = pb.Operator_OPERATOR_UNSPECIFIED
				found.add(item(field+name, i)+".operator", "is %.80q, and must be In, NotIn, Exists, DoesNotExist, Gt or Lt", r.Operator)
			}
			out = append(out, &pb.Requirement{Key: r.Key, Operator: operator, Values: r.Values})
		}
		return out
	}
	out := &pb.NodeTerm{Labels: convert(term.MatchExpressions, ".matchExpressions"), Fields: convert(term.MatchFields, ".matchFields")}
	for i, r := range out.GetLabels() {
		if why := unparsable(r); why != "" {
			out.Labels[i] = &pb.Requirement{Key: fmt.Sprintf("%.317s", r.GetKey()), Invalid: why}
		}
	}
	return out
}

// unparsable says why kube-scheduler would let a requirement match no node, or "". The API server lets some such text through.
func unparsable(r *pb.Requirement) string {
	values := r.GetValues()
	if !validKey(r.GetKey()) {
		return "it is not a valid label key"
	}
	if i := slices.IndexFunc(values, func(value string) bool { return !validValue(value) }); i >= 0 {
		return fmt.Sprintf("%.80q is not a valid label value", values[i])
	}
	if r.GetOperator() == pb.Operator_OPERATOR_GT || r.GetOperator() == pb.Operator_OPERATOR_LT {
		if _, err := strconv.ParseInt(strings.Join(values, ","), 10, 64); err != nil {
			return "Gt and Lt need one whole number"
		}
	}
	return ""
}

// narrow adds requirements to every term of an affinity. It changes its argument, which must not be shared.
func narrow(affinity *pb.NodeAffinity, more *pb.NodeTerm) *pb.NodeAffinity {
	if affinity == nil {
		return &pb.NodeAffinity{Terms: []*pb.NodeTerm{more}}
	}
	for _, term := range affinity.GetTerms() {
		// An empty term matches nothing, and adding to it would change that.
		if len(term.GetLabels())+len(term.GetFields()) > 0 {
			term.Labels, term.Fields = append(term.Labels, more.GetLabels()...), append(term.Fields, more.GetFields()...)
		}
	}
	return affinity
}

func setPodAffinity(spec *pb.PodSpec, pod *corev1.Pod, found *problems) {
	convert := func(field string, musts []corev1.PodAffinityTerm, wishes []corev1.WeightedPodAffinityTerm) (hard, soft []*pb.PodTerm) {
		for i := range musts {
			hard = append(hard, podTerm(pod, &musts[i], item(field+required, i), found))
		}
		for i := range wishes {
			term := podTerm(pod, &wishes[i].PodAffinityTerm, item(field+preferred, i)+".podAffinityTerm", found)
			term.Weight = wishes[i].Weight
			soft = append(soft, term)
		}
		return hard, soft
	}
	if a := pod.Spec.Affinity.PodAffinity; a != nil {
		spec.Affinity, spec.PreferredAffinity = convert("spec.affinity.podAffinity",
			a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if a := pod.Spec.Affinity.PodAntiAffinity; a != nil {
		spec.AntiAffinity, spec.PreferredAntiAffinity = convert("spec.affinity.podAntiAffinity",
			a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
}

func podTerm(pod *corev1.Pod, term *corev1.PodAffinityTerm, field string, found *problems) *pb.PodTerm {
	if term.TopologyKey == "" {
		found.add(field+".topologyKey", "is required")
	}
	own := append(ownLabels(term.MatchLabelKeys, pb.Operator_OPERATOR_IN, pod.Labels),
		ownLabels(term.MismatchLabelKeys, pb.Operator_OPERATOR_NOT_IN, pod.Labels)...)
	if pod.ResourceVersion != "" {
		// The API server merged these when it stored the pod. That stands, even if the pod is relabelled.
		own = slices.DeleteFunc(own, func(r *pb.Requirement) bool { return merged(term.LabelSelector, r) })
	}
	out := &pb.PodTerm{
		TopologyKey:       term.TopologyKey,
		Selector:          selector(term.LabelSelector, field+".labelSelector", found, own...),
		Namespaces:        term.Namespaces,
		NamespaceSelector: selector(term.NamespaceSelector, field+".namespaceSelector", found),
	}
	if len(term.Namespaces) == 0 && term.NamespaceSelector == nil {
		out.Namespaces = []string{pod.Namespace}
	}
	return out
}

func merged(s *metav1.LabelSelector, own *pb.Requirement) bool {
	return s != nil && slices.ContainsFunc(s.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool {
		return r.Key == own.GetKey() && operators[string(r.Operator)] == own.GetOperator() && len(r.Values) == 1
	})
}

// ownLabels turns matchLabelKeys or mismatchLabelKeys into requirements. Keys that the pod lacks ask nothing.
func ownLabels(keys []string, operator pb.Operator, labels map[string]string) []*pb.Requirement {
	var out []*pb.Requirement
	for _, key := range keys {
		if value, ok := labels[key]; ok {
			out = append(out, &pb.Requirement{Key: key, Operator: operator, Values: []string{value}})
		}
	}
	return out
}

// selector returns s and more in one form, sorted and without repeats, so that equal selectors hash alike.
func selector(s *metav1.LabelSelector, field string, found *problems, more ...*pb.Requirement) *pb.Selector {
	if s == nil {
		return nil
	}
	all := append(equalities(s.MatchLabels), more...)
	for i, r := range s.MatchExpressions {
		operator := operators[string(r.Operator)]
		if operator == pb.Operator_OPERATOR_UNSPECIFIED || operator > pb.Operator_OPERATOR_DOES_NOT_EXIST {
			operator = pb.Operator_OPERATOR_UNSPECIFIED
			found.add(item(field+".matchExpressions", i)+".operator", "is %.80q, and must be In, NotIn, Exists or DoesNotExist", r.Operator)
		}
		all = append(all, &pb.Requirement{Key: r.Key, Operator: operator, Values: distinct(r.Values)})
	}
	compare := func(a, b *pb.Requirement) int {
		return cmp.Or(cmp.Compare(a.GetKey(), b.GetKey()), cmp.Compare(a.GetOperator(), b.GetOperator()),
			slices.Compare(a.GetValues(), b.GetValues()))
	}
	slices.SortFunc(all, compare)
	return &pb.Selector{Requirements: slices.CompactFunc(all, func(a, b *pb.Requirement) bool { return compare(a, b) == 0 })}
}

func distinct(values []string) []string { return slices.Compact(slices.Sorted(slices.Values(values))) }
