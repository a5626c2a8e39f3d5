package pack_test

import (
	"errors"
	"fmt"
	"slices"

	"joiner.sh/joiner/internal/decide/pack"
)

// check returns the first promise of Solve that r breaks. It shares no code with the solver.
func check(p pack.Problem, r pack.Result) error {
	if len(r.Left) != len(p.Items) {
		return fmt.Errorf("%d counts left for %d items", len(r.Left), len(p.Items))
	}
	seen, budgets := slices.Clone(r.Left), slices.Clone(p.Budgets)
	for i, node := range r.Nodes {
		if err := checkNode(p, node); err != nil {
			return fmt.Errorf("node %d: %w", i, err)
		}
		for _, share := range node.Pods {
			seen[share.Item] += share.Count
		}
		if !draw(budgets, p.Shapes[node.Shape]) {
			return fmt.Errorf("node %d exceeds a budget", i)
		}
	}
	for i, item := range p.Items {
		if seen[i] != item.Count || r.Left[i] < 0 {
			return fmt.Errorf("item %d has %d pods, but %d are placed and %d left", i, item.Count, seen[i]-r.Left[i], r.Left[i])
		}
		if r.Left[i] == 0 {
			continue
		}
		for _, shape := range p.Sets[item.Shapes] {
			alone := pack.Node{Shape: int(shape), Pods: []pack.Share{{Item: i, Count: 1}}}
			if checkNode(p, alone) == nil && draw(slices.Clone(budgets), p.Shapes[shape]) {
				return fmt.Errorf("item %d is left, though shape %d holds it and is affordable", i, shape)
			}
		}
	}
	return nil
}

func checkNode(p pack.Problem, node pack.Node) error {
	if len(node.Pods) == 0 {
		return errors.New("it is empty")
	}
	free, counters := slices.Clone(p.Shapes[node.Shape].Room), map[int]int{}
	for i, share := range node.Pods {
		item := p.Items[share.Item]
		if share.Count <= 0 || i > 0 && node.Pods[i-1].Item >= share.Item {
			return fmt.Errorf("malformed shares %v", node.Pods)
		}
		if _, ok := slices.BinarySearch(p.Sets[item.Shapes], int32(node.Shape)); !ok {
			return fmt.Errorf("item %d may not go on shape %d", share.Item, node.Shape)
		}
		for r, need := range item.Need {
			if need > 0 && free[r]/need < int64(share.Count) {
				return fmt.Errorf("resource %d is overfilled", r)
			}
			free[r] -= need * int64(share.Count)
		}
		for _, counter := range item.Adds {
			counters[counter] += share.Count
		}
	}
	for _, share := range node.Pods {
		for _, c := range p.Items[share.Item].Caps {
			if counters[c.Counter] > c.Max {
				return fmt.Errorf("counter %d is %d, over item %d's cap", c.Counter, counters[c.Counter], share.Item)
			}
		}
	}
	return nil
}

// draw takes one node from the budgets, and reports whether they allowed it.
func draw(budgets []int64, shape pack.Shape) bool {
	for _, d := range shape.Draws {
		if budgets[d.Budget] -= d.Amount; d.Amount > 0 && budgets[d.Budget] < 0 {
			return false
		}
	}
	return true
}

func price(p pack.Problem, r pack.Result) (sum int64) {
	for _, node := range r.Nodes {
		sum += p.Shapes[node.Shape].Price
	}
	return sum
}

func left(r pack.Result) (sum int) {
	for _, count := range r.Left {
		sum += count
	}
	return sum
}
