package console

import (
	"fmt"
	"testing"
	"time"

	"joiner.sh/joiner/internal/history/bill"
	"joiner.sh/joiner/internal/history/replay"
	"joiner.sh/joiner/internal/service/console/consoletest"
	"joiner.sh/joiner/internal/service/leaktest"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func TestSpendingAddsUpToTheCost(t *testing.T) {
	s := consoletest.New(start, "general")
	s.Roll()
	s.Fleet(10, 2)
	o := get[overview](t, open(t, s, replay.Point{}), "/api/overview")
	spent := o.Spending
	if got := float64(spent.Bill.Total) / 1e6; got != o.Totals.CostPerHour || spent.Bill.Idle == 0 || spent.Bill.DaemonSets == 0 {
		t.Errorf("it comes to %+v, and the cost is %f", spent.Bill, o.Totals.CostPerHour)
	}
	if bill.Total(spent.Namespaces).Total != spent.Bill.Pods || bill.Total(spent.Workloads).Total != spent.Bill.Pods || len(spent.Workloads) != maxSpenders+1 {
		t.Errorf("the pods cost %s, in %+v and %+v", spent.Bill.Pods, spent.Namespaces, spent.Workloads)
	}
}

func TestARollsProgress(t *testing.T) {
	const expired = pb.RetirementReason_RETIREMENT_REASON_EXPIRED
	s := consoletest.New(start, "general")
	a, b, c := s.Node("a", consoletest.Spot, nil), s.Node("b", consoletest.Spot, nil), s.Node("c", consoletest.Spot, nil)
	// want folds the script once for each message that a console could have started at.
	want := func(want string) {
		t.Helper()
		for started := range s.Entries {
			w := world.New()
			earlier := newRolls(w)
			for _, entry := range s.Entries[:started] {
				earlier.observe(w, w.Apply(entry))
			}
			r := newRolls(w)
			r.prepend(earlier)
			for _, entry := range s.Entries[started:] {
				r.observe(w, w.Apply(entry))
			}
			got := ""
			for _, p := range r.progress(w, w.Time) {
				got += fmt.Sprintf("%s %d %d %d ended=%t %s", p.Reason, p.Gone, p.Going, p.Waiting, !p.EndedAt.IsZero(), p.HeldBy)
			}
			if got != want {
				t.Fatalf("from message %d it is %q, want %q", started, got, want)
			}
			if err := leaktest.Take(&r).Beyond(nil); want == "" && err != nil {
				t.Fatal(err)
			}
		}
	}
	s.Stay("budget", "none is left", expired, a, b, c)
	want("expired 0 0 3 ended=false 3 nodes kept (budget): none is left")
	s.Retire(a, expired, "")
	want("expired 0 1 2 ended=false 2 nodes kept (budget): none is left")
	s.Terminate(a, "a")
	s.Stay("needed", "expireAfter was raised", 0, b)
	want("expired 1 0 1 ended=false 1 node kept (budget): none is left")
	s.Retire(c, expired, "")
	s.Terminate(c, "c")
	want("expired 2 0 0 ended=true ")
	s.Wait(rollLingers + time.Second)
	s.Beat()
	want("")
}
