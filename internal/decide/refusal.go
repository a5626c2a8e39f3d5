package decide

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/decide/snapshot"
	"joiner.sh/joiner/internal/model"
	"joiner.sh/joiner/internal/world"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// The rules that refusals count besides fit's.
const (
	ruleUnavailable fit.Rule = "unavailable"
	ruleBan         fit.Rule = "ban"
	rulePaused      fit.Rule = "paused"
	ruleAvoided     fit.Rule = "avoided"
	ruleLimit       fit.Rule = "limit"
	ruleMinValues   fit.Rule = "min-values"
	ruleOtherPods   fit.Rule = "other-pods"
)

// A refusal's sentence names this many pools: those that came closest.
const maxPoolsNamed = 3

func (r *round) writeRefusals() {
	for _, c := range r.classes {
		if len(c.pods) == 0 {
			continue
		}
		uids := make([]string, len(c.pods))
		for i, pod := range c.pods {
			uids[i] = pod.GetUid()
		}
		slices.Sort(uids)
		r.refuse(r.refusal(c, r.market.offers), uids)
	}
}

func (r *round) refuse(why *pb.Refusal, uids []string) {
	for chunk := range slices.Chunk(uids, maxEventPods) {
		r.plan.Refusals = append(r.plan.Refusals, &pb.Refusal{PodUids: chunk, Reason: why.GetReason(), Pools: why.GetPools()})
	}
}

// refusal counts, for each pool, the instance types among some offers that each rule removes.
func (r *round) refusal(c *class, among set) *pb.Refusal {
	m := r.market
	if problem := c.problem(); problem != "" {
		return &pb.Refusal{Reason: model.Clip(problem, maxSentence)}
	}
	type verdict struct {
		sentence string
		reached  int // how many rules it took to remove everything
		counts   *pb.PoolRefusal
	}
	var verdicts []verdict
	refusal := &pb.Refusal{}
	filters := slices.Concat(m.filters(c), r.topologyFilters(c), r.shortages(c))
	for _, p := range m.pools {
		counts, reached := m.countRemoved(p, p.offers.and(among), filters)
		refusal.Pools = append(refusal.Pools, counts)
		verdicts = append(verdicts, verdict{describeCounts(counts), reached, counts})
	}
	for _, p := range m.unready {
		if p.foreign {
			verdicts = append(verdicts, verdict{fmt.Sprintf("pool %s is another controller's", p.name), 0, nil})
			continue
		}
		// It may be the very pool that the pod wants, so it goes ahead of pools that the pod rules out by name or taint.
		verdicts = append(verdicts, verdict{
			fmt.Sprintf("pool %s is not ready: %s", p.name, model.DescribeProblem(p.problem)),
			1 + len(c.pod.GetSpec().GetNodeSelector()), nil,
		})
	}
	slices.SortStableFunc(verdicts, func(a, b verdict) int { return cmp.Compare(b.reached, a.reached) })
	for _, v := range verdicts[min(len(verdicts), maxRefusalPools):] {
		refusal.Pools = slices.DeleteFunc(refusal.Pools, func(counts *pb.PoolRefusal) bool { return counts == v.counts })
	}
	var sentences []string
	for _, v := range verdicts[:min(len(verdicts), maxPoolsNamed)] {
		sentences = append(sentences, model.Clip(v.sentence, maxSentence/maxPoolsNamed))
	}
	if more := len(verdicts) - len(sentences); more > 0 {
		sentences = append(sentences, "and "+model.Count(more, "other pool"))
	}
	refusal.Reason = cmp.Or(strings.Join(sentences, "; "), "there is no pool: create a NodePool")
	return refusal
}

func (m *market) countRemoved(p *pool, left set, filters []filter) (counts *pb.PoolRefusal, reached int) {
	counts = &pb.PoolRefusal{Pool: p.GetName(), Types: m.countTypes(left)}
	types := counts.GetTypes()
	remove := func(rule fit.Rule, kept set, detail func(set) string) {
		if left.within(kept) {
			return
		}
		next := left.and(kept)
		switch n := m.countTypes(next); {
		case n == types:
		case len(counts.GetRemoved()) < maxRefusalRules:
			counts.Removed = append(counts.Removed, &pb.RuleCount{Rule: string(rule), Types: types - n, Detail: model.Clip(detail(left.without(next)), maxQuote)})
			types = n
		default:
			last := counts.GetRemoved()[maxRefusalRules-1]
			last.Types, last.Detail, types = last.GetTypes()+types-n, "break its other rules", n
		}
		left = next
	}
	for ; reached < len(filters) && types > 0; reached++ {
		remove(filters[reached].rule, filters[reached].offers, filters[reached].detail)
	}
	remove(ruleMinValues, m.diverse(left), says("are too few for the pool's minValues"))
	remove(ruleOtherPods, m.none(), says("must wait for other pods to be placed"))
	return counts, reached
}

func describeCounts(counts *pb.PoolRefusal) string {
	if counts.GetTypes() == 0 {
		return fmt.Sprintf("pool %s: no instance type on sale meets its own requirements", counts.GetPool())
	}
	parts := []string{fmt.Sprintf("pool %s: %s", counts.GetPool(), model.Count(counts.GetTypes(), "type"))}
	for _, removed := range counts.GetRemoved() {
		parts = append(parts, fmt.Sprintf("%d %s", removed.GetTypes(), agree(removed.GetDetail(), removed.GetTypes())))
	}
	return strings.Join(parts, ", ")
}

