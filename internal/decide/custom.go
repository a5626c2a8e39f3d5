package decide

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"joiner.sh/joiner/internal/fit"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Up to this many, every combination of a pool's custom labels is tried, so
// that pods that care about different labels can share a node.
const maxCombinations = 64

// absent stands for leaving a label off. It is no valid label value.
const absent = "?"

// custom reports whether a pool's requirement on a key offers a label of the user's own.
func custom(key string) bool {
	switch key {
	case model.LabelHostname, model.LabelZone, model.LabelZoneID, model.LabelEBSZone, model.LabelBetaZone,
		model.LabelAWSCapacityType, "node.kubernetes.io/windows-build":
		return false
	}
	return !hardware(key) && !strings.HasPrefix(key, "karpenter.sh/") && !strings.HasPrefix(key, "karpenter.k8s.aws/")
}

// customLabels returns the values to try for the labels that a pool offers through its requirements.
func customLabels(p *pb.Pool, classes []*class, daemons []fit.Pod) []map[string]string {
	offered := map[string][]*pb.Requirement{}
	for _, r := range p.GetRequirements() {
		if _, fixed := p.GetLabels()[r.GetKey()]; custom(r.GetKey()) && !fixed {
			offered[r.GetKey()] = append(offered[r.GetKey()], r)
		}
	}
	values, combinations := map[string][]string{}, 1
	for key, rules := range offered {
		values[key] = customValues(key, rules, classes, daemons)
		combinations = min(combinations*len(values[key]), maxCombinations+1)
	}
	if combinations <= maxCombinations {
		return combine(values)
	}
	// Too many to cross: try for each way that a class can be met just one that suits it.
	var all []map[string]string
	seen := map[string]bool{}
	for _, c := range classes {
		for _, wanted := range c.ways() {
			for _, labels := range combine(suiting(values, wanted, c)) {
				if name := fmt.Sprintf("%q", labels); !seen[name] {
					seen[name], all = true, append(all, labels)
				}
			}
		}
	}
	return all
}

// customValues returns values that the pool allows for a key, enough to tell all waiting pods' wishes apart.
func customValues(key string, offered []*pb.Requirement, classes []*class, daemons []fit.Pod) []string {
	rules := slices.Clone(offered)
	// The value may decide whether a DaemonSet takes room. None is made up in order to dodge one, though.
	wanted := slices.ContainsFunc(daemons, func(daemon fit.Pod) bool { return selectsBy(daemon.GetSpec(), key) })
	for _, c := range classes {
		wanted = wanted || c.spreadsOver(key)
		for _, way := range c.ways() {
			for _, r := range way {
				if r.GetKey() == key {
					rules, wanted = append(rules, r), true
				}
			}
		}
	}
	values, seen := []string{absent}, map[string]bool{absent: true}
	add := func(value string) {
		if !seen[value] {
			seen[value], values = true, append(values, value)
		}
	}
	numeric := slices.ContainsFunc(rules, func(r *pb.Requirement) bool { return r.GetOperator() >= pb.Operator_OPERATOR_GT })
	for _, r := range rules {
		for _, value := range r.GetValues() {
			add(value)
			if n, err := strconv.ParseInt(value, 10, 64); err == nil && numeric {
				add(strconv.FormatInt(max(n+1, 0), 10))
				add(strconv.FormatInt(max(n-1, 0), 10))
			}
		}
	}
	unnamed := "default"
	for seen[unnamed] {
		unnamed += "0"
	}
	// Ahead of values that pods named, so that a node gets one of those only when it is asked for.
	values = slices.Insert(values, 1, unnamed)
	values = slices.DeleteFunc(values, func(value string) bool {
		return value != absent && len(validation.IsValidLabelValue(value)) > 0 || !meetsAll(offered, key, value)
	})
	if !wanted && len(values) > 1 {
		return values[:1]
	}
	return values
}

func selectsBy(spec *pb.PodSpec, key string) bool {
	tests := func(r *pb.Requirement) bool { return r.GetKey() == key }
	return slices.ContainsFunc(spec.GetNodeSelector(), tests) ||
		slices.ContainsFunc(spec.GetNodeAffinity().GetTerms(), func(t *pb.NodeTerm) bool { return slices.ContainsFunc(t.GetLabels(), tests) })
}

func meetsAll(rules []*pb.Requirement, key, value string) bool {
	return !slices.ContainsFunc(rules, func(r *pb.Requirement) bool {
		return r.GetKey() == key && !model.Meets(r, value, value != absent)
	})
}

// suiting keeps the first value of each key that meets wanted, or all that do if the class spreads over the key.
func suiting(values map[string][]string, wanted []*pb.Requirement, c *class) map[string][]string {
	kept := map[string][]string{}
	for key, all := range values {
		kept[key] = slices.DeleteFunc(slices.Clone(all), func(value string) bool { return !meetsAll(wanted, key, value) })
		if len(kept[key]) > 1 && !c.spreadsOver(key) {
			kept[key] = kept[key][:1]
		}
	}
	return kept
}

func combine(values map[string][]string) []map[string]string {
	all := []map[string]string{{}}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		var longer []map[string]string
		for _, labels := range all {
			for _, value := range values[key] {
				next := maps.Clone(labels)
				if value != absent {
					next[key] = value
				}
				longer = append(longer, next)
			}
		}
		all = longer
	}
	return all
}

// ways returns the label requirements of each way that a class can be met:
// each required term, alone and with each preferred one.
func (c *class) ways() [][]*pb.Requirement {
	spec := c.pod.GetSpec()
	ways := [][]*pb.Requirement{spec.GetNodeSelector()}
	require := func(affinity *pb.NodeAffinity) {
		if affinity == nil {
			return
		}
		var longer [][]*pb.Requirement
		for _, way := range ways[:min(len(ways), maxCombinations)] {
			for _, term := range affinity.GetTerms() {
				longer = append(longer, slices.Concat(way, term.GetLabels()))
			}
		}
		ways = longer
	}
	require(spec.GetNodeAffinity())
	for _, need := range c.pod.Storage().Needs {
		require(need.Affinity)
	}
	required := slices.Clone(ways)
	for _, preferred := range spec.GetPreferredNodeTerms() {
		for _, way := range required {
			ways = append(ways, slices.Concat(way, preferred.GetTerm().GetLabels()))
		}
	}
	return ways
}

func (c *class) spreadsOver(key string) bool {
	return slices.ContainsFunc(c.groups, func(g *fit.Group) bool {
		return g.Key == key || g.Scope != nil && slices.Contains(g.Scope.Keys, key)
	})
}
