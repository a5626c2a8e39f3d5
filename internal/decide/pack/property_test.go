package pack_test

import (
	"fmt"
	"math"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"joiner.sh/joiner/internal/decide/pack"
	"joiner.sh/joiner/internal/model/seeded"
)

// limits bound what arbitrary generates.
type limits struct {
	shapes, items, count, budgets int
	unit, price                   int64 // what resources and prices are multiplied by
}

// arbitrary mixes everything the API allows, with no likeness to real machines.
func (most limits) arbitrary(t *rapid.T) pack.Problem {
	const resources, counters = 4, 3
	var p pack.Problem
	for range seeded.Below(t, most.budgets+1) {
		p.Budgets = append(p.Budgets, seeded.Below(t, int64(2*most.items*most.count))-1)
	}
	for range 1 + seeded.Below(t, most.shapes) {
		shape := pack.Shape{Room: make([]int64, resources)}
		for r := range shape.Room {
			room := 4 + seeded.Below[int64](t, 28)
			shape.Room[r], shape.Price = room*most.unit, shape.Price+room*most.price*seeded.Below[int64](t, 3)
		}
		for b := range p.Budgets {
			if seeded.Chance(t, 0.75) {
				shape.Draws = append(shape.Draws, pack.Draw{Budget: b, Amount: seeded.Below[int64](t, 8)})
			}
		}
		p.Shapes = append(p.Shapes, shape)
	}
	p.Sets = make([][]int32, 1+seeded.Below(t, most.items))
	for set := range p.Sets {
		for shape := range p.Shapes {
			if seeded.Chance(t, 0.75) {
				p.Sets[set] = append(p.Sets[set], int32(shape))
			}
		}
	}
	for range 1 + seeded.Below(t, most.items) {
		item := pack.Item{Need: make([]int64, resources), Count: seeded.Below(t, most.count+1), Shapes: seeded.Below(t, len(p.Sets))}
		for r := range seeded.Below(t, resources+1) {
			item.Need[r] = seeded.Below(t, 12*most.unit)
		}
		for seeded.Chance(t, 0.25) {
			item.Adds = append(item.Adds, seeded.Below(t, counters))
		}
		for seeded.Chance(t, 0.25) {
			item.Caps = append(item.Caps, pack.Cap{Counter: seeded.Below(t, counters), Max: seeded.Below(t, 4)})
		}
		p.Items = append(p.Items, item)
	}
	return p
}

func TestEveryResultKeepsTheRules(t *testing.T) {
	for name, c := range map[string]struct {
		runs int
		most limits
	}{
		"few pods":      {300, limits{shapes: 6, items: 6, count: 5, unit: 1, price: 100}},
		"budgets":       {300, limits{shapes: 6, items: 6, count: 8, budgets: 3, unit: 1, price: 100}},
		"free nodes":    {50, limits{shapes: 6, items: 8, count: 20, budgets: 1, unit: 1}},
		"huge numbers":  {50, limits{shapes: 6, items: 8, count: 20, budgets: 2, unit: math.MaxInt64 / 32, price: 1 << 54}},
		"many replicas": {20, limits{shapes: 20, items: 4, count: 2000, budgets: 1, unit: 1 << 30, price: 1000}},
		"many windows":  {10, limits{shapes: 30, items: 1000, count: 2, budgets: 1, unit: 1000, price: 1000}},
	} {
		t.Run(name, func(t *testing.T) {
			seeded.Check(t, c.runs, func(t *rapid.T) {
				p := rapid.Custom(c.most.arbitrary).Draw(t, "problem")
				before := fmt.Sprint(p)
				r := pack.Solve(p)
				if fmt.Sprint(p) != before {
					t.Fatal("the problem was changed")
				}
				if err := check(p, r); err != nil {
					t.Fatal(err)
				}
				if !reflect.DeepEqual(r, pack.Solve(p)) {
					t.Fatal("a second call gave another result")
				}
			})
		})
	}
}

// outcome orders plans as Solve promises to.
type outcome struct {
	left  int
	price int64
	nodes int
}

func (a outcome) beats(b outcome) bool {
	return a.left < b.left || a.left == b.left && (a.price < b.price || a.price == b.price && a.nodes < b.nodes)
}

// optimum tries every way to split the pods among shapes.
func optimum(p pack.Problem) outcome {
	var pods []int
	for i, item := range p.Items {
		for range item.Count {
			pods = append(pods, i)
		}
	}
	holders := make([][]int, 1<<len(pods))
	for group := range holders {
		var shares []pack.Share
		for bit, item := range pods {
			switch last := len(shares) - 1; {
			case group>>bit&1 == 0:
			case last >= 0 && shares[last].Item == item:
				shares[last].Count++
			default:
				shares = append(shares, pack.Share{Item: item, Count: 1})
			}
		}
		for shape := range p.Shapes {
			if checkNode(p, pack.Node{Shape: shape, Pods: shares}) == nil {
				holders[group] = append(holders[group], shape)
			}
		}
	}
	type state struct {
		waiting int
		budget  [1]int64
	}
	known := map[state]outcome{}
	var solve func(state) outcome
	solve = func(s state) outcome {
		best, ok := known[s]
		if ok || s.waiting == 0 {
			return best
		}
		first := s.waiting & -s.waiting
		best = solve(state{s.waiting - first, s.budget})
		best.left++
		for group := s.waiting; group > 0; group = (group - 1) & s.waiting {
			for _, shape := range holders[group] {
				if next := (state{s.waiting - group, s.budget}); group&first != 0 && draw(next.budget[:], p.Shapes[shape]) {
					rest := solve(next)
					if with := (outcome{rest.left, rest.price + p.Shapes[shape].Price, rest.nodes + 1}); with.beats(best) {
						best = with
					}
				}
			}
		}
		known[s] = best
		return best
	}
	start := state{waiting: len(holders) - 1}
	copy(start.budget[:], p.Budgets)
	return solve(start)
}

func TestTinyProblemsAreNearlyAlwaysSolvedExactly(t *testing.T) {
	const runs = 500
	for name, budgets := range map[string]int{"no budget": 0, "a budget": 1} {
		t.Run(name, func(t *testing.T) {
			most := limits{shapes: 6, items: 6, count: 3, budgets: budgets, unit: 1, price: 100}
			tiny := rapid.Custom(most.arbitrary).Filter(func(p pack.Problem) bool {
				pods := 0
				for _, item := range p.Items {
					pods += item.Count
				}
				return pods >= 5 && pods <= 9 && len(p.Budgets) == budgets
			})
			missed, leftMore := 0, 0
			for seed := range runs {
				p := tiny.Example(seed)
				for b := range p.Budgets {
					p.Budgets[b] /= 3
				}
				r := pack.Solve(p)
				got, want := outcome{left(r), price(p, r), len(r.Nodes)}, optimum(p)
				if got.beats(want) {
					t.Fatalf("seed %d: %+v is better than the optimum, %+v", seed, got, want)
				}
				if got != want {
					t.Logf("seed %d: got %+v, want %+v", seed, got, want)
					missed++
					leftMore += got.left - want.left
				}
			}
			if missed > runs/50 || leftMore > runs/100 {
				t.Errorf("missed the optimum in %d of %d, and left %d pods that could be placed", missed, runs, leftMore)
			}
		})
	}
}
