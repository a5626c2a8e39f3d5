package provision

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/validation"

	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Up to this many, every combination of a pool's custom labels is tried, so
// that pods that care about different labels can share a node.
const maxCombinations = 64

// A pod needs only one of its terms met, so a pool offers labels for no more than this many of them.
const maxSuitedWays = 16

// absent stands for leaving a label off. It is no valid label value.
const absent = "?"

// menu is the labels that a pool offers through its requirements.
type menu struct {
	pool  string // its UID
	rules map[string][]*pb.Requirement
}

// labelMenus returns one for each pool that offers any label.
func labelMenus(w *world.World) []*menu {
	var all []*menu
	for _, p := range world.Sorted(w.Pools) {
		m := &menu{p.GetUid(), map[string][]*pb.Requirement{}}
		for _, r := range p.GetRequirements() {
			if _, fixed := p.GetLabels()[r.GetKey()]; model.UsersOwn(r.GetKey()) && !fixed {
				m.rules[r.GetKey()] = append(m.rules[r.GetKey()], r)
			}
		}
		if len(m.rules) > 0 && len(p.GetProblems()) == 0 {
			all = append(all, m)
		}
	}
	return all
}

// customLabels returns the sets of labels to try, by the UID of each pool that offers any.
func customLabels(menus []*menu, requests []*labelRequest, daemons []fit.Pod) map[string][]map[string]string {
	asked, wanted := map[string][]*pb.Requirement{}, map[string]bool{}
	for _, w := range requests {
		for _, r := range slices.Concat(w.ways...) {
			asked[r.GetKey()], wanted[r.GetKey()] = append(asked[r.GetKey()], r), true
		}
		for _, key := range w.spread {
			wanted[key] = true
		}
	}
	sets, extra := map[string][]map[string]string{}, 0
	for _, m := range menus {
		values := map[string][]string{}
		for key := range m.rules {
			most := 1
			// The value may decide whether a DaemonSet takes room. None is made up in order to dodge one, though.
			if wanted[key] || slices.ContainsFunc(daemons, func(daemon fit.Pod) bool { return selectsBy(daemon.GetSpec(), key) }) {
				most = maxCombinations + 1
			}
			values[key] = m.values(key, asked[key], nil, most)
		}
		if n := combinations(values); n <= maxCombinations && extra+n-1 <= maxRoundSets {
			sets[m.pool], extra = combine(values), extra+n-1
			continue
		}
		// Too many to cross: try only those that some request needs.
		var all labelSets
		for _, w := range requests {
			all.add(w.sets[m])
		}
		sets[m.pool] = all.list
	}
	return sets
}

// suiting returns, for each way that a request can be met, the first labels that do, with each value of those that it spreads over.
func (m *menu) suiting(w *labelRequest) []map[string]string {
	var all labelSets
	for i, suited := 0, 0; i < len(w.ways) && suited < maxSuitedWays && len(all.list) < maxCombinations; i++ {
		values := map[string][]string{}
		for key := range m.rules {
			most := 1
			if slices.Contains(w.spread, key) {
				most = maxCombinations
			}
			own := slices.DeleteFunc(slices.Clone(w.ways[i]), func(r *pb.Requirement) bool { return r.GetKey() != key })
			values[key] = m.values(key, own, own, most)
		}
		known := len(all.list)
		all.add(combine(values))
		suited += one(len(all.list) > known)
	}
	return all.list
}

// values returns up to most values of a key that the pool allows and that meet some requirements.
// They are enough to tell apart the requirements that were asked.
func (m *menu) values(key string, asked, meeting []*pb.Requirement, most int) []string {
	var values []string
	for value := range candidates(slices.Concat(m.rules[key], asked)) {
		if !meetsAll(meeting, key, value) || slices.Contains(values, value) || !meetsAll(m.rules[key], key, value) ||
			value != absent && len(validation.IsValidLabelValue(value)) > 0 {
			continue
		}
		values = append(values, value)
		if len(values) == most {
			break
		}
	}
	return values
}

// candidates yields the values that some requirements on one key could tell apart.
// Those that they name come last, so that a node gets one of those only when it is asked for.
func candidates(rules []*pb.Requirement) iter.Seq[string] {
	return func(yield func(string) bool) {
		unnamed := "default"
		for slices.ContainsFunc(rules, func(r *pb.Requirement) bool { return slices.Contains(r.GetValues(), unnamed) }) {
			unnamed += "0"
		}
		if !yield(absent) || !yield(unnamed) {
			return
		}
		numeric := slices.ContainsFunc(rules, func(r *pb.Requirement) bool { return r.GetOperator() >= pb.Operator_OPERATOR_GT })
		for _, r := range rules {
			for _, value := range r.GetValues() {
				if !yield(value) {
					return
				}
				if !numeric {
					continue
				}
				n, err := strconv.ParseInt(value, 10, 64)
				if err == nil && (!yield(strconv.FormatInt(max(n+1, 0), 10)) || !yield(strconv.FormatInt(max(n-1, 0), 10))) {
					return
				}
			}
		}
	}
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

// labelSets is sets of labels, each once.
type labelSets struct {
	list []map[string]string
	seen map[string]bool
}

func (s *labelSets) add(sets []map[string]string) {
	if s.seen == nil {
		s.seen = map[string]bool{}
	}
	for _, labels := range sets {
		if name := fmt.Sprintf("%q", labels); !s.seen[name] {
			s.seen[name], s.list = true, append(s.list, labels)
		}
	}
}

// combinations counts the ways to give each key a value, but no further than one too many.
func combinations(values map[string][]string) int {
	n := 1
	for _, all := range values {
		n = min(n*len(all), maxCombinations+1)
	}
	return n
}

// combine returns every way to give each key a value. If there are too many it returns a sample that
// has each value of each key, which is what a spread over several keys needs.
func combine(values map[string][]string) []map[string]string {
	n, longest := combinations(values), 0
	for _, all := range values {
		longest = max(longest, len(all))
	}
	keys := slices.Sorted(maps.Keys(values))
	sets := make([]map[string]string, min(n, maxCombinations))
	for i := range sets {
		sets[i] = map[string]string{}
		digits := i
		for k, key := range slices.Backward(keys) {
			at := digits
			if n > maxCombinations { // All keys advance together, and each lap shifts them against one another.
				at = i + k*(i/longest)
			}
			if value := values[key][at%len(values[key])]; value != absent {
				sets[i][key] = value
			}
			digits /= len(values[key])
		}
	}
	return sets
}
