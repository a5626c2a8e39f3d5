package provision

import (
	"slices"

	"joiner.sh/joiner/internal/decide/fit"
)

// Each set of custom labels adds places to the market. So a round takes on only this many different requests
// for them, and only until they have this many sets beyond each request's first in each pool.
const (
	maxLabelRequests = 200
	maxRoundSets     = 256
)

// withoutUnsettled drops the classes whose rules count pods for which Fleet has yet to choose a zone.
// Until it has, any node could be the wrong one. They wait for a later round, with no refusal.
func withoutUnsettled(classes []*Class, unsettled map[*fit.Group]bool) []*Class {
	return slices.DeleteFunc(classes, func(c *Class) bool {
		own := slices.Concat(c.subject.Affinity, c.subject.AntiAffinity)
		for _, spread := range c.subject.Spreads {
			own = append(own, spread.Group)
		}
		return slices.ContainsFunc(own, func(g *fit.Group) bool { return unsettled[g] })
	})
}

// admitLabelRequests returns the classes whose requests for custom labels this round has room for, and those requests. It puts the others off.
func admitLabelRequests(r *round, classes []*Class, menus []*menu) ([]*Class, []*labelRequest) {
	offered := map[string]bool{}
	for _, m := range menus {
		for key := range m.rules {
			offered[key] = true
		}
	}
	if len(offered) == 0 {
		return classes, nil
	}
	var requests []*labelRequest
	byName, of := map[string]*labelRequest{}, map[*Class]*labelRequest{}
	for _, c := range classes {
		request, name := newLabelRequest(c, offered)
		if byName[name] == nil {
			byName[name], requests = request, append(requests, request)
		}
		of[c] = byName[name]
	}
	admitted, seen, extra := map[*labelRequest]bool{}, map[*labelRequest]bool{}, 0
	if request := byName[""]; request != nil { // Pods that ask for no label are always admitted.
		request.choose(menus)
		admitted[request], seen[request] = true, true
	}
	free := len(admitted)
	for _, c := range inTurn(r, classes, func(c *Class) (fit.Pod, int) { return c.pod, len(of[c].ways) + leastSets*len(of[c].spread) }) {
		request := of[c]
		// Once the extra sets are used up, only a request that can need none is worth working out.
		affordable := extra < maxRoundSets || len(request.ways)+len(request.spread) == 1
		if !seen[request] && len(admitted)-free < maxLabelRequests && affordable {
			admitted[request], extra = true, extra+request.choose(menus)
		}
		seen[request] = true
		if !admitted[request] {
			r.putOff(c.pod)
		}
	}
	return slices.DeleteFunc(classes, func(c *Class) bool { return !admitted[of[c]] }),
		slices.DeleteFunc(requests, func(request *labelRequest) bool { return !admitted[request] })
}
