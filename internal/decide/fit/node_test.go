package fit_test

import (
	"testing"

	"joiner.sh/joiner/internal/decide/fit"
	"joiner.sh/joiner/internal/model"
	pb "joiner.sh/joiner/proto/joiner/v1"
)

const (
	zone = model.LabelZone
	host = model.LabelHostname

	in         = pb.Operator_OPERATOR_IN
	exists     = pb.Operator_OPERATOR_EXISTS
	noSchedule = pb.Effect_EFFECT_NO_SCHEDULE
)

func requires(key string, operator pb.Operator, values ...string) []*pb.Requirement {
	return []*pb.Requirement{{Key: key, Operator: operator, Values: values}}
}

func anyOf(terms ...*pb.NodeTerm) *pb.NodeAffinity { return &pb.NodeAffinity{Terms: terms} }

// pod returns a pod in the namespace shop, with the label app.
func pod(app string, spec *pb.PodSpec) fit.Pod {
	return fit.Pod{Pod: &pb.Pod{Namespace: "shop", Labels: map[string]string{"app": app}, Spec: spec}}
}

func mounting(needs ...fit.VolumeNeed) fit.Pod {
	return fit.WithStorage(pod("db", &pb.PodSpec{}).Pod, fit.Storage{Needs: needs})
}

// node returns a node whose zone is the first letter of its name.
func node(name string, pods ...fit.Pod) *fit.Node {
	n := &fit.Node{Name: name, Labels: fit.Labels{{zone: name[:1]}, {host: name}}}
	for _, p := range pods {
		n.Add(p)
	}
	return n
}

func fault(rule fit.Rule, key string) fit.Fault { return fit.Fault{Rule: rule, Key: key} }

var fits fit.Fault

func TestResources(t *testing.T) {
	gpus := func(n int64) map[string]int64 { return map[string]int64{model.NvidiaGPU: n} }
	n := node("a1", pod("old", &pb.PodSpec{Requests: &pb.Resources{CpuMilli: 600, MemoryBytes: 200, Pods: 1, Extended: gpus(1)}}))
	n.Allocatable = &pb.Resources{CpuMilli: 1000, MemoryBytes: 100, EphemeralStorageBytes: 10, Pods: 2, Extended: gpus(2)}
	for name, test := range map[string]struct {
		requests *pb.Resources
		lacks    string
	}{
		"exactly what is left, and none of what is overcommitted": {&pb.Resources{CpuMilli: 400, EphemeralStorageBytes: 10, Pods: 1, Extended: gpus(1)}, ""},

		"one millicore more":   {&pb.Resources{CpuMilli: 401}, model.CPU},
		"overcommitted memory": {&pb.Resources{MemoryBytes: 1}, model.Memory},
		"disk":                 {&pb.Resources{EphemeralStorageBytes: 11}, model.EphemeralStorage},
		"pod slots":            {&pb.Resources{Pods: 2}, model.Pods},
		"GPUs":                 {&pb.Resources{Extended: gpus(2)}, model.NvidiaGPU},
		"the first by name":    {&pb.Resources{Extended: map[string]int64{"x/c": 1, "x/a": 1, "x/b": 1}}, "x/a"},
	} {
		got := n.Check(pod("new", &pb.PodSpec{Requests: test.requests}))
		if got.Key != test.lacks || (got.Rule == fit.RuleResources) != (test.lacks != "") {
			t.Errorf("%s: got %v, want it to lack %q", name, got, test.lacks)
		}
	}
}

func TestTolerations(t *testing.T) {
	for name, test := range map[string]struct {
		toleration *pb.Toleration
		want       bool
	}{
		"the same value":   {&pb.Toleration{Key: "tier", Operator: in, Value: "5", Effect: noSchedule}, true},
		"another value":    {&pb.Toleration{Key: "tier", Operator: in, Value: "6"}, false},
		"any value":        {&pb.Toleration{Key: "tier", Operator: exists}, true},
		"any key":          {&pb.Toleration{Operator: exists}, true},
		"another key":      {&pb.Toleration{Key: "team", Operator: exists}, false},
		"another effect":   {&pb.Toleration{Operator: exists, Effect: pb.Effect_EFFECT_NO_EXECUTE}, false},
		"Gt, and it is":    {&pb.Toleration{Key: "tier", Operator: pb.Operator_OPERATOR_GT, Value: "4"}, true},
		"Gt, and it's not": {&pb.Toleration{Key: "tier", Operator: pb.Operator_OPERATOR_GT, Value: "5"}, false},
	} {
		spec := &pb.PodSpec{Tolerations: []*pb.Toleration{test.toleration}}
		if got := fit.Repels([]*pb.Taint{{Key: "tier", Value: "5", Effect: noSchedule}}, spec) == nil; got != test.want {
			t.Errorf("%s: tolerated is %t", name, got)
		}
	}
}

