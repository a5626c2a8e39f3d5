package pack

import "math"

// pattern is a node's offer and pods, bought some number of times.
type pattern struct {
	offer int
	lots  []lot // by kind, and never changed
	times int
}

// plan is the outcome of a pass.
type plan struct {
	score
	patterns []pattern
	left     []lot
	budgets  []int64 // what the patterns leave
	blocked  []bool  // per budget, whether it kept the pass from an offer that it wanted
}

// score orders plans by the pods they leave, then price, then nodes.
type score struct {
	unplaced int
	price    int64
	nodes    int
}

var worstScore = score{unplaced: math.MaxInt}

func (a score) beats(b score) bool {
	if a.unplaced != b.unplaced {
		return a.unplaced < b.unplaced
	}
	return a.price < b.price || a.price == b.price && a.nodes < b.nodes
}

// with returns the score after buying a pattern.
func (a score) with(bought pattern, o *offer) score {
	a.nodes += bought.times
	a.price = add(a.price, mul(o.price, int64(bought.times)))
	for _, l := range bought.lots {
		a.unplaced -= l.count * bought.times
	}
	return a
}

func (p *plan) buy(bought pattern, o *offer) {
	p.score = p.with(bought, o)
	p.patterns = append(p.patterns, bought)
	for b, draw := range o.draws {
		p.budgets[b] -= draw * int64(bought.times)
	}
}

// affords reports whether what p leaves of the budgets allows one node of o, and notes those that do not.
func (p *plan) affords(o *offer) bool {
	ok := true
	for b, draw := range o.draws {
		if draw > p.budgets[b] {
			p.blocked[b], ok = true, false
		}
	}
	return ok
}
