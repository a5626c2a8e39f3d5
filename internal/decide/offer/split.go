package offer

import "joiner.sh/joiner/internal/model"

// SplitByLabel divides each part by the value that its offers have for a label. It stops short once it has more than most parts.
func (m *Market) SplitByLabel(parts []Set, key string, most int) []Set {
	type value struct {
		text    string
		present bool
	}
	var finer []Set
	for _, part := range parts {
		index := map[value]int{}
		// partOf returns the index in finer for an offer's value.
		partOf := func(o ID) int {
			var v value
			v.text, v.present = m.Label(o, key)
			if _, known := index[v]; !known {
				index[v], finer = len(finer), append(finer, nil)
			}
			return index[v]
		}
		for _, b := range part {
			if len(finer) > most {
				return finer
			}
			if !model.FollowsType(key) {
				i := partOf(Set{b}.First())
				finer[i] = append(finer[i], b)
				continue
			}
			for t := range b.types.all() {
				i := partOf(newID(b.place, t))
				if len(finer[i]) == 0 || finer[i][len(finer[i])-1].place != b.place {
					finer[i] = append(finer[i], block{b.place, newTypeSet(len(m.Types))})
				}
				finer[i][len(finer[i])-1].types.add(t)
			}
		}
	}
	return finer
}

// Split divides each part by whether its offers are in by.
func Split(parts []Set, by Set) []Set {
	var finer []Set
	for _, part := range parts {
		if part.Within(by) || !part.Meets(by) {
			finer = append(finer, part)
		} else {
			finer = append(finer, part.And(by), part.Without(by))
		}
	}
	return finer
}
