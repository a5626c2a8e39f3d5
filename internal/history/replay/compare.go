package replay

import (
	"context"
	"fmt"
	"slices"
	"time"

	"joiner.sh/joiner/internal/decide"
	"joiner.sh/joiner/internal/history/story"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Comparison is how a log's rounds would have come out under other pools. Each starts from
// the world that it really read, so one round's difference does not carry into the next.
type Comparison struct {
	Rounds  int `json:"rounds"`
	Skipped int `json:"skippedRounds"`
	// Changed holds the rounds whose outcome differs.
	Changed []Change `json:"changed"`
}

// Change is one round's outcome under the logged pools and under the others, both as this build decides.
type Change struct {
	Round    string    `json:"round"`
	Sequence uint64    `json:"sequence"`
	Time     time.Time `json:"time"`
	Before   Outcome   `json:"before"`
	After    Outcome   `json:"after"`
}

// Outcome sums a plan up. A launch counts at its cheapest offering.
type Outcome struct {
	Launches    []Purchase `json:"launches"`
	CostPerHour float64    `json:"costPerHour"`
	RelaxedPods int        `json:"relaxedPods"`
	RefusedPods int        `json:"refusedPods"`
	// Refusal is the first refused pod's reason.
	Refusal string   `json:"refusal,omitempty"`
	Retired []string `json:"retired"`
	// Move is the move that it plans, whose replacements are the launches.
	Move *Move `json:"move,omitempty"`
	// CalledOff holds the IDs of the moves that it calls off.
	CalledOff []string `json:"calledOff,omitempty"`
}

// Move sums a move up.
type Move struct {
	Reason string `json:"reason"`
	// Retires holds instance IDs.
	Retires       []string `json:"retires"`
	Evictions     int      `json:"evictions"`
	SavingPerHour float64  `json:"savingPerHour"`
}

func (m *Move) equal(other *Move) bool {
	if m == nil || other == nil {
		return m == other
	}
	return m.Reason == other.Reason && slices.Equal(m.Retires, other.Retires)
}

// AddedPerHour is what the launches add to the hourly cost, less the nodes that they replace.
func (o Outcome) AddedPerHour() float64 {
	if o.Move != nil {
		return -o.Move.SavingPerHour
	}
	return o.CostPerHour
}

// Purchase is some nodes of one offering.
type Purchase struct {
	Nodes        int    `json:"nodes"`
	Pool         string `json:"pool"`
	InstanceType string `json:"instanceType"`
	Zone         string `json:"zone"`
	CapacityType string `json:"capacityType"`
}

// Compare decides each round of a range twice: as logged, and with an amendment.
func (s *Source) Compare(ctx context.Context, r Range, a Amendment) (Comparison, error) {
	c, unseen := Comparison{Changed: []Change{}}, slices.Clone(a.Without)
	var err error
	c.Skipped, err = s.eachRound(ctx, r, func(w *world.World, r round, plan decide.Plan) {
		c.Rounds++
		unseen = slices.DeleteFunc(unseen, func(name string) bool { return w.PoolNamed(name) != nil })
		amended, _ := r.decide(a.Over(w))
		if before, after := outcome(plan), outcome(amended); !before.equal(after) {
			c.Changed = append(c.Changed, Change{r.GetId(), r.sequence, r.GetTime().AsTime(), before, after})
		}
	}, func(*world.World, pb.Entry) error { return nil })
	if err == nil && c.Rounds > 0 && len(unseen) > 0 {
		err = fmt.Errorf("no round had a pool named %q: joiner status lists the pools", unseen[0])
	}
	return c, err
}

func outcome(plan decide.Plan) Outcome {
	o, cost := Outcome{Launches: []Purchase{}, Retired: []string{}}, int64(0)
	for _, launch := range plan.Launches {
		first := launch.GetOfferings()[0]
		cost += int64(len(launch.GetNodes())) * first.GetPriceMicros()
		o.Launches = append(o.Launches, Purchase{
			len(launch.GetNodes()), launch.GetTemplate().GetPool(),
			first.GetInstanceType(), first.GetZone(), model.CapacityTypeName(first.GetCapacityType()),
		})
	}
	o.CostPerHour = model.InDollars(cost)
	relaxed := map[string]bool{}
	for _, relaxation := range plan.Relaxations {
		for _, uid := range relaxation.GetPodUids() {
			relaxed[uid] = true
		}
	}
	o.RelaxedPods = len(relaxed)
	for _, refusal := range slices.Backward(plan.Refusals) {
		o.RefusedPods, o.Refusal = o.RefusedPods+len(refusal.GetPodUids()), model.Printable(refusal.GetReason())
	}
	for _, retirement := range plan.Retirements {
		o.Retired = append(o.Retired, retirement.GetInstanceId())
	}
	if move := plan.Move; move != nil {
		o.Move = &Move{Reason: story.ReasonWord(move.GetReason()), Evictions: int(move.GetEvictions()), SavingPerHour: model.InDollars(move.GetSavingMicros())}
		for _, retirement := range move.GetRetirements() {
			o.Move.Retires = append(o.Move.Retires, retirement.GetInstanceId())
		}
	}
	for _, end := range plan.MoveEnds {
		if end.GetCalledOff() {
			o.CalledOff = append(o.CalledOff, end.GetMoveId())
		}
	}
	return o
}

func (o Outcome) equal(other Outcome) bool {
	return slices.Equal(o.Launches, other.Launches) && slices.Equal(o.Retired, other.Retired) &&
		o.Move.equal(other.Move) && slices.Equal(o.CalledOff, other.CalledOff) &&
		o.RelaxedPods == other.RelaxedPods && o.RefusedPods == other.RefusedPods
}
