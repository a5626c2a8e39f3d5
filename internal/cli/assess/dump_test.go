package assess_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"joiner.sh/joiner/internal/aws/catalog"
	"joiner.sh/joiner/internal/aws/sizing"
	"joiner.sh/joiner/internal/cli/assess"
	"joiner.sh/joiner/internal/kube/manifest"
	"joiner.sh/joiner/internal/model"
)

type labels = map[string]string

var (
	inPool  = labels{model.LabelPool: "default"}
	inGroup = labels{"eks.amazonaws.com/nodegroup": "workers"}
	types   = catalog.Bundled()
)

const defaultPool = `
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: default}
spec:
  template:
    spec:
      requirements:
      - {key: kubernetes.io/arch, operator: In, values: [amd64]}
      - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
      - {key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m, r]}
`

// dump is a cluster for a test. Its more holds other objects, as YAML.
type dump struct {
	nodes []*corev1.Node
	pods  []*corev1.Pod
	more  []string
}

// node adds a node in zone a, of the size that Joiner expects.
func (d *dump) node(instanceType string, sets ...labels) *corev1.Node {
	n := &corev1.Node{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Node"}}
	n.Name = fmt.Sprintf("node-%d", len(d.nodes))
	n.Labels = labels{model.LabelInstanceType: instanceType, model.LabelZone: "us-west-2a", model.LabelOS: "linux", model.LabelHostname: n.Name}
	for _, set := range sets {
		maps.Copy(n.Labels, set)
	}
	n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	n.Status.Allocatable = corev1.ResourceList{}
	for _, t := range types {
		if t.Name != instanceType {
			continue
		}
		for name, amount := range model.Amounts(sizing.New(nil, nil).Allocatable(sizing.Describe(t, "us-west-2"))) {
			n.Status.Allocatable[corev1.ResourceName(name)] = *resource.NewQuantity(amount, resource.DecimalSI)
			if name == model.CPU {
				n.Status.Allocatable[corev1.ResourceCPU] = *resource.NewMilliQuantity(amount, resource.DecimalSI)
			}
		}
	}
	d.nodes = append(d.nodes, n)
	return n
}

// pod adds a running pod of an owner, given as KIND/NAME.
func (d *dump) pod(n *corev1.Node, owner, cpu, memory string) *corev1.Pod {
	kind, name, _ := strings.Cut(owner, "/")
	p := &corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}}
	p.Namespace, p.Name, p.Labels = "shop", fmt.Sprintf("%s-%d", name, len(d.pods)), labels{"app": name}
	p.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: name, Controller: new(true)}}
	p.Spec.NodeName, p.Status.Phase = n.Name, corev1.PodRunning
	p.Spec.Containers = []corev1.Container{{Name: "main", Resources: corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)},
	}}}
	d.pods = append(d.pods, p)
	return p
}

// underused returns four m5.2xlarge, at $0.384 each, with one small pod each.
func underused(set labels, more ...string) *dump {
	d := &dump{more: more}
	for range 4 {
		d.pod(d.node("m5.2xlarge", set), "ReplicaSet/web", "900m", "1Gi")
	}
	return d
}

func (d *dump) items(t testing.TB) (items []json.RawMessage) {
	add := func(text []byte, err error) {
		if err != nil {
			t.Fatal(err)
		}
		items = append(items, text)
	}
	for _, n := range d.nodes {
		add(json.Marshal(n))
	}
	for _, p := range d.pods {
		add(json.Marshal(p))
	}
	for _, text := range d.more {
		add(yaml.YAMLToJSON([]byte(text)))
	}
	return items
}

func (d *dump) try(t *testing.T, o assess.Options) (*assess.Report, error) {
	text, err := json.Marshal(d.items(t))
	if err != nil {
		t.Fatal(err)
	}
	var read manifest.Dump
	if err := read.Read("dump", bytes.NewReader(text)); err != nil {
		t.Fatal(err)
	}
	return assess.Assess(&read, o)
}

func (d *dump) assess(t *testing.T) *assess.Report {
	t.Helper()
	r, err := d.try(t, assess.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var current, packed int64
	for _, p := range r.Pools {
		current, packed = current+model.InMicros(p.CurrentCostPerHour), packed+model.InMicros(p.PackedCostPerHour)
	}
	if model.InDollars(current) != r.CurrentCostPerHour || model.InDollars(packed) != r.PackedCostPerHour {
		t.Errorf("the pools do not add up to the total: %+v", r)
	}
	return r
}

func apartOnHosts(app string) *corev1.Affinity {
	return &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
		TopologyKey: model.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: labels{"app": app}},
	}}}}
}
