package fit

import (
	"iter"
	"slices"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// groupIndex files each group under a label that all its members have, so that a pod is tested against few.
type groupIndex struct {
	keys      []indexedKey
	unindexed []*Group
	filters   []model.LabelBits // one for each label in keys
}

type indexedKey struct {
	key     string
	byValue map[string][]*Group
}

func (x *groupIndex) add(g *Group) {
	selector := g.terms[0].GetSelector()
	if selector == nil {
		return
	}
	for _, r := range selector.GetRequirements() {
		if r.GetOperator() != pb.Operator_OPERATOR_IN {
			continue
		}
		i := slices.IndexFunc(x.keys, func(k indexedKey) bool { return k.key == r.GetKey() })
		if i < 0 {
			i, x.keys = len(x.keys), append(x.keys, indexedKey{r.GetKey(), map[string][]*Group{}})
		}
		for _, value := range slices.Compact(slices.Sorted(slices.Values(r.GetValues()))) {
			if x.keys[i].byValue[value] == nil {
				x.filters = append(x.filters, model.BitsOfLabel(r.GetKey(), value))
			}
			x.keys[i].byValue[value] = append(x.keys[i].byValue[value], g)
		}
		return
	}
	x.unindexed = append(x.unindexed, g)
}

// candidates yields the groups that a pod may be in.
func (x *groupIndex) candidates(pod Pod) iter.Seq[*Group] {
	return func(yield func(*Group) bool) {
		for _, g := range x.unindexed {
			if !yield(g) {
				return
			}
		}
		for _, k := range x.keys {
			if value, ok := pod.GetLabels()[k.key]; ok {
				for _, g := range k.byValue[value] {
					if !yield(g) {
						return
					}
				}
			}
		}
	}
}

// scopeIndex files each scope under a label that all its nodes have, so that a node is tested against few.
// It uses only labels that a pool gives to all of a launch's nodes.
type scopeIndex struct {
	keys      []string
	byLabel   map[[2]string][]*Scope
	unindexed []*Scope
}

func (x *scopeIndex) add(s *Scope) {
	required := s.Selecting.GetNodeSelector()
	if terms := s.Selecting.GetNodeAffinity().GetTerms(); len(terms) == 1 {
		required = slices.Concat(required, terms[0].GetLabels())
	}
	i := slices.IndexFunc(required, func(r *pb.Requirement) bool {
		return r.GetOperator() == pb.Operator_OPERATOR_IN && (model.UsersOwn(r.GetKey()) || r.GetKey() == model.LabelPool)
	})
	if i < 0 {
		x.unindexed = append(x.unindexed, s)
		return
	}
	key := required[i].GetKey()
	if !slices.Contains(x.keys, key) {
		x.keys = append(x.keys, key)
	}
	for _, value := range required[i].GetValues() {
		x.byLabel[[2]string{key, value}] = append(x.byLabel[[2]string{key, value}], s)
	}
}

// ScopesFor yields at least the scopes that include some node with these labels from its pool.
func (t *Topology) ScopesFor(labels Labels) iter.Seq[*Scope] {
	return func(yield func(*Scope) bool) {
		for _, s := range t.scopes.unindexed {
			if !yield(s) {
				return
			}
		}
		for _, key := range t.scopes.keys {
			value, _ := labels.Get(key)
			for _, s := range t.scopes.byLabel[[2]string{key, value}] {
				if !yield(s) {
					return
				}
			}
		}
	}
}
