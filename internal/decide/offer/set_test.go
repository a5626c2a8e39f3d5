package offer

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"joiner.sh/joiner/internal/model/seeded"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// TestSetsAgreeWithLists checks each operation against the same one on sorted lists of IDs.
func TestSetsAgreeWithLists(t *testing.T) {
	m := &Market{Catalog: Catalog{Types: make([]*pb.InstanceType, 130)}}
	ids := rapid.SliceOf(rapid.Custom(func(t *rapid.T) ID {
		return newID(rapid.IntRange(0, 8).Draw(t, "place"), rapid.SampledFrom([]int{0, 1, 63, 64, 129}).Draw(t, "type"))
	}))
	list := func(all []ID, keep func(ID) bool) []ID {
		return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(all))), func(o ID) bool { return !keep(o) })
	}
	always := func(ID) bool { return true }
	seeded.Check(t, 2000, func(t *rapid.T) {
		x, y := ids.Draw(t, "x"), ids.Draw(t, "y")
		a, b := m.SetOf(x...), m.SetOf(y...)
		inY := func(o ID) bool { return slices.Contains(y, o) }
		both, onlyX := list(x, inY), list(x, func(o ID) bool { return !inY(o) })
		for _, c := range []struct {
			name string
			got  Set
			want []ID
		}{
			{"And", a.And(b), both}, {"Without", a.Without(b), onlyX}, {"Or", a.Or(b), list(slices.Concat(x, y), always)}, {"Where", a.Where(b.Has), both},
			{"the first operand, afterwards", a, list(x, always)}, {"the second operand, afterwards", b, list(y, always)},
		} {
			// The key also shows a block that is empty or out of order.
			if got := slices.Collect(c.got.All()); !slices.Equal(got, c.want) || c.got.Key() != m.SetOf(c.want...).Key() {
				t.Fatalf("%s gives %v, want %v", c.name, got, c.want)
			}
		}
		if a.Meets(b) != (len(both) > 0) || a.Within(b) != (len(onlyX) == 0) || a.Equal(b) != slices.Equal(list(x, always), list(y, always)) {
			t.Fatalf("Meets is %t, Within %t and Equal %t", a.Meets(b), a.Within(b), a.Equal(b))
		}
	})
}
