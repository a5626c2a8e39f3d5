package decide

import (
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"joiner.sh/joiner/internal/fit"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// These keep one event far below the size of a message.
const (
	maxLaunchNodes = 500
	maxEventPods   = 4000
)

// writeLaunches widens each new node to the offers that would do as well, and lets equal nodes share a launch.
func (r *round) writeLaunches() {
	type filling struct {
		launch *pb.Launch
		hosts  []*host
		pods   int
	}
	var all []*filling
	open := map[string]*filling{}
	harmless := r.harmless()
	for _, h := range r.hosts {
		if !h.isNew() {
			continue
		}
		r.widen(h, r.options(h, nil).and(harmless(h.offers[0])))
		key := fmt.Sprint(h.offers)
		f := open[key]
		if f == nil || len(f.hosts) == maxLaunchNodes || f.pods+len(h.placements) > maxEventPods {
			f = &filling{launch: r.newLaunch(h.offers)}
			open[key], all = f, append(all, f)
		}
		f.hosts, f.pods = append(f.hosts, h), f.pods+len(h.placements)
	}
	for _, f := range all {
		for i, h := range f.hosts {
			planned := &pb.PlannedNode{Id: fmt.Sprintf("%s-%d", f.launch.GetId(), i+1), PodUids: podUIDs(h.placements)}
			f.launch.Nodes = append(f.launch.Nodes, planned)
			r.plan.Nodes = append(r.plan.Nodes, Node{f.launch, planned, h.node.Requested, h.node.Allocatable})
			for j, p := range h.placements {
				if j == 0 || p.class != h.placements[j-1].class {
					f.launch.Classes = append(f.launch.Classes, model.Class(p.pod.Pod))
				}
			}
		}
		slices.Sort(f.launch.GetClasses())
		f.launch.Classes = slices.Compact(f.launch.GetClasses())
	}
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

// widen adds options up to the price ceiling, as far as the limits allow.
func (r *round) widen(h *host, options set) {
	m, planned := r.market, h.offers[0]
	floor := m.price(planned)
	ceiling := floor + floor*int64(r.settings.GetAlternativePercent())/100
	offers := slices.Clone(h.offers)
	var types []int
	for _, o := range offers {
		types = append(types, m.typeIndex(o))
	}
	for _, o := range m.byPrice(planned) {
		if m.price(o) > ceiling {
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
		offers = append(offers, o)
	}
	slices.SortStableFunc(offers[1:], func(a, b offer) int { return cmp.Compare(m.price(a), m.price(b)) })
	r.charge(h, offers)
}

// harmless returns, for a planned offer, those that a node could become
// in its place without giving some hard spread a new, empty domain.
func (r *round) harmless() func(offer) set {
	var groups []*fit.Group
	for _, g := range r.topology.Groups {
		if g.Hard && (g.Scope != nil || r.countsDaemons(g)) {
			groups = append(groups, g)
		}
	}
	cells := r.cells(groups)
	known := map[*cell]set{}
	return func(planned offer) set {
		own := cellOf(cells, planned)
		if known[own] == nil {
			known[own] = own.offers
			for _, other := range cells {
				if !slices.ContainsFunc(groups, func(g *fit.Group) bool { return r.disturbs(g, own.node, other.node) }) {
					known[own] = known[own].or(other.offers)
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
