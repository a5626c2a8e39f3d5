package bill_test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"joiner.sh/joiner/internal/decide/snapshot"
	"joiner.sh/joiner/internal/history/bill"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/model/seeded"
	"joiner.sh/joiner/internal/service/leaktest"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func oneOf[T any](t *rapid.T, choices ...T) T { return choices[seeded.Below(t, len(choices))] }

// step publishes something at random. Names are few, so that they are reused, and heard of in any order.
func step(t *rapid.T, l *log) {
	name := func(prefix string, n int) string { return fmt.Sprint(prefix, seeded.Below(t, n)) }
	resources := func() *pb.Resources {
		return &pb.Resources{
			CpuMilli: oneOf[int64](t, 0, 333, 1000, 3920, math.MaxInt64), MemoryBytes: oneOf[int64](t, 0, gib/3, 14*gib),
			Extended: map[string]int64{model.NvidiaGPU: oneOf[int64](t, 0, 0, 1, 3)},
		}
	}
	deletion := func(uid string) *pb.Deletion { return &pb.Deletion{Uid: uid} }
	switch seeded.Below(t, 24) {
	case 0, 1, 2:
		in := instanceOf(name("n", 5), name("m", 3), name("pool", 2))
		in.Stopping = seeded.Chance(t, 0.1)
		l.publish(pb.Launcher, &pb.Event{Body: &pb.Event_InstanceUpdated{InstanceUpdated: in}})
	case 3:
		l.terminate(name("n", 5))
	case 4, 5, 6, 7:
		l.publish(pb.Watcher, nodeUpdated(name("uid", 6), name("n", 4), name("i-n", 5), resources()))
	case 8:
		l.publish(pb.Watcher, &pb.Event{Body: &pb.Event_NodeDeleted{NodeDeleted: deletion(name("uid", 6))}})
	case 9, 10:
		l.publish(pb.Launcher, priced(name("m", 3), seeded.Below[int64](t, 40*dollar)))
	case 11:
		l.publish(pb.Launcher, &pb.Event{Body: &pb.Event_TypeDeleted{TypeDeleted: deletion(name("m", 3))}})
	case 12:
		namespace := name("ns", 2)
		l.labelNamespace(namespace, namespace, oneOf(t, "", "red", "blue"))
	case 13, 14:
		l.remove(name("pod", 12))
	case 15:
		if seeded.Chance(t, 0.2) {
			l.sync(pb.Watcher) // It deletes everything, and names none of it.
		}
	default:
		var batch []*pb.Event
		for range 1 + seeded.Below(t, 3) {
			p := pod(name("pod", 12), oneOf(t, "ReplicaSet/web-a", "ReplicaSet/web-b", "DaemonSet/agent", "Job/once"), name("n", 4), resources())
			p.Namespace, p.Labels["team"] = name("ns", 2), oneOf(t, "", "", "green")
			p.Phase = oneOf(t, pb.Phase_PHASE_RUNNING, pb.Phase_PHASE_RUNNING, pb.Phase_PHASE_SUCCEEDED)
			batch = append(batch, podUpdated(p))
		}
		l.publish(pb.Watcher, batch...)
	}
}

// price is what EC2 charges an hour, worked out with none of the package's code.
func price(w *world.World) (micros int64) {
	for _, state := range w.Instances {
		if !state.GetInstance().GetStopping() {
			micros += snapshot.InstancePrice(w, state)
		}
	}
	return micros
}

func byAccount(lines []bill.Line) map[bill.Account]int64 {
	accounts := map[bill.Account]int64{}
	for _, line := range lines {
		accounts[line.Account] += line.Micros
	}
	return accounts
}

func TestThePartsAddUpToTheBill(t *testing.T) {
	charged := map[bill.Part]bool{}
	seeded.Check(t, 200, func(t *rapid.T) {
		l := newLog()
		rates, meter, causes := bill.NewRates(l.world, "team"), bill.NewMeter(l.world, l.now, "team"), bill.NewCauses(l.world, l.now)
		l.observers = append(l.observers, rates.Observe, meter.Observe, causes.Observe)
		var periods []bill.Period
		var owed float64
		owedBy := map[bill.Account]float64{}
		for i := range 80 {
			step(t, l)
			afresh := byAccount(bill.NewRates(l.world, "team").Lines())
			if got := byAccount(rates.Lines()); !maps.Equal(got, afresh) {
				t.Fatalf("the rates have drifted to %v, and afresh are %v", got, afresh)
			}
			pause := time.Duration(1+seeded.Below(t, 600_000)) * time.Millisecond
			l.wait(pause)
			owed += float64(price(l.world)) * pause.Hours()
			for account, micros := range afresh {
				if micros < 0 {
					t.Fatalf("%v pays %d", account, micros)
				}
				owedBy[account] += float64(micros) * pause.Hours()
				charged[account.Part] = true
			}
			if i == 79 || seeded.Chance(t, 0.05) {
				period, _ := meter.Cut(l.now)
				periods = append(periods, period)
			}
		}
		checkSums(t, periods, owed, owedBy)

		e, _ := causes.Explain(l.now)
		for _, change := range e.Changes {
			e.PerHourBefore += change.PerHour
		}
		if want := bill.Money(price(l.world)); e.PerHourBefore != want || e.PerHourAfter != want {
			t.Fatalf("the changes come to %s an hour and the rates to %s, want %s", e.PerHourBefore, e.PerHourAfter, want)
		}

		l.sync(pb.Watcher)
		for id := range l.world.Instances {
			l.terminate(id[len("i-"):])
		}
		if err := leaktest.Take(rates).Beyond(nil); err != nil {
			t.Fatal(err)
		}
	})
	if len(charged) != 3 {
		t.Errorf("the logs charged only %v", charged)
	}
}

// checkSums allows each period to round by a millionth of a dollar.
func checkSums(t *rapid.T, periods []bill.Period, owed float64, owedBy map[bill.Account]float64) {
	rounding := float64(len(periods))
	var lines []bill.Line
	for _, period := range periods {
		lines = append(lines, period.Lines...)
	}
	paid := byAccount(lines)
	for account, want := range owedBy {
		if math.Abs(float64(paid[account])-want) > rounding {
			t.Fatalf("%v paid %d, want %f", account, paid[account], want)
		}
	}
	for _, by := range []bill.By{bill.ByNamespace, bill.ByWorkload, bill.ByPool, "label=team"} {
		sum := bill.NewSum(by)
		for _, period := range periods {
			sum.Add(period)
		}
		report := sum.Report()
		top := bill.GroupTop(lines, by, 2)
		if !slices.Equal(top, bill.Top(report.Rows, 2)) {
			t.Fatalf("by %s the dearest are %v, of %v", by, top, report.Rows)
		}
		parts := bill.Total(top)
		if parts != report.Bill || parts.Pods+parts.DaemonSets+parts.Idle != parts.Total || math.Abs(float64(parts.Total)-owed) > rounding || len(report.Gaps) > 0 {
			t.Fatalf("by %s the rows come to %+v with gaps %v, and the bill is %+v, want %f", by, parts, report.Gaps, report.Bill, owed)
		}
	}
}
