package pack_test

import (
	"math"
	"math/rand/v2"
	"slices"

	"joiner.sh/joiner/internal/decide/pack"
)

const (
	cpu = iota
	memory
	slots
	gpus

	mib     = 1 << 20
	zones   = 3
	anyZone = -1
)

// cloud builds problems over a made-up catalog with the proportions of a real one.
type cloud struct {
	pack.Problem
	rng      *rand.Rand
	sets     map[[4]int64]int
	levels   [2][]int64 // the distinct amounts of CPU and of memory among the shapes
	counters int
}

// newCloud offers some families of each class in every zone: 32 give about 2,900 shapes.
func newCloud(seed uint64, families int) *cloud {
	c := &cloud{rng: rand.New(rand.NewPCG(seed, 3)), sets: map[[4]int64]int{}}
	var types []pack.Shape
	offer := func(cores, gib, gpu, price int64) {
		room := []int64{cores*997 - 320, (gib*950 - 900) * mib, min(700, 14*cores-3), gpu}
		types = append(types, pack.Shape{Room: room, Price: price})
	}
	for family := range families {
		markup := 100 + int64(min(family, 1))*c.rng.Int64N(80)
		for _, cores := range []int64{2, 4, 8, 16, 32, 48, 64, 96, 128, 192} {
			for _, perCore := range []int64{2, 4, 8} {
				offer(cores, cores*perCore, 0, cores*(310+32*perCore)*markup)
			}
		}
	}
	for _, t := range [][2]int64{{4, 1}, {8, 1}, {16, 1}, {32, 1}, {48, 4}, {96, 4}, {192, 8}} {
		offer(t[0], 4*t[0], t[1], 50_000*t[0]+400_000*t[1])
	}
	for _, t := range types {
		c.levels[cpu], c.levels[memory] = append(c.levels[cpu], t.Room[cpu]), append(c.levels[memory], t.Room[memory])
		c.Shapes = append(c.Shapes, slices.Repeat([]pack.Shape{t}, zones)...)
	}
	for r := range c.levels {
		slices.Sort(c.levels[r])
	}
	return c
}

// add appends an item that may go on every shape of the zone that holds it.
func (c *cloud) add(milli, mebibytes, gpu int64, count, zone int) *pack.Item {
	need := []int64{milli, mebibytes * mib, 1, gpu}
	cpuLevel, _ := slices.BinarySearch(c.levels[cpu], need[cpu])
	memoryLevel, _ := slices.BinarySearch(c.levels[memory], need[memory])
	key := [4]int64{int64(cpuLevel), int64(memoryLevel), gpu, int64(zone)}
	if _, ok := c.sets[key]; !ok {
		var set []int32
		for i, s := range c.Shapes {
			if (zone == anyZone || zone == i%zones) && need[cpu] <= s.Room[cpu] && need[memory] <= s.Room[memory] && gpu <= s.Room[gpus] {
				set = append(set, int32(i))
			}
		}
		c.sets[key], c.Sets = len(c.Sets), append(c.Sets, set)
	}
	c.Items = append(c.Items, pack.Item{Need: need, Count: count, Shapes: c.sets[key]})
	return &c.Items[len(c.Items)-1]
}

func apart(item *pack.Item, counter int) {
	item.Adds, item.Caps = []int{counter}, []pack.Cap{{Counter: counter, Max: 1}}
}

func (c *cloud) oneOf(choices ...int64) int64 { return choices[c.rng.IntN(len(choices))] }

// skewed is at least low and under low<<doublings, and mostly small.
func (c *cloud) skewed(low int64, doublings int) int64 {
	low <<= c.rng.IntN(doublings)
	return low + c.rng.Int64N(low)
}

func (c *cloud) uniform(pods int) *cloud {
	c.add(700, 1800, 0, pods, anyZone)
	return c
}

// services are deployments of round sizes, some spread over zones and some kept on separate hosts.
func (c *cloud) services(pods int) *cloud {
	for pods > 0 {
		milli := c.oneOf(50, 100, 250, 500, 500, 1000, 2000, 4000)
		mebibytes, count := milli*c.oneOf(1, 2, 4, 4, 8, 12), min(pods, int(c.skewed(1, 7)))
		switch c.rng.IntN(6) {
		case 0:
			count = min(count, 10)
			apart(c.add(milli, mebibytes, 0, count, anyZone), c.counters)
			c.counters++
		case 1, 2:
			for zone := range zones {
				c.add(milli, mebibytes, 0, (count+zone)/zones, zone)
			}
		default:
			c.add(milli, mebibytes, 0, count, anyZone)
		}
		pods -= count
	}
	return c
}

