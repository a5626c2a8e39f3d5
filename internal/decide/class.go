package decide

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

// class is waiting pods that no rule tells apart. It is finer than model.Class,
// since labels and volumes can set pods of one spec apart.
type class struct {
	pod     fit.Pod   // one of them
	pods    []fit.Pod // those with no node yet
	subject fit.Subject
	groups  []*fit.Group
	need    []int64
	// lacking is a resource that it asks for and no offer has. It is no part of need.
	lacking string
	// excess says that its topology rules are past the limit on cells.
	excess string

	possible set // the offers that keep its hard rules, topology aside
	usable   set // those that are not marked or banned
	banned   set
	// held says what breakers and failed boots keep it from. Doubted, if set, holds back all its pods but one.
	held    []filter
	doubted *filter
	cells   []*cell

	preferences []*preference // in the order in which they are kept
	perHost     []*preference
	terms       []*preference // required node affinity terms, if there is a choice

	// keeping is set in a trial: what its pods have on their nodes, and must not lose.
	keeping *standing

	// evictions counts the passes that took its pods off a node to meet minValues.
	evictions, evictedIn int
}

type classKey struct {
	spec             *pb.PodSpec
	namespace, extra string
}

// classify returns classes in the order in which they get their turn.
func classify(pods []fit.Pod, topology *fit.Topology) []*class {
	var classes []*class
	byKey := map[classKey]*class{}
	for _, pod := range pods {
		subject := topology.Subject(pod)
		key := classKey{pod.GetSpec(), pod.GetNamespace(), distinction(pod, subject)}
		c := byKey[key]
		if c == nil {
			c = &class{pod: pod, subject: subject, groups: subject.Groups()}
			byKey[key], classes = c, append(classes, c)
		}
		c.pods = append(c.pods, pod)
	}
	sortClasses(classes)
	return classes
}

func sortClasses(classes []*class) {
	slices.SortStableFunc(classes, func(a, b *class) int {
		x, y := a.pod.GetSpec(), b.pod.GetSpec()
		return cmp.Or(
			cmp.Compare(y.GetPriority(), x.GetPriority()),
			// Pods that follow others go after them.
			cmp.Compare(len(x.GetAffinity())+len(x.GetPreferredAffinity()), len(y.GetAffinity())+len(y.GetPreferredAffinity())),
			cmp.Compare(y.GetRequests().GetCpuMilli(), x.GetRequests().GetCpuMilli()),
			cmp.Compare(y.GetRequests().GetMemoryBytes(), x.GetRequests().GetMemoryBytes()),
		)
	})
}

func distinction(pod fit.Pod, subject fit.Subject) string {
	var b []byte
	for _, g := range subject.Member {
		b = append(strconv.AppendInt(b, int64(g.ID), 10), ' ')
	}
	for _, need := range pod.Storage().Needs {
		b = fmt.Appendf(b, "%q%t", need.Driver, need.Affinity == nil)
		for _, term := range need.Affinity.GetTerms() {
			b = append(b, '|')
			for _, r := range slices.Concat(term.GetLabels(), term.GetFields()) {
				b = fmt.Appendf(b, "%q%d%q", r.GetKey(), r.GetOperator(), r.GetValues())
			}
		}
	}
	return string(b) + pod.Storage().Problem
}

// problem returns why no node at all can take the class, or "".
func (c *class) problem() string {
	if unmodelled := c.pod.GetSpec().GetUnmodelled(); len(unmodelled) > 0 {
		return model.DescribeProblem(unmodelled[0])
	}
	return cmp.Or(c.pod.Storage().Problem, c.excess)
}

// wide reports whether where one of its pods goes changes where others may, beyond its own host.
func (c *class) wide() bool {
	return slices.ContainsFunc(c.groups, func(g *fit.Group) bool { return !g.PerHost() })
}

// alone reports whether each of its pods gets a node to itself, as sharing keeps breaking minValues.
func (c *class) alone() bool { return c.evictions >= 3 }

// prepare works out what a class could use.
func (r *round) prepare(c *class) {
	m := r.market
	c.possible = m.none()
	if c.problem() == "" {
		copy(c.possible, m.offers)
		for _, f := range m.filters(c) {
			c.possible.keep(f.offers)
		}
	}
	r.gatherPreferences(c)
	c.usable = c.possible.without(r.marked)
	r.applyBreakers(c)
	r.applyBans(c)
	r.applyAvoidances(c)
}

func describeAffinity(affinity *pb.NodeAffinity) string {
	var terms []string
	for _, term := range affinity.GetTerms() {
		terms = append(terms, model.DescribeTerm(term))
	}
	switch {
	case len(terms) == 0:
		return "an affinity with no terms"
	case len(terms) > 3:
		terms = append(terms[:2], fmt.Sprintf("%d more terms", len(terms)-2))
	}
	return strings.Join(terms, " or ")
}
