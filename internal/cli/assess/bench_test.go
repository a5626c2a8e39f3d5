//go:build unix

package assess_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"joiner.sh/joiner/internal/cli/assess"
	"joiner.sh/joiner/internal/kube/manifest"
	"joiner.sh/joiner/internal/model"
)

const (
	benchNodes       = 5000
	benchPodsPerNode = 20 // three of which are DaemonSets'
	benchWorkloads   = 1000

	// Each object is encoded once with these names, which are then replaced. Encoding every pod would take minutes.
	anyNode, anyPod = "the-node", "the-pod"
)

// largeDump returns a list of objects with all the fields that a real cluster's have, laid out as kubectl does.
// A fifth of the workloads spread over zones, and a tenth need a host for each pod.
func largeDump(b *testing.B, format string) []byte {
	must := func(text []byte, err error) []byte {
		if err != nil {
			b.Fatal(err)
		}
		return text
	}
	var sample struct{ Items []json.RawMessage }
	var node corev1.Node
	var pod corev1.Pod
	must(nil, yaml.Unmarshal(must(os.ReadFile("../../kube/manifest/testdata/dump.yaml")), &sample))
	must(nil, json.Unmarshal(sample.Items[0], &node))
	must(nil, json.Unmarshal(sample.Items[1], &pod))
	encode := func(object metav1.Object) []byte {
		if format == "json" {
			return append(must(json.MarshalIndent(object, "        ", "    ")), ",\n"...)
		}
		return must(yaml.Marshal([]metav1.Object{object}))
	}
	var nodes, pods [][]byte
	for _, zone := range []string{"a", "b", "c"} {
		node.Name, node.Labels[model.LabelHostname], node.Labels[model.LabelZone] = anyNode, anyNode, "us-west-2"+zone
		node.Spec.ProviderID = "aws:///i-" + anyNode
		nodes = append(nodes, encode(&node))
	}
	for i := range 3 + benchWorkloads {
		p, app := pod.DeepCopy(), fmt.Sprintf("app-%d", i)
		p.Name, p.Spec.NodeName, p.Labels["app"], p.OwnerReferences[0].Name = anyPod, anyNode, app, app
		p.Namespace = fmt.Sprintf("team-%d", i%50)
		if i%500 != 499 {
			p.Annotations = nil
		}
		requests := corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse(fmt.Sprint(50+i%11*50, "m")), corev1.ResourceMemory: resource.MustParse(fmt.Sprint(128+i%13*128, "Mi")),
		}
		status := &p.Status.ContainerStatuses[0]
		p.Spec.Containers[0].Resources.Requests, status.AllocatedResources, status.Resources.Requests = requests, requests, requests
		switch {
		case i < 3:
			p.OwnerReferences[0].Kind = "DaemonSet"
		case i%5 == 0:
			p.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
				MaxSkew: 1, TopologyKey: model.LabelZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: &metav1.LabelSelector{MatchLabels: labels{"app": app}},
			}}
		case i%10 == 1:
			p.Spec.Affinity = apartOnHosts(app)
		}
		pods = append(pods, encode(p))
	}
	var items []byte
	for i := range benchNodes {
		name := fmt.Appendf(nil, "node-%d", i)
		items = append(items, bytes.ReplaceAll(nodes[i%len(nodes)], []byte(anyNode), name)...)
		for j := range benchPodsPerNode {
			text := pods[j]
			if j >= 3 {
				text = pods[3+(i*(benchPodsPerNode-3)+j)%benchWorkloads]
			}
			items = append(items, bytes.Replace(bytes.Replace(text, []byte(anyNode), name, 1), []byte(anyPod), fmt.Appendf(nil, "pod-%d-%d", i, j), 1)...)
		}
	}
	if format == "json" {
		return fmt.Appendf(nil, `{"apiVersion": "v1", "items": [%s], "kind": "List"}`, bytes.TrimSuffix(items, []byte(",\n")))
	}
	return fmt.Appendf(nil, "apiVersion: v1\nitems:\n%skind: List\n", items)
}

func cpuSeconds(b *testing.B) float64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

// BenchmarkAssess has a target of a minute. It also reports CPU time, which a busy machine changes less.
func BenchmarkAssess(b *testing.B) {
	for _, format := range []string{"json", "yaml"} {
		b.Run(format, func(b *testing.B) {
			text := largeDump(b, format)
			for b.Loop() {
				var read manifest.Dump
				start := cpuSeconds(b)
				if err := read.Read("dump", bytes.NewReader(text)); err != nil {
					b.Fatal(err)
				}
				b.ReportMetric(cpuSeconds(b)-start, "read-cpu-s")
				r, err := assess.Assess(&read, assess.Options{})
				if err != nil {
					b.Fatal(err)
				}
				if r.CurrentNodes != benchNodes || r.CarriedNodes > 0 {
					b.Fatalf("not every node was packed: %+v", r.Bill)
				}
				b.ReportMetric(cpuSeconds(b)-start, "cpu-s")
				b.ReportMetric(float64(len(text)>>20), "MiB")
			}
		})
	}
}
