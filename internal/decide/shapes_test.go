package decide_test

import (
	"fmt"
	"strings"
)

// This file writes manifests of any size, each on one line.

// each joins n copies of a text, with each copy's index in place of #.
func each(n int, separator, text string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = strings.ReplaceAll(text, "#", fmt.Sprint(i))
	}
	return strings.Join(parts, separator)
}

func list(n int, text string) string { return each(n, ", ", text) }

// several is each for whole manifests. Their index replaces @, which leaves # to the lists inside them.
func several(n int, manifest string) string {
	var all strings.Builder
	for i := range n {
		all.WriteString(strings.ReplaceAll(manifest, "@", fmt.Sprint(i)))
	}
	return all.String()
}

func manifestOf(apiVersion, kind, name, body string) string {
	return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: %s}, %s}\n", apiVersion, kind, name, body)
}

func poolOf(name, requirements string) string {
	return manifestOf("karpenter.sh/v1", "NodePool", name, "spec: {template: {spec: {requirements: ["+requirements+"]}}}")
}

// containerOf starts a pod's spec.
func containerOf(resources string) string {
	return "containers: [{name: a, image: a, resources: {limits: {cpu: 100m, " + resources + "}}}], "
}

func controllerOf(kind, name, fields, spec string) string {
	if !strings.Contains(spec, "containers:") {
		spec = containerOf("") + spec
	}
	return manifestOf("apps/v1", kind, name, fmt.Sprintf(
		"spec: {%s selector: {matchLabels: {app: %s}}, template: {metadata: {labels: {app: %[2]s}}, spec: {%s}}}", fields, name, spec))
}

func deploymentOf(name string, replicas int, spec string) string {
	return controllerOf("Deployment", name, fmt.Sprintf("replicas: %d,", replicas), spec)
}

func in(key, values string) string {
	return fmt.Sprintf("{key: %s, operator: In, values: [%s]}", key, values)
}

func exists(key string) string { return "{key: " + key + ", operator: Exists}" }

func term(requirements string) string { return "{matchExpressions: [" + requirements + "]}" }

func requiring(terms string) string { return nodeAffinity(terms, "") }

func nodeAffinity(required, preferred string) string {
	return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" + required +
		"]}, preferredDuringSchedulingIgnoredDuringExecution: [" + preferred + "]}}, "
}

func repelling(terms string) string {
	return "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [" + terms + "]}}, "
}

func spreading(app string, keys ...string) string {
	var spreads []string
	for _, key := range keys {
		spreads = append(spreads, fmt.Sprintf(
			"{maxSkew: 1, topologyKey: %s, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: %s}}}", key, app))
	}
	return "topologySpreadConstraints: [" + strings.Join(spreads, ", ") + "], "
}