func TestRulesOfOneNode(t *testing.T) {
	spec := func(s *pb.PodSpec) fit.Pod { return pod("new", s) }
	tainted := func(effect pb.Effect) func(*fit.Node) {
		return func(n *fit.Node) { n.Taints = []*pb.Taint{{Key: "team", Effect: effect}} }
	}
	cordon := func(n *fit.Node) { n.Cordoned = true }
	mayBeInB := func(n *fit.Node) { n.Alternatives = []fit.Labels{{{zone: "b"}}} }
	inZone := func(zones ...string) *pb.NodeTerm { return &pb.NodeTerm{Labels: requires(zone, in, zones...)} }
	named := func(name string) *pb.NodeTerm { return &pb.NodeTerm{Fields: requires("metadata.name", in, name)} }
	port := func(ip, protocol string) fit.Pod {
		return spec(&pb.PodSpec{HostPorts: []*pb.HostPort{{Ip: ip, Protocol: protocol, Port: 80}}})
	}
	ebs := func(claim string) fit.VolumeNeed { return fit.VolumeNeed{Claim: claim, Driver: model.DriverEBS} }
	for name, test := range map[string]struct {
		edit func(*fit.Node)
		pod  fit.Pod
		want fit.Fault
	}{
		"a cordon":           {cordon, spec(nil), fault(fit.RuleCordon, "")},
		"a tolerated cordon": {cordon, spec(&pb.PodSpec{Tolerations: []*pb.Toleration{{Key: model.TaintUnschedulable, Operator: exists}}}), fits},
		"NoSchedule":         {tainted(noSchedule), spec(nil), fault(fit.RuleTaint, "team")},
		"NoExecute":          {tainted(pb.Effect_EFFECT_NO_EXECUTE), spec(nil), fault(fit.RuleTaint, "team")},
		"PreferNoSchedule":   {tainted(pb.Effect_EFFECT_PREFER_NO_SCHEDULE), spec(nil), fits},

		"a selector that is met":   {nil, spec(&pb.PodSpec{NodeSelector: requires(zone, in, "a")}), fits},
		"a selector that is not":   {nil, spec(&pb.PodSpec{NodeSelector: requires(zone, in, "b")}), fault(fit.RuleNodeSelector, zone)},
		"the first layer wins":     {func(n *fit.Node) { n.Labels[1][zone] = "b" }, spec(&pb.PodSpec{NodeSelector: requires(zone, in, "a")}), fits},
		"one term is enough":       {nil, spec(&pb.PodSpec{NodeAffinity: anyOf(inZone("b"), inZone("a"))}), fits},
		"an empty term":            {nil, spec(&pb.PodSpec{NodeAffinity: anyOf(&pb.NodeTerm{})}), fault(fit.RuleNodeAffinity, "")},
		"the node's name":          {nil, spec(&pb.PodSpec{NodeAffinity: anyOf(named("a1"))}), fits},
		"another node's name":      {nil, spec(&pb.PodSpec{NodeAffinity: anyOf(named("a2"))}), fault(fit.RuleNodeAffinity, "")},
		"every alternative suits":  {mayBeInB, spec(&pb.PodSpec{NodeAffinity: anyOf(inZone("a", "b"))}), fits},
		"one alternative does not": {mayBeInB, spec(&pb.PodSpec{NodeAffinity: anyOf(inZone("a"))}), fault(fit.RuleNodeAffinity, "")},

		"the same port":           {nil, port("10.0.0.1", "TCP"), fault(fit.RuleHostPort, "80")},
		"the port on any address": {nil, port("", "TCP"), fault(fit.RuleHostPort, "80")},
		"another address":         {nil, port("10.0.0.2", "TCP"), fits},
		"another protocol":        {nil, port("", "UDP"), fits},

		"a missing claim":          {nil, fit.WithStorage(&pb.Pod{}, fit.Storage{Problem: "no such claim"}), fault(fit.RuleVolume, "")},
		"a volume in another zone": {nil, mounting(fit.VolumeNeed{Claim: "x", Affinity: anyOf(inZone("b"))}), fault(fit.RuleVolume, "x")},
		"up to the attach limit":   {nil, mounting(ebs("attached"), ebs("x")), fits},
		"past the attach limit":    {nil, mounting(ebs("x"), ebs("y")), fault(fit.RuleAttachLimit, model.DriverEBS)},
		"a driver with no limit":   {nil, mounting(ebs("x"), fit.VolumeNeed{Claim: "y", Driver: "efs"}), fits},
	} {
		n := node("a1", port("10.0.0.1", "TCP"), mounting(ebs("attached")), mounting(ebs("attached")))
		n.AttachLimits = map[string]int64{model.DriverEBS: 2}
		if test.edit != nil {
			test.edit(n)
		}
		if got := n.Check(test.pod); got != test.want {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func TestACopyOfANodeIsItsOwn(t *testing.T) {
	p := pod("web", &pb.PodSpec{Requests: &pb.Resources{CpuMilli: 1}, HostPorts: []*pb.HostPort{{Port: 80}}})
	original := node("a1", pod("old", nil))
	original.Allocatable = &pb.Resources{CpuMilli: 1}
	for _, copied := range []*fit.Node{original.Clone(), original.Named("n2")} {
		copied.Add(p)
		if copied.Check(p).OK() || !original.Check(p).OK() || len(original.Pods()) != 1 {
			t.Errorf("after a pod was added to %s, it says %v and the original %v", copied.Name, copied.Check(p), original.Check(p))
		}
		if hostname, _ := copied.Labels.Get(host); hostname != copied.Name {
			t.Errorf("%s has the hostname %s", copied.Name, hostname)
		}
	}
	if hostname, _ := original.Labels.Get(host); hostname != "a1" {
		t.Errorf("the original has the hostname %s", hostname)
	}
}
