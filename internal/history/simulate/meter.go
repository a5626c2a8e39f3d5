package simulate

import (
	"cmp"
	"slices"
	"time"

	"joiner.sh/joiner/internal/history/bill"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
)

// A run's length is not always known at its start. So periods start short, and are joined in pairs whenever there are
// more than a chart can show. The first length doubles to a whole hour.
const (
	firstPeriod = time.Hour / 512
	mostPeriods = 256
)

// Spending is dollars, by what they paid for. Package bill says how a node's price is shared.
type Spending struct {
	Pods       float64 `json:"pods"`
	DaemonSets float64 `json:"daemonSets"`
	Idle       float64 `json:"idle"`
}

// Plus returns the sum of two.
func (s Spending) Plus(other Spending) Spending {
	return Spending{s.Pods + other.Pods, s.DaemonSets + other.DaemonSets, s.Idle + other.Idle}
}

// Total returns the sum of the parts.
func (s Spending) Total() float64 { return s.Pods + s.DaemonSets + s.Idle }

// Period is what was spent since the period before.
type Period struct {
	Until float64 `json:"until"`
	Spending
}

// meter follows a world, and keeps what it spends by period and by pool.
type meter struct {
	bill    *bill.Meter
	start   time.Time
	length  time.Duration
	periods []Period
	pools   map[string]Spending
}

func newMeter(w *world.World) *meter {
	return &meter{bill: bill.NewMeter(w, w.Time, ""), start: w.Time, length: firstPeriod, pools: map[string]Spending{}}
}

// observe takes what the world's latest Apply changed.
func (m *meter) observe(w *world.World, changes []world.Change) {
	if len(changes) > 0 {
		m.cutBefore(w.Time.Sub(m.start))
		m.bill.Observe(w, changes)
	}
}

// cutBefore ends the periods that are over before a time.
func (m *meter) cutBefore(now time.Duration) {
	for m.length*time.Duration(len(m.periods)+1) < now {
		m.cut(m.length * time.Duration(len(m.periods)+1))
		if len(m.periods) < mostPeriods {
			continue
		}
		for i := range mostPeriods / 2 {
			first, second := m.periods[2*i], m.periods[2*i+1]
			m.periods[i] = Period{second.Until, first.Plus(second.Spending)}
		}
		m.periods, m.length = m.periods[:mostPeriods/2], 2*m.length
	}
}

func (m *meter) cut(until time.Duration) {
	period := Period{Until: until.Seconds()}
	billed, _ := m.bill.Cut(m.start.Add(until)) // A period of no length has no lines.
	for _, row := range bill.Group(billed.Lines, bill.ByPool) {
		spent := Spending{model.InDollars(int64(row.Pods)), model.InDollars(int64(row.DaemonSets)), model.InDollars(int64(row.Idle))}
		period.Spending, m.pools[row.Name] = period.Plus(spent), m.pools[row.Name].Plus(spent)
	}
	m.periods = append(m.periods, period)
}

// close ends the last period. What EC2 charges for the rest of an instance's first minute counts as idle.
func (m *meter) close(seconds float64, nodes []*NodeRecord) ([]Period, map[string]Spending) {
	end := time.Duration(seconds * float64(time.Second)).Round(time.Millisecond)
	m.cutBefore(end)
	m.cut(end)
	for _, node := range nodes {
		short := leastBilled - (node.Ended - node.Launched)
		if short <= 0 || node.Inherited {
			continue
		}
		rest := Spending{Idle: node.PricePerHour * short / time.Hour.Seconds()}
		i, _ := slices.BinarySearchFunc(m.periods[:len(m.periods)-1], node.Launched, func(p Period, t float64) int { return cmp.Compare(p.Until, t) })
		m.periods[i].Spending, m.pools[node.Pool] = m.periods[i].Plus(rest), m.pools[node.Pool].Plus(rest)
	}
	return m.periods, m.pools
}
