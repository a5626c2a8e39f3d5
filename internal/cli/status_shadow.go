package cli

import (
	"fmt"
	"strings"

	"joiner.sh/joiner/internal/history/story"
	"joiner.sh/joiner/internal/model"
)

func shadowTables(b *strings.Builder, colours palette, limit int, s *story.Shadow) {
	number := func(n int32) string { return thousands(int64(n)) }
	cost := func(bill story.Bill) string { return dollars(model.InMicros(bill.CostPerHour), 3) }
	bill := func(bill story.Bill) string {
		return count(int(bill.Nodes), "node") + " for " + cost(bill) + " an hour"
	}

	fmt.Fprintln(b, colours.warning("Joiner is in shadow mode, and changes nothing."))
	fmt.Fprintf(b, "The pools have %s. Packed afresh they would have %s.\n", bill(s.Total.Current), bill(s.Total.Packed))
	if n := s.Total.UnplacedPods; n > 0 {
		fmt.Fprintln(b, colours.warning("The packed cost is too low: it leaves out "+count(int(n), "pod")+"."))
	}
	if n := s.Total.UnpricedNodes; n > 0 {
		fmt.Fprintln(b, colours.warning("The current cost is too low: there is no price for "+count(int(n), "node")+"."))
	}
	rows(b, limit, "POOL\tPODS\tNODES NOW\tPER HOUR\tNODES PACKED\tPER HOUR\tUNPLACED PODS", s.Pools, func(p story.ShadowPool) []string {
		return []string{p.Name, number(p.Pods), number(p.Current.Nodes), cost(p.Current), number(p.Packed.Nodes), cost(p.Packed), number(p.UnplacedPods)}
	})
	refusal := func(r story.ShadowRefusal) []string { return []string{r.String(), r.Reason} }
	rows(b, limit, "UNPLACED\tREASON", s.Unplaced, refusal)
	rows(b, limit, "WOULD LAUNCH\tPOOL\tTYPE\tZONE\tCAPACITY\tPER HOUR\tFOR", s.Launches, func(l story.ShadowLaunch) []string {
		return []string{number(l.Nodes), l.Pool, l.InstanceType, l.Zone, l.CapacityType, cost(l.Bill), l.String()}
	})
	rows(b, limit, "WOULD REFUSE\tREASON", s.Refusals, refusal)
}
