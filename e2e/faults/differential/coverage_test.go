package differential

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"joiner.sh/joiner/internal/model"
)

// podRules are the rules that must be common among the pods that get a node.
var podRules = []struct {
	name string
	has  func(*corev1.PodSpec) bool
}{
	{"init containers", func(s *corev1.PodSpec) bool { return len(s.InitContainers) > 0 }},
	{"overhead", func(s *corev1.PodSpec) bool { return s.Overhead != nil }},
	{"pod-level resources", func(s *corev1.PodSpec) bool { return s.Resources != nil }},
	{"a GPU", func(s *corev1.PodSpec) bool {
		return s.Containers[0].Resources.Limits.Name(model.NvidiaGPU, "").Sign() > 0
	}},
	{"a host port", func(s *corev1.PodSpec) bool { return len(s.Containers[0].Ports) > 0 }},
	{"a node selector", func(s *corev1.PodSpec) bool { return s.NodeSelector != nil }},
	{"node affinity", func(s *corev1.PodSpec) bool {
		return s.Affinity.NodeAffinity != nil && s.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil
	}},
	{"tolerations", func(s *corev1.PodSpec) bool { return len(s.Tolerations) > 0 }},
	{"pod affinity", func(s *corev1.PodSpec) bool {
		return s.Affinity.PodAffinity != nil && s.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil
	}},
	{"pod anti-affinity", func(s *corev1.PodSpec) bool {
		return s.Affinity.PodAntiAffinity != nil && s.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil
	}},
	{"a spread over zones", spreadsOver(model.LabelZone)},
	{"a spread over hosts", spreadsOver(model.LabelHostname)},
	{"a spread over another label", spreadsOver(model.LabelCapacityType, model.LabelArch, model.LabelInstanceType, model.LabelPool, labelTeam, labelRack)},
	{"a claim", func(s *corev1.PodSpec) bool { return len(s.Volumes) > 0 && s.Volumes[0].Ephemeral == nil }},
	{"an ephemeral claim", func(s *corev1.PodSpec) bool { return len(s.Volumes) > 0 && s.Volumes[0].Ephemeral != nil }},
}

func spreadsOver(keys ...string) func(*corev1.PodSpec) bool {
	return func(s *corev1.PodSpec) bool {
		return slices.ContainsFunc(s.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint) bool {
			return c.WhenUnsatisfiable == corev1.DoNotSchedule && slices.Contains(keys, c.TopologyKey)
		})
	}
}

// placed returns the pods that are planned or expected.
func (r *round) placed() []string {
	var pods []string
	for _, launch := range r.plan.Launches {
		for _, planned := range launch.GetNodes() {
			pods = append(pods, planned.GetPodUids()...)
		}
	}
	for _, assignment := range r.plan.Assignments {
		pods = append(pods, assignment.GetPodUids()...)
	}
	for _, expected := range r.plan.Expected {
		pods = append(pods, expected.PodUID)
	}
	return pods
}

func (r *round) count(seen coverage) {
	placed := r.placed()
	seen["pods expected"] += len(r.plan.Expected)
	seen["pods planned"] += len(placed) - len(r.plan.Expected)
	seen["relaxations"] += len(r.plan.Relaxations)
	for _, launch := range r.plan.Launches {
		seen["nodes planned"] += len(launch.GetNodes())
		if len(launch.GetOfferings()) > 1 {
			seen["launches with a choice of offerings"]++
		}
	}
	for _, pod := range all[*corev1.Pod](r.scenario) {
		for _, rule := range podRules {
			if rule.has(&pod.Spec) && slices.Contains(placed, uid(pod)) {
				seen["placed with "+rule.name]++
			}
		}
	}
	for _, refusal := range r.plan.Refusals {
		pods := len(refusal.GetPodUids())
		if seen["pods refused"] += pods; len(refusal.GetPools()) == 0 {
			seen["refused before any pool"] += pods
		}
		for _, pool := range refusal.GetPools() {
			for _, removed := range pool.GetRemoved() {
				seen["refused by "+removed.GetRule()] += pods
			}
		}
	}
}

// describe shows a plan as the judge was given it.
func describe(r *round, c *judgeCase) string {
	var lines []string
	for _, node := range c.Nodes {
		line := node.Name + ":"
		for _, key := range []string{model.LabelPool, model.LabelInstanceType, model.LabelZone, model.LabelCapacityType, labelTeam, labelRack} {
			if value, ok := node.Labels[key]; ok {
				line += " " + value
			}
		}
		for i, p := range c.Placements {
			if p.Node == node.Name {
				line += fmt.Sprintf(", %s (#%d)", p.Pod, i+1)
			}
		}
		lines = append(lines, line)
	}
	for _, refusal := range r.plan.Refusals {
		lines = append(lines, fmt.Sprintf("refused %s: %s", refusal.GetPodUids(), refusal.GetReason()))
	}
	return strings.Join(lines, "\n")
}
