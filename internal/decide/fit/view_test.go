package fit_test

import (
	"strings"
	"testing"

	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

func selecting(app string) *pb.Selector { return &pb.Selector{Requirements: requires("app", in, app)} }

func term(key, app string) []*pb.PodTerm {
	return []*pb.PodTerm{{TopologyKey: key, Selector: selecting(app), Namespaces: []string{"shop"}}}
}

// spreading returns a pod of the app web, with a hard spread over zones and a skew of 1, after an edit.
func spreading(edit func(*pb.PodSpec, *pb.Spread)) fit.Pod {
	spread := &pb.Spread{TopologyKey: zone, MaxSkew: 1, Selector: selecting("web")}
	spec := &pb.PodSpec{Spreads: []*pb.Spread{spread}}
	if edit != nil {
		edit(spec, spread)
	}
	return pod("web", spec)
}

func count(p fit.Pod, nodes ...*fit.Node) (*fit.Tally, fit.Subject) {
	topology := fit.NewTopology(map[string]map[string]string{"bank": {"tier": "gold"}}, []fit.Pod{p}, nodes)
	return topology.Tally(nodes), topology.Subject(p)
}

// allowed names the nodes that a pod may go on.
func allowed(tally *fit.Tally, subject fit.Subject, nodes []*fit.Node) string {
	var names []string
	for _, n := range nodes {
		if tally.On(n).Check(subject).OK() {
			names = append(names, n.Name)
		}
	}
	return strings.Join(names, " ")
}

func TestRulesAboutOtherPods(t *testing.T) {
	type nodes = []*fit.Node
	web, db := pod("web", nil), pod("db", nil)
	leaving, inBank := pod("web", nil), pod("web", nil)
	leaving.Deleting, inBank.Namespace = true, "bank"
	tainted, noZone := node("b1"), &fit.Node{Name: "bare"}
	tainted.Taints = []*pb.Taint{{Key: "team", Effect: noSchedule}}
	inGold := &pb.PodTerm{TopologyKey: zone, Selector: selecting("web"), NamespaceSelector: &pb.Selector{Requirements: requires("tier", in, "gold")}}
	onlyInA := func(honor bool) fit.Pod {
		return spreading(func(spec *pb.PodSpec, s *pb.Spread) {
			spec.NodeSelector, s.HonorNodeAffinity = requires(zone, in, "a"), honor
		})
	}
	exclusive := mounting(fit.VolumeNeed{Claim: "x", SinglePod: true})
	unbound := mounting(fit.VolumeNeed{Claim: "x", Driver: model.DriverEBS, Unbound: true, Zonal: true})

	for rule, tests := range map[fit.Rule]map[string]struct {
		pod   fit.Pod
		nodes nodes
		want  string
	}{
		fit.RuleSpread: {
			"to the emptier zone":        {spreading(nil), nodes{node("a1", web), node("a2"), node("b1")}, "b1"},
			"anywhere when even":         {spreading(nil), nodes{node("a1", web), node("b1", web)}, "a1 b1"},
			"not to a node with no zone": {spreading(nil), nodes{node("a1", web), noZone}, "a1"},
			"other pods do not count":    {spreading(nil), nodes{node("a1", db, inBank, leaving), node("b1")}, "a1 b1"},
			"a wider skew":               {spreading(func(_ *pb.PodSpec, s *pb.Spread) { s.MaxSkew = 2 }), nodes{node("a1", web), node("b1"), node("c1", web, web)}, "a1 b1"},
			"ScheduleAnyway":             {spreading(func(_ *pb.PodSpec, s *pb.Spread) { s.Soft = true }), nodes{node("a1", web), node("b1")}, "a1 b1"},
			"too few domains":            {spreading(func(_ *pb.PodSpec, s *pb.Spread) { s.MinDomains = 3 }), nodes{node("a1", web), node("b1", web)}, ""},
			"it does not select itself":  {spreading(func(_ *pb.PodSpec, s *pb.Spread) { s.Selector = selecting("db") }), nodes{node("a1", db), node("b1"), node("c1", db, db)}, "a1 b1"},
			"a tainted zone counts":      {spreading(nil), nodes{node("a1", web), tainted}, "b1"},
			"unless taints are honoured": {spreading(func(_ *pb.PodSpec, s *pb.Spread) { s.HonorTaints = true }), nodes{node("a1", web), tainted}, "a1 b1"},
			"node affinity is ignored":   {onlyInA(false), nodes{node("a1", web), node("b1")}, "b1"},
			"node affinity is honoured":  {onlyInA(true), nodes{node("a1", web), node("b1")}, "a1 b1"},
		},
		fit.RuleAntiAffinity: {
			"by host":                  {pod("db", &pb.PodSpec{AntiAffinity: term(host, "web")}), nodes{node("a1", web), node("a2")}, "a2"},
			"by zone":                  {pod("db", &pb.PodSpec{AntiAffinity: term(zone, "web")}), nodes{node("a1", web), node("a2"), node("b1"), noZone}, "b1 bare"},
			"a terminating pod counts": {pod("db", &pb.PodSpec{AntiAffinity: term(host, "web")}), nodes{node("a1", leaving), node("a2", inBank)}, "a2"},
			"a namespace selector":     {pod("db", &pb.PodSpec{AntiAffinity: []*pb.PodTerm{inGold}}), nodes{node("a1", inBank), node("b1", web)}, "b1"},
			"a running pod's own":      {web, nodes{node("a1", pod("db", &pb.PodSpec{AntiAffinity: term(zone, "web")})), node("a2"), node("b1")}, "b1"},
			"a preference":             {pod("db", &pb.PodSpec{PreferredAntiAffinity: term(host, "web")}), nodes{node("a1", web)}, "a1"},
		},
		fit.RuleAffinity: {
			"by zone":                   {pod("web", &pb.PodSpec{Affinity: term(zone, "db")}), nodes{node("a1", db), node("a2"), node("b1")}, "a1 a2"},
			"no pod matches":            {pod("web", &pb.PodSpec{Affinity: term(zone, "db")}), nodes{node("a1")}, ""},
			"the first of its own kind": {pod("web", &pb.PodSpec{Affinity: term(zone, "web")}), nodes{node("a1"), node("b1"), noZone}, "a1 b1"},
			"the second of its kind":    {pod("web", &pb.PodSpec{Affinity: term(zone, "web")}), nodes{node("a1"), node("b1", web)}, "b1"},
			"one pod must match all":    {pod("x", &pb.PodSpec{Affinity: append(term(zone, "web"), term(zone, "db")...)}), nodes{node("a1", web, db)}, ""},
		},
		fit.RuleVolume: {
			"a free ReadWriteOncePod claim": {exclusive, nodes{node("a1")}, "a1"},
			"one that is in use":            {exclusive, nodes{node("a1", exclusive), node("b1")}, ""},
			"a shared, unbound EBS claim":   {unbound, nodes{node("a1", unbound), node("a2"), node("b1")}, "a1 a2"},
		},
	} {
		for name, test := range tests {
			t.Run(string(rule)+"/"+name, func(t *testing.T) {
				tally, subject := count(test.pod, test.nodes...)
				if got := allowed(tally, subject, test.nodes); got != test.want {
					t.Errorf("it may go on %q, want %q", got, test.want)
				}
				for _, n := range test.nodes {
					if got := tally.On(n).Check(subject); !got.OK() && got.Rule != rule {
						t.Errorf("%s refuses it by the rule %s", n.Name, got.Rule)
					}
				}
			})
		}
	}
}

func TestANodeThatIsNotCountedYet(t *testing.T) {
	web := pod("web", nil)
	needsThree := spreading(func(_ *pb.PodSpec, s *pb.Spread) { s.MinDomains = 3 })
	for name, test := range map[string]struct {
		pod   fit.Pod
		fresh *fit.Node
		want  fit.Fault
	}{
		"in a known zone":              {spreading(nil), node("a2"), fits},
		"with a pod that counts":       {spreading(nil), node("a2", web), fault(fit.RuleSpread, zone)},
		"short of minDomains":          {needsThree, node("a2"), fault(fit.RuleSpread, zone)},
		"reaching minDomains":          {needsThree, node("c1", web), fits},
		"with a pod that it avoids":    {pod("db", &pb.PodSpec{AntiAffinity: term(host, "web")}), node("a2", web), fault(fit.RuleAntiAffinity, host)},
		"with a pod that it must have": {pod("web", &pb.PodSpec{Affinity: term(host, "db")}), node("a2", pod("db", nil)), fits},
	} {
		tally, subject := count(test.pod, node("a1", web), node("b1", web))
		if got := tally.OnFresh(test.fresh).Check(subject); got != test.want {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func TestAddingAndRemovingAPod(t *testing.T) {
	const all = "a1 a2 b1"
	for name, test := range map[string]struct {
		pod            fit.Pod
		added, removed string // where the next may go, after one is added to a1 and after it is removed
	}{
		"spread":           {spreading(nil), "b1", all},
		"anti-affinity":    {pod("web", &pb.PodSpec{AntiAffinity: term(host, "web")}), "a2 b1", all},
		"affinity by host": {pod("web", &pb.PodSpec{Affinity: term(host, "web")}), "a1", all},
		// Pods are evicted one by one, so a replacement must stay in the zone of those that still run.
		"affinity by zone": {pod("web", &pb.PodSpec{Affinity: term(zone, "web")}), "a1 a2", "a1 a2"},
	} {
		nodes := []*fit.Node{node("a1"), node("a2"), node("b1")}
		original, subject := count(test.pod, nodes...)
		original.Add(subject, nodes[0])
		clone := original.Clone()
		clone.Remove(subject, nodes[0])
		if added, removed := allowed(original, subject, nodes), allowed(clone, subject, nodes); added != test.added || removed != test.removed {
			t.Errorf("%s: got %q and then %q, want %q and %q", name, added, removed, test.added, test.removed)
		}
	}
}

func TestANodeWhoseZoneIsNotKnownYet(t *testing.T) {
	for name, test := range map[string]struct {
		key, alternative string
		want             bool
	}{
		"all offerings are in one zone": {zone, "a", true},
		"they are in two":               {zone, "b", false},
		"the rule is about hosts":       {host, "b", true},
	} {
		n := node("a1")
		n.Alternatives = []fit.Labels{{{zone: test.alternative, host: "another"}}}
		_, subject := count(pod("web", &pb.PodSpec{AntiAffinity: term(test.key, "web")}), n)
		if got := n.Settled(subject.Groups()); got != test.want {
			t.Errorf("%s: settled is %t", name, got)
		}
	}
}
