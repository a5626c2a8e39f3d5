package offer

import (
	"cmp"
	"encoding/binary"
	"iter"
	"slices"
)

// ID names an offer within one market. IDs are ordered by place, and then by instance type.
type ID int64

func newID(place, t int) ID { return ID(place)<<32 | ID(t) }

func (o ID) place() int { return int(o >> 32) }

// Type is the index of the offer's instance type in the catalog.
func (o ID) Type() int { return int(int32(o)) }

// Set is a set of one market's offers. It is never changed, and nil is the empty set.
type Set []block

// block is a set's offers in one place. A set has its blocks in order, and none that is empty.
type block struct {
	place int
	types typeSet
}

func byPlace(b block, place int) int { return cmp.Compare(b.place, place) }

// in returns the set's types in one place, or nil.
func (s Set) in(place int) typeSet {
	if i, found := slices.BinarySearchFunc(s, place, byPlace); found {
		return s[i].types
	}
	return nil
}

// seek returns the types in a place, and the blocks after it. Ask for places in order.
func (s Set) seek(place int) (typeSet, Set) {
	if len(s) > 0 && s[0].place < place {
		i, _ := slices.BinarySearchFunc(s, place, byPlace)
		s = s[i:]
	}
	if len(s) > 0 && s[0].place == place {
		return s[0].types, s[1:]
	}
	return nil, s
}

// edit gives each block other types, or drops it for nil. It returns s itself if nothing changes.
func (s Set) edit(change func(block) typeSet) Set {
	var edited Set
	same := true
	for i, b := range s {
		types := change(b)
		if same && !types.is(b.types) {
			same, edited = false, slices.Clip(s[:i])
		}
		if !same && types != nil {
			if len(edited) == cap(edited) {
				edited = slices.Grow(edited, min(len(s)-i, max(len(edited), placesOfAPool)))
			}
			edited = append(edited, block{b.place, types})
		}
	}
	if same {
		return s
	}
	return edited
}

// placesOfAPool is a guess that saves most sets from growing: three zones, with two capacity types in each.
const placesOfAPool = 6

// Empty reports whether the set has no offer.
func (s Set) Empty() bool { return len(s) == 0 }

// Has reports whether an offer is in the set.
func (s Set) Has(o ID) bool {
	types := s.in(o.place())
	return types != nil && types.has(o.Type())
}

// Reaches reports whether the set has any offer in the place of o.
func (s Set) Reaches(o ID) bool { return s.in(o.place()) != nil }

// Beside returns the set's offers in the place of o.
func (s Set) Beside(o ID) Set {
	if i, found := slices.BinarySearchFunc(s, o.place(), byPlace); found {
		return s[i : i+1 : i+1]
	}
	return nil
}

// And returns the offers that are in both sets. Its cost follows the smaller.
func (s Set) And(o Set) Set {
	if len(o) < len(s) {
		s, o = o, s
	}
	return s.edit(func(b block) (types typeSet) {
		types, o = o.seek(b.place)
		return b.types.and(types)
	})
}

// Without returns the offers of s that are not in o.
func (s Set) Without(o Set) Set {
	if o.Empty() {
		return s
	}
	return s.edit(func(b block) (types typeSet) {
		types, o = o.seek(b.place)
		return b.types.without(types)
	})
}

// Or returns the offers that are in either set. For many sets, Union is quicker.
func (s Set) Or(o Set) Set { return Union(s, o) }

// Union returns the offers that are in any of some sets.
func Union(sets ...Set) Set {
	all := slices.Concat(sets...)
	slices.SortStableFunc(all, func(a, b block) int { return byPlace(a, b.place) })
	merged := all[:0]
	for _, b := range all {
		if last := len(merged) - 1; last >= 0 && merged[last].place == b.place {
			merged[last].types = merged[last].types.or(b.types)
		} else {
			merged = append(merged, b)
		}
	}
	return slices.Clip(merged)
}

// Meets reports whether two sets share an offer.
func (s Set) Meets(o Set) bool {
	if len(o) < len(s) {
		s, o = o, s
	}
	for _, b := range s {
		var types typeSet
		types, o = o.seek(b.place)
		if types != nil && b.types.meets(types) {
			return true
		}
	}
	return false
}

// Within reports whether all of s is in o.
func (s Set) Within(o Set) bool {
	for _, b := range s {
		var types typeSet
		types, o = o.seek(b.place)
		if types == nil || !b.types.within(types) {
			return false
		}
	}
	return true
}

// Equal reports whether two sets have the same offers.
func (s Set) Equal(o Set) bool { return len(s) == len(o) && s.Within(o) && o.Within(s) }

// Where returns the offers that pass a test.
func (s Set) Where(test func(ID) bool) Set {
	return s.edit(func(b block) typeSet {
		passed := make(typeSet, len(b.types))
		for t := range b.types.all() {
			if test(newID(b.place, t)) {
				passed.add(t)
			}
		}
		return b.types.and(passed)
	})
}

// All yields the offers in order.
func (s Set) All() iter.Seq[ID] {
	return func(yield func(ID) bool) {
		for _, b := range s {
			for t := range b.types.all() {
				if !yield(newID(b.place, t)) {
					return
				}
			}
		}
	}
}

// First returns the lowest offer. The set must not be empty.
func (s Set) First() ID {
	for o := range s.All() {
		return o
	}
	panic("an empty set has no first offer")
}

// CountTypes is how many instance types have an offer in the set.
func (s Set) CountTypes() int32 { return int32(s.types().count()) }

func (s Set) types() typeSet {
	if s.Empty() {
		return nil
	}
	types := s[0].types
	for _, b := range s[1:] {
		types = types.or(b.types)
	}
	return types
}

// Words is how much memory the set may take, in 64-bit words.
func (s Set) Words() int {
	if s.Empty() {
		return 0
	}
	return len(s) * len(s[0].types)
}

// Key is equal for equal sets, and for no others.
func (s Set) Key() string {
	key := make([]byte, 0, 4*len(s)+8*s.Words())
	for _, b := range s {
		key = b.types.appendKey(binary.LittleEndian.AppendUint32(key, uint32(b.place)))
	}
	return string(key)
}
