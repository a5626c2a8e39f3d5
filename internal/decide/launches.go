package decide

import (
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// filling is the nodes that will share a launch.
type filling struct {
	offers []offer // those that suit them all
	widest int     // the most offers that one of them had alone
	hosts  []*host
	pods   int
}

// writeLaunches widens each new node to the offers that would do as well, and lets like nodes share a launch.
func (r *round) writeLaunches() {
	var all []*filling
	open := map[string][]*filling{} // by the offers that a node cannot do without
	harmless := r.harmless()
	for _, h := range r.hosts {
		if !h.isNew() {
			continue
		}
		key := fmt.Sprint(h.offers)
		r.widen(h, r.options(h, nil).and(harmless(h.offers[0])))
		open[key] = slices.DeleteFunc(open[key], func(f *filling) bool {
			return len(f.hosts) == maxLaunchNodes || f.pods+len(h.placements) > maxEventPods
		})
		if !slices.ContainsFunc(open[key], func(f *filling) bool { return r.merge(f, h) }) {
			f := &filling{h.offers, len(h.offers), []*host{h}, len(h.placements)}
			open[key], all = append(open[key], f), append(all, f)
		}
	}
	for _, f := range all {
		launch := r.newLaunch(f.offers)
		for i, h := range f.hosts {
			planned := &pb.PlannedNode{Id: fmt.Sprintf("%s-%d", launch.GetId(), i+1), PodUids: podUIDs(h.placements)}
			launch.Nodes = append(launch.Nodes, planned)
			r.plan.Nodes = append(r.plan.Nodes, Node{launch, planned, h.node.Requested, h.node.Allocatable})
			for j, p := range h.placements {
				if j == 0 || p.class != h.placements[j-1].class {
					launch.Classes = append(launch.Classes, model.Class(p.pod.Pod))
					askForEFA(launch, p.pod.GetSpec())
				}
				if (j == 0 || p.class != h.placements[j-1].class || len(p.relaxed) > 0) && !launch.GetTemplate().GetFallback() && r.fellBack(p) {
					launch.Template = proto.CloneOf(launch.GetTemplate())
					launch.Template.Fallback = true
				}
			}
		}
		slices.Sort(launch.GetClasses())
		launch.Classes = slices.Compact(launch.GetClasses())
		launch.Classes = launch.GetClasses()[:min(len(launch.GetClasses()), maxLaunchClasses)]
	}
}

// fellBack reports whether a pod misses a preference or a heavier pool while something that it could use is short.
func (r *round) fellBack(p *placement) bool {
	m, c := r.market, p.class
	if len(p.relaxed) == 0 && m.place(p.host.offers[0]).pool.GetWeight() == m.place(c.possible.first()).pool.GetWeight() {
		return false
	}
	return !c.possible.without(c.usable.and(r.affordable)).empty()
}

func askForEFA(launch *pb.Launch, spec *pb.PodSpec) {
	if model.Amount(spec.GetRequests(), model.EFA) > 0 && !launch.GetTemplate().GetEfa() {
		launch.Template = proto.CloneOf(launch.GetTemplate()) // other launches share it
		launch.Template.Efa = true
	}
}

// merge adds a node to a launch, unless a node would lose over a third of its offers, or a spot node too many types.
func (r *round) merge(f *filling, h *host) bool {
	shared, widest := f.offers, max(f.widest, len(h.offers))
	if !slices.Equal(f.offers, h.offers) {
		own := r.market.setOf(h.offers)
		shared = slices.DeleteFunc(slices.Clone(f.offers), func(o offer) bool { return !own.has(o) })
		if 3*len(shared) < 2*widest {
			return false
		}
		types := func(offers []offer) int32 { return r.market.countTypes(r.market.setOf(offers)) }
		if types(shared) < min(r.leastTypes(shared[0]), max(types(f.offers), types(h.offers))) {
			return false
		}
	}
	f.offers, f.widest, f.hosts, f.pods = shared, widest, append(f.hosts, h), f.pods+len(h.placements)
	return true
}

func (m *market) setOf(offers []offer) set {
	s := m.none()
	for _, o := range offers {
		s.add(o)
	}
	return s
}

func (r *round) newLaunch(offers []offer) *pb.Launch {
	launch := &pb.Launch{
		Id: fmt.Sprintf("%s-%d", r.plan.RoundID, len(r.plan.Launches)+1), RoundId: r.plan.RoundID,
		Template: r.market.place(offers[0]).template,
		Deadline: timestamppb.New(r.now.Add(r.settings.GetLaunchDeadline().AsDuration())),
	}
	for _, o := range offers {
		launch.Offerings = append(launch.Offerings, r.market.offering(o))
	}
	r.plan.Launches = append(r.plan.Launches, launch)
	return launch
}

// widen adds options up to the price ceiling, as far as the limits allow. With too few types, the ceiling is higher.
func (r *round) widen(h *host, options set) {
	m, planned := r.market, h.offers[0]
	floor := m.price(planned)
	ceiling := floor + floor*int64(r.settings.GetAlternativePercent())/100
	least, highest := int(r.leastTypes(planned)), r.spotCeiling(planned)
	offers := slices.Clone(h.offers)
	var types []int
	for _, o := range offers {
		types = append(types, m.typeIndex(o))
	}
	for _, o := range m.byPrice(planned) {
		if len(offers) >= maxLaunchOfferings || m.price(o) > ceiling && (len(types) >= least || m.price(o) > highest) {
			break
		}
		if !options.has(o) || slices.Contains(h.offers, o) || !r.affords(o, h.offers) {
			continue
		}
		if !slices.Contains(types, m.typeIndex(o)) {
			if len(types) >= int(r.settings.GetMaxInstanceTypes()) {
				continue
			}
			types = append(types, m.typeIndex(o))
		}
		offers, ceiling = append(offers, o), max(ceiling, m.price(o)) // so that its other zones come too
	}
	slices.SortStableFunc(offers[1:], func(a, b offer) int { return cmp.Compare(m.price(a), m.price(b)) })
	r.charge(h, offers)
}

// harmless returns, for a planned offer, those that a node could become
// in its place without giving some hard spread a new, empty domain.
func (r *round) harmless() func(offer) set {
	// The spreads of pods that get no node must not narrow the launches of those that do.
	kept := map[*fit.Group]bool{}
	for _, p := range r.placements {
		for _, spread := range p.class.subject.Spreads {
			kept[spread.Group] = true
		}
	}
	var groups []*fit.Group
	for _, g := range r.topology.Groups {
		if g.Hard && (kept[g] || g.Scope == nil && r.countsDaemons(g)) {
			groups = append(groups, g)
		}
	}
	d := r.division(groups, r.market.mostCells())
	if !d.whole {
		return func(planned offer) set { return r.market.setOf([]offer{planned}) }
	}
	cells := d.cells
	known := map[*cell]set{}
	return func(planned offer) set {
		own := cellOf(cells, planned)
		if known[own] == nil {
			known[own] = slices.Clone(own.offers)
			for _, other := range cells {
				if !slices.ContainsFunc(groups, func(g *fit.Group) bool { return r.disturbs(g, own.node, other.node) }) {
					known[own].join(other.offers)
				}
			}
		}
		return known[own]
	}
}

func (r *round) countsDaemons(g *fit.Group) bool {
	return slices.ContainsFunc(r.market.snapshot.Daemons(), func(daemon fit.Pod) bool {
		return slices.Contains(r.topology.Subject(daemon).Groups(), g)
	})
}

// disturbs reports whether a group could tell if one node took another's place.
func (r *round) disturbs(g *fit.Group, planned, other *fit.Node) bool {
	switch {
	case r.countsDaemons(g): // every node brings members
		return true
	case g.PerHost():
		return g.Scope.Includes(other) && !g.Scope.Includes(planned)
	default:
		return r.tally.Widens(g.Scope, other)
	}
}

func podUIDs(placements []*placement) []string {
	uids := make([]string, len(placements))
	for i, p := range placements {
		uids[i] = p.pod.GetUid()
	}
	slices.Sort(uids)
	return uids
}
