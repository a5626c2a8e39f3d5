package decide

import (
	"slices"

	"joiner.sh/joiner/internal/decide/fit"
)

// Each set of custom labels adds places to the market. So a round takes on only this many different wishes
// for them, and only until they have this many sets beyond each wish's first in each pool.
const (
	maxCustomWishes = 200
	maxRoundSets    = 256
)

// postpone returns the classes that this round can decide. The others wait for a later one, with no refusal.
func (r *round) postpone(classes []*class, nodes []*fit.Node) []*class {
	// Until Fleet has chosen a zone for the pods that a rule counts, any node could be the wrong one.
	unsettled := r.topology.Unsettled(nodes)
	return slices.DeleteFunc(classes, func(c *class) bool {
		own := slices.Concat(c.subject.Affinity, c.subject.AntiAffinity)
		for _, spread := range c.subject.Spreads {
			own = append(own, spread.Group)
		}
		return slices.ContainsFunc(own, func(g *fit.Group) bool { return unsettled[g] })
	})
}

// grantWishes puts off the classes whose wishes for custom labels this round has no room for, and returns the others' wishes.
func (r *round) grantWishes(menus []*menu) []*labelWish {
	offered := map[string]bool{}
	for _, m := range menus {
		for key := range m.rules {
			offered[key] = true
		}
	}
	if len(offered) == 0 {
		return nil
	}
	var wishes []*labelWish
	byName, of := map[string]*labelWish{}, map[*class]*labelWish{}
	for _, c := range r.classes {
		w, name := newLabelWish(c, offered)
		if byName[name] == nil {
			byName[name], wishes = w, append(wishes, w)
		}
		of[c] = byName[name]
	}
	granted, judged, extra := map[*labelWish]bool{}, map[*labelWish]bool{}, 0
	if w := byName[""]; w != nil {
		w.choose(menus)
		granted[w], judged[w] = true, true
	}
	free := len(granted)
	for _, c := range inTurn(r, r.classes, func(c *class) (fit.Pod, int) { return c.pod, len(of[c].ways) + leastSets*len(of[c].spread) }) {
		w := of[c]
		if !judged[w] && len(granted)-free < maxCustomWishes {
			// Once the extra sets are used up, only a wish that can need none is worth working out.
			if extra < maxRoundSets || len(w.ways)+len(w.spread) == 1 {
				granted[w], extra = true, extra+w.choose(menus)
			}
		}
		if judged[w] = true; !granted[w] {
			r.putOff(c.pod)
		}
	}
	r.classes = slices.DeleteFunc(r.classes, func(c *class) bool { return !granted[of[c]] })
	return slices.DeleteFunc(wishes, func(w *labelWish) bool { return !granted[w] })
}
