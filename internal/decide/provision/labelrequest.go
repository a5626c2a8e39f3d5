package provision

import (
	"slices"
	"strings"

	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// The ways in which a class can be met multiply, so only this many count for its required terms, and as many for its preferred ones.
const maxWays = 128

// labelRequest is what some classes ask of the labels that pools offer through their requirements.
type labelRequest struct {
	// ways holds the requirements of each required term, alone and then with each preferred one.
	ways [][]*pb.Requirement
	// spread holds the labels by whose values topology rules count their pods.
	spread []string
	// sets holds the labels to try for it in each pool.
	sets map[*menu][]map[string]string
}

// newLabelRequest leaves out the labels that no pool offers. Equal requests have one name, which is empty if they ask nothing.
func newLabelRequest(c *Class, offered map[string]bool) (w *labelRequest, name string) {
	spec := c.pod.GetSpec()
	own := func(all []*pb.Requirement) []*pb.Requirement {
		return slices.DeleteFunc(slices.Clone(all), func(r *pb.Requirement) bool { return !offered[r.GetKey()] })
	}
	// cross returns each way with each different term.
	cross := func(ways [][]*pb.Requirement, terms []*pb.NodeTerm) (longer [][]*pb.Requirement) {
		seen := map[string]bool{}
		for _, term := range terms {
			more := own(term.GetLabels())
			if name := model.RequirementsKey(more...); !seen[name] {
				seen[name] = true
				for _, way := range ways[:min(len(ways), maxWays-len(longer))] {
					longer = append(longer, slices.Concat(way, more))
				}
			}
		}
		return longer
	}
	w = &labelRequest{ways: [][]*pb.Requirement{own(spec.GetNodeSelector())}}
	for _, need := range slices.Concat([]fit.VolumeNeed{{Affinity: spec.GetNodeAffinity()}}, c.pod.Storage().Needs) {
		if need.Affinity != nil {
			w.ways = cross(w.ways, need.Affinity.GetTerms())
		}
	}
	var preferred []*pb.NodeTerm
	for _, p := range spec.GetPreferredNodeTerms() {
		preferred = append(preferred, p.GetTerm())
	}
	w.ways = append(w.ways, cross(w.ways, preferred)...)
	for _, g := range c.groups {
		w.spread = append(w.spread, g.Key)
		if g.Scope != nil {
			w.spread = append(w.spread, g.Scope.Keys...)
		}
	}
	w.spread = slices.DeleteFunc(w.spread, func(key string) bool { return !offered[key] })
	w.spread = slices.Compact(slices.Sorted(slices.Values(w.spread)))

	names := []string{strings.Join(w.spread, " ")}
	for _, way := range w.ways {
		names = append(names, model.RequirementsKey(way...))
	}
	name = strings.Join(names, "|")
	if strings.Trim(name, "|") == "" {
		w.ways, name = [][]*pb.Requirement{nil}, ""
	}
	return w, name
}

// A request gets fewer sets of labels from each pool, though at least leastSets, while it has over this many extra ones in all.
const (
	maxRequestSets = 256
	leastSets      = 8
)

// choose finds the request's sets of labels, and returns how many there are beyond one for each pool.
func (w *labelRequest) choose(menus []*menu) (extra int) {
	w.sets = map[*menu][]map[string]string{}
	for _, m := range menus {
		w.sets[m] = m.suiting(w)
	}
	for most := maxCombinations; ; most /= 2 {
		extra = 0
		for m, sets := range w.sets {
			w.sets[m] = sets[:min(len(sets), most)]
			extra += max(len(w.sets[m])-1, 0)
		}
		if extra <= maxRequestSets || most <= leastSets {
			return extra
		}
	}
}
