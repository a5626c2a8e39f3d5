package pack_test

import (
	"fmt"
	"strings"
	"testing"

	"joiner.sh/joiner/internal/decide/pack"
)

func shape(room, price int64, draws ...pack.Draw) pack.Shape {
	return pack.Shape{Room: []int64{room}, Price: price, Draws: draws}
}

func pods(count int, need int64) pack.Item { return pack.Item{Need: []int64{need}, Count: count} }

func in(set int, item pack.Item) pack.Item {
	item.Shapes = set
	return item
}

func adding(item pack.Item) pack.Item {
	item.Adds = []int{0}
	return item
}

func capped(most int, item pack.Item) pack.Item {
	item.Caps = []pack.Cap{{Counter: 0, Max: most}}
	return item
}

// describe writes "0:aab 1:c -bb" for a node of shape 0 with two pods of the first item and one of the
// second, a node of shape 1, and two pods of the second item left.
func describe(r pack.Result) string {
	letters := func(item, count int) string { return strings.Repeat("abcdef"[item:item+1], count) }
	var words []string
	for _, node := range r.Nodes {
		word := fmt.Sprintf("%d:", node.Shape)
		for _, share := range node.Pods {
			word += letters(share.Item, share.Count)
		}
		words = append(words, word)
	}
	for item, count := range r.Left {
		if count > 0 {
			words = append(words, "-"+letters(item, count))
		}
	}
	return strings.Join(words, " ")
}

func TestSolve(t *testing.T) {
	type (
		shapes = []pack.Shape
		items  = []pack.Item
	)
	node := pack.Draw{Amount: 1}
	for _, c := range []struct {
		name    string
		shapes  shapes
		sets    [][]int32 // one of all the shapes, if nil
		items   items
		budgets []int64
		want    string
	}{
		{name: "nothing to pack", shapes: shapes{shape(4, 1)}},
		{name: "an item without pods", shapes: shapes{shape(4, 1)}, items: items{pods(0, 1)}},
		{name: "nothing to buy", items: items{pods(2, 1)}, want: "-aa"},
		{name: "pods that need nothing share the cheapest node", shapes: shapes{shape(8, 9), shape(1, 2)}, items: items{pods(3, 0)}, want: "1:aaa"},
		{name: "small nodes when they are better value", shapes: shapes{shape(4, 50), shape(2, 20)}, items: items{pods(4, 1)}, want: "1:aa 1:aa"},
		{name: "a small node for the remainder", shapes: shapes{shape(4, 30), shape(1, 10)}, items: items{pods(9, 1)}, want: "0:aaaa 0:aaaa 1:a"},
		{name: "a roomier node rather than one more", shapes: shapes{shape(4, 40), shape(6, 63), shape(1, 30)}, items: items{pods(5, 1)}, want: "1:aaaaa"},
		{name: "fewer nodes at an equal price", shapes: shapes{shape(1, 10), shape(2, 20), shape(4, 40)}, items: items{pods(6, 1)}, want: "2:aaaa 1:aa"},
		{name: "fewer nodes when all are free", shapes: shapes{shape(1, 0), shape(3, 0)}, items: items{pods(6, 1)}, want: "1:aaa 1:aaa"},
		{name: "the first of equal shapes", shapes: shapes{shape(2, 9), shape(2, 5), shape(2, 5)}, items: items{pods(2, 2)}, want: "1:a 1:a"},
		{
			name: "the first of equal shapes, though a later one is in more sets", shapes: shapes{shape(2, 5), shape(2, 5)},
			sets: [][]int32{{0, 1}, {1}}, items: items{pods(1, 2), in(1, pods(1, 2))}, want: "1:b 0:a",
		},
		{name: "equal items keep their own counts", shapes: shapes{shape(3, 5)}, items: items{pods(2, 1), pods(4, 1)}, want: "0:aab 0:bbb"},
		{
			name:   "opposite needs share a node",
			shapes: shapes{{Room: []int64{4, 4}, Price: 5}},
			items:  items{{Need: []int64{3, 1}, Count: 2}, {Need: []int64{1, 3}, Count: 2}}, want: "0:ab 0:ab",
		},
		{
			name: "a free pod rides with a pinned one", shapes: shapes{shape(4, 5), shape(4, 7)},
			sets: [][]int32{{0, 1}, {1}}, items: items{pods(1, 1), in(1, pods(1, 1))}, want: "1:ab",
		},
		{name: "an empty set", shapes: shapes{shape(4, 5)}, sets: [][]int32{{0}, {}}, items: items{pods(1, 1), in(1, pods(2, 1))}, want: "0:a -bb"},
		{name: "one to a node", shapes: shapes{shape(2, 5)}, items: items{capped(1, adding(pods(2, 1))), pods(2, 1)}, want: "0:ab 0:ab"},
		{name: "two to a node", shapes: shapes{shape(9, 5)}, items: items{capped(2, adding(pods(3, 1)))}, want: "0:aa 0:a"},
		{name: "away from another item", shapes: shapes{shape(9, 5)}, items: items{capped(0, pods(2, 1)), adding(pods(2, 1))}, want: "0:aa 0:bb"},
		{name: "a cap that its own pod breaks", shapes: shapes{shape(9, 5)}, items: items{capped(0, adding(pods(1, 1)))}, want: "-a"},
		{
			name: "a node limit buys large nodes", shapes: shapes{shape(1, 1, node), shape(3, 50, node)},
			items: items{pods(7, 1)}, budgets: []int64{3}, want: "1:aaa 1:aaa 0:a",
		},
		{
			name: "a limit keeps the most pods", shapes: shapes{shape(4, 5, node)},
			items: items{pods(1, 4), pods(3, 1)}, budgets: []int64{1}, want: "0:bbb -a",
		},
		{
			name: "a dearer shape once the limit is reached", shapes: shapes{shape(2, 5, node), shape(2, 9)},
			items: items{pods(6, 1)}, budgets: []int64{2}, want: "1:aa 0:aa 0:aa",
		},
		{
			name: "a limited shape goes to the pod with no other", shapes: shapes{shape(2, 1, node), shape(2, 90)},
			sets: [][]int32{{0, 1}, {0}}, items: items{pods(1, 2), in(1, pods(1, 1))}, budgets: []int64{1}, want: "1:a 0:b",
		},
		{
			name: "an overdrawn budget stops only what draws on it", shapes: shapes{shape(2, 1, node), shape(2, 9)},
			items: items{pods(1, 1)}, budgets: []int64{-4}, want: "1:a",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := pack.Problem{Shapes: c.shapes, Sets: c.sets, Items: c.items, Budgets: c.budgets}
			if p.Sets == nil {
				p.Sets = make([][]int32, 1)
				for i := range p.Shapes {
					p.Sets[0] = append(p.Sets[0], int32(i))
				}
			}
			if got := describe(solve(t, p)); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
