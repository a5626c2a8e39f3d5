package story

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// Shadow is the latest report of a scheduler in shadow mode. Its counts are whole, and its lists may be cut short.
type Shadow struct {
	// Launched is what Joiner would buy for the pending pods.
	Launched    Bill            `json:"launched"`
	PendingPods int32           `json:"pendingPods"`
	RefusedPods int32           `json:"refusedPods"`
	Launches    []ShadowLaunch  `json:"launches"`
	Refusals    []ShadowRefusal `json:"refusals"`

	PackedAt time.Time       `json:"packedAt"`
	Total    ShadowPool      `json:"total"`
	Pools    []ShadowPool    `json:"pools"`
	Unplaced []ShadowRefusal `json:"unplaced"`
}

// Bill is some nodes and what they cost.
type Bill struct {
	Nodes       int32   `json:"nodes"`
	CostPerHour float64 `json:"costPerHour"`
}

// ShadowPool compares a pool's nodes with those that it would have if Joiner packed the pods afresh.
type ShadowPool struct {
	Name          string `json:"name,omitempty"`
	Current       Bill   `json:"current"`
	Packed        Bill   `json:"packed"`
	Pods          int32  `json:"pods"`
	UnplacedPods  int32  `json:"unplacedPods"`
	UnpricedNodes int32  `json:"unpricedNodes"`
}

// ShadowLaunch is the nodes that one pool would buy on one offering.
type ShadowLaunch struct {
	Pool         string `json:"pool"`
	InstanceType string `json:"instanceType"`
	Zone         string `json:"zone"`
	CapacityType string `json:"capacityType"`
	Bill
	SomePods
}

// ShadowRefusal is why nothing fits some pods.
type ShadowRefusal struct {
	Reason string `json:"reason"`
	SomePods
}

// SomePods counts pods, and names the first of them.
type SomePods struct {
	Pods     int32    `json:"pods"`
	PodNames []string `json:"podNames"`
}

// String names a few of them.
func (p SomePods) String() string {
	if len(p.PodNames) < min(int(p.Pods), 3) || p.Pods == 0 {
		return model.Count(p.Pods, "pod")
	}
	return model.Printable(fewOf(p.PodNames[:min(len(p.PodNames), 3)], int(p.Pods)))
}

func somePods(pods *pb.ShadowPods) SomePods {
	return SomePods{pods.GetCount(), append([]string{}, pods.GetNames()...)}
}

func billOf(b *pb.ShadowBill) Bill { return Bill{b.GetNodes(), model.InDollars(b.GetCostMicros())} }

func shadowOf(report *pb.Shadow) *Shadow {
	if report == nil {
		return nil
	}
	pending, packing := report.GetPending(), report.GetPacking()
	s := &Shadow{
		Launched: billOf(pending.GetLaunched()), PendingPods: pending.GetPods(), RefusedPods: pending.GetRefusedPods(),
		Launches: []ShadowLaunch{}, Refusals: shadowRefusals(pending.GetRefusals()),
		PackedAt: model.Time(report.GetPackedAt()), Total: shadowPool(packing.GetTotal()),
		Pools: []ShadowPool{}, Unplaced: shadowRefusals(packing.GetRefusals()),
	}
	for _, launch := range pending.GetLaunches() {
		o := launch.GetOffering()
		s.Launches = append(s.Launches, ShadowLaunch{
			Pool: launch.GetPool(), InstanceType: o.GetInstanceType(), Zone: o.GetZone(), CapacityType: model.CapacityTypeName(o.GetCapacityType()),
			Bill: Bill{launch.GetNodes(), model.InDollars(int64(launch.GetNodes()) * o.GetPriceMicros())}, SomePods: somePods(launch.GetPods()),
		})
	}
	for _, pool := range packing.GetPools() {
		s.Pools = append(s.Pools, shadowPool(pool))
	}
	return s
}

func shadowPool(p *pb.ShadowPool) ShadowPool {
	return ShadowPool{p.GetName(), billOf(p.GetCurrent()), billOf(p.GetPacked()), p.GetPods(), p.GetUnplacedPods(), p.GetUnpricedNodes()}
}

func shadowRefusals(refusals []*pb.ShadowRefusal) []ShadowRefusal {
	told := []ShadowRefusal{}
	for _, refusal := range refusals {
		told = append(told, ShadowRefusal{model.Printable(refusal.GetReason()), somePods(refusal.GetPods())})
	}
	return told
}

func describeShadow(report *pb.Shadow) string {
	if report.GetEnded() {
		return "shadow mode has ended, and Joiner acts"
	}
	const most = 3
	var parts []string
	pending := report.GetPending()
	for _, launch := range pending.GetLaunches()[:min(len(pending.GetLaunches()), most)] {
		parts = append(parts, wouldLaunch(launch)+" for "+somePods(launch.GetPods()).String())
	}
	if len(pending.GetLaunches()) > most {
		parts = append(parts, "would launch "+describeBill(pending.GetLaunched())+" in all")
	}
	if refusals := pending.GetRefusals(); len(refusals) > 0 {
		text := because("would refuse "+somePods(refusals[0].GetPods()).String(), refusals[0].GetReason())
		if more := pending.GetRefusedPods() - refusals[0].GetPods().GetCount(); more > 0 {
			text += fmt.Sprintf(" (and %s for other reasons)", model.Count(more, "pod"))
		}
		parts = append(parts, text)
	}
	total := report.GetPacking().GetTotal()
	text := fmt.Sprintf("the pools have %s, and packed afresh would have %s", describeBill(total.GetCurrent()), describeBill(total.GetPacked()))
	if total.GetUnplacedPods() > 0 {
		text += ", with " + model.Count(total.GetUnplacedPods(), "pod") + " unplaced"
	}
	return strings.Join(append(parts, text), "; ")
}

func describeBill(b *pb.ShadowBill) string {
	return fmt.Sprintf("%s at %s an hour", model.Count(b.GetNodes(), "node"), model.Dollars(b.GetCostMicros()))
}

func wouldLaunch(launch *pb.ShadowLaunch) string {
	return fmt.Sprintf("would launch %s of pool %s (%s, %s an hour each)", model.Count(launch.GetNodes(), "node"), launch.GetPool(),
		offering(launch.GetOffering()), model.Dollars(launch.GetOffering().GetPriceMicros()))
}

// shadowVerdict says what a report would do for a pending pod, or returns "" if it does not name the pod.
func shadowVerdict(report *pb.Shadow, podName string) string {
	for _, launch := range report.GetPending().GetLaunches() {
		if slices.Contains(launch.GetPods().GetNames(), podName) {
			return wouldLaunch(launch)
		}
	}
	for _, refusal := range report.GetPending().GetRefusals() {
		if slices.Contains(refusal.GetPods().GetNames(), podName) {
			return because("would refuse it", refusal.GetReason())
		}
	}
	return ""
}

func waitingInShadow(report *pb.Shadow, pod *pb.Pod) string {
	if verdict := shadowVerdict(report, model.PodName(pod)); verdict != "" {
		return model.Printable("Joiner is in shadow mode, and " + verdict)
	}
	return "nothing is launched in shadow mode"
}
