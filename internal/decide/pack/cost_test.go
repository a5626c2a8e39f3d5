package pack_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"joiner.sh/joiner/internal/decide/pack"
)

func solve(t *testing.T, p pack.Problem) pack.Result {
	t.Helper()
	r := pack.Solve(p)
	if err := check(p, r); err != nil {
		t.Fatal(err)
	}
	return r
}

func TestCostIsNearTheFloor(t *testing.T) {
	for _, c := range []struct {
		name     string
		generate func(*cloud, int) *cloud
		pods     int
		most     float64
	}{
		{"few services", (*cloud).services, 200, 1.07},
		{"services", (*cloud).services, 5000, 1.02},
		{"crowded", (*cloud).crowded, 4000, 1.07},
		{"distinct", (*cloud).distinct, 5000, 1.02},
	} {
		t.Run(c.name, func(t *testing.T) {
			for seed := range uint64(3) {
				p := c.generate(newCloud(seed, 8), c.pods).Problem
				ratio := float64(price(p, solve(t, p))) / floor(p)
				if ratio < 1 || ratio > c.most {
					t.Errorf("seed %d: the plan costs %.4f times the floor, want 1 to %v", seed, ratio, c.most)
				}
			}
		})
	}
}

func TestOneDeploymentCostsItsBestPricePerPod(t *testing.T) {
	const count = 5000
	p := newCloud(0, 8).uniform(count).Problem
	least := int64(math.MaxInt64)
	for _, i := range p.Sets[0] {
		s, need := p.Shapes[i], p.Items[0].Need
		least = min(least, s.Price*count/min(s.Room[cpu]/need[cpu], s.Room[memory]/need[memory], s.Room[slots]))
	}
	if got := price(p, solve(t, p)); got < least || got > least*1003/1000 {
		t.Errorf("the plan costs %d, want just over %d", got, least)
	}
}

func TestLargePodsCostLittleMoreThanTheNodesTheyWereCutFrom(t *testing.T) {
	for seed := range uint64(4) {
		c := newCloud(seed, 8)
		want := c.planted(40, 60)
		if got := price(c.Problem, solve(t, c.Problem)); got > want*102/100 {
			t.Errorf("seed %d: the plan costs %d, and those nodes %d", seed, got, want)
		}
	}
}

func TestANodeLimitIsSpentOnLargeNodes(t *testing.T) {
	free := newCloud(0, 8).services(3000).Problem
	limited := newCloud(0, 8).services(3000).limit(24, oneNode).Problem
	unlimited, r := solve(t, free), solve(t, limited)
	if len(unlimited.Nodes) <= 24 {
		t.Fatalf("the limit does not bind: %d nodes are enough", len(unlimited.Nodes))
	}
	if got, most := price(limited, r), price(free, unlimited)*102/100; left(r) > 0 || got > most {
		t.Errorf("%d pods are left at a price of %d, want none at up to %d", left(r), got, most)
	}
}

func TestALimitTooLowForAllPlacesNearlyAsManyAsFit(t *testing.T) {
	const nodes = 3
	p := newCloud(0, 8).distinct(3000).limit(nodes, oneNode).Problem
	largest := slices.MaxFunc(p.Shapes, func(a, b pack.Shape) int { return int(a.Room[cpu] - b.Room[cpu]) })
	bySize := slices.SortedFunc(slices.Values(p.Items), func(a, b pack.Item) int { return int(a.Need[cpu] - b.Need[cpu]) })
	most := 0
	for room := nodes * largest.Room[cpu]; room >= bySize[most].Need[cpu]; most++ {
		room -= bySize[most].Need[cpu]
	}
	most = min(most, nodes*int(largest.Room[slots]))
	if placed := len(p.Items) - left(solve(t, p)); placed < most*90/100 {
		t.Errorf("placed %d pods, where up to %d fit", placed, most)
	}
}

func TestFreeNodesAreUsedUpWithoutSpoilingTheRest(t *testing.T) {
	const reserved, model = 20, 10 * zones
	p := newCloud(0, 8).services(4000).Problem
	want := price(p, solve(t, p)) - reserved*p.Shapes[model].Price
	for i, set := range p.Sets {
		if slices.Contains(set, model) {
			p.Sets[i] = append(set, int32(len(p.Shapes)))
		}
	}
	p.Shapes = append(p.Shapes, pack.Shape{Room: p.Shapes[model].Room, Draws: []pack.Draw{{Amount: 1}}})
	p.Budgets = []int64{reserved}
	if got := price(p, solve(t, p)); got > want*102/100 {
		t.Errorf("the plan costs %d, want about %d", got, want)
	}
}

func BenchmarkSolve(b *testing.B) {
	for _, c := range []struct {
		name     string
		families int
		generate func(*cloud, int) *cloud
		pods     []int
	}{
		{"uniform", 32, (*cloud).uniform, []int{1, 10_000, 1_000_000}},
		{"services", 32, (*cloud).services, []int{100, 1000, 10_000, 100_000, 1_000_000}},
		{"services-25k-shapes", 280, (*cloud).services, []int{1, 10_000}},
		{"crowded", 32, (*cloud).crowded, []int{1000, 10_000, 100_000}},
		{"distinct-apart", 32, (*cloud).distinctApart, []int{1000, 10_000, 100_000, 1_000_000}},
		{"distinct", 32, (*cloud).distinct, []int{100, 1000, 10_000, 100_000, 1_000_000}},
	} {
		for _, pods := range c.pods {
			b.Run(fmt.Sprintf("%s/pods=%d", c.name, pods), func(b *testing.B) {
				p := c.generate(newCloud(0, c.families), pods).Problem
				var r pack.Result
				b.ReportAllocs()
				for b.Loop() {
					r = pack.Solve(p)
				}
				b.ReportMetric(float64(price(p, r))/floor(p), "x-floor")
				b.ReportMetric(float64(len(r.Nodes)), "nodes")
			})
		}
	}
}