// crowded has a quarter of its pods in one group that needs a node each.
func (c *cloud) crowded(pods int) *cloud {
	for i := range 200 {
		milli := c.oneOf(100, 300, 600, 1200, 2000)
		item := c.add(milli, c.oneOf(200, 600, 1500, 3000), 0, (pods+i)/200, i%4-1)
		if i%4 == 0 {
			apart(item, 0)
		}
	}
	return c
}

// planted cuts nodes of the best-priced shapes, with and without GPUs, into a few large pods each, which
// leave 1% of the room. It returns the price of putting them back.
func (c *cloud) planted(cuts, mostCopies int) (price int64) {
	const perFamily, withGPUs = 30, 7
	for range cuts {
		index := c.rng.IntN(perFamily)
		if c.rng.IntN(2) == 0 {
			index = len(c.Shapes)/zones - 1 - c.rng.IntN(withGPUs)
		}
		s, copies := c.Shapes[index*zones], 1+c.rng.IntN(mostCopies)
		price += s.Price * int64(copies)
		milli, mebibytes, gpu := s.Room[cpu]*99/100, s.Room[memory]/mib*99/100, s.Room[gpus]
		for parts := c.oneOf(2, 3, 4); parts > 1; parts-- {
			cut := func(left *int64, percent int64) int64 {
				part := *left * percent / 100 / parts
				*left -= part
				return part
			}
			c.add(cut(&milli, 60+c.rng.Int64N(80)), cut(&mebibytes, 60+c.rng.Int64N(80)), cut(&gpu, 100), copies, anyZone)
		}
		c.add(milli, mebibytes, gpu, copies, anyZone)
	}
	return price
}

// distinct gives every pod its own size.
func (c *cloud) distinct(pods int) *cloud {
	for i := range pods {
		milli := c.skewed(60, 6)
		c.add(milli, milli*c.skewed(64, 4)/100, 0, 1, anyZone).Need[memory] += int64(i)
	}
	return c
}

// distinctApart is distinct, with every other pod in one group that needs a node each.
func (c *cloud) distinctApart(pods int) *cloud {
	c.distinct(pods)
	for i := 0; i < pods; i += 2 {
		apart(&c.Items[i], 0)
	}
	return c
}

// limit adds a budget that every shape draws on.
func (c *cloud) limit(left int64, amount func(pack.Shape) int64) *cloud {
	for i, s := range c.Shapes {
		c.Shapes[i].Draws = append(c.Shapes[i].Draws, pack.Draw{Budget: len(c.Budgets), Amount: amount(s)})
	}
	c.Budgets = append(c.Budgets, left)
	return c
}

func oneNode(pack.Shape) int64 { return 1 }

// floor is a price that no plan for all the pods can beat. Put any prices on the resources and on being a
// node, such that no shape is worth more than it costs: a plan costs at least what the pods' needs, and the
// nodes that their counters force, are worth. The search for good prices affects only how tight that is.
func floor(p pack.Problem) float64 {
	const nodes = gpus + 1
	var total [nodes + 1]float64
	forced := map[int]float64{}
	for _, item := range p.Items {
		for r, need := range item.Need {
			total[r] += float64(need) * float64(item.Count)
		}
		for _, counter := range item.Adds {
			forced[counter] += float64(item.Count)
			total[nodes] = max(total[nodes], forced[counter])
		}
	}
	// Each price is given as what the whole need of its resource is worth.
	bound := func(worth [nodes + 1]float64) float64 {
		sum, scale := 0.0, math.Inf(1)
		var each [nodes + 1]float64
		for r := range worth {
			if total[r] > 0 {
				sum, each[r] = sum+worth[r], worth[r]/total[r]
			}
		}
		for i := 0; i < len(p.Shapes); i += zones {
			value := each[nodes]
			for r, room := range p.Shapes[i].Room {
				value += each[r] * float64(room)
			}
			scale = min(scale, float64(p.Shapes[i].Price)/value)
		}
		return sum * scale
	}
	rng := rand.New(rand.NewPCG(0, 4))
	worth, best := [nodes + 1]float64{1, 1, 0.01, 1, 0.1}, 0.0
	for range 3000 {
		next, reach := worth, math.Exp(-5*rng.Float64())
		for r := range next {
			next[r] *= math.Exp(reach * rng.NormFloat64())
		}
		if b := bound(next); b > best {
			worth, best = next, b
		}
	}
	return best
}
