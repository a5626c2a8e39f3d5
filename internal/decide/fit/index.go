package fit

import (
	"iter"
	"slices"

	pb "joiner.sh/joiner/proto/joiner/v1"
)

// groupIndex files each group under a label that all its members have, so that a pod is tested against few.
type groupIndex struct {
	keys      []indexedKey
	unindexed []*Group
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