// agree fits a detail's first verb to its count.
func agree(detail string, n int32) string {
	verb, rest, _ := strings.Cut(detail, " ")
	singular := map[string]string{"have": "has", "do": "does", "lack": "lacks", "give": "gives", "break": "breaks", "are": "is"}
	switch {
	case verb == "are" && strings.HasPrefix(rest, "out of"):
		return rest
	case n == 1 && singular[verb] != "":
		return singular[verb] + " " + rest
	}
	return detail
}

// topologyFilters judges a new node in each cell, beside the rest of the plan.
// A rule has one filter for all its keys, as a type may be ruled out by one key here and by another there.
func (r *round) topologyFilters(c *class) []filter {
	var rules []fit.Rule
	broken := map[fit.Rule]map[string]set{} // the offers that break a rule, by key
	for _, cell := range c.cells {
		fault := r.tally.OnFresh(cell.node).Check(c.subject)
		if fault.OK() {
			continue
		}
		if broken[fault.Rule] == nil {
			rules, broken[fault.Rule] = append(rules, fault.Rule), map[string]set{}
		}
		if broken[fault.Rule][fault.Key] == nil {
			broken[fault.Rule][fault.Key] = r.market.none()
		}
		broken[fault.Rule][fault.Key].join(cell.offers)
	}
	filters := make([]filter, len(rules))
	for i, rule := range rules {
		filters[i] = filter{rule, r.market.offers, func(lost set) string { return describeBreak(rule, broken[rule], lost) }}
		for _, offers := range broken[rule] {
			filters[i].offers = filters[i].offers.without(offers)
		}
	}
	return filters
}

func describeBreak(rule fit.Rule, byKey map[string]set, lost set) string {
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(byKey)), func(key string) bool { return !byKey[key].meets(lost) })
	if rule == fit.RuleVolume {
		return fmt.Sprintf("cannot have claim %s, which goes with another pod", strings.Join(keys, " or "))
	}
	return fmt.Sprintf("break %s over %s", strings.Replace(string(rule), "pod-", "pod ", 1), strings.Join(keys, " or "))
}

// shortages returns the rules that can pass with time: marks, pauses, bans and limits.
func (r *round) shortages(c *class) []filter {
	m := r.market
	filters := []filter{{ruleUnavailable, m.offers.without(r.marked), r.describeMarks}}
	filters = append(filters, c.held...)
	if c.banned != nil {
		filters = append(filters, filter{ruleBan, c.usable, func(set) string {
			return fmt.Sprintf("are held back after repeated launch failures (%s)", r.world.Classes[model.Class(c.pod.Pod)].GetCode())
		}})
	}
	for _, l := range r.limits {
		filters = append(filters, filter{ruleLimit, l.offers, says("would pass " + l.String())})
	}
	return filters
}

// describeMarks words the marks on some offers, by the one that ends first.
func (r *round) describeMarks(lost set) string {
	var first *pb.Mark
	var zones []string
	for _, mark := range r.marks {
		if !slices.ContainsFunc(mark.offers, lost.has) {
			continue
		}
		zones = append(zones, mark.GetZone())
		if first == nil || mark.GetUntil().AsTime().Before(first.GetUntil().AsTime()) {
			first = mark.Mark
		}
	}
	words := map[pb.FailureClass]string{
		pb.FailureClass_FAILURE_CLASS_CAPACITY: "are out of capacity", pb.FailureClass_FAILURE_CLASS_QUOTA: "are over the account's quota",
	}
	text := cmp.Or(words[first.GetClass()], "are refused by EC2")
	slices.Sort(zones)
	switch zones = slices.Compact(zones); {
	case zones[0] == "":
	case len(zones) > 2:
		text += " in " + model.Count(len(zones), "zone")
	default:
		text += " in " + strings.Join(zones, " and ")
	}
	if until := first.GetUntil().AsTime(); until.Sub(r.now) < 24*time.Hour {
		text += " until " + until.Format("15:04") + " UTC"
	}
	if first.GetCode() != "" {
		text += " (" + first.GetCode() + ")"
	}
	return text
}

// Cheaper says what ruled out the offerings under a price for a waiting pod on its
// own. It returns "" if one would have held the pod, so that sharing a node chose the type.
func Cheaper(w *world.World, settings *pb.Settings, now time.Time, podUID string, priceMicros int64) string {
	state := w.Pods[podUID]
	if state == nil {
		return ""
	}
	s := snapshot.New(w)
	r := newRound(s, settings, now, s.Hosts(), []fit.Pod{s.Pod(state.GetPod())})
	if len(r.classes) == 0 { // it would have waited for a later round
		return ""
	}
	m, c := r.market, r.classes[0]
	cheaper := m.where(m.offers, func(o offer) bool { return m.price(o) < priceMicros })
	chooser := r.newChooser(c)
	n := chooser.narrowing(r.tally)
	switch {
	case cheaper.empty():
		return "no pool offers anything cheaper"
	case slices.ContainsFunc(n.choices, func(ch *choice) bool { return ch.price < priceMicros }):
		return ""
	case cheaper.meets(chooser.available) && len(r.topologyFilters(c)) == 0:
		for _, p := range n.kept {
			if p.offers != nil && !cheaper.and(chooser.available).meets(p.offers) {
				return "the cheaper offerings do not meet its preference for " + p.what
			}
		}
		return "the cheaper offerings come later by its preferences, pool weight or the order of its required terms"
	}
	m.pools = slices.DeleteFunc(m.pools, func(p *pool) bool { return !p.offers.meets(cheaper) })
	m.unready = nil
	return "among cheaper offerings, " + r.refusal(c, cheaper).GetReason()
}
